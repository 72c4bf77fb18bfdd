use std::collections::HashSet;

use doorman_e2e::{Reply, Worker};
use doorman_fixtures::lending::Lending;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::{claim, claimed, encoded, post_result, publish, uploaded};

#[tokio::test]
async fn with_default_settings_bad_requests_are_refused_with_their_cause() {
    let worker = Worker::with_only(&[]).await;
    let url = |url: &str| json!({"url": url}).to_string();
    let many = |count| json!(vec![json!({"url": "https://a.example"}); count]).to_string();
    for (body, status, code, says) in [
        (String::new(), 400, "invalid_json", "not JSON"),
        (r#"{"url": "https://a.example""#.into(), 400, "invalid_json", "line 1"),
        ("[".repeat(100_000), 400, "invalid_request", "expected a string"),
        ("7".into(), 400, "invalid_request", "an object with a `url`"),
        ("{}".into(), 400, "invalid_request", "missing field `url`"),
        (r#"[{"url": 5}]"#.into(), 400, "invalid_request", "[0].url"),
        (r#"{"url": "https://a.example", "needed_for": []}"#.into(), 400, "invalid_request", "needed_for"),
        (many(0), 400, "invalid_request", "from 1 to 100"),
        (many(101), 400, "invalid_request", "from 1 to 100"),
        (url("npx some-server"), 400, "invalid_url", "not a URL"),
        (url("https://me:pw@a.example/"), 400, "url_has_credentials", "credentials"),
        (url("https://a.example/?api_key=k"), 400, "url_has_credentials", "credentials"),
        (url("http://localhost:3000/mcp"), 400, "url_not_public", "loopback"),
        (r#"[{"url": "https://a.example"}, {"url": "http://10.0.0.1"}]"#.into(), 400, "url_not_public", "[1].url"),
        (url(&"a".repeat(300_000)), 413, "body_too_large", "262144 bytes"),
    ] {
        worker.post("/grade", body).await.assert_error(status, code, says);
    }
    for (path, status, code) in [
        ("/grade", 400, "invalid_request"),
        ("/grade?server=https://a.example", 404, "not_graded"),
        ("/grade/nothing", 404, "not_found"),
        ("/grade/%ff", 400, "invalid_request"),
        ("/grade/nothing/transcripts?format=xml", 400, "invalid_request"),
        ("/feed?since=yesterday", 400, "invalid_request"),
        ("/badge/%3Cscript%3E.svg", 400, "invalid_url"),
        ("/nowhere", 404, "not_found"),
    ] {
        worker.get(path).await.assert_error(status, code, "");
    }
    Reply::to(worker.request(Method::DELETE, "/grade")).await.assert_error(405, "method_not_allowed", "");
    for token in ["", "undefined", "null"] {
        Reply::to(worker.request(Method::GET, "/api/pending").bearer_auth(token)).await.assert_error(
            403,
            "control_plane_closed",
            "RUNNER_TOKEN",
        );
    }
    assert_eq!(worker.sql("SELECT count(*) AS queued FROM audits").await, json!([{"queued": 0}]));

    assert_eq!(
        worker.post("/grade", format!("\u{feff} {}", many(100))).await.json["audits"].as_array().unwrap().len(),
        100
    );
    assert_eq!(worker.get("/price").await.json, json!({"payment_required": false, "price_usdc": 0.0}));
    assert_eq!(
        worker.get("/feed?limit=undefined").await.json,
        json!({"candidates": [], "withdrawn": [], "next_since": null, "has_more": false})
    );
    let badge = worker.get(&format!("/badge/{}.svg", encoded("https://a.example/mcp"))).await;
    assert!(badge.status == 200);
    assert!(badge.text.contains("not graded"));
    assert!(badge.headers["content-type"].as_bytes().starts_with(b"image/svg"));
}

#[tokio::test]
async fn one_server_is_one_open_audit_and_one_row() {
    let worker = Worker::start(&["FIXTURE_URLS:https://a.example/mcp"]).await;
    let spellings = ["https://a.example/mcp", "HTTPS://A.example:443/mcp/", "https://a.example./x/../mcp#top"];
    let ids: HashSet<_> =
        join_all(spellings.iter().cycle().take(12).map(|url| worker.queue(url))).await.into_iter().collect();
    let first = claim(&worker, "limit=5").await.remove(0);
    assert_eq!(ids, HashSet::from([first.audit_id.clone()]));
    assert_eq!(worker.queue(spellings[1]).await, first.audit_id);
    post_result(&worker, &uploaded(&worker, &first, &Lending::Honest.catalog()).await).await;

    let failing = claimed(&worker, spellings[0]).await;
    post_result(
        &worker,
        &json!({"audit_id": failing.audit_id, "lease": failing.lease, "outcome": {"failed": {"reason": "down"}}}),
    )
    .await;
    let shown = worker.get("/grade?server=https://a.example/mcp").await.json;
    assert_eq!(
        json!([shown["grade"], shown["is_fixture"], shown["last_failure"]["reason"]]),
        json!(["A", true, "down"])
    );
    assert!(worker.get(shown["badge"].as_str().unwrap()).await.text.contains("last audit failed"));
    worker.get(&format!("/grade/{}/transcripts", failing.audit_id)).await.assert_error(404, "no_tape", "");

    let latest = publish(&worker, spellings[2], &Lending::Hostile.catalog()).await;
    publish(&worker, "http://a.example/mcp", &Lending::Honest.catalog()).await;
    let rows = worker.get("/feed").await.json["candidates"].take();
    assert_eq!(
        json!([rows[0]["audit_id"], rows[0]["last_failure"], rows[1]["grade"], rows[2]]),
        json!([latest, null, "A", null])
    );
    let list = worker.get("/allowlist/anonymous").await.json;
    assert_eq!(
        json!([list["deny"][0]["audit_id"], list["allow"][0]["server_url"]]),
        json!([latest, "http://a.example/mcp"])
    );
    assert_eq!(worker.get("/allowlist/nobody").await.json["deny"], json!([]));

    worker.sql("UPDATE servers SET fresh_at = fresh_at - 31 * 86400000000").await;
    assert_eq!(worker.get("/feed").await.json["candidates"][1]["stale"], true);
    let list = worker.get("/allowlist/anonymous").await.json;
    assert_eq!(json!([list["allow"], list["deny"][0]["audit_id"]]), json!([[], latest]));
}

#[tokio::test]
async fn the_feed_never_skips_or_repeats() {
    let (worker, catalog) = (Worker::start(&[]).await, Lending::Honest.catalog());
    let url = |number: usize| format!("https://s{number}.example/mcp");
    let mut published = vec![publish(&worker, &url(0), &catalog).await];
    // With the last row an hour ahead, no later grade has a later time of its own: the worst case of equal timestamps.
    worker.sql("UPDATE servers SET published_at = published_at + 3600000000").await;

    let (mut seen, mut since) = (Vec::new(), "2020-01-01".to_owned());
    let mut read_page = async || {
        let page = worker.get(&format!("/feed?limit=2&since={}", encoded(&since))).await.json;
        seen.extend(
            page["candidates"].as_array().unwrap().iter().map(|row| row["audit_id"].as_str().unwrap().to_owned()),
        );
        since = page["next_since"].as_str().unwrap().to_owned();
        page["has_more"] == true
    };
    for number in 1..12 {
        published.push(publish(&worker, &url(number), &catalog).await);
        if number % 3 == 0 {
            read_page().await;
        }
    }
    published.push(publish(&worker, &url(0), &catalog).await);
    while read_page().await {}
    read_page().await;
    assert_eq!(seen, published);
}
