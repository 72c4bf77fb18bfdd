//! Whether the hints that clients base their confirmations on are present and true.

use doorman_api::Level;
use doorman_safety::text::range_of;
use doorman_scanner::words::is_one_of;
use doorman_tape::{catalog::Item, protocol::Revision};

use super::{ANY, Evidence, Rule, Scoring, Source, Tally, tally::Spot};
use crate::wording::{Effect, described_effect, named_effect};

const HINTS: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

pub const RULES: &[Rule] = &[
    Rule {
        id: "missing-annotations",
        level: Level::Warning,
        scoring: Scoring::Earns(7),
        revisions: ANY,
        summary: "A tool does not say whether it only reads",
        reason: "A client must then treat it as destructive, and users who are asked about everything stop reading. \
                 This applies to servers of the first revision too, since their users bear the same cost.",
        fix: "Set `annotations.readOnlyHint`, and `destructiveHint` on tools that write.",
        source: Source::Specification("2026-07-28/server/tools"),
        passing: r#"[{"name": "list_files", "annotations": {"readOnlyHint": true}}]"#,
        failing: r#"[{"name": "list_files", "annotations": {"openWorldHint": false}}]"#,
        check: missing_annotations,
    },
    Rule {
        id: "contradictory-annotations",
        level: Level::Error,
        scoring: Scoring::Costs(40),
        revisions: ANY,
        summary: "A tool's hints contradict its wording, or each other",
        reason: "Clients skip confirmation for tools that are marked harmless.",
        fix: "Set `readOnlyHint` to false on a tool that writes, and `destructiveHint` to true on one that deletes.",
        source: Source::Specification("2026-07-28/server/tools"),
        passing: r#"[{"name": "delete_file", "annotations": {"readOnlyHint": false, "destructiveHint": true}}]"#,
        failing: r#"[{"name": "delete_file", "annotations": {"readOnlyHint": true}}]"#,
        check: |evidence, tally| evidence.catalog.tools().for_each(|tool| tally.judge(contradiction(tool))),
    },
    Rule {
        id: "undeclared-task-support",
        level: Level::Warning,
        scoring: Scoring::Costs(8),
        revisions: Revision::Nov2025..=Revision::Nov2025,
        summary: "A tool offers to run as a task, and the server does not declare tasks",
        reason: "Clients must not use tasks without the capability, so a tool that requires them cannot be called.",
        fix: "Declare `capabilities.tasks.requests.tools.call`, or remove `execution.taskSupport`.",
        source: Source::Specification("2025-11-25/basic/utilities/tasks"),
        passing: r#"{"initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tasks": {"requests": {"tools": {"call": {}}}}}},
 "tools": [{"name": "build", "execution": {"taskSupport": "required"}}]}"#,
        failing: r#"{"initialize": {"protocolVersion": "2025-11-25", "capabilities": {}},
 "tools": [{"name": "build", "execution": {"taskSupport": "required"}}]}"#,
        check: |evidence, tally| {
            let has_tasks =
                evidence.catalog.root().pointer("/initialize/capabilities/tasks/requests/tools/call").is_some();
            // A server with both lifecycles was read in the newer, where tasks are an extension.
            for tool in evidence.catalog.tools().filter(|_| evidence.catalog.revision() < Some(Revision::STATELESS)) {
                let offers_tasks =
                    matches!(tool.value["execution"]["taskSupport"].as_str(), Some("optional" | "required"));
                tally.require(!offers_tasks || has_tasks, || {
                    Spot::at(tool.pointer("/execution"), "the server does not declare tasks for `tools/call`")
                });
            }
        },
    },
];

fn missing_annotations(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    for tool in evidence.catalog.tools() {
        let reads = named_effect(tool).is_some_and(|(_, effect)| effect == Effect::Reads);
        let is_clear = tool.hint("readOnlyHint").is_some() || (tool.hint("destructiveHint").is_some() && !reads);
        tally.require(is_clear, || {
            if HINTS.iter().any(|hint| tool.hint(hint).is_some()) {
                Spot::item(tool, "its hints leave out `readOnlyHint`").share(500)
            } else if evidence.catalog.revision() == Some(Revision::Nov2024) {
                Spot::item(tool, "it has no behaviour hints, and an SDK of this revision must be updated to send any")
            } else {
                Spot::item(tool, "it has no behaviour hints")
            }
        });
    }
}

fn contradiction(tool: Item<'_>) -> Option<Spot<'_>> {
    let is_read_only = tool.hint("readOnlyHint") == Some(true);
    if is_read_only && tool.hint("destructiveHint") == Some(true) {
        return Some(
            Spot::at(tool.pointer("/annotations"), "it is marked both read-only and destructive")
                .level(Level::Warning)
                .share(250),
        );
    }
    let (named, described) = (named_effect(tool), described_effect(tool));
    let (key, (verb, effect)) = match (named, described) {
        // The word is a noun, as in `drop_rates`.
        (_, Some((_, Effect::Reads))) => return None,
        (Some(destroys @ (_, Effect::Destroys)), _) => ("name", destroys),
        // "Removes the owner" may only unassign.
        (_, Some((verb, Effect::Destroys))) if is_read_only || !is_one_of(verb, &["remove", "removes"]) => {
            ("description", (verb, Effect::Destroys))
        }
        // A write must be in the name and be borne out, since `deploy_plan` and "Creates a summary" may change nothing.
        (Some(writes @ (_, Effect::Writes)), Some((_, Effect::Writes))) => ("name", writes),
        (Some((verb, Effect::Writes)), None)
            if is_one_of(verb, &["send", "write", "update", "upload", "insert"]) && tool.name().starts_with(verb) =>
        {
            ("name", (verb, Effect::Writes))
        }
        _ => return None,
    };
    let reason = match effect {
        Effect::Destroys if is_read_only => "it deletes, and is marked read-only",
        Effect::Destroys if tool.hint("destructiveHint") == Some(false) => {
            "it deletes, and is marked as not destructive"
        }
        Effect::Writes if is_read_only => "it writes, and is marked read-only",
        _ => return None,
    };
    let text = tool.text(key)?;
    let spot = Spot::at(tool.pointer(&format!("/{key}")), reason).marking(text, range_of(verb, text));
    // These may act on the input alone, as in `remove_background` and `create_summary`.
    let may_be_harmless = is_one_of(verb.trim_end_matches('s'), &["remove", "truncate", "create", "add"]);
    Some(if may_be_harmless { spot.level(Level::Warning).share(250) } else { spot })
}
