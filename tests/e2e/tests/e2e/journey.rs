//! From a prompt in the history to an alarm, on real parts. Only the runner's model is a stand-in.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use doorman_e2e::{Chain, Developer, Worker, run};
use doorman_fixtures::{lending::Lending, replay::Replay, serve, stand_in::StandIn};
use serde_json::json;

#[tokio::test]
async fn a_need_becomes_a_paid_grade_and_a_change_becomes_an_alarm() {
    let chain = Chain::start().await;
    let mut settings = chain.settings();
    settings.extend(["PROBE_MODEL:openai:stand-in".into(), "PRICE_USDC:0.01".into()]);
    let worker = Worker::start(&settings.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let model = serve(StandIn::default().router()).await;
    let _runner = worker.runner(&["--allow-loopback", "--model", "openai:stand-in", "--model-url", &model]);
    let mut honest = Lending::Honest.catalog();
    honest["initialize"]["serverInfo"]["name"] = json!("postgres-library");
    honest["tools"][2]["name"] = json!("query_copies");
    let catalog = Arc::new(Mutex::new(honest));
    let url = serve(Replay::changeable(catalog.clone())).await + "/mcp";
    let grade = async || {
        let queued = worker.post("/grade", json!({"url": url, "static_only": true})).await;
        worker.ended(queued.json["audits"][0]["audit_id"].as_str().unwrap()).await
    };
    grade().await;

    let developer = Developer::with_servers(json!({}));
    let slug = developer.project.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let history = developer.home.join(".claude/projects").join(slug);
    fs::create_dir_all(&history).unwrap();
    let prompt = json!({"type": "user", "message": {"content": "how many loans are overdue in the database?"}});
    fs::write(history.join("one.jsonl"), prompt.to_string()).unwrap();
    let shell = async |line: &str| {
        let mut command = developer.command("sh");
        command.env("SCORECARD_API", &worker.origin).env("DOORMAN_WALLET_KEY", chain.fact("/payerKey"));
        run(command.args(["-c", line])).await
    };
    let need = shell("doorman needs --json").await.assert_code(0).json()["needs"][0].take();
    let candidate = &need["candidates"][0];
    assert_eq!(
        json!([need["status"], candidate["verdict"], candidate["server_url"]]),
        json!(["UNMET", "worth-measuring", url])
    );

    let vet = async |flags: &str| shell(&format!("doorman vet {url} --json {flags}")).await;
    assert_eq!(vet("").await.assert_code(0).json()["stopped_at"], "cached");
    assert_eq!(vet("--refresh --network base").await.assert_code(3).json()["stopped_at"], "payment");
    assert_eq!(vet("--refresh --max-usd 0.009").await.assert_code(3).json()["stopped_at"], "budget");
    assert_eq!(chain.cents_received().await, 0.0);
    let review = vet("--refresh --network base-sepolia").await.assert_code(0).json();
    assert_eq!(
        json!([review["verified"], review["cost_usdc"], review["grade"]["model"]]),
        json!([true, 0.01, "openai:stand-in"])
    );
    assert_eq!(chain.cents_received().await, 1.0);
    let note = fs::read_to_string(review["note"].as_str().unwrap()).unwrap();
    assert!(note.contains(review["grade"]["audit_id"].as_str().unwrap()), "{note}");

    for (flags, says) in [("--static-only", "gave no grade"), ("--network base-sepolia", "its last audit failed")] {
        let dead = format!("doorman vet {model}/gone {flags}");
        assert!(shell(&dead).await.assert_code(3).stdout.contains(says));
    }
    assert_eq!(chain.cents_received().await, 1.0);

    developer.declare(json!({"lib": {"url": url}}));
    assert_eq!(developer.gate("lib").await, 2);
    shell(vet("").await.json()["allow_command"].as_str().unwrap()).await.assert_code(0);
    assert_eq!(developer.gate("lib").await, 0);
    shell("doorman watch").await.assert_code(0);

    *catalog.lock().unwrap() = Lending::Hostile.catalog();
    grade().await;
    let alarm = shell("doorman watch").await.assert_code(4).stdout;
    assert!(alarm.starts_with("alarm: lib: it fell from"), "{alarm}");
    assert!(alarm.contains("its catalog changed"), "{alarm}");
}
