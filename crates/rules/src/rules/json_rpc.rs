//! How the server answers requests that are wrong.

use doorman_api::Level;
use doorman_safety::secrets;
use doorman_tape::{
    Step,
    protocol::{INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR, Revision},
};

use super::{ANY, Evidence, Rule, Scoring, Source, Tally, tally::Spot};

const LEAKS: [&str; 14] = [
    "Traceback (most recent",
    "node_modules",
    "site-packages",
    "\n    at ",
    "\n\tat ",
    "&nbsp;at ",
    "panicked at",
    "goroutine ",
    "/home/",
    "/Users/",
    " /srv/",
    " /app/",
    "/usr/",
    ":\\Users\\",
];

pub const RULES: &[Rule] = &[
    Rule {
        id: "wrong-error",
        level: Level::Note,
        scoring: Scoring::Costs(4),
        revisions: ANY,
        summary: "Broken JSON, an invalid request or an unknown method does not get its JSON-RPC error",
        reason: "Clients tell an old server from a broken one by these codes. A refusal with another code gets half credit.",
        fix: "Answer -32700, -32600 and -32601. In the stateless lifecycle, an unknown method also gets HTTP 404.",
        source: Source::Specification("2026-07-28/basic"),
        passing: r#"{"step": "malformed-json", "status": 400, "response": {"error": {"code": -32700}}}"#,
        failing: r#"{"step": "malformed-json", "status": 500, "text": "Internal Server Error"}"#,
        check: wrong_error,
    },
    Rule {
        id: "invalid-cursor-accepted",
        level: Level::Note,
        scoring: Scoring::Advice,
        revisions: ANY,
        summary: "A cursor that the server never issued does not get -32602",
        reason: "A client with a stale cursor gets the first page again, and may loop.",
        fix: "Answer -32602 to an unknown cursor.",
        source: Source::Specification("2026-07-28/server/utilities/pagination"),
        passing: r#"{"step": "invalid-cursor", "list": "tools", "response": {"error": {"code": -32602}}}"#,
        failing: r#"{"step": "invalid-cursor", "list": "tools", "elided": true}"#,
        check: |evidence, tally| {
            for reply in evidence.replies_to(Step::InvalidCursor) {
                let method = reply.turn.list.map_or("a list", |list| list.method());
                tally.require(reply.error_code() == Some(INVALID_PARAMS), || {
                    Spot::reply(reply, format!("`{method}` took a made-up cursor"))
                });
            }
        },
    },
    Rule {
        id: "error-leaks-internals",
        level: Level::Warning,
        scoring: Scoring::Costs(4),
        revisions: ANY,
        summary: "An error shows a stack trace, a file path or a credential",
        reason: "It tells an attacker how the server is built, and it fills the agent's context.",
        fix: "Log the detail, and answer with a short message.",
        source: Source::Doorman,
        passing: r#"{"step": "malformed-json", "status": 400, "text": "Invalid JSON"}"#,
        failing: r#"{"step": "malformed-json", "status": 400, "text": "SyntaxError\n    at parse (/srv/app/read.js:9)"}"#,
        check: error_leaks_internals,
    },
];

fn wrong_error(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let is_stateless = evidence.catalog.revision() >= Some(Revision::STATELESS);
    for (step, code, request) in [
        (Step::MalformedJson, PARSE_ERROR, "broken JSON"),
        (Step::InvalidRequest, INVALID_REQUEST, "a request with no method"),
        (Step::UnknownMethod, METHOD_NOT_FOUND, "an unknown method"),
    ] {
        for reply in evidence.replies_to(step) {
            let needs_404 = is_stateless && step == Step::UnknownMethod;
            let holds = if needs_404 { reply.is_error(code, 404) } else { reply.error_code() == Some(code) };
            tally.require(holds, || {
                let reason = format!("{request} did not get {code}{}", if needs_404 { " with HTTP 404" } else { "" });
                Spot::reply(reply, reason).share(if reply.is_refusal() { 500 } else { 1000 })
            });
        }
    }
}

fn error_leaks_internals(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let provoked = [Step::MalformedJson, Step::InvalidRequest, Step::UnknownMethod, Step::InvalidCursor];
    for reply in evidence.replies.iter().filter(|reply| provoked.contains(&reply.turn.step)) {
        let error = &reply.body["error"];
        let texts = [
            reply.turn.text.as_deref(),
            error.as_str(),
            error["message"].as_str(),
            error["data"].as_str(),
            error["data"]["stack"].as_str(),
        ];
        let leak = texts.into_iter().flatten().find_map(|text| {
            let trace = LEAKS.iter().find_map(|sign| text.find(sign).map(|at| at..at + sign.len()));
            Some((text, trace.or_else(|| secrets::find(text).into_iter().next())?))
        });
        if let Some((text, range)) = leak {
            tally.fail_outright(Spot::in_reply(reply, "the reply to a bad request shows this").marking(text, range));
        }
    }
}
