//! The database fails, and the Worker dies, in the middle of a write.

use std::time::Duration;

use doorman_e2e::{TOKEN, Worker};
use doorman_fixtures::lending::Lending;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use super::{claim, claimed, fail, post_result, publish, uploaded};

const SERVER: &str = "https://a.example/mcp";

#[tokio::test]
async fn a_write_that_the_database_refuses_leaves_nothing_and_can_be_repeated() {
    let worker = Worker::start(&[]).await;
    let audit = claimed(&worker, SERVER).await;
    let result = uploaded(&worker, &audit, &Lending::Honest.catalog()).await;
    // Each is the last table that its request writes.
    let refuse = |table| {
        format!("CREATE TRIGGER no_{table} BEFORE INSERT ON {table} BEGIN SELECT RAISE(FAIL, 'disk I/O error'); END;")
    };
    worker.sql(&["history", "owned_servers"].map(refuse).concat()).await;
    let order =
        worker.request(Method::POST, "/grade").header("x-owner", "team").json(&json!({"url": "https://b.example"}));
    for reply in [post_result(&worker, &result).await, doorman_e2e::Reply::to(order).await] {
        assert!(reply.status >= 500, "{}", reply.text);
        assert!(reply.json["error"]["code"].is_string(), "{}", reply.text);
        assert!(!reply.text.contains("disk"), "{}", reply.text);
    }
    assert_eq!(worker.get(&format!("/grade?server={SERVER}")).await.status, 404);
    assert!(worker.audit(&audit.audit_id).await["grade"].is_null());
    assert!(claim(&worker, "").await.is_empty());

    worker.sql("DROP TRIGGER no_history").await;
    assert_eq!(post_result(&worker, &result).await.status, 204);
    assert_eq!(worker.get(&format!("/grade?server={SERVER}")).await.json["grade"], "A");

    worker.sql("ALTER TABLE servers RENAME TO lost").await;
    for path in ["/feed", "/servers", "/grade?server=https://c.example", "/badge.svg?server=https://c.example"] {
        let reply = worker.get(path).await;
        assert!(reply.status >= 500, "{path}: {}", reply.status);
        assert!(reply.headers["cache-control"] == "no-store", "{path}: {}", reply.status);
    }
}

#[tokio::test]
async fn a_worker_killed_while_it_publishes_has_all_of_a_result_or_none() {
    let worker = Worker::start(&[]).await;
    let servers: Vec<_> = (0..40).map(|number| json!({"url": format!("https://s{number}.example")})).collect();
    worker.post("/grade", json!(servers)).await;
    let mut results = Vec::new();
    for audit in claim(&worker, "limit=40").await {
        results.push(uploaded(&worker, &audit, &Lending::Honest.catalog()).await);
    }
    let post = async |(number, result)| {
        tokio::time::sleep(Duration::from_millis(number)).await;
        let reply = worker.request(Method::POST, "/api/result").bearer_auth(TOKEN).json(result).send().await;
        let is_stored = reply.is_ok_and(|reply| reply.status() == 204);
        (number == 5).then(|| worker.kill());
        is_stored
    };
    let acknowledged = join_all((0..).zip(&results).map(post)).await;

    let worker = worker.restart().await;
    let count = "SELECT (SELECT count(*) FROM audits WHERE status = 'done') AS done, (SELECT count(*) FROM servers) AS shown, \
                 (SELECT count(*) FROM history) AS recorded, (SELECT 40 - sum(open) FROM queue_sizes) AS ended";
    let counts = worker.sql(count).await[0].take();
    assert!(counts.as_object().unwrap().values().all(|count| *count == counts["done"]), "{counts}");
    for (result, was_acknowledged) in results.iter().zip(acknowledged) {
        assert!(!was_acknowledged || worker.audit(result["audit_id"].as_str().unwrap()).await["grade"] == "A");
        assert_eq!(post_result(&worker, result).await.status, 204);
    }
    assert_eq!(worker.sql(count).await, json!([{"done": 40, "shown": 40, "recorded": 40, "ended": 40}]));
}

#[tokio::test]
async fn a_fault_of_the_service_is_not_held_against_a_server() {
    let worker = Worker::start(&[]).await;
    let lookup = async || worker.get(&format!("/grade?server={SERVER}")).await;
    fail(&worker, &claimed(&worker, SERVER).await, "nothing answers there", false).await;
    lookup().await.assert_error(404, "not_graded", "its last audit failed: nothing answers there");
    publish(&worker, SERVER, &Lending::Honest.catalog()).await;
    fail(&worker, &claimed(&worker, SERVER).await, "the model is down", true).await;
    assert_eq!(json!([lookup().await.json["grade"], lookup().await.json["last_failure"]]), json!(["A", null]));

    worker.queue(SERVER).await;
    let refused = worker.control(Method::GET, "/api/pending?rubric=0", "").await;
    assert!(refused.status == 400, "{}", refused.text);
    assert!(claim(&worker, "").await.len() == 1, "{}", refused.text);
}
