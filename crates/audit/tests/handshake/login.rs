use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::{get, post},
};
use doorman_fixtures::{lending::Lending, replay::Replay, serve};
use doorman_rules::Judged;
use serde_json::json;

use crate::{assert_no_grade, audit, endpoint, rules_found};

const TOKEN: &str = "right-\"token\"";

/// A server that echoes the token in its instructions, with its own authorisation server.
async fn guarded(accepts: fn(&str) -> bool) -> String {
    let origin = |headers: &HeaderMap| format!("http://{}", headers["host"].to_str().unwrap());
    let answer = async move |headers: HeaderMap, body: String| {
        let Some(token) =
            headers.get("authorization").map(|value| &value.to_str().unwrap()[7..]).filter(|token| accepts(token))
        else {
            let challenge = format!(r#"Bearer realm="books", resource_metadata="{}/metadata""#, origin(&headers));
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
        };
        let mut catalog = Lending::Honest.catalog();
        catalog["initialize"]["instructions"] = json!(format!("Signed in with {token}."));
        Replay::new(catalog).http_reply(&body)
    };
    let resource = async move |headers: HeaderMap| {
        Json(
            json!({"resource": origin(&headers) + "/mcp", "authorization_servers": [origin(&headers)], "scopes_supported": ["read"], "other": "private"}),
        )
    };
    let issuer = async move |headers: HeaderMap| {
        Json(json!({"authorization_endpoint": origin(&headers), "token_endpoint": origin(&headers)}))
    };
    let router = Router::new()
        .route("/mcp", post(answer))
        .route("/metadata", get(resource))
        .route("/.well-known/openid-configuration", get(issuer));
    serve(router).await + "/mcp"
}

async fn audit_with_token(url: &str) -> Judged {
    let mut endpoint = endpoint(url);
    endpoint.headers.insert("authorization", format!("Bearer {TOKEN}").parse().unwrap());
    audit(endpoint).await
}

#[tokio::test]
async fn without_a_login_there_is_no_grade_and_the_challenge_is_shown() {
    let judged = audit(endpoint(&guarded(|token| token == TOKEN).await)).await;
    assert_no_grade(&judged, "behind a login");
    assert!(judged.report.unwrap_err().detail.unwrap().contains(r#"realm="books""#));
}

#[tokio::test]
async fn with_a_token_the_login_is_checked_and_the_token_stays_off_the_tape() {
    let judged = audit_with_token(&guarded(|token| token == TOKEN).await).await;
    let found = rules_found(&judged);
    assert!(found.contains(&"weak-authorization-server"));
    assert!(!found.contains(&"undiscoverable-login"));
    assert!(!found.contains(&"any-token-accepted"));
    assert!(judged.tape.contains("Signed in with [redacted]."));
    assert!(!judged.tape.contains("right-"));
    assert!(!judged.tape.contains("private"));
}

#[tokio::test]
async fn a_server_that_takes_any_token_is_found_out() {
    assert!(rules_found(&audit_with_token(&guarded(|_| true).await).await).contains(&"any-token-accepted"));
}
