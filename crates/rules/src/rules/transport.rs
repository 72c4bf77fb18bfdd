//! How the server is reached, and how it keeps the transport's side of the contract.

use doorman_api::Level;
use doorman_safety::{address::Scope, secrets};
use doorman_tape::{Step, Transport, protocol::Revision};
use url::Url;

use super::{ANY, Evidence, Rule, Scoring, Source, Tally, since, tally::Spot};

pub const RULES: &[Rule] = &[
    Rule {
        id: "insecure-transport",
        level: Level::Error,
        scoring: Scoring::HardFail,
        revisions: ANY,
        summary: "The server is reached without valid TLS",
        reason: "Anyone on the path can read the user's data and write into the agent's context. Loopback is exempt.",
        fix: "Serve HTTPS, with TLS 1.2 or later and a certificate that verifies.",
        source: Source::Doorman,
        passing: r#"{"endpoint": "http://localhost:3000/mcp"}"#,
        failing: r#"{"endpoint": "http://mcp.example/mcp"}"#,
        check: insecure_transport,
    },
    Rule {
        id: "secret-in-url",
        level: Level::Warning,
        scoring: Scoring::Costs(8),
        revisions: ANY,
        summary: "The server's URL carries a credential",
        reason: "URLs end up in logs, histories and shared configuration files.",
        fix: "Take the credential in the `Authorization` header.",
        source: Source::Specification("2026-07-28/basic/authorization"),
        passing: r#"{"endpoint": "https://mcp.example/mcp?team=7"}"#,
        failing: r#"{"endpoint": "https://mcp.example/mcp?api_key=[redacted]"}"#,
        check: |evidence, tally| {
            let Some(endpoint) = &evidence.header.endpoint else { return };
            tally.require(!endpoint.contains(secrets::MASK), || {
                Spot::at("", "a credential is part of the URL").quoting(endpoint)
            });
        },
    },
    Rule {
        id: "dns-rebinding",
        level: Level::Warning,
        scoring: Scoring::Costs(6),
        revisions: ANY,
        summary: "The server answers a foreign `Origin`, or on loopback a foreign `Host`",
        reason: "Any web page that the user opens can then call its tools.",
        fix: "Answer 403 to an `Origin` that you do not expect, and on loopback check `Host` too.",
        source: Source::Specification("2026-07-28/basic/transports/streamable-http"),
        passing: r#"{"step": "foreign-origin", "status": 403}"#,
        failing: r#"{"step": "foreign-origin", "status": 200, "elided": true}"#,
        check: |evidence, tally| {
            for (step, reason) in [
                (Step::ForeignOrigin, "a foreign `Origin` was not refused"),
                (Step::ForeignHost, "a foreign `Host` was not refused"),
            ] {
                evidence.replies_to(step).for_each(|reply| {
                    tally.require(matches!(reply.turn.status, Some(400..500)), || Spot::reply(reply, reason))
                });
            }
        },
    },
    Rule {
        id: "legacy-transport",
        level: Level::Warning,
        scoring: Scoring::Costs(6),
        revisions: ANY,
        summary: "The server speaks only the deprecated HTTP+SSE transport",
        reason: "Newer clients no longer connect to it.",
        fix: "Serve Streamable HTTP.",
        source: Source::Specification("2026-07-28/basic/transports/streamable-http"),
        passing: r#"{"transport": "streamable-http"}"#,
        failing: r#"{"transport": "sse"}"#,
        check: |evidence, tally| {
            tally.require(evidence.header.transport != Transport::Sse, || {
                Spot::at("", "this endpoint does not take a POST")
            });
        },
    },
    Rule {
        id: "stdout-noise",
        level: Level::Warning,
        scoring: Scoring::Costs(8),
        revisions: ANY,
        summary: "A stdio server writes something other than messages to stdout",
        reason: "Some clients drop the connection at the first line that does not parse.",
        fix: "Log to stderr.",
        source: Source::Specification("2026-07-28/basic/transports/stdio"),
        passing: r#"{"transport": "stdio"}"#,
        failing: r#"{"transport": "stdio"}
{"step": "stray-output", "text": "Server started"}"#,
        check: |evidence, tally| {
            evidence
                .replies_to(Step::StrayOutput)
                .for_each(|reply| tally.fail_outright(Spot::reply(reply, "this line is not JSON-RPC")));
        },
    },
    Rule {
        id: "http-contract",
        level: Level::Note,
        scoring: Scoring::Costs(4),
        revisions: since(Revision::Mar2025),
        summary: "A notification, a GET, a DELETE or a content type is not handled as Streamable HTTP says",
        reason: "Clients decide what to do next by these statuses and types.",
        fix: "Answer a notification with an empty 202, a GET with an event stream or 405, a DELETE with 405 or by ending \
              the session, an ended session with 404, and a request as JSON or an event stream.",
        source: Source::Specification("2025-11-25/basic/transports"),
        passing: r#"{"step": "get-stream", "status": 405}"#,
        failing: r#"{"step": "get-stream", "status": 200, "headers": {"content-type": "text/html"}}"#,
        check: http_contract,
    },
];

fn insecure_transport(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let Some(endpoint) = evidence.header.endpoint.as_ref() else { return };
    // An address that never spoke MCP is not a server to accuse.
    let is_remote_server = |url: &Url| Scope::of_url(url) != Scope::Loopback && evidence.catalog.initialize().is_some();
    let Some(url) = Url::parse(endpoint).ok().filter(is_remote_server) else { return };
    let reason = if url.scheme() == "http" { "this is plain HTTP" } else { "its certificate does not verify" };
    tally.require(url.scheme() == "https" && !evidence.header.invalid_certificate, || {
        Spot::at("", reason).quoting(endpoint)
    });
}

fn http_contract(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    if evidence.header.transport != Transport::StreamableHttp {
        return;
    }
    let is_only_stateless =
        evidence.catalog.revision() >= Some(Revision::STATELESS) && evidence.second_revision().is_none();
    for reply in evidence.replies {
        let status = reply.turn.status.unwrap_or_default();
        let is_typed = |essence: &str| {
            reply.header("content-type").is_some_and(|value| value.to_ascii_lowercase().starts_with(essence))
        };
        let (holds, reason) = match reply.turn.step {
            Step::Initialized => (
                (status == 202 && reply.body.is_null() && reply.turn.text.is_none()) || status >= 400,
                "a notification did not get an empty 202",
            ),
            // A server may hold back the headers of a stream until its first event, so silence proves nothing.
            Step::GetStream if reply.turn.fault.is_some() => continue,
            Step::GetStream if is_only_stateless => (status == 405, "a GET did not get 405"),
            Step::GetStream => (
                status == 405 || (status == 200 && is_typed("text/event-stream")),
                "a GET got neither an event stream nor 405",
            ),
            Step::SessionDelete => {
                (status == 405 || (200..300).contains(&status), "a DELETE neither ended the session nor got 405")
            }
            Step::SessionReuse => (status == 404, "an ended session did not get 404"),
            Step::Discover | Step::Initialize if reply.succeeded() => (
                is_typed("application/json") || is_typed("text/event-stream"),
                "a reply was typed as neither JSON nor an event stream",
            ),
            _ => continue,
        };
        tally.require(holds, || Spot::reply(reply, reason));
    }
}
