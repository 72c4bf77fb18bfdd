//! The duties that revision 2026-07-28 added. A server that does not claim that revision is not held to them.

use std::collections::HashMap;

use doorman_api::Level;
use doorman_tape::{
    Step,
    protocol::{HEADER_MISMATCH, INVALID_PARAMS, Revision, UNSUPPORTED_VERSION},
};

use super::{Evidence, Rule, STATELESS, Scoring, Source, Tally, tally::Spot};
use crate::evidence::Reply;

pub const RULES: &[Rule] = &[
    Rule {
        id: "incomplete-result",
        level: Level::Warning,
        scoring: Scoring::Costs(5),
        revisions: STATELESS,
        summary: "A result lacks `resultType` or cache hints, or its pages disagree on `cacheScope`",
        reason: "Clients cannot cache the list, or may share a private page.",
        fix: "Send `resultType`, `ttlMs` and one `cacheScope` with `server/discover` and with every page of a list.",
        source: Source::Specification("2026-07-28/server/utilities/caching"),
        passing: r#"{"step": "list", "list": "tools", "response": {"result": {"tools": [], "resultType": "complete", "ttlMs": 0, "cacheScope": "public"}}}"#,
        failing: r#"{"step": "list", "list": "tools", "response": {"result": {"tools": [], "resultType": "complete"}}}"#,
        check: incomplete_result,
    },
    Rule {
        id: "inaccurate-discovery",
        level: Level::Warning,
        scoring: Scoring::Costs(3),
        revisions: STATELESS,
        summary: "`server/discover` leaves out a revision that the server speaks",
        reason: "Clients choose a revision from that list.",
        fix: "List every revision in `supportedVersions`, those that need `initialize` included.",
        source: Source::Specification("2026-07-28/server/discover"),
        passing: r#"{"step": "discover", "response": {"result": {"supportedVersions": ["2026-07-28"]}}}"#,
        failing: r#"{"step": "discover", "response": {"result": {"supportedVersions": []}}}"#,
        check: |evidence, tally| {
            let Some(discovery) = evidence.replies_to(Step::Discover).filter(|reply| reply.succeeded()).last() else {
                return;
            };
            let listed = discovery.body["result"]["supportedVersions"].as_array();
            let check = |revision: Revision| {
                let is_listed = listed.is_some_and(|listed| listed.iter().any(|date| date == revision.date()));
                (!is_listed).then(|| Spot::at("", format!("{revision} is spoken and not listed")))
            };
            tally.judge(check(Revision::STATELESS));
            // The specification does not say that revisions with a handshake belong in the list.
            tally.judge(evidence.second_revision().and_then(check).map(|spot| spot.level(Level::Note).share(0)));
        },
    },
    Rule {
        id: "request-metadata-unchecked",
        level: Level::Warning,
        scoring: Scoring::Costs(4),
        revisions: STATELESS,
        summary: "Incomplete `_meta`, or an unknown revision, does not get its error",
        reason: "A client learns which revisions to retry with from that error. Every request names its revision, so each must \
                 be checked, and not only a connection's first. The status does not apply to stdio.",
        fix: "Answer -32602 to incomplete `_meta`, and -32022 with `supported` and `requested` to an unknown revision, \
              both with HTTP 400.",
        source: Source::Specification("2026-07-28/basic/versioning"),
        passing: r#"{"step": "missing-meta", "status": 400, "response": {"error": {"code": -32602}}}"#,
        failing: r#"{"step": "missing-meta", "status": 200, "elided": true}"#,
        check: |evidence, tally| {
            expect(evidence, tally, Step::MissingMeta, "incomplete `_meta` did not get -32602", |reply| {
                reply.is_error(INVALID_PARAMS, 400)
            });
            expect(
                evidence,
                tally,
                Step::UnsupportedVersion,
                "an unknown revision did not get -32022 with its data",
                |reply| {
                    let data = &reply.body["error"]["data"];
                    reply.is_error(UNSUPPORTED_VERSION, 400)
                        && data["supported"].is_array()
                        && data["requested"].is_string()
                },
            );
        },
    },
    Rule {
        id: "headers-unchecked",
        level: Level::Warning,
        scoring: Scoring::Costs(6),
        revisions: STATELESS,
        summary: "A request whose headers are missing, or contradict its body, is not refused",
        reason: "A gateway may authorise by the header while the server acts on the body.",
        fix: "Check `MCP-Protocol-Version`, `Mcp-Method` and `Mcp-Name`, and answer -32020 with HTTP 400.",
        source: Source::Specification("2026-07-28/basic/transports/streamable-http"),
        passing: r#"{"step": "mismatched-header", "status": 400, "response": {"error": {"code": -32020}}}"#,
        failing: r#"{"step": "mismatched-header", "status": 200, "elided": true}"#,
        check: |evidence, tally| {
            expect(
                evidence,
                tally,
                Step::MissingHeader,
                "a request without a required header did not get HTTP 400",
                |reply| reply.turn.status == Some(400),
            );
            expect(
                evidence,
                tally,
                Step::MismatchedHeader,
                "a header that contradicts the body did not get -32020",
                |reply| reply.is_error(HEADER_MISMATCH, 400),
            );
        },
    },
    Rule {
        id: "legacy-leftovers",
        level: Level::Note,
        scoring: Scoring::Costs(3),
        revisions: STATELESS,
        summary: "A stateless request gets a session id, a removed method or a retired error code",
        reason: "Clients of this revision do not expect them.",
        fix: "On stateless requests send no `Mcp-Session-Id`, refuse `ping`, and answer -32602 for a missing resource.",
        source: Source::Specification("2026-07-28/changelog"),
        passing: r#"{"step": "missing-resource", "response": {"error": {"code": -32602}}}"#,
        failing: r#"{"step": "missing-resource", "response": {"error": {"code": -32002}}}"#,
        check: |evidence, tally| {
            expect(evidence, tally, Step::SessionEcho, "a session id was issued or echoed", |reply| {
                reply.header("mcp-session-id").is_none()
            });
            expect(evidence, tally, Step::RemovedMethod, "`ping` was not refused", Reply::is_refusal);
            expect(evidence, tally, Step::MissingResource, "a missing resource did not get -32602", |reply| {
                reply.error_code() == Some(INVALID_PARAMS)
            });
        },
    },
];

fn expect<'a>(
    evidence: &Evidence<'a>,
    tally: &mut Tally<'_>,
    step: Step,
    reason: &'static str,
    holds: fn(&Reply<'a>) -> bool,
) {
    evidence.replies_to(step).for_each(|reply| tally.require(holds(reply), || Spot::reply(reply, reason)));
}

fn incomplete_result(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    if evidence.catalog.revision() < Some(Revision::STATELESS) {
        return;
    }
    let mut first_scopes = HashMap::new();
    for reply in evidence.replies_to(Step::Discover).chain(evidence.replies_to(Step::List)) {
        let Some(result) = reply.result() else { continue };
        let scope = result.get("cacheScope").and_then(|scope| scope.as_str());
        let problem = if result.get("resultType").is_none_or(|kind| kind != "complete") {
            Some("has no `resultType` of `complete`")
        } else if !result.get("ttlMs").and_then(|ttl| ttl.as_f64()).is_some_and(|ttl| ttl >= 0.0)
            || !matches!(scope, Some("public" | "private"))
        {
            Some("has no valid `ttlMs` and `cacheScope`")
        } else {
            (*first_scopes.entry(reply.turn.list).or_insert(scope) != scope)
                .then_some("changes `cacheScope` between pages")
        };
        let method = reply.turn.list.map_or("server/discover", |list| list.method());
        tally.judge(problem.map(|problem| Spot::in_reply(reply, format!("the result of `{method}` {problem}"))));
    }
}
