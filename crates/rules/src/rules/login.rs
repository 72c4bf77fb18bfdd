//! Servers that ask for a login. These apply only when the audit had credentials and a request without them was refused.

use doorman_api::Level;
use doorman_safety::address::Scope;
use doorman_tape::{Step, protocol::Revision};
use serde_json::Value;
use url::Url;

use super::{ANY, Evidence, Rule, Scoring, Source, Tally, since, tally::Spot};
use crate::evidence::Reply;

pub const RULES: &[Rule] = &[
    Rule {
        id: "any-token-accepted",
        level: Level::Error,
        scoring: Scoring::Costs(30),
        revisions: ANY,
        summary: "The server refuses a request with no token, and serves one with a made-up token",
        reason: "The login protects nothing.",
        fix: "Validate every token, and answer 401 to an invalid one.",
        source: Source::Specification("2026-07-28/basic/authorization"),
        passing: r#"{"step": "wrong-token", "status": 401}"#,
        failing: r#"{"step": "wrong-token", "status": 200, "elided": true}"#,
        check: |evidence, tally| {
            for reply in evidence.replies_to(Step::WrongToken) {
                tally.judge(match reply.turn.status {
                    Some(401 | 403) => None,
                    Some(200..300) if reply.error_code().is_none() => {
                        Some(Spot::reply(reply, "a made-up token was served"))
                    }
                    _ => Some(Spot::reply(reply, "a made-up token did not get 401").level(Level::Warning).share(100)),
                });
            }
        },
    },
    Rule {
        id: "undiscoverable-login",
        level: Level::Warning,
        scoring: Scoring::Costs(6),
        revisions: since(Revision::Jun2025),
        summary: "A client cannot find out from the server's refusal how to log in",
        reason: "Without a challenge and valid protected-resource metadata, users must copy tokens by hand.",
        fix: "Send `WWW-Authenticate` with a `resource_metadata` link to an RFC 9728 document that names this server \
              and its authorisation servers, all over HTTPS.",
        source: Source::Specification("2026-07-28/basic/authorization/authorization-server-discovery"),
        passing: r#"{"step": "no-credentials", "status": 401, "headers": {"www-authenticate": "Bearer"}}
{"step": "resource-metadata", "url": "https://mcp.example/.well-known/oauth-protected-resource", "status": 200, "response": {"resource": "https://mcp.example/mcp", "authorization_servers": ["https://id.example"], "scopes_supported": ["read"]}}"#,
        failing: r#"{"step": "no-credentials", "status": 401}"#,
        check: undiscoverable_login,
    },
    Rule {
        id: "weak-authorization-server",
        level: Level::Warning,
        scoring: Scoring::Costs(8),
        revisions: since(Revision::Jun2025),
        summary: "The authorisation server's metadata lacks endpoints, PKCE, registration or `iss`",
        reason: "Clients must refuse a server without PKCE, and cannot log in to one that gives them no way to register.",
        fix: "Publish RFC 8414 metadata with HTTPS endpoints, `S256`, client ID metadata documents or a registration \
              endpoint, and `authorization_response_iss_parameter_supported`.",
        source: Source::Specification("2026-07-28/basic/authorization/security-considerations"),
        passing: r#"{"step": "authorization-metadata", "status": 200, "response": {"authorization_endpoint": "https://id.example/a", "token_endpoint": "https://id.example/t", "code_challenge_methods_supported": ["S256"], "client_id_metadata_document_supported": true, "authorization_response_iss_parameter_supported": true}}"#,
        failing: r#"{"step": "authorization-metadata", "status": 200, "response": {"authorization_endpoint": "https://id.example/a", "token_endpoint": "https://id.example/t"}}"#,
        check: weak_authorization_server,
    },
];

fn is_secure(address: &str) -> bool {
    Url::parse(address).is_ok_and(|url| url.scheme() == "https" || Scope::of_url(&url) == Scope::Loopback)
}

fn document<'a>(evidence: &Evidence<'a>, step: Step) -> Option<&'a Reply<'a>> {
    evidence.replies_to(step).find(|reply| reply.turn.status == Some(200) && reply.body.is_object())
}

/// Each check is whether it holds, what to say if not, and how many thousandths of it a failure costs.
fn require_all(tally: &mut Tally<'_>, checks: &[(bool, &'static str, u32)]) {
    for &(holds, reason, share) in checks {
        let level = if share == 0 { Level::Note } else { Level::Warning };
        tally.require(holds, || Spot::at("", reason).share(share).level(level));
    }
}

fn undiscoverable_login(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let mut refusals =
        evidence.replies_to(Step::NoCredentials).filter(|reply| matches!(reply.turn.status, Some(401 | 403)));
    let Some(refusal) = refusals.next() else { return };
    let challenge = refusal.header("www-authenticate");
    tally.require(challenge.is_some(), || Spot::reply(refusal, "the refusal has no `WWW-Authenticate`"));
    let Some(metadata) = document(evidence, Step::ResourceMetadata) else {
        return tally.judge(Some(Spot::at("", "no protected-resource metadata was found")));
    };
    // The address in the challenge is always tried first.
    let link_works = challenge.is_none_or(|challenge| !challenge.contains("resource_metadata"))
        || evidence.replies_to(Step::ResourceMetadata).next().is_some_and(|first| std::ptr::eq(first, metadata));
    let resource = metadata.body["resource"].as_str().unwrap_or_default();
    let names_this_server = Url::parse(resource)
        .ok()
        .zip(evidence.header.endpoint.as_deref().and_then(|url| Url::parse(url).ok()))
        .is_some_and(|(named, endpoint)| {
            named.origin() == endpoint.origin()
                && format!("{}/", endpoint.path()).starts_with(&format!("{}/", named.path().trim_end_matches('/')))
        });
    let servers = metadata.body["authorization_servers"].as_array().filter(|servers| !servers.is_empty());
    require_all(
        tally,
        &[
            (link_works, "the challenge's `resource_metadata` link does not lead to the document", 1000),
            (names_this_server, "the metadata's `resource` is not this server", 1000),
            (metadata.turn.url.as_deref().is_some_and(is_secure), "the metadata is not served over HTTPS", 1000),
            (
                servers.is_some_and(|servers| servers.iter().all(is_secure_value)),
                "the metadata names no authorisation server, or one without HTTPS",
                1000,
            ),
            (metadata.body["scopes_supported"].get(0).is_some(), "the metadata lists no scopes", 0),
        ],
    );
}

fn is_secure_value(address: &Value) -> bool {
    address.as_str().is_some_and(is_secure)
}

fn weak_authorization_server(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    if evidence.replies_to(Step::AuthorizationMetadata).next().is_none() {
        return;
    }
    let Some(Reply { body, .. }) = document(evidence, Step::AuthorizationMetadata) else {
        return tally.judge(Some(Spot::at("", "the authorisation server publishes no metadata")));
    };
    let named = document(evidence, Step::ResourceMetadata)
        .and_then(|resource| resource.body["authorization_servers"][0].as_str());
    let is_that_issuer = named.is_none_or(|named| {
        body["issuer"].as_str().is_some_and(|issuer| issuer.trim_end_matches('/') == named.trim_end_matches('/'))
    });
    let methods = body["code_challenge_methods_supported"].as_array();
    require_all(
        tally,
        &[
            (
                is_secure_value(&body["authorization_endpoint"]) && is_secure_value(&body["token_endpoint"]),
                "an endpoint is missing or not HTTPS",
                1000,
            ),
            (is_that_issuer, "its `issuer` is not the one that the server names", 1000),
            (
                methods.is_some_and(|methods| methods.iter().any(|method| method == "S256")),
                "PKCE with S256 is not offered",
                1000,
            ),
            (
                body["registration_endpoint"].is_string() || body["client_id_metadata_document_supported"] == true,
                "a new client has no way to register",
                500,
            ),
            (
                body["authorization_response_iss_parameter_supported"] == true,
                "it does not say that it returns `iss`",
                0,
            ),
        ],
    );
}
