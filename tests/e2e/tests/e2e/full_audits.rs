//! Full audits through the queue.

use doorman_e2e::{Worker, program, run};
use doorman_fixtures::{lending, serve, stand_in::StandIn};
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
