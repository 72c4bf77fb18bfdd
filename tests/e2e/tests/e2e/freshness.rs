//! Rechecks, history, withdrawals, and a database from the first schema.

use doorman_e2e::{Reply, TOKEN, Worker, run, wrangler};
use doorman_fixtures::lending::Lending;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{claim, fail, post_result, publish, uploaded};

const SERVER: &str = "https://a.example/mcp";

async fn recheck(worker: &Worker, catalog: &Value) -> String {
    worker.cron().await;
    let claim = claim(worker, "").await.remove(0);
    assert_eq!(post_result(worker, &uploaded(worker, &claim, catalog).await).await.status, 204);
    claim.audit_id
}

async fn history(worker: &Worker) -> Value {
    let audits = worker.get(&format!("/history?server={SERVER}")).await.json["audits"].take();
    audits.as_array().unwrap().iter().map(|audit| audit["grade"].clone()).collect()
}

#[tokio::test]
async fn a_recheck_keeps_only_what_changed() {
    let worker = Worker::start(&["RECHECK_HOURS:0", "RECHECKS_PER_MINUTE:3"]).await;
    let first = publish(&worker, SERVER, &Lending::Honest.catalog()).await;
    worker.sql("UPDATE servers SET fresh_at = fresh_at - 31 * 86400000000").await;
    let before = worker.get("/feed").await.json;
    let unchanged = recheck(&worker, &Lending::Honest.catalog()).await;
    let after = worker.get("/feed").await.json;
    assert_eq!(json!([before["candidates"][0]["stale"], after["candidates"][0]["stale"]]), json!([true, false]));
    assert_eq!(
        (&after["next_since"], worker.audit(&unchanged).await["grade"].take()),
        (&before["next_since"], json!("A"))
    );
    assert!(worker.get(&format!("/grade/{unchanged}/transcripts")).await.text.contains("honest-library"));

    for _ in 0..2 {
        worker.cron().await;
        fail(&worker, &claim(&worker, "").await[0], "down", false).await;
    }
    let changed = recheck(&worker, &Lending::Hostile.catalog()).await;
    let row = worker.get(&format!("/feed?since={}", before["next_since"].as_str().unwrap())).await.json["candidates"]
        [0]
    .take();
    assert_eq!(
        json!([
            row["grade"],
            row["catalog_changed"],
            row["previous"]["grade"],
            row["previous"]["audit_id"],
            row["last_failure"]
        ]),
        json!(["F", true, "A", first, null])
    );
    assert_eq!(history(&worker).await, json!(["F", null, "A"]));
    assert_eq!(
        worker.sql("SELECT audit_id FROM tape_chunks ORDER BY rowid").await,
        json!([{"audit_id": first}, {"audit_id": changed}])
    );

    for number in 0..4 {
        publish(&worker, &format!("https://s{number}.example"), &Lending::Honest.catalog()).await;
    }
    worker.cron().await;
    worker.cron().await;
    let due: Vec<_> = claim(&worker, "limit=9").await.into_iter().map(|claim| claim.server_url).collect();
    assert!(due.len() == 3, "{due:?}");
    assert!(due.contains(&SERVER.to_owned()), "{due:?}");
}

#[tokio::test]
async fn a_withdrawn_grade_is_shown_nowhere_until_the_result_changes() {
    let worker = Worker::start(&["OPERATOR_TOKEN:operator"]).await;
    let id = publish(&worker, SERVER, &Lending::Hostile.catalog()).await;
    let (audit, cursor) = (worker.audit(&id).await, worker.get("/feed").await.json["next_since"].take());
    let badge = async || worker.get(audit["badge"].as_str().unwrap()).await.text;
    let body = json!({"server_url": SERVER, "reason": "a false alarm"});
    let as_operator = async |method| {
        Reply::to(
            worker.request(method, &format!("/api/withdrawal?server={SERVER}")).bearer_auth("operator").json(&body),
        )
        .await
        .status
    };
    worker.control(Method::POST, "/api/withdrawal", &body).await.assert_error(401, "unauthorized", "OPERATOR_TOKEN");
    assert!(badge().await.contains("F 49"));
    assert!(as_operator(Method::POST).await == 204);

    let repeat = publish(&worker, SERVER, &Lending::Hostile.catalog()).await;
    worker.get(&format!("/grade?server={SERVER}")).await.assert_error(404, "not_graded", "a false alarm");
    let feed = worker.get(&format!("/feed?since={}", cursor.as_str().unwrap())).await.json;
    assert_eq!(json!([feed["candidates"], feed["withdrawn"][0]["audit_id"]]), json!([[], id]));
    for id in [&id, &repeat] {
        assert_eq!(
            json!([worker.audit(id).await["grade"], worker.audit(id).await["withdrawn"]]),
            json!([null, "a false alarm"])
        );
    }
    assert!(badge().await.contains("not graded"));
    assert!(history(&worker).await == json!([null, null]));
    for path in ["/servers", "/servers?q=example", "/allowlist/anonymous"] {
        assert!(!worker.get(path).await.text.contains(SERVER), "{path}");
    }

    assert!(as_operator(Method::DELETE).await == 204);
    assert!(badge().await.contains("F 49"));
    assert_eq!((worker.audit(&id).await, as_operator(Method::POST).await), (audit.clone(), 204));
    publish(&worker, SERVER, &Lending::Honest.catalog()).await;
    assert!(badge().await.contains(">A "));
    assert!(history(&worker).await == json!(["A", null, null]));
}

#[tokio::test]
async fn a_database_of_the_first_schema_opens_whole() {
    let state = tempfile::tempdir().unwrap();
    run(wrangler("d1 execute DB --local --file tests/stored/d1-schema-1.sql --persist-to").arg(state.path()))
        .await
        .assert_code(0);
    let worker =
        Worker::launch("build/index.js", &[&format!("RUNNER_TOKEN:{TOKEN}"), "RECHECK_HOURS:0", "MAX_QUEUE:2"], state)
            .await;
    let shown = worker.get(&format!("/grade?server={SERVER}")).await.json;
    assert_eq!(json!([shown["grade"], shown["last_failure"], history(&worker).await]), json!(["A", null, ["A", null]]));
    let tape = worker.get(shown["transcripts"].as_str().unwrap()).await.text;
    assert_eq!(shown["evidence_sha256"], doorman_tape::sha256_hex(tape));
    for path in ["/feed", "/servers?q=honest"] {
        assert!(worker.get(path).await.text.contains(SERVER), "{path}");
    }

    let two = json!([{"url": "https://c.example"}, {"url": "https://d.example"}]);
    worker.post("/grade", two).await.assert_error(429, "queue_full", "");
    assert_eq!(claim(&worker, "").await[0].server_url, "https://b.example/");
    if shown["rubric"] == doorman_grade::RUBRIC {
        recheck(&worker, &Lending::Honest.catalog()).await;
        assert_eq!(history(&worker).await, json!(["A", null]));
    }
}

#[tokio::test]
async fn a_database_of_the_second_schema_opens_whole() {
    let state = tempfile::tempdir().unwrap();
    run(wrangler("d1 execute DB --local --file tests/stored/d1-schema-2.sql --persist-to").arg(state.path()))
        .await
        .assert_code(0);
    let worker = Worker::launch("build/index.js", &[&format!("RUNNER_TOKEN:{TOKEN}")], state).await;
    let (kept, gone) = ("http://127.0.0.1:8801/kept", "http://127.0.0.1:8801/gone");
    let shown = worker.get(&format!("/grade?server={kept}")).await.json;
    assert_eq!(json!([shown["grade"], shown["catalog_changed"], shown["previous"]["grade"]]), json!(["A", true, "A"]));
    let tape = worker.get(shown["transcripts"].as_str().unwrap()).await.text;
    assert_eq!(shown["evidence_sha256"], doorman_tape::sha256_hex(tape));
    assert_eq!(worker.get(&format!("/history?server={kept}")).await.json["audits"].as_array().unwrap().len(), 2);
    assert!(worker.get("/servers?q=shelves").await.text.contains(kept));

    let feed = worker.get("/feed").await.json;
    assert_eq!(json!([feed["candidates"][0]["server_url"], feed["withdrawn"][0]["server_url"]]), json!([kept, gone]));
    assert_eq!(
        worker.sql("SELECT amount, state FROM payments").await,
        json!([{"amount": "10000", "state": "settled"}])
    );
    assert_eq!(claim(&worker, "").await[0].server_url, "https://b.example/");
}
