//! A server behind the guard lives and ends as it would without it.

use std::{
    collections::HashSet,
    io::Write,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::Body,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use doorman_fixtures::serve;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{
    DOORMAN, Desk,
    guard::{Client, runtime},
};

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn answer(request: &Value) -> Value {
    let result = match request["method"].as_str() {
        Some("initialize") => {
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "a"}})
        }
        Some("tools/list") => json!({"tools": [{"name": "find", "inputSchema": {"type": "object"}}]}),
        Some("ping" | "resources/subscribe") => json!({}),
        _ => {
            return json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "No such method"}});
        }
    };
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

fn events(body: impl Into<Body>) -> Response {
    ([("content-type", "text/event-stream")], body.into()).into_response()
}

#[test]
#[cfg(target_os = "linux")]
fn however_the_guard_ends_the_tree_cleans_up_and_leaves_no_orphan() {
    // A launcher that passes no signal on, a server that takes a while over one, and a daemon that ignores it.
    let script = r#"setsid sh -c 'trap "" TERM INT HUP; echo $$ >daemon; while :; do sleep 1; done' >/dev/null &
        exec 3<&0; sh -c 'trap "sleep 0.3; touch cleaned; exit" TERM HUP; echo $$ >server; while :; do sleep 0.1; done' <&3 &
        read -r line || sleep 100; exit 7"#;
    let is_alive = |desk: &Desk, name| {
        let status = std::fs::read_to_string(Path::new("/proc").join(desk.read(name).trim()).join("status"));
        status.is_ok_and(|status| !status.contains("zombie"))
    };
    let end_by = |ending: &str| {
        let desk = Desk::new();
        let mut client = Client::of(&desk, &["--", "sh", "-c", script]);
        eventually("both have started", || {
            ["daemon", "server"].iter().all(|name| desk.path(name).metadata().is_ok_and(|file| file.len() > 0))
        });
        if ending == "exit" {
            client.send(json!({"method": "bye"}));
            assert_eq!(client.child.wait().unwrap().code(), Some(7));
        } else if ending == "leave" {
            client.child.stdin.take();
        } else {
            desk.run(desk.command("sh").args(["-c", &format!("kill -{ending} {}", client.child.id())])).assert(0, "");
        }
        eventually("no process is left", || !is_alive(&desk, "daemon") && !is_alive(&desk, "server"));
        assert!(desk.path("cleaned").exists(), "{ending}");
    };
    std::thread::scope(|scope| {
        for ending in ["TERM", "HUP", "KILL", "exit", "leave"] {
            scope.spawn(move || end_by(ending));
        }
    });
}

#[test]
fn a_server_that_does_not_read_holds_the_client_back() {
    let desk = Desk::new();
    let mut client = Client::of(&desk, &["--", "sleep", "60"]);
    let (mut input, sent) = (client.child.stdin.take().unwrap(), Arc::new(AtomicUsize::new(0)));
    let (counter, line) =
        (sent.clone(), json!({"method": "note", "params": {"text": "a".repeat(1 << 20)}}).to_string());
    let writer =
        std::thread::spawn(move || while counter.fetch_add(1, SeqCst) < 100 && writeln!(input, "{line}").is_ok() {});
    eventually("the guard has taken some", || sent.load(SeqCst) > 2);
    std::thread::sleep(Duration::from_secs(1));
    desk.run(desk.command("sh").args(["-c", &format!("kill {}", client.child.id())])).assert(0, "");
    writer.join().unwrap();
    assert!(sent.load(SeqCst) < 10, "it took {sent:?} MiB");
}

#[test]
fn a_session_keeps_its_cookie_and_outlives_a_restart_but_not_every_refusal_is_one() {
    for forgotten in [StatusCode::BAD_REQUEST, StatusCode::NOT_FOUND] {
        let (desk, runtime) = (Desk::new(), runtime());
        let (sessions, heard) = (Arc::new(Mutex::new(HashSet::new())), Arc::new(Mutex::new(Vec::new())));
        let (known, log) = (sessions.clone(), heard.clone());
        let serve_one = async move |headers: HeaderMap, Json(request): Json<Value>| {
            let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
            let method = request["method"].as_str().unwrap_or_default();
            if method == "initialize" {
                let id = format!("s{}", fastrand::u64(..));
                known.lock().unwrap().insert(id.clone());
                log.lock().unwrap().push(method.to_owned());
                return (
                    [("set-cookie", format!("node={id}; Path=/")), ("mcp-session-id", id)],
                    Json(answer(&request)),
                )
                    .into_response();
            }
            let id = header("mcp-session-id");
            if !known.lock().unwrap().contains(id) || header("cookie") != format!("node={id}") {
                return (forgotten, "No valid session").into_response();
            }
            log.lock().unwrap().push(method.to_owned());
            let status = if method == "wrong" { StatusCode::BAD_REQUEST } else { StatusCode::OK };
            (status, Json(answer(&request))).into_response()
        };
        let url = runtime.block_on(serve(Router::new().route("/", post(serve_one))));
        let count = |method: &str| heard.lock().unwrap().iter().filter(|heard| *heard == method).count();
        let mut client = Client::of(&desk, &[&url]);
        client.open();
        assert_eq!(client.reply("wrong", json!({}))["error"]["code"], -32601);
        assert_eq!((count("initialize"), count("wrong")), (1, 1));
        client.ask("resources/subscribe", json!({"uri": "notes://1"}));
        sessions.lock().unwrap().clear();
        assert_eq!(client.tools(), ["find"]);
        assert_eq!(count("resources/subscribe"), 2);
        sessions.lock().unwrap().clear();
        client.send(json!({"method": "notifications/roots/list_changed"}));
        client.ask("ping", json!({}));
        assert_eq!((count("initialize"), count("notifications/roots/list_changed")), (3, 1));
        assert_eq!(desk.doorman(&format!("report --json {url}")).json()["tool_names"], json!(["find"]));
    }
}

#[test]
fn a_stream_that_the_server_closes_is_resumed_by_the_guard_and_in_an_audit() {
    let (desk, runtime) = (Desk::new(), runtime());
    // The event's id holds the request, so the server needs no memory.
    let start = async |Json(request): Json<Value>| match request.get("id") {
        Some(id) => events(format!("id: {}\nretry: 1\ndata:\n\n", json!({"id": id, "method": request["method"]}))),
        None => StatusCode::ACCEPTED.into_response(),
    };
    let resume = async |headers: HeaderMap| match headers.get("last-event-id") {
        Some(last) => events(format!("data: {}\n\n", answer(&serde_json::from_slice(last.as_bytes()).unwrap()))),
        None => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    };
    let url = runtime.block_on(serve(Router::new().route("/", post(start).get(resume))));
    let mut client = Client::of(&desk, &[&url]);
    client.open();
    assert_eq!(client.tools(), ["find"]);
    assert_eq!(desk.doorman(&format!("report --json {url}")).json()["tool_names"], json!(["find"]));
}

#[test]
fn a_stateless_request_is_cancelled_by_closing_its_stream() {
    let (desk, runtime, streams) = (Desk::new(), runtime(), Arc::new(Mutex::new(Vec::new())));
    let opened = streams.clone();
    let never_answer = async move || {
        let alive = Arc::new(());
        opened.lock().unwrap().push(Arc::downgrade(&alive));
        let heartbeats = stream::repeat(alive).then(async |_| {
            tokio::time::sleep(Duration::from_millis(20)).await;
            Ok::<_, std::io::Error>(":\n\n")
        });
        events(Body::from_stream(heartbeats))
    };
    let client = Client::of(&desk, &[&runtime.block_on(serve(Router::new().route("/", post(never_answer))))]);
    client.send(json!({"id": 5, "method": "subscriptions/listen", "params": {"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}}}));
    eventually("the request has come", || streams.lock().unwrap().len() == 1);
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": 5}}));
    eventually("its stream is closed", || streams.lock().unwrap()[0].upgrade().is_none());
    drop(client);
    assert_eq!(streams.lock().unwrap().len(), 1, "nothing else is posted");
}

#[test]
fn an_authority_that_node_is_told_to_trust_is_trusted() {
    let (desk, runtime) = (Desk::new(), runtime());
    let plain = runtime
        .block_on(serve(Router::new().route("/", post(async |Json(request): Json<Value>| Json(answer(&request))))));
    let (url, certificate) = runtime.block_on(doorman_fixtures::behind_tls(&plain));
    desk.write("ca.pem", certificate);
    assert!(
        Client::of(&desk, &[&url]).reply("ping", json!({}))["error"]["message"]
            .as_str()
            .unwrap()
            .contains("certificate")
    );
    let mut guard = desk.command(DOORMAN);
    assert_eq!(Client::started(guard.args(["guard", &url]).env("NODE_EXTRA_CA_CERTS", "ca.pem")).tools(), ["find"]);
    let mut misnamed = desk.command(DOORMAN);
    misnamed.args(["guard", &url.replace("localhost", "127.0.0.1")]).env("NODE_EXTRA_CA_CERTS", "ca.pem");
    assert!(Client::started(&mut misnamed).reply("ping", json!({}))["error"].is_object());
}
