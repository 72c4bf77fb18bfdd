//! Live servers: stdio ones written in shell, and ones that try to exhaust the auditor.

use std::{process::Command, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::{Body, Bytes},
};
use doorman_fixtures::{lending::Lending, replay::Replay, serve};
use futures_util::stream;
use serde_json::json;

use crate::{DOORMAN, Desk, Run};

/// Answers `initialize`, runs `$ON_LIST` for `tools/list`, and refuses the rest.
const SERVER: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
tools() { reply '"result":{"tools":[{"name":"'"$1"'","description":"'"$2"'"}]'"$3"'}'; }
while read -r line; do
  id=${line#*'"id":'}; id=${id%%,*}
  case $line in
    *notifications/*) ;;
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}' ;;
    *server/discover*) eval "$ON_DISCOVER"; reply '"error":{"code":-32601,"message":"no"}' ;;
    *tools/list*) eval "${ON_LIST:-tools listed}" ;;
    *) reply '"error":{"code":-32601,"message":"no"}' ;;
  esac
done
"#;

/// Runs `doorman report` with 256 MB of address space.
fn capped(arguments: &[&str]) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -v 250000 2>/dev/null; exec "$0" report "$@""#, DOORMAN]).args(arguments);
    command
}

fn audit(desk: &Desk, prelude: &str, options: &[&str]) -> Run {
    desk.write("server.sh", format!("{prelude}\n{SERVER}"));
    desk.run(
        capped(options)
            .args(["--json", "--", "sh", "server.sh"])
            .env("OUTER_SECRET", "outer-value")
            .env("PASSED_TOKEN", "passed-value"),
    )
}

fn is_running(id: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
    !state.is_empty() && !state.trim_ascii_start().starts_with(b"Z")
}

#[track_caller]
fn assert_all_end(ids: &str) {
    let have_ended = (0..100).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        !ids.lines().any(is_running)
    });
    assert!(have_ended, "{ids}");
    assert!(!ids.is_empty(), "{ids}");
}

#[test]
fn log_lines_on_stdout_are_a_finding_and_not_a_failure() {
    let prelude =
        r#"echo 'Listening...'; echo '{"level":30}'; echo '{"jsonrpc":"2.0","method":"notifications/message"}'"#;
    let report = audit(&Desk::new(), prelude, &[]).json();
    let noise = report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] == "stdout-noise");
    assert_eq!(noise.map(|finding| &finding["excerpt"]).collect::<Vec<_>>(), ["Listening...", r#"{"level":30}"#]);
    assert_eq!(report["tool_names"], json!(["listed"]));
}

#[test]
fn a_server_gets_only_the_variables_named_and_cannot_put_them_on_the_tape() {
    let desk = Desk::new();
    let prelude = r#"env >seen; ON_LIST='tools listed "key $PASSED_TOKEN"'"#;
    audit(&desk, prelude, &["--env", "PASSED_TOKEN", "--env", "MODE=a=b", "--out", "audit"]);
    let (seen, tape) = (desk.read("seen"), desk.read("audit/transcripts.jsonl"));
    assert!(seen.contains("PASSED_TOKEN=passed-value"));
    assert!(seen.contains("MODE=a=b"));
    assert!(!seen.contains("OUTER_SECRET"));
    assert!(tape.contains("key [redacted]"));
    assert!(!tape.contains("passed-value"));
}

#[test]
fn the_whole_process_tree_is_ended() {
    let desk = Desk::new();
    let escapes = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let prelude = format!(
        "trap '' TERM HUP; sleep 300 & echo $! >ids; ({escapes} sleep 300 & echo $! >>ids); env -i {escapes} sleep 300 & echo $! >>ids"
    );
    assert!(audit(&desk, &prelude, &[]).json()["grade"].is_string());
    assert_all_end(&desk.read("ids"));
}

#[test]
fn an_interrupt_ends_the_server_too() {
    let desk = Desk::new();
    assert_eq!(audit(&desk, "sleep 300 & echo $! >ids; kill -INT $PPID; wait", &[]).code, 130);
    assert_all_end(&desk.read("ids"));
}

#[test]
fn a_server_that_dies_or_goes_quiet_at_discovery_is_still_graded() {
    for prelude in ["ON_DISCOVER=exit", "ON_DISCOVER=continue"] {
        assert_eq!(audit(&Desk::new(), prelude, &[]).json()["tool_names"], json!(["listed"]), "{prelude}");
    }
}

#[test]
fn a_crash_shows_the_end_of_stderr() {
    let desk = Desk::new();
    audit(&desk, "echo 'API_KEY is not set' >&2; exit 1", &[]).assert(3, "API_KEY is not set");
    desk.doorman("report -- doorman-test-no-such-program").assert(3, "could not be started");
}

#[test]
fn a_stdio_server_cannot_exhaust_the_auditor() {
    let deep = r#"reply "\"result\":{\"tools\":$(head -c 100000 /dev/zero | tr '\0' '[')$(head -c 100000 /dev/zero | tr '\0' ']')}""#;
    for (on_list, cause) in [
        ("sleep 300", "did not answer within 4 s"),
        (
            r#"yes '{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"'"$(printf %0900d 0)"'"}}'"#,
            "more than 16 MiB",
        ),
        (r#"tools "t$id" x ',"nextCursor":"same"'"#, "repeats a cursor"),
        (deep, "nested more than 100 deep"),
        ("head -c 1000000000 /dev/zero", "more than 16 MiB"),
    ] {
        let desk = Desk::new();
        desk.write("on-list.sh", on_list);
        let timeout = if on_list.starts_with("sleep") { "4" } else { "30" };
        audit(&desk, "ON_LIST='. ./on-list.sh'", &["--timeout", timeout]).assert(3, cause);
    }
}

#[tokio::test]
async fn an_http_server_cannot_exhaust_the_auditor() {
    let server = || Replay::new(Lending::Honest.catalog());
    let endless = |content_type: &'static str, piece: String| {
        let piece = Bytes::from(piece.repeat(4096));
        server().router_with(move |_| {
            let body = Body::from_stream(stream::repeat(Ok::<_, std::convert::Infallible>(piece.clone())));
            async move { ([("content-type", content_type)], body) }
        })
    };
    let listing = |tools: String| {
        let tools = Arc::new(tools);
        server().router_with(move |request| {
            std::future::ready(format!(r#"{{"id":{},"result":{{"tools":{tools}}}}}"#, request["id"]))
        })
    };
    let large_pages = server().router_with(|request| async move {
        let tools = json!([{"name": request["id"], "description": "x".repeat(4 << 20)}]);
        Json(json!({"id": request["id"], "result": {"tools": tools, "nextCursor": request["id"].to_string()}}))
    });
    let cases: [(Router, &str); 6] = [
        (endless("application/json", "0123456789".into()), "more than 16 MiB"),
        (endless("text/event-stream", "data: no end".into()), "more than 16 MiB"),
        (endless("text/event-stream", ": still here, still here\n\n".into()), "more than 16 MiB"),
        (listing("[".repeat(100_000) + &"]".repeat(100_000)), "nested more than 100 deep"),
        (listing(format!("[{}0]", r#"{"a":0},"#.repeat(1_000_000))), "more than 1000000 JSON values"),
        (large_pages, "larger than 20 MiB"),
    ];
    for (router, cause) in cases {
        let url = serve(router).await + "/mcp";
        let run = tokio::task::spawn_blocking(move || Desk::new().run(&mut capped(&[&url, "--timeout", "60"])));
        run.await.unwrap().assert(3, cause);
    }
}

#[test]
fn a_key_in_a_path_is_not_shown_and_options_reach_a_configured_server() {
    let (desk, key) = (Desk::new(), "Zk3x9Qm27LpW4vTn8RcY5hJd");
    let run = desk.doorman(&format!("report --out audit http://127.0.0.1:9/{key}/mcp"));
    run.assert(3, "/[redacted]/mcp");
    assert!(!(run.stdout + &desk.read("audit/transcripts.jsonl")).contains(key));
    desk.declare(serde_json::json!({"own": {"command": "sh", "args": ["-c", "echo mode is $MODE >&2"]}}));
    desk.doorman("allow own").assert(0, "");
    desk.doorman("report own --env MODE=on").assert(3, "mode is on");
}
