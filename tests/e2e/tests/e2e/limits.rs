//! Limits, CORS and caching.

use doorman_e2e::{Reply, Worker};
use doorman_fixtures::lending::Lending;
use futures_util::{StreamExt, future::join_all, stream};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{claim, fail, publish, put_chunk};

#[track_caller]
fn assert_limited(reply: &Reply, code: &str) {
    reply.assert_error(429, code, "");
    assert!((1..=86_400).contains(&reply.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
}

fn servers(numbers: std::ops::Range<u32>) -> Value {
    numbers.map(|number| json!({"url": format!("https://s{number}.example")})).collect()
}

#[tokio::test]
async fn one_subscriber_is_limited_and_others_are_not() {
    let worker = Worker::start(&["GRADE_TOKEN:key", "PROBE_MODEL:m"]).await;
    let from =
        |address: &str| worker.request(Method::POST, "/grade").header("cf-connecting-ip", address).json(&servers(0..1));
    // Enough to pass the limit in one of the two minutes that they may fall in.
    let replies = stream::iter(0..260)
        .map(|host| Reply::to(from(&format!("2001:db8::{host:x}"))))
        .buffered(4)
        .collect::<Vec<_>>()
        .await;
    assert!(replies[..100].iter().all(|reply| reply.status == 202));
    assert_limited(replies.iter().find(|reply| reply.status != 202).unwrap(), "rate_limited");
    for request in [from("2001:db8:1::1"), from("2001:db8::1").bearer_auth("key")] {
        assert_eq!(Reply::to(request).await.status, 202);
    }
}

#[tokio::test]
async fn the_queue_and_the_days_storage_have_caps() {
    let worker =
        Worker::start(&["MAX_QUEUE:10", "ANONYMOUS_BYTES_PER_DAY:2000", "GRADE_TOKEN:key", "PROBE_MODEL:m"]).await;
    let replies = join_all((0..8).map(|batch| worker.post("/grade", servers(batch * 3..batch * 3 + 3)))).await;
    let (queued, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 202);
    for reply in refused.iter() {
        assert_limited(reply, "queue_full");
    }
    assert_eq!(queued.len(), 3);
    worker.queue("https://tenth.example").await;
    worker.queue("https://tenth.example").await;
    for claim in claim(&worker, "limit=64").await {
        fail(&worker, &claim, "down", false).await;
    }

    worker.post("/grade", servers(50..52)).await;
    let early = claim(&worker, "limit=2").await;
    publish(&worker, "https://large.example", &Lending::Honest.catalog()).await;
    assert_limited(&worker.post("/grade", servers(60..61)).await, "storage_used_up");
    assert_limited(&put_chunk(&worker, &early[0], 0, "a tape").await, "storage_used_up");
    assert!(claim(&worker, "").await.is_empty());
    assert!(worker.audit(&early[0].audit_id).await["status"] == "queued");
    assert_eq!(
        Reply::to(worker.request(Method::POST, "/grade").bearer_auth("key").json(&servers(60..61))).await.status,
        202
    );
}

#[tokio::test]
async fn replies_can_be_revalidated_and_read_from_any_page() {
    let worker = Worker::start(&[]).await;
    let audit = worker.audit(&publish(&worker, "https://a.example", &Lending::Honest.catalog()).await).await;
    let link = |key: &str| audit[key].as_str().unwrap();
    let ask_again = async |path: &str, first: &Reply| {
        let tags = format!("\"other\", W/{}", first.headers["etag"].to_str().unwrap().trim_start_matches("W/"));
        Reply::to(worker.request(Method::GET, path).header("if-none-match", tags)).await.status
    };
    for path in ["/feed", "/", link("audit_url"), link("transcripts"), link("badge")] {
        let first = worker.get(path).await;
        assert!(first.headers["access-control-allow-origin"] == "*", "{path}");
        assert!(first.headers.contains_key("cache-control"), "{path}");
        assert_eq!(ask_again(path, &first).await, 304, "{path}");
    }
    let (feed, badge) = (worker.get("/feed").await, worker.get(link("badge")).await);
    publish(&worker, "https://a.example", &Lending::Hostile.catalog()).await;
    assert_eq!([ask_again("/feed", &feed).await, ask_again(link("badge"), &badge).await], [200, 200]);

    let preflight = Reply::to(worker.request(Method::OPTIONS, "/grade")).await;
    let allowed = preflight.headers["access-control-allow-headers"].to_str().unwrap();
    assert!(preflight.status == 204);
    assert!(allowed.contains("payment-signature"));
    assert!(allowed.contains("access-control-expose-headers"));
    assert!(!worker.get("/api/pending").await.headers.contains_key("access-control-allow-origin"));
    assert_eq!(worker.get("/grade/none").await.headers["cache-control"], "no-store");
}
