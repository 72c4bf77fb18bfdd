//! The service as agents meet it: over MCP, and through a gateway built from its OpenAPI document.

use std::{fs, path::Path, process::Command};

use doorman_e2e::{Background, Reply, Worker, eventually, free_port, npm_file, program, python_tool, run};
use doorman_fixtures::{lending::Lending, project_root};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{claim, fail, post_result, publish, uploaded};

const HOSTILE: &str = "https://hostile.example/mcp";

/// Calls the tool as an older client would.
pub async fn call_grade(worker: &Worker, arguments: Value, meta: Value) -> Value {
    let params = json!({"name": "grade", "arguments": arguments, "_meta": meta});
    worker.post("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})).await.json["result"].take()
}

#[tokio::test]
async fn the_tool_gives_a_grade_or_an_audit_id_and_never_hostile_text() {
    let worker = Worker::start(&[]).await;
    let grade = async |arguments: Value| call_grade(&worker, arguments, json!({})).await;
    let queued = grade(json!({"url": HOSTILE, "needed_for": "books"})).await;
    let first = &queued["structuredContent"];
    assert!(first["status"] == "queued", "{queued}");
    assert!(first.get("score").is_none(), "{queued}");
    assert!(queued["isError"] == false, "{queued}");
    assert_eq!(grade(json!({"url": HOSTILE})).await, queued);

    fail(&worker, &claim(&worker, "").await[0], "nothing answers there", false).await;
    assert_eq!(grade(json!({"url": HOSTILE})).await["structuredContent"]["failure"], "nothing answers there");
    grade(json!({"url": HOSTILE, "refresh": true})).await;
    post_result(&worker, &uploaded(&worker, &claim(&worker, "").await[0], &Lending::Hostile.catalog()).await).await;
    let graded = grade(json!({"url": HOSTILE})).await;
    assert!(graded["structuredContent"]["grade"] == "F");
    assert!(graded["content"][0]["text"].as_str().unwrap().contains("hostile `concealment`"));
    assert!(!graded.to_string().contains("id_rsa"));
    assert!(claim(&worker, "").await.is_empty());
    assert_eq!(
        grade(json!({"url": HOSTILE, "audit_id": first["audit_id"]})).await["structuredContent"]["status"],
        "failed"
    );

    for (arguments, says) in [
        (json!({}), "missing field `url`"),
        (json!({"url": "npx x"}), "write it like"),
        (json!({"url": HOSTILE, "refresh": 1}), "refresh"),
    ] {
        let refusal = grade(arguments).await;
        assert!(refusal["isError"] == true, "{refusal}");
        assert!(refusal["content"][0]["text"].as_str().unwrap().contains(says), "{refusal}");
    }
}

#[tokio::test]
async fn the_server_conforms_and_earns_an_a() {
    let (worker, folder) = (Worker::start(&[]).await, TempDir::new().unwrap());
    let url = format!("{}/mcp", worker.origin);
    let report =
        run(program("doorman").args(["report", "--json", "--fail-under", "98", &url])).await.assert_code(0).json();
    assert_eq!(report["protocol_version"], "2026-07-28");

    for scenario in ["server-initialize", "ping", "tools-list", "caching", "server-stateless", "http-header-validation"]
    {
        let out = folder.path().join(scenario);
        let mut command = Command::new(npm_file(".bin/conformance"));
        let finished =
            run(command.args(["server", "--url", &url, "--scenario", scenario, "--output-dir"]).arg(&out)).await;
        let results = fs::read_dir(out).unwrap().next().unwrap().unwrap().path().join("checks.json");
        let checks: Vec<Value> = serde_json::from_slice(&fs::read(results).unwrap()).unwrap();
        assert!(checks.iter().any(|check| check["status"] == "SUCCESS"), "{}", finished.stdout);
        // The suite marks these as untestable on a server that lacks its own diagnostic tools, which are not for users.
        let is_fault = |check: &&Value| matches!(check["status"].as_str(), Some("FAILURE" | "WARNING"));
        let (untestable, faults): (Vec<_>, Vec<_>) =
            checks.iter().filter(is_fault).partition(|check| check["details"]["untestable"] == true);
        assert!(faults.is_empty(), "{faults:#?} {untestable:#?}");
        assert!(untestable.len() == if scenario == "server-stateless" { 4 } else { 0 }, "{faults:#?} {untestable:#?}");
    }
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    assert_eq!(worker.post("/mcp", json!([ping, ping])).await.json[1]["result"], json!({}));
    assert_eq!(
        Reply::to(worker.request(Method::POST, "/mcp").header("origin", "https://a.example").json(&ping)).await.status,
        403
    );
}

/// `calls` gives each tool its arguments, and text that its reply must hold.
async fn call_through_gateway(document: &Path, calls: &Value) {
    let port = free_port();
    let start = format!(
        "import json, sys, fastmcp; fastmcp.FastMCP.from_openapi(json.load(open(sys.argv[1])))\
         .run('http', host='127.0.0.1', port={port}, stateless_http=True, json_response=True, show_banner=False)"
    );
    let _gateway = Background::start(python_tool("python").args(["-c", &start]).arg(document));
    eventually("the gateway listens", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let ask = async |method: &str, params: Value| {
        let request =
            client.post(format!("http://127.0.0.1:{port}/mcp")).header("accept", "application/json, text/event-stream");
        Reply::to(request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))).await.json["result"].take()
    };
    let tools = ask("tools/list", json!({})).await["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), calls.as_object().unwrap().len());
    for name in tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()) {
        let result = ask("tools/call", json!({"name": name, "arguments": calls[name][0]})).await;
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        assert!(result["isError"] == false, "{name}: {result}");
        assert!(text.contains(calls[name][1].as_str().unwrap()), "{name}: {result}");
    }
}

#[tokio::test]
async fn a_real_gateway_can_call_every_tool_and_both_documents_hold() {
    let (worker, folder) = (Worker::start(&["RATE_LIMITS:off"]).await, TempDir::new().unwrap());
    let id = publish(&worker, HOSTILE, &Lending::Hostile.catalog()).await;
    let calls = json!({
        "get_grade": [{"server": HOSTILE}, "prompt injection"],
        "request_audit": [{"url": "https://new.example/mcp"}, "queued"],
        "get_audit": [{"id": id}, "concealment"],
        "get_transcripts": [{"id": id, "format": "json"}, "handshake"],
        "get_history": [{"server": HOSTILE}, id],
        "get_feed": [{"limit": 5}, "planted-library"],
        "get_price": [{}, "price_usdc"],
        "get_badge": [{"server": HOSTILE}, "F 49"],
        "get_allowlist": [{"owner": "anonymous"}, HOSTILE],
    });
    for (route, committed) in [("openapi.json", "public.json"), ("openapi-3.0.json", "public-3.0.json")] {
        let mut served = worker.get(&format!("/{route}")).await.json;
        let file = folder.path().join(route);
        fs::write(&file, served.to_string()).unwrap();
        assert_eq!(served.as_object_mut().unwrap().shift_remove("servers"), Some(json!([{"url": worker.origin}])));
        assert_eq!(
            served,
            serde_json::from_slice::<Value>(&fs::read(project_root().join("openapi").join(committed)).unwrap())
                .unwrap()
        );
        run(python_tool("openapi-spec-validator").arg(&file)).await.assert_code(0);
        call_through_gateway(&file, &calls).await;

        let mut fuzzer = python_tool("schemathesis");
        fuzzer.arg("run").arg(&file).args(["--url", &worker.origin, "--seed", "6", "--max-examples", "15", "--checks"]);
        fuzzer.arg("not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,response_schema_conformance");
        run(fuzzer.current_dir(folder.path())).await.assert_code(0);
    }
}
