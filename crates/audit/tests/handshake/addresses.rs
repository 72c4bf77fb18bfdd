//! The address guard, redirects and TLS.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use axum::{
    Router,
    http::HeaderMap,
    response::Redirect,
    routing::{any, post},
};
use doorman_fixtures::serve;
use doorman_mcp::{Endpoint, Reach};

use crate::{assert_no_grade, audit, audit_router, endpoint, honest};

/// An honest server that counts its requests, and those that carry a credential.
async fn counting_server() -> (String, Arc<[AtomicUsize; 2]>) {
    let counts = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let shared = counts.clone();
    let answer = async move |headers: HeaderMap, body: String| {
        shared[0].fetch_add(1, SeqCst);
        shared[1].fetch_add(headers.contains_key("x-api-key").into(), SeqCst);
        honest().http_reply(&body)
    };
    (serve(Router::new().route("/mcp", post(answer))).await, counts)
}

fn with_key(url: &str) -> Endpoint {
    let mut endpoint = endpoint(url);
    endpoint.headers.insert("x-api-key", "a-test-key".parse().unwrap());
    endpoint
}

fn redirect_to(url: String) -> Router {
    Router::new().fallback(any(async move || Redirect::temporary(&url)))
}

#[tokio::test]
async fn loopback_is_not_contacted_unless_it_is_allowed() {
    let (origin, counts) = counting_server().await;
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let url = format!("{}/mcp", origin.replace("127.0.0.1", host));
        assert_no_grade(
            &audit(Endpoint { reach: Reach::Public { allow_loopback: false }, ..endpoint(&url) }).await,
            "not public",
        );
    }
    assert_eq!(counts[0].load(SeqCst), 0);
}

#[tokio::test]
async fn a_redirect_is_checked_before_it_is_followed() {
    // 0.0.0.0 reaches this machine, and is not loopback by its text, so the guard must refuse it.
    let (origin, counts) = counting_server().await;
    assert_no_grade(
        &audit_router(redirect_to(format!("{}/mcp", origin.replace("127.0.0.1", "0.0.0.0")))).await,
        "not public",
    );
    assert_eq!(counts[0].load(SeqCst), 0);
}

#[tokio::test]
async fn credentials_do_not_follow_a_redirect_to_another_origin() {
    let (origin, counts) = counting_server().await;
    let front = serve(redirect_to(format!("{origin}/mcp"))).await;
    audit(with_key(&front)).await.report.unwrap();
    assert!(counts[0].load(SeqCst) > 0);
    assert!(counts[1].load(SeqCst) == 0);
}

#[tokio::test]
async fn an_address_that_redirects_to_https_is_not_graded() {
    assert_no_grade(&audit_router(redirect_to("https://127.0.0.1:9/mcp".into())).await, "redirects to HTTPS");
    assert_no_grade(&audit_router(redirect_to("/again".into())).await, "more than five times");
}

#[tokio::test]
async fn a_server_that_needs_its_trailing_slash_is_found() {
    let router = Router::new().route("/mcp/", post(async |body: String| honest().http_reply(&body)));
    assert_eq!(audit_router(router).await.report.unwrap().summary.tool_names.len(), 3);
}

#[tokio::test]
async fn a_bad_certificate_is_recorded_and_gets_no_credential() {
    let (origin, counts) = counting_server().await;
    let url = doorman_fixtures::behind_tls(&origin).await.0 + "/mcp";
    let judged = audit(with_key(&url)).await;
    assert!(judged.report.is_ok());
    assert!(judged.tape.contains(r#""invalid_certificate":true"#));
    assert_eq!(counts[1].load(SeqCst), 0);
}
