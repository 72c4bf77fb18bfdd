mod claude_code;
mod control_plane;
mod damage;
#[cfg(target_os = "linux")]
mod eval;
mod fairness;
mod freshness;
mod full_audits;
mod gavel;
mod installs;
mod journey;
mod limits;
mod main_job;
#[cfg(target_os = "linux")]
mod manual;
mod mcp;
mod operating;
mod other_harnesses;
#[cfg(target_os = "linux")]
mod package_escapes;
#[cfg(target_os = "linux")]
mod package_service;
#[cfg(target_os = "linux")]
mod packages;
mod pages;
mod payments;
mod peers;
mod politeness;
mod powershell;
mod public_api;
mod runners;
#[cfg(target_os = "linux")]
mod team;
mod trust;

use doorman_api::{Claim, Outcome, Submission};
use doorman_e2e::{Reply, Worker};
use doorman_rules::judge;
use doorman_tape::{Tape, sha256_hex};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::{Value, json};

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

async fn claim(worker: &Worker, query: &str) -> Vec<Claim> {
    serde_json::from_value(
        worker.control(Method::GET, &format!("/api/pending?{query}"), "").await.json["audits"].take(),
    )
    .unwrap()
}

/// Queues an audit and claims it, as a runner would.
async fn claimed(worker: &Worker, url: &str) -> Claim {
    assert_eq!(worker.post("/grade", json!({"url": url, "static_only": true})).await.status, 202);
    claim(worker, "limit=1").await.remove(0)
}

async fn put_chunk(worker: &Worker, claim: &Claim, position: usize, chunk: &str) -> Reply {
    let path = format!("/api/tape?audit_id={}&lease={}&position={position}", claim.audit_id, claim.lease);
    worker.control(Method::PUT, &path, chunk).await
}

/// Uploads the tape of a saved catalog, and returns the result that goes with it.
async fn uploaded(worker: &Worker, claim: &Claim, catalog: &Value) -> Value {
    let judged = judge(&Tape::of_saved(claim.server_url.clone(), &catalog.to_string()).unwrap());
    for (position, chunk) in doorman_api::chunks(&judged.tape).enumerate() {
        assert_eq!(put_chunk(worker, claim, position, chunk).await.status, 204);
    }
    json!(Submission {
        audit_id: claim.audit_id.clone(),
        lease: claim.lease.clone(),
        evidence_sha256: Some(sha256_hex(&judged.tape)),
        outcome: Outcome::graded(judged.report.unwrap(), "# Recipe".into(), false),
    })
}

async fn post_result(worker: &Worker, result: &Value) -> Reply {
    worker.control(Method::POST, "/api/result", result).await
}

async fn fail(worker: &Worker, claim: &Claim, reason: &str, our_fault: bool) {
    let outcome = Outcome::Failed { reason: reason.into(), our_fault };
    let reply =
        post_result(worker, &json!({"audit_id": claim.audit_id, "lease": claim.lease, "outcome": outcome})).await;
    assert_eq!(reply.status, 204, "{}", reply.text);
}

/// Publishes a grade without a runner.
async fn publish(worker: &Worker, url: &str, catalog: &Value) -> String {
    let claim = claimed(worker, url).await;
    assert_eq!(post_result(worker, &uploaded(worker, &claim, catalog).await).await.status, 204);
    claim.audit_id
}
