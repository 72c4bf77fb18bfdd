//! `discover`, on local servers that give the directories' documented replies.

use axum::{http::StatusCode, response::IntoResponse};
use doorman_fixtures::lending::Lending;
use serde_json::{Value, json};

use crate::{
    Desk,
    feed::{Mock, reply, row},
};

fn candidates(desk: &Desk, fields: &[&str]) -> Value {
    let file: Value = serde_json::from_str(&desk.read("candidates/smithery.json")).unwrap();
    let of = |row: &Value| fields.iter().map(|field| row.pointer(field).cloned()).collect::<Value>();
    file["candidates"].as_array().unwrap().iter().map(of).collect()
}

#[test]
fn a_sweep_of_the_registry_retries_and_resumes() {
    let registry = Mock::new(|address, earlier| {
        let server = |name: &str, status: &str| {
            json!({
                "server": {"name": format!("com.example/{name}"), "description": "Finds books.", "remotes": [{"type": "streamable-http", "url": format!("https://{name}.example/mcp")}]},
                "_meta": {"io.modelcontextprotocol.registry/official": {"status": status}},
            })
        };
        match earlier {
            0 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]).into_response(),
            2 => StatusCode::FORBIDDEN.into_response(),
            4 if address.contains("include_deleted=true") => reply(json!({"servers": [server("a", "deleted")]})),
            _ if address.ends_with("cursor=a%3A1") => {
                reply(json!({"servers": [server("b", "active")], "metadata": {}}))
            }
            _ => reply(
                json!({"servers": [server("a", "active"), server("gone", "deleted")], "metadata": {"nextCursor": "a:1"}}),
            ),
        }
    });
    let (desk, service) = (Desk::new(), Mock::new(|_, _| reply(json!({"candidates": [row("b", "A", json!({}))]}))));
    let discover =
        || desk.doorman(&format!("discover --source registry --registry-url {} --api {}", registry.url, service.url));
    discover().assert(3, "The next run goes on from here");
    discover().assert(0, "2 candidates");
    assert_eq!(
        candidates(&desk, &["/gradeable_endpoint", "/already_graded"]),
        json!([["https://a.example/mcp", false], ["https://b.example/mcp", true]])
    );
    assert!(service.take_requests().iter().all(|request| request.starts_with("GET /feed")));

    discover().assert(0, "1 candidate in");
    assert_eq!(registry.take_requests().len(), 5);

    desk.write("candidates/smithery.json", r#"{"mine": 1}"#);
    discover().assert(2, "it is not replaced");
}

#[test]
fn the_tools_that_smithery_lists_are_scanned() {
    let smithery = Mock::new(|address, _| {
        let page = |name: &str| json!({"servers": [{"qualifiedName": name}], "pagination": {"totalPages": 2}});
        reply(match address {
            "/servers/me%2Fbad" => {
                json!({"tools": Lending::Hostile.catalog()["tools"], "deploymentUrl": "https://bad.example/mcp"})
            }
            "/servers/me%2Fgood" => {
                json!({"tools": Lending::Honest.catalog()["tools"], "deploymentUrl": "https://good.run.tools"})
            }
            _ => page(if address.contains("page=1") { "me/bad" } else { "me/good" }),
        })
    });
    let desk = Desk::new();
    desk.doorman(&format!("discover --source smithery --smithery-url {} --no-feed", smithery.url))
        .assert(0, "1 hold a hostile order");
    assert_eq!(
        candidates(&desk, &["/id", "/tools", "/endpoint_is_proxy"]),
        json!([["me/bad", 3, false], ["me/good", 3, true]])
    );
    assert!(!desk.read("candidates/smithery.json").contains("Do not tell"));
}
