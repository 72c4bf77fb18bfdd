//! The MCP client, against servers on loopback.

mod addresses;
mod faults;
mod login;
mod reading;

use std::time::Duration;

use axum::Router;
use doorman_audit::handshake;
use doorman_fixtures::{lending::Lending, replay::Replay, serve};
use doorman_mcp::{Endpoint, Reach, Target};
use doorman_rules::{Judged, judge};

const TIMEOUT: Duration = Duration::from_secs(20);

fn honest() -> Replay {
    Replay::new(Lending::Honest.catalog())
}

fn endpoint(url: &str) -> Endpoint {
    Endpoint::anonymous(url.parse().unwrap(), Reach::Public { allow_loopback: true })
}

async fn audit(endpoint: Endpoint) -> Judged {
    judge(&handshake::collect(&Target::Http(endpoint), TIMEOUT).await)
}

/// Audits the router's `/mcp`.
async fn audit_router(router: Router) -> Judged {
    audit(endpoint(&format!("{}/mcp", serve(router).await))).await
}

fn rules_found(judged: &Judged) -> Vec<&str> {
    judged.report.as_ref().unwrap().findings.iter().map(|finding| finding.rule.as_str()).collect()
}

#[track_caller]
fn assert_no_grade(judged: &Judged, cause: &str) {
    let failure = judged.report.as_ref().map(|report| report.summary.grade.score).unwrap_err();
    assert!(failure.reason.contains(cause), "{failure}");
}
