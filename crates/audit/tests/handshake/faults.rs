//! Servers that fail. The command line's tests repeat the worst of these under a memory cap.

use std::time::Duration;

use axum::{Json, Router, http::StatusCode, routing::any};
use doorman_audit::handshake;
use doorman_fixtures::serve;
use doorman_mcp::Target;
use doorman_rules::judge;
use serde_json::json;

use crate::{assert_no_grade, audit, audit_router, endpoint, honest};

#[tokio::test]
async fn a_list_that_never_comes_times_out() {
    let url = format!("{}/mcp", serve(honest().router_with(|_| std::future::pending::<()>())).await);
    let tape = handshake::collect(&Target::Http(endpoint(&url)), Duration::from_millis(800)).await;
    assert_no_grade(&judge(&tape), "within");
}

#[tokio::test]
async fn endless_new_pages_are_bounded() {
    let router = honest().router_with(|request| async move {
        Json(json!({"id": request["id"], "result": {"tools": [], "nextCursor": request["id"].to_string()}}))
    });
    assert_no_grade(&audit_router(router).await, "more than 1000 pages");
}

#[tokio::test]
async fn an_error_is_not_an_empty_list() {
    for fails_at_once in [true, false] {
        let router = honest().router_with(move |request| async move {
            Json(if fails_at_once || request["params"]["cursor"].is_string() {
                json!({"id": request["id"], "error": {"code": -32603, "message": "the database is down"}})
            } else {
                json!({"id": request["id"], "result": {"tools": [{"name": "first"}], "nextCursor": "2"}})
            })
        });
        let judged = audit_router(router).await;
        assert_no_grade(&judged, "did not give the whole list");
        assert_eq!(judged.report.unwrap_err().detail.as_deref(), Some("the database is down"));
    }
}

#[tokio::test]
async fn a_list_that_fails_only_for_older_clients_is_not_whole() {
    for (cursor, cause) in [
        (json!("same"), "repeats a cursor"),
        (json!(7), "repeats a cursor"),
        (json!("x".repeat(4 << 20)), "larger than 20 MiB"),
    ] {
        let answer = async move |Json(request): Json<serde_json::Value>| {
            let next =
                if cursor.to_string().len() > 100 { json!(format!("{}{cursor}", request["id"])) } else { cursor };
            let result = match (request["method"].as_str(), request["params"]["_meta"].is_object()) {
                (Some("server/discover"), _) => {
                    json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
                }
                (Some("tools/list"), true) => json!({"tools": []}),
                (Some("tools/list"), false) => json!({"tools": [], "nextCursor": next}),
                _ => json!({"protocolVersion": "2025-11-25"}),
            };
            Json(json!({"id": request["id"], "result": result}))
        };
        let router = Router::new().fallback(any(answer)).layer(axum::extract::DefaultBodyLimit::disable());
        assert_no_grade(&audit_router(router).await, cause);
    }
}

#[tokio::test]
async fn a_tape_keeps_no_body_from_what_is_not_mcp() {
    for (status, body) in [
        (StatusCode::OK, "<html>private page</html>"),
        (StatusCode::OK, r#"{"jsonrpc": "2.0", "id": 1, "result": {"balance": "private"}}"#),
        (StatusCode::OK, r#"{"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "private"}}"#),
        (StatusCode::INTERNAL_SERVER_ERROR, "private"),
    ] {
        let judged = audit_router(Router::new().fallback(any(async move || (status, body)))).await;
        assert!(judged.report.is_err(), "{}", judged.tape);
        assert!(!judged.tape.contains("private"), "{}", judged.tape);
    }
}

#[tokio::test]
async fn a_closed_port_is_unreachable() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    assert_no_grade(&audit(endpoint(&format!("http://127.0.0.1:{port}/mcp"))).await, "could not be reached");
}
