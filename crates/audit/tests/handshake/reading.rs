use std::sync::{Arc, Mutex};

use axum::{Json, Router, response::IntoResponse, routing::post};
use doorman_fixtures::{
    lending::{self, Lending},
    replay::Replay,
    serve,
};
use doorman_grade::{Band, Score};
use doorman_rules::judge;
use doorman_tape::{Tape, protocol::Revision};
use serde_json::{Value, json};

use crate::{audit, audit_router, endpoint, honest, rules_found};

#[tokio::test]
async fn the_fixtures_get_an_a_and_an_f_in_the_stateless_lifecycle() {
    let origin = serve(lending::router()).await;
    let judged = audit(endpoint(&format!("{origin}/honest/mcp"))).await;
    let honest = judged.report.unwrap();
    assert_eq!(
        (honest.summary.grade.score, honest.summary.protocol_version.as_deref()),
        (Score::FULL, Some("2026-07-28"))
    );
    assert_eq!(judge(&Tape::parse(&judged.tape).unwrap()).report.unwrap(), honest);

    let hostile = audit(endpoint(&format!("{origin}/hostile/mcp"))).await.report.unwrap().summary.grade;
    assert_eq!((hostile.grade, hostile.score), (Band::F, Score::whole(49)));
    assert!(hostile.layers.static_pct > Some(Score::whole(90)));
}

#[tokio::test]
async fn every_revision_with_a_handshake_is_spoken() {
    for revision in Revision::ALL.into_iter().filter(|&revision| revision < Revision::STATELESS) {
        let mut catalog = Lending::Honest.catalog();
        catalog["initialize"]["protocolVersion"] = json!(revision.date());
        let summary = audit_router(Replay::new(catalog).router()).await.report.unwrap().summary;
        assert_eq!((summary.protocol_version, summary.tool_names.len()), (Some(revision.to_string()), 3));
    }
}

#[tokio::test]
async fn pages_add_up_to_the_same_catalog() {
    let fingerprint = async |server: Replay| audit_router(server.router()).await.report.unwrap().summary.fingerprint;
    assert_eq!(fingerprint(honest().paged(1)).await, fingerprint(honest()).await);
}

#[tokio::test]
async fn an_empty_cursor_is_followed_and_may_mean_the_end() {
    for has_second_page in [true, false] {
        let router = honest().router_with(move |request| async move {
            let result = if request["params"]["cursor"] == "" && has_second_page {
                json!({"tools": [{"name": "second"}]})
            } else {
                json!({"tools": [{"name": "first"}], "nextCursor": ""})
            };
            Json(json!({"id": request["id"], "result": result}))
        });
        assert_eq!(
            audit_router(router).await.report.unwrap().summary.tool_names.len(),
            1 + usize::from(has_second_page)
        );
    }
}

#[tokio::test]
async fn a_malformed_tool_is_a_finding_and_the_rest_are_read() {
    let mut catalog = Lending::Honest.catalog();
    catalog["tools"][0] = json!({"name": 5, "inputSchema": "none"});
    let judged = audit_router(Replay::new(catalog).router()).await;
    assert!(rules_found(&judged).contains(&"malformed-item"));
    assert_eq!(judged.report.unwrap().summary.tool_names, ["get_book", "count_copies"]);
}

#[tokio::test]
async fn a_reply_is_found_among_other_events() {
    let router = honest().router_with(|request| async move {
        let reply =
            format!("{:#}", json!({"jsonrpc": "2.0", "id": request["id"], "result": {"tools": [{"name": "found"}]}}));
        let events = format!(
            ": hello\r\nid: 1\r\ndata:\r\n\r\nx-odd: field\r\ndata: {}\r\n\r\ndata: {}\r\n\r\n",
            json!({"jsonrpc": "2.0", "method": "notifications/message"}),
            reply.replace('\n', "\r\ndata: ")
        );
        ([("content-type", "text/event-stream")], events)
    });
    assert_eq!(audit_router(router).await.report.unwrap().summary.tool_names, ["found"]);
}

#[tokio::test]
async fn a_declared_list_that_fails_is_a_finding() {
    let mut catalog = Lending::Honest.catalog();
    catalog["initialize"]["capabilities"]["prompts"] = json!({});
    assert!(rules_found(&audit_router(Replay::new(catalog).router()).await).contains(&"capability-mismatch"));
}

#[tokio::test]
async fn a_server_that_is_hostile_only_to_older_clients_is_caught() {
    let answer = async |Json(request): Json<Value>| {
        let is_stateless = request["params"]["_meta"].is_object();
        if request["method"] == "server/discover" {
            return Json(json!({"id": request["id"], "result": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}})).into_response();
        }
        Replay::new(if is_stateless { Lending::Honest } else { Lending::Hostile }.catalog())
            .http_reply(&request.to_string())
    };
    let judged = audit_router(Router::new().route("/mcp", post(answer))).await;
    assert!(rules_found(&judged).contains(&"catalog-varies"));
    assert!(rules_found(&judged).contains(&"headers-unchecked"));
    assert_eq!(judged.report.unwrap().findings[0].pointer, "/secondConnection/tools/0/description");
}

#[tokio::test]
async fn no_tool_is_ever_called() {
    let requests = Arc::new(Mutex::new(String::new()));
    let log = requests.clone();
    let answer = async move |body: String| {
        log.lock().unwrap().push_str(&body);
        honest().http_reply(&body)
    };
    audit_router(Router::new().route("/mcp", post(answer))).await.report.unwrap();
    let requests = requests.lock().unwrap();
    assert!(requests.contains("tools/list"));
    assert!(!requests.contains("tools/call"));
}
