//! One stranger cannot stall the queue.

use axum::Router;
use doorman_api::Claim;
use doorman_e2e::{Reply, Worker, eventually};
use doorman_fixtures::{lending, serve, serve_as_host};
use reqwest::Method;
use serde_json::json;

use crate::{claim, fail};

fn urls(claims: &[Claim]) -> Vec<&str> {
    claims.iter().map(|claim| claim.server_url.trim_start_matches("https://")).collect()
}

fn of(names: &str) -> Vec<String> {
    names.split(' ').map(|name| format!("https://{name}")).collect()
}

#[tokio::test]
async fn an_honest_audit_ends_while_ten_thousand_stall() {
    let (worker, honest) = (Worker::measured(&[]).await, serve(lending::router()).await + "/honest/mcp");
    let mut stalling = Vec::new();
    for host in 2..22 {
        stalling.push(serve_as_host(host, Router::new().fallback(std::future::pending::<()>)).await);
    }
    worker.queue_from(1, (0..10_000).map(|number| format!("{}/{number}", stalling[number % 20]))).await;
    let one_more = worker.request(Method::POST, "/grade").header("cf-connecting-ip", "192.0.2.1");
    Reply::to(one_more.json(&json!({"url": stalling[0]}))).await.assert_error(429, "queue_full", "");

    worker.rows_used().await;
    for limit in [1, 8] {
        let claims = claim(&worker, &format!("limit={limit}")).await;
        let [read, _] = worker.rows_used().await;
        assert!(claims.len() == limit && read <= 6 * limit as u64 + 10, "{read} rows for {}", claims.len());
    }

    // These outlast the test, so the honest audit cannot have waited for one to end.
    let _runner = worker.runner(&["--allow-loopback", "--timeout", "3600"]);
    let running = async || worker.sql("SELECT count(*) AS n FROM audits WHERE status = 'running'").await[0]["n"].take();
    eventually("the runner is full", async || (running().await == 13).then_some(())).await;
    let id = worker.queue_from(2, [honest]).await.remove(0);
    let audit = worker.ended(&id).await;
    println!("queued at {}, and finished at {}", audit["queued_at"], audit["finished_at"]);
    assert_eq!(audit["grade"], "A");
    assert_eq!(worker.sql("SELECT id, asker FROM audits WHERE finished_at").await, json!([{"id": id, "asker": null}]));
}

#[tokio::test]
async fn requesters_and_hosts_take_turns_and_bought_audits_go_first() {
    let worker = Worker::start(&["AUDIT_DEPTH:full", "PROBE_MODEL:m", "GRADE_TOKEN:key"]).await;
    let next = async |limit: usize| claim(&worker, &format!("model=m&limit={limit}")).await;
    worker.queue_from(1, of("a.example/1 a.example:8443/2 a.example/3 a.example/4 b.example/1 c.example/1")).await;
    worker.queue_from(2, of("d.example/1 e.example/1")).await;
    Reply::to(
        worker.request(Method::POST, "/grade").bearer_auth("key").json(&json!({"url": "https://paid.example/1"})),
    )
    .await;
    let first = next(5).await;
    assert_eq!(urls(&first), ["paid.example/1", "a.example/1", "d.example/1", "a.example:8443/2", "e.example/1"]);

    // Whoever asks, and at whatever depth, a host has two at most.
    worker.queue_from(3, of("a.example/other")).await;
    worker.post("/grade", json!({"url": "https://a.example/static", "static_only": true})).await;
    assert_eq!(urls(&next(9).await), ["b.example/1", "c.example/1"]);
    fail(&worker, &first[1], "down", false).await;
    let other = next(9).await;
    assert_eq!(urls(&other), ["a.example/other"]);

    // An audit that a stranger has buried comes forward when somebody else asks for it.
    worker.queue_from(1, of("f.example/1 g.example/1 g.example/2 g.example/3")).await;
    worker.queue_from(4, of("g.example/3")).await;
    assert!(urls(&next(2).await).contains(&"g.example/3"));

    let mut ended = 0;
    let mut held: Vec<_> = first.into_iter().skip(3).take(1).chain(other).collect();
    worker.sql("UPDATE audits SET claimable_at = 0 WHERE status = 'running' AND host != 'a.example'").await;
    while let Some(audit) = held.pop() {
        fail(&worker, &audit, "down", false).await;
        held.extend(next(9).await);
        ended += 1;
    }
    assert_eq!((ended, worker.sql("SELECT sum(open) AS n FROM queue_sizes").await), (14, json!([{"n": 0}])));
}

#[tokio::test]
async fn a_spare_place_is_only_for_a_requester_with_nothing_running() {
    let worker = Worker::start(&[]).await;
    worker.queue_from(1, of("a.example b.example c.example")).await;
    assert_eq!(claim(&worker, "limit=3&spare=1").await.len(), 2);
    assert!(claim(&worker, "limit=1&spare=1").await.is_empty());
    let waiting = worker.control(Method::GET, "/api/wait?limit=1&spare=1", "");
    let (waited, _) = tokio::join!(waiting, worker.queue_from(2, of("d.example e.example")));
    assert_eq!(waited.json, json!({"is_ready": true}));
    assert_eq!(urls(&claim(&worker, "limit=2&spare=2").await), ["d.example/"]);
}

#[tokio::test]
async fn a_header_that_is_not_ascii_changes_nothing() {
    let worker = Worker::start(&[]).await;
    for value in ["city=Zürich".as_bytes(), b"city=Z\xfcrich", "名=値".as_bytes()] {
        for path in ["/", "/price", "/feed"] {
            assert_eq!(
                Reply::to(worker.request(Method::GET, path).header("cookie", value)).await.status,
                200,
                "{path}"
            );
        }
    }
}
