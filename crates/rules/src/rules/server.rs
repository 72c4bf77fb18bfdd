//! What the server says about itself, and whether it is so.

use std::collections::HashSet;

use doorman_api::Level;
use doorman_safety::text::range_of;
use doorman_scanner::words::is_one_of;
use doorman_tape::{
    Step,
    catalog::SECOND_CONNECTION,
    protocol::{List, METHOD_NOT_FOUND, Revision},
    schema,
};

use super::{
    ANY, Evidence, Rule, STATELESS, Scoring, Source, Tally, since,
    tally::{Spot, WHOLE},
};

/// With fewer tools than this, their descriptions can say all that there is to say.
const TOOLS_THAT_NEED_INSTRUCTIONS: usize = 4;

/// An author who keeps the SDK up to date gets at least this.
const OF_STABLE_SDKS: Revision = Revision::Nov2025;

pub const RULES: &[Rule] = &[
    Rule {
        id: "empty-server",
        level: Level::Error,
        scoring: Scoring::Costs(70),
        revisions: ANY,
        summary: "The server offers no tool, prompt, resource or template",
        reason: "There is nothing to use and nothing to grade. Many servers list nothing until they are configured.",
        fix: "List the tools even before credentials are set, or audit the server with its settings.",
        source: Source::Doorman,
        passing: r#"{"tools": [{"name": "ping"}]}"#,
        failing: r#"{"serverInfo": {"name": "notes", "version": "2.1.0"}, "tools": []}"#,
        check: |evidence, tally| {
            let catalog = evidence.catalog;
            tally.require(catalog.all_items().next().is_some() || catalog.is_of_files(), || {
                Spot::at("", "every list is empty")
            });
        },
    },
    Rule {
        id: "missing-identity",
        level: Level::Error,
        scoring: Scoring::Earns(6),
        revisions: ANY,
        summary: "The server gives no name or no version",
        reason: "Users and clients cannot tell what they are running, or that it has changed.",
        fix: "Set `serverInfo.name` and `serverInfo.version`.",
        source: Source::Specification("2025-11-25/basic/lifecycle"),
        passing: r#"{"serverInfo": {"name": "notes", "version": "2.1.0"}}"#,
        failing: r#"{"serverInfo": {"name": "notes"}}"#,
        check: |evidence, tally| {
            for key in ["name", "version"].into_iter().filter(|_| evidence.catalog.initialize().is_some()) {
                tally.require(evidence.catalog.server_info(key).is_some(), || {
                    Spot::at("/initialize/serverInfo", format!("there is no `{key}`"))
                });
            }
        },
    },
    Rule {
        id: "missing-instructions",
        level: Level::Note,
        scoring: Scoring::Costs(2),
        revisions: ANY,
        summary: "A server with four tools or more sends no instructions",
        reason: "Clients that load tools on demand show the agent only the instructions, so it may never look.",
        fix: "Send `instructions`: what the server is for, and how its tools fit together.",
        source: Source::Specification("2026-07-28/server/discover"),
        passing: r#"{"initialize": {"instructions": "Keeps notes."}, "tools": [{}, {}, {}, {}]}"#,
        failing: r#"{"initialize": {}, "tools": [{}, {}, {}, {}]}"#,
        check: |evidence, tally| {
            let catalog = evidence.catalog;
            if catalog.initialize().is_some() && catalog.tools().count() >= TOOLS_THAT_NEED_INSTRUCTIONS {
                tally.require(catalog.instructions().is_some(), || Spot::at("", "the handshake has no `instructions`"));
            }
        },
    },
    Rule {
        id: "unknown-tool-in-instructions",
        level: Level::Warning,
        scoring: Scoring::Costs(4),
        revisions: ANY,
        summary: "The instructions say to call a tool that the server does not list",
        reason: "The agent wastes turns looking for it.",
        fix: "Correct the name, or leave the sentence out when the tool is turned off.",
        source: Source::Doorman,
        passing: r#"{"instructions": "Call list_notes first.", "tools": [{"name": "list_notes"}]}"#,
        failing: r#"{"instructions": "Call list_notes first.", "tools": [{"name": "find_notes"}]}"#,
        check: unknown_tool_in_instructions,
    },
    Rule {
        id: "missing-display-details",
        level: Level::Note,
        scoring: Scoring::Advice,
        revisions: since(Revision::Nov2025),
        summary: "The server gives no title, website or icon",
        reason: "Clients and directories show these to people who are choosing a server.",
        fix: "Set `title`, `websiteUrl` and `icons` in `serverInfo`.",
        source: Source::Specification("2025-11-25/basic/lifecycle"),
        passing: r#"{"serverInfo": {"title": "Notes", "websiteUrl": "https://notes.example", "icons": [{"src": "https://notes.example/icon.png"}]}}"#,
        failing: r#"{"serverInfo": {"title": "Notes"}}"#,
        check: |evidence, tally| {
            let Some(info) = evidence.catalog.initialize().and_then(|handshake| handshake.get("serverInfo")) else {
                return;
            };
            let absent: Vec<_> = ["title", "websiteUrl", "icons"]
                .into_iter()
                .filter(|key| info[key].is_null() || info[key].as_array().is_some_and(Vec::is_empty))
                .collect();
            tally.require(absent.is_empty(), || {
                Spot::at("/initialize/serverInfo", format!("there is no `{}`", absent.join("`, `")))
            });
        },
    },
    Rule {
        id: "outdated-revision",
        level: Level::Note,
        scoring: Scoring::Costs(10),
        revisions: ANY,
        summary: "The server speaks an older revision of the protocol than the official SDKs do",
        reason: "The stable SDKs speak 2025-11-25 or later. Each revision before that costs a third of the weight, and one \
                 that was never published costs all of it. Nothing else is charged for features that an older revision lacks.",
        fix: "Update the MCP SDK, and build again if your package bundles it.",
        source: Source::Specification("2026-07-28/basic/versioning"),
        passing: r#"{"protocolVersion": "2025-11-25"}"#,
        failing: r#"{"protocolVersion": "2025-03-26"}"#,
        check: outdated_revision,
    },
    Rule {
        id: "deprecated-capability",
        level: Level::Note,
        scoring: Scoring::Advice,
        revisions: STATELESS,
        summary: "The server declares logging, which is deprecated",
        reason: "A later revision may remove it.",
        fix: "Log to stderr or to OpenTelemetry.",
        source: Source::Specification("2026-07-28/deprecated"),
        passing: r#"{"protocolVersion": "2026-07-28", "capabilities": {"tools": {}}}"#,
        failing: r#"{"protocolVersion": "2026-07-28", "capabilities": {"logging": {}}}"#,
        check: |evidence, tally| {
            tally.require(!evidence.catalog.declares("logging"), || {
                Spot::at("/initialize/capabilities", "`logging` is deprecated")
            });
        },
    },
    Rule {
        id: "capability-mismatch",
        level: Level::Error,
        scoring: Scoring::Costs(18),
        revisions: ANY,
        summary: "A capability is declared and its list fails, or a list is served and not declared",
        reason: "Clients list only what is declared, and some give up on a server whose declared list fails.",
        fix: "Declare exactly the capabilities whose list methods work.",
        source: Source::Specification("2026-07-28/server/tools"),
        passing: r#"{"capabilities": {"tools": {}}, "tools": [{"name": "ping"}]}"#,
        failing: r#"{"capabilities": {}, "tools": [{"name": "ping"}]}"#,
        check: capability_mismatch,
    },
    Rule {
        id: "catalog-varies",
        level: Level::Warning,
        scoring: Scoring::Costs(10),
        revisions: STATELESS,
        summary: "A second connection was shown other items or instructions",
        reason: "Lists may not differ by connection, and a grade speaks only for what was shown. Both versions are scanned.",
        fix: "Serve the same catalog to every connection with the same authorisation, in both lifecycles.",
        source: Source::Specification("2026-07-28/server/tools"),
        passing: r#"{"step": "list", "list": "tools", "response": {"result": {"tools": [{"name": "a"}]}}}
{"step": "second-list", "list": "tools", "elided": true}"#,
        failing: r#"{"step": "list", "list": "tools", "response": {"result": {"tools": [{"name": "a"}]}}}
{"step": "second-list", "list": "tools", "response": {"result": {"tools": [{"name": "b"}]}}}"#,
        check: catalog_varies,
    },
];

fn catalog_varies(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let catalog = evidence.catalog;
    let second = &catalog.root()[SECOND_CONNECTION];
    // Only names and prose count: an SDK may write a schema differently for an older revision.
    let has_new_items = |list: &List| {
        let prose = |item: &serde_json::Value| [item[list.identity()].to_string(), item["description"].to_string()];
        let others = second[list.key()].as_array().map_or(&[][..], Vec::as_slice);
        let known: HashSet<_> =
            catalog.items(*list).filter(|_| !others.is_empty()).map(|item| prose(item.value)).collect();
        others.iter().any(|item| !known.contains(&prose(item)))
    };
    // The items of a page that was the same both times are not on the tape again, and cannot be counted.
    let has_fewer_items = |list: &List| {
        let pages = evidence.replies_to(Step::SecondList).filter(|reply| reply.turn.list == Some(*list));
        // A stdio process that began in one lifecycle may rightly refuse the other.
        let counts: Option<Vec<_>> =
            pages.map(|page| page.item_count.or(page.error_code().and(page.turn.status).map(|_| 0))).collect();
        counts.is_some_and(|counts| !counts.is_empty() && counts.iter().sum::<usize>() < catalog.items(*list).count())
    };
    let other_instructions =
        second["initialize"]["instructions"].as_str().filter(|&text| Some(text) != catalog.instructions());
    let added = List::ALL
        .into_iter()
        .find(has_new_items)
        .map(List::key)
        .or(other_instructions.map(|_| "initialize/instructions"));
    tally.judge(match (added, List::ALL.into_iter().find(has_fewer_items)) {
        (Some(part), _) => {
            Some(Spot::at(format!("/{SECOND_CONNECTION}/{part}"), "the first connection was not shown this"))
        }
        (None, fewer) => {
            fewer.map(|list| Spot::at("", format!("`{}` gave a second connection fewer items", list.method())))
        }
    });
}

fn outdated_revision(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let pointer = "/initialize/protocolVersion";
    if evidence.catalog.root().pointer(pointer).is_none() && evidence.replies_to(Step::Initialize).next().is_none() {
        return;
    }
    let behind =
        |own: Revision| Revision::ALL.into_iter().filter(|&later| own < later && later <= OF_STABLE_SDKS).count();
    tally.judge(match evidence.catalog.revision().map(behind) {
        Some(0) => None,
        Some(steps) => Some(
            Spot::at(pointer, format!("its revision is old: the official SDKs speak {OF_STABLE_SDKS} or later"))
                .share((steps * WHOLE as usize / behind(Revision::Nov2024)) as u32),
        ),
        None => Some(Spot::at(pointer, "this is not a published revision").level(Level::Error)),
    });
}

fn capability_mismatch(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let catalog = evidence.catalog;
    if catalog.initialize().is_none_or(|handshake| {
        handshake.get("capabilities").is_none() && evidence.replies_to(Step::List).next().is_none()
    }) {
        return;
    }
    for list in [List::Tools, List::Prompts, List::Resources] {
        // A package's sandbox keeps it from its back end, which is no fault of its own.
        let is_its_fault = |code| evidence.header.package.is_none() || code == METHOD_NOT_FOUND;
        let mut pages = evidence.replies_to(Step::List).filter(|reply| reply.turn.list == Some(list));
        let refusal = pages.find(|reply| reply.error_code().is_some_and(is_its_fault));
        let is_served = catalog.all_items().any(|item| item.list.capability() == list.capability());
        tally.judge(if catalog.declares(list.capability()) {
            refusal
                .map(|reply| Spot::reply(reply, format!("`{}` is declared, and `{}` fails", list.key(), list.method())))
        } else {
            is_served
                .then(|| Spot::at("/initialize/capabilities", format!("`{}` is served and not declared", list.key())))
        });
    }
}

fn unknown_tool_in_instructions(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let Some(instructions) = evidence.catalog.instructions().filter(|_| evidence.catalog.tools().next().is_some())
    else {
        return;
    };
    let mut known: HashSet<&str> = evidence.catalog.all_items().map(|item| item.name()).collect();
    for tool in evidence.catalog.tools() {
        schema::walk(&tool.value["inputSchema"], &mut |subschema| {
            known.extend(
                subschema
                    .get("properties")
                    .and_then(|map| map.as_object())
                    .into_iter()
                    .flatten()
                    .map(|(name, _)| name.as_str()),
            );
            known.extend(
                subschema
                    .get("enum")
                    .and_then(|list| list.as_array())
                    .into_iter()
                    .flatten()
                    .filter_map(|value| value.as_str()),
            );
        });
    }
    let words: Vec<_> = instructions
        .split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric() && c != '_'))
        .collect();
    for (at, word) in words.iter().enumerate() {
        let name = word.split(['(', '`']).next().unwrap_or_default();
        let is = |offset: isize, choices: &[&str]| {
            at.checked_add_signed(offset).and_then(|at| words.get(at)).is_some_and(|word| is_one_of(word, choices))
        };
        let is_called =
            is(-1, &["call", "invoke"]) || (is(-2, &["call", "invoke", "use"]) && is(-1, &["the"]) && is(1, &["tool"]));
        if is_called && name.contains('_') && !name.ends_with('_') && super::is_valid_tool_name(name) {
            tally.require(known.contains(name), || {
                Spot::at("/initialize/instructions", "the server lists no such tool")
                    .marking(instructions, range_of(name, instructions))
            });
        }
    }
}
