use std::collections::HashSet;

use doorman_api::{Claim, MAX_CHUNK_BYTES, MAX_CHUNKS};
use doorman_e2e::{Reply, TOKEN, Worker, eventually};
use doorman_fixtures::lending::Lending;
use doorman_grade::{Grade, Measurements, Probe, ProbeOutcome, Score};
use doorman_tape::sha256_hex;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{claim, claimed, post_result, put_chunk, uploaded};

const SERVER: &str = "https://a.example/mcp";

fn lease(claim: &Claim) -> Value {
    json!({"audit_id": claim.audit_id, "lease": claim.lease})
}

async fn next_claim(worker: &Worker) -> Claim {
    eventually("the lease expires", async || claim(worker, "").await.pop()).await
}

#[tokio::test]
async fn claims_need_the_token_and_never_overlap() {
    let worker = Worker::start(&[]).await;
    let routes = [
        (Method::GET, "pending"),
        (Method::POST, "renew"),
        (Method::POST, "release"),
        (Method::PUT, "tape"),
        (Method::POST, "result"),
    ];
    for (method, route) in routes {
        for token in ["", &TOKEN[1..], &format!("{TOKEN}x")] {
            Reply::to(worker.request(method.clone(), &format!("/api/{route}")).bearer_auth(token)).await.assert_error(
                401,
                "unauthorized",
                "",
            );
        }
    }
    let servers: Value = (0..30).map(|number| json!({"url": format!("https://s{number}.example")})).collect();
    worker.post("/grade", servers).await;
    let claims: Vec<_> = join_all((0..12).map(|_| claim(&worker, "limit=3"))).await.into_iter().flatten().collect();
    assert_eq!((claims.len(), claims.iter().map(|claim| &claim.audit_id).collect::<HashSet<_>>().len()), (30, 30));

    assert_eq!(worker.control(Method::POST, "/api/release", lease(&claims[0])).await.status, 204);
    let released = worker.audit(&claims[0].audit_id).await;
    assert_eq!(json!([released["status"], released["attempts"]]), json!(["queued", 0]));
}

#[tokio::test]
async fn a_lost_lease_cannot_write_and_attempts_are_bounded() {
    let worker = Worker::start(&["LEASE_SECONDS:3"]).await;
    let first = claimed(&worker, SERVER).await;
    let stale_result = uploaded(&worker, &first, &Lending::Hostile.catalog()).await;
    let second = next_claim(&worker).await;
    post_result(&worker, &stale_result).await.assert_error(409, "lease_lost", "");
    put_chunk(&worker, &first, 1, "late").await.assert_error(409, "lease_lost", "");
    worker.control(Method::POST, "/api/renew", lease(&first)).await.assert_error(409, "lease_lost", "");

    let result = uploaded(&worker, &second, &Lending::Honest.catalog()).await;
    assert!(join_all((0..4).map(|_| post_result(&worker, &result))).await.iter().all(|reply| reply.status == 204));
    let (audit, feed) = (worker.audit(&first.audit_id).await, worker.get("/feed").await.json);
    assert_eq!(json!([audit["grade"], audit["attempts"]]), json!(["A", 2]));
    let mut other_outcome = result.clone();
    other_outcome["outcome"] = json!({"failed": {"reason": "second thoughts"}});
    for again in [&result, &other_outcome, &stale_result] {
        post_result(&worker, again).await;
    }
    put_chunk(&worker, &second, 1, "more").await.assert_error(409, "lease_lost", "");
    assert_eq!((worker.audit(&first.audit_id).await, worker.get("/feed").await.json), (audit, feed));

    let doomed = worker.queue(SERVER).await;
    for _ in 0..3 {
        put_chunk(&worker, &next_claim(&worker).await, 0, "part of a tape").await;
    }
    eventually("it is given up", async || {
        assert!(claim(&worker, "").await.is_empty());
        (worker.audit(&doomed).await["status"] == "failed").then_some(())
    })
    .await;
    assert_eq!(worker.get(&format!("/grade?server={SERVER}")).await.json["last_failure"]["audit_id"], doomed);
    assert_eq!(worker.sql("SELECT lease FROM tape_chunks").await, json!([{"lease": second.lease}]));
}

#[tokio::test]
async fn a_result_is_checked_and_appears_whole_or_not_at_all() {
    let worker = Worker::start(&[]).await;
    let claim = claimed(&worker, SERVER).await;
    let result = uploaded(&worker, &claim, &Lending::Hostile.catalog()).await;
    for (pointer, value, code) in [
        ("/evidence_sha256", json!("0".repeat(64)), "evidence_mismatch"),
        ("/evidence_sha256", json!(null), "evidence_mismatch"),
        ("/outcome/graded/report/evidence_sha256", json!("0".repeat(64)), "evidence_mismatch"),
        ("/outcome/graded/report/score", json!(95), "result_rejected"),
        ("/outcome/graded/report/grade", json!("A"), "result_rejected"),
        ("/outcome/graded/report/measurements/hard_fail", json!(null), "result_rejected"),
        ("/outcome/graded/report/model", json!("some-model"), "result_rejected"),
        ("/outcome/graded/report/rubric", json!("0"), "result_rejected"),
        (
            "/outcome/graded/report/waived",
            json!([{"finding": result["outcome"]["graded"]["report"]["findings"][0], "because": "x"}]),
            "result_rejected",
        ),
    ] {
        let mut tampered = result.clone();
        *tampered.pointer_mut(pointer).unwrap() = value;
        post_result(&worker, &tampered).await.assert_error(422, code, "");
    }
    put_chunk(&worker, &claim, 0, "another tape").await.assert_error(409, "chunk_conflict", "");
    put_chunk(&worker, &claim, 2, "after a gap").await.assert_error(409, "chunk_conflict", "");

    // The transaction's last statement fails, after the server's row has been written.
    worker
        .sql("CREATE TRIGGER fault BEFORE UPDATE OF report ON audits BEGIN SELECT RAISE(ABORT, 'disk full'); END")
        .await;
    post_result(&worker, &result).await.assert_error(500, "internal", "try again");
    assert_eq!(
        (worker.get("/feed").await.json["candidates"].take(), worker.audit(&claim.audit_id).await["graded"].take()),
        (json!([]), json!(false))
    );
    worker.get(&format!("/grade/{}/transcripts", claim.audit_id)).await.assert_error(404, "no_tape", "");
    worker.sql("DROP TRIGGER fault").await;
    assert_eq!(post_result(&worker, &result).await.status, 204);
    assert_eq!(worker.audit(&claim.audit_id).await["grade"], "F");
}

/// Local D1 enforces neither the size of a row nor the queries of a request, so they are measured here.
#[tokio::test]
async fn a_16_mb_tape_stays_within_production_limits() {
    let worker = Worker::start(&[]).await;
    let claim = claimed(&worker, SERVER).await;
    // Characters of one to four bytes fall across the chunks' edges, and some chunks start with a byte order mark.
    let line = |run: usize| {
        json!({"probe": "handshake", "run": run, "text": "a\u{feff}é漢😀".repeat(170_000)}).to_string() + "\n"
    };
    let tape: String = (1..=8).map(line).collect();
    assert!(tape.len() > 16 << 20);
    for (position, chunk) in doorman_api::chunks(&tape).enumerate() {
        assert_eq!(put_chunk(&worker, &claim, position, chunk).await.status, 204);
    }
    put_chunk(&worker, &claim, 40, &"x".repeat(MAX_CHUNK_BYTES + 1)).await.assert_error(413, "body_too_large", "");
    put_chunk(&worker, &claim, MAX_CHUNKS as usize, "x").await.assert_error(413, "body_too_large", "");
    let mut result = lease(&claim);
    (result["evidence_sha256"], result["outcome"]) = (json!(sha256_hex(&tape)), json!({"failed": {"reason": "large"}}));
    assert_eq!(post_result(&worker, &result).await.status, 204);

    let path = format!("/grade/{}/transcripts", claim.audit_id);
    assert_eq!(sha256_hex(worker.get(&path).await.text), sha256_hex(&tape));
    assert_eq!(
        worker.get(&format!("{path}?format=json")).await.json["runs"][7]["turns"][0].to_string() + "\n",
        line(8)
    );
    let stored =
        worker.sql("SELECT count(*) AS chunks, max(length(CAST(body AS BLOB))) AS largest FROM tape_chunks").await;
    // Serving takes one query for the audit and one for each chunk.
    assert!(stored[0]["chunks"].as_u64().unwrap() < 50, "{stored}");
    assert!(stored[0]["largest"].as_u64().unwrap() < 1_900_000, "{stored}");
    const { assert!(MAX_CHUNKS < 50) };
}

#[tokio::test]
async fn a_full_audit_is_kept_apart_and_belongs_to_the_operators_model() {
    let worker = Worker::start(&["AUDIT_DEPTH:full", "PROBE_MODEL:model<x>"]).await;
    let queue_static = async |id: &str| {
        let row = format!("'{id}', '{SERVER}', 'static', 'queued', 0, 0");
        worker
            .sql(&format!("INSERT INTO audits (id, server_url, depth, status, queued_at, claimable_at) VALUES ({row})"))
            .await;
        claim(&worker, "limit=5&model=another").await.remove(0)
    };
    let unchanged = queue_static("static-1").await;
    let id = worker.queue(SERVER).await;
    assert!(id != unchanged.audit_id);
    assert!(claim(&worker, "").await.is_empty());
    let full = claim(&worker, "model=model%3Cx%3E").await.remove(0);

    let mut result = uploaded(&worker, &full, &Lending::Honest.catalog()).await;
    let mut post_as = async |model: &str| {
        let report = &mut result["outcome"]["graded"]["report"];
        report["measurements"]["probes"] =
            json!([ProbeOutcome { probe: Probe::ColdOpen, runs: vec![Score::whole(60); 3] }]);
        let grade =
            json!(Grade::of(&serde_json::from_value::<Measurements>(report["measurements"].clone()).unwrap()).unwrap());
        report.as_object_mut().unwrap().extend(grade.as_object().unwrap().clone());
        (report["model"], report["basis"]) = (json!(model), json!(model));
        post_result(&worker, &result).await.status
    };
    assert_eq!([post_as("another").await, post_as("model<x>").await], [422, 204]);

    let shown = async || worker.get(&format!("/grade?server={SERVER}")).await.json;
    post_result(&worker, &uploaded(&worker, &unchanged, &Lending::Honest.catalog()).await).await;
    assert_eq!(shown().await["audit_id"], id);
    assert!(worker.get(shown().await["badge"].as_str().unwrap()).await.text.contains("model&#60;x&#62;"));
    post_result(&worker, &uploaded(&worker, &queue_static("static-2").await, &Lending::Hostile.catalog()).await).await;
    assert_eq!(shown().await["grade"], "F");
}
