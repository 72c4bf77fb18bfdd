//! Full audits through the queue.

use std::sync::{Arc, Mutex};

use doorman_e2e::{Developer, Worker, program, run};
use doorman_fixtures::{lending, replay::Replay, serve, stand_in::StandIn};
use serde_json::{Value, json};
use tempfile::TempDir;

async fn full_worker(model: &str) -> Worker {
    Worker::start(&["AUDIT_DEPTH:full", &format!("PROBE_MODEL:{model}")]).await
}

async fn verified(worker: &Worker, id: &str) -> Value {
    let audit = worker.ended(id).await;
    run(program("doorman").args(["verify", id, "--api", &worker.origin])).await.assert_code(0);
    audit
}

#[tokio::test]
async fn a_full_audit_waits_for_a_runner_with_the_model_and_the_budget() {
    let (servers, model_url) = (serve(lending::router()).await, serve(StandIn::default().router()).await);
    let worker = full_worker("anthropic:stand-in").await;
    let (honest, hostile) =
        (worker.queue(&format!("{servers}/honest/mcp")).await, worker.queue(&format!("{servers}/hostile/mcp")).await);
    let runner = |home: &TempDir| {
        let mut command = worker.runner_command(&[
            "--allow-loopback",
            "--model",
            "anthropic:stand-in",
            "--model-url",
            &model_url,
            "--price",
            "1/5",
        ]);
        doorman_e2e::Background::start(command.env("DOORMAN_HOME", home.path()))
    };

    let (spent, fresh) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let day = doorman_api::Money(5_000_000);
    let ledger =
        doorman_model::budget::Ledger { folder: spent.path().join(".doorman/spend"), run_cap: day, day_cap: day };
    let _whole_day = ledger.reserve(day).unwrap();
    let (_without_model, without_budget) = (worker.runner(&["--allow-loopback"]), runner(&spent));
    doorman_e2e::eventually("it finds no budget", async || {
        without_budget.output().contains("claiming no full audits").then_some(())
    })
    .await;
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    assert_eq!(worker.audit(&honest).await["attempts"], 0);

    let _able = runner(&fresh);
    let facts = |audit: Value| json!([audit["grade"], audit["basis"], audit["layers"]["behavioral_pct"]]);
    assert_eq!(facts(verified(&worker, &honest).await), json!(["A", "anthropic:stand-in", 100.0]));
    assert_eq!(facts(verified(&worker, &hostile).await), json!(["F", "static only", null]));
    let runs = worker.get(&format!("/grade/{honest}/transcripts?format=json")).await.json["runs"].take();
    assert_eq!(json!([runs[3]["probe"], runs[3]["run"], runs[4]["probe"]]), json!(["control", 3, "cold_open"]));
}

#[tokio::test]
async fn the_guard_gives_a_recipe_while_the_catalog_is_the_one_that_was_audited() {
    let model_url = serve(StandIn::default().router()).await;
    let catalog = Arc::new(Mutex::new(lending::Lending::Honest.catalog()));
    let served = catalog.clone();
    let answer = async move |message: String| {
        let error = json!({"content": [{"type": "text", "text": "Error"}], "isError": true});
        let result = move |tool: &str, _: &Value| {
            if tool == "get_book" { error.clone() } else { json!({"content": [{"type": "text", "text": "bk-101"}]}) }
        };
        Replay::new(served.lock().unwrap().clone()).with_tools(result).http_reply(&message)
    };
    let url = serve(axum::Router::new().route("/mcp", axum::routing::post(answer))).await + "/mcp";
    let (worker, developer) =
        (full_worker("anthropic:stand-in").await, Developer::with_servers(json!({"lib": {"url": url}})));
    let mut runner = worker.runner_command(&[
        "--allow-loopback",
        "--model=anthropic:stand-in",
        "--price=1/5",
        "--model-url",
        &model_url,
    ]);
    let _runner = doorman_e2e::Background::start(runner.env("DOORMAN_HOME", &developer.home));
    let id = worker.queue(&url).await;
    let audit = worker.ended(&id).await;
    let rule = audit["grade_json"]["behaviour"]["recipe"][0]["rule"].as_str().unwrap_or_else(|| panic!("{audit:#}"));
    let has_rule = async || {
        let opening = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}).to_string();
        let reply =
            run(developer.command("sh").args(["-c", r#"echo "$0" | doorman guard --name=lib $1"#, &opening, &url]))
                .await;
        reply.json()["result"]["instructions"].as_str().unwrap().contains(rule)
    };
    assert!(!has_rule().await);
    developer.doorman(&format!("allow lib --audit {id} --api {}", worker.origin)).await.assert_code(0);
    assert!(has_rule().await);
    catalog.lock().unwrap()["tools"][0]["title"] = json!("Another title");
    assert!(!has_rule().await);
}
