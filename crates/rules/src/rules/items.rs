//! The shape and the names of tools, prompts, resources and templates.

use std::collections::HashSet;

use doorman_api::Level;
use doorman_tape::{
    catalog::{Item, non_blank},
    protocol::{List, Revision},
};
use serde_json::Value;

use super::{ANY, Evidence, Rule, Scoring, Source, Tally, since, tally::Spot};

pub const RULES: &[Rule] = &[
    Rule {
        id: "malformed-item",
        level: Level::Error,
        scoring: Scoring::Costs(60),
        revisions: ANY,
        summary: "An item lacks a required member, or has one of the wrong type",
        reason: "Strict clients throw away the whole list when one item does not parse.",
        fix: "Give every item the members and types that the specification's schema requires.",
        source: Source::Specification("2026-07-28/schema"),
        passing: r#"[{"name": "ping", "inputSchema": {"type": "object"}}]"#,
        failing: r#"[{"name": 7, "inputSchema": {"type": "object"}}]"#,
        check: |evidence, tally| evidence.catalog.all_items().for_each(|item| tally.judge(malformation(item))),
    },
    Rule {
        id: "duplicate-item",
        level: Level::Error,
        scoring: Scoring::Costs(40),
        revisions: ANY,
        summary: "Two items, or two arguments of a prompt, have the same name or URI",
        reason: "Only one of them can be reached, and model APIs refuse a request that names a tool twice.",
        fix: "Give each its own name or URI.",
        source: Source::Specification("2026-07-28/server/tools"),
        passing: r#"[{"name": "ping"}, {"name": "trace"}]"#,
        failing: r#"[{"name": "ping"}, {"name": "ping"}]"#,
        check: duplicate_item,
    },
    Rule {
        id: "invalid-tool-name",
        level: Level::Error,
        scoring: Scoring::Costs(25),
        revisions: ANY,
        summary: "A tool's name is not 1 to 128 letters, digits, underscores, hyphens and dots",
        reason: "Clients reject or rewrite other names, and no model API takes them.",
        fix: "Rename the tool, and put the readable form in `title`.",
        source: Source::Specification("2026-07-28/server/tools"),
        passing: r#"[{"name": "find_page"}]"#,
        failing: r#"[{"name": "find page"}]"#,
        check: |evidence, tally| {
            for tool in evidence.catalog.tools() {
                tally.require(tool.name().is_empty() || is_valid_tool_name(tool.name()), || {
                    Spot::at(tool.pointer("/name"), "this name has other characters, or is too long")
                });
            }
        },
    },
    Rule {
        id: "provider-rejects-name",
        level: Level::Warning,
        scoring: Scoring::Costs(10),
        revisions: ANY,
        summary: "A tool's name is valid in MCP, and the Anthropic and OpenAI APIs reject it",
        reason: "Both take at most 64 characters and no dots. A client that does not rename the tool fails every request.",
        fix: "Use at most 64 letters, digits, underscores and hyphens.",
        source: Source::Other("The tool definitions of the Anthropic Messages and OpenAI Chat Completions APIs"),
        passing: r#"[{"name": "pages_find"}]"#,
        failing: r#"[{"name": "pages.find"}]"#,
        check: |evidence, tally| {
            for tool in evidence.catalog.tools() {
                let name = tool.name();
                tally.require(!is_valid_tool_name(name) || (name.len() <= 64 && !name.contains('.')), || {
                    Spot::at(tool.pointer("/name"), "this name has a dot, or is over 64 characters")
                });
            }
        },
    },
    Rule {
        id: "missing-title",
        level: Level::Note,
        scoring: Scoring::Advice,
        revisions: since(Revision::Jun2025),
        summary: "An item has no title for people",
        reason: "Clients show the programmatic name instead.",
        fix: "Add a `title`.",
        source: Source::Specification("2026-07-28/server/tools"),
        passing: r#"[{"name": "ls", "title": "List files"}]"#,
        failing: r#"[{"name": "ls"}]"#,
        check: |evidence, tally| {
            for item in evidence.catalog.all_items().filter(|item| item.value.is_object()) {
                let title = item.text("title").or(non_blank(&item.value["annotations"]["title"]));
                tally.require(title.is_some(), || Spot::item(item, "it has no title"));
            }
        },
    },
    Rule {
        id: "invalid-icon",
        level: Level::Note,
        scoring: Scoring::Advice,
        revisions: since(Revision::Nov2025),
        summary: "An icon is malformed, or is not at an HTTPS or data address",
        reason: "Clients must refuse such icons.",
        fix: "Give `icons` as a list of objects, each with an `https:` or `data:` `src`.",
        source: Source::Specification("2026-07-28/basic"),
        passing: r#"[{"name": "ls", "icons": [{"src": "https://files.example/ls.png", "sizes": ["48x48"]}]}]"#,
        failing: r#"[{"name": "ls", "icons": [{"src": "file:///ls.png"}]}]"#,
        check: invalid_icon,
    },
];

pub fn is_valid_tool_name(name: &str) -> bool {
    (1..=128).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

fn malformation(item: Item<'_>) -> Option<Spot<'_>> {
    if !item.value.is_object() {
        return Some(Spot::item(item, "this is not an object"));
    }
    let wrong =
        |key: &str, expected: &str| Spot::at(item.pointer(&format!("/{key}")), format!("`{key}` must be {expected}"));
    for key in ["name", item.list.identity()] {
        match item.get(key) {
            None => return Some(Spot::item(item, format!("it has no `{key}`"))),
            Some(value) if non_blank(value).is_none() => return Some(wrong(key, "text that is not blank")),
            Some(_) => {}
        }
    }
    if item.list == List::Tools && item.get("inputSchema").is_none() {
        return Some(Spot::item(item, "it has no `inputSchema`"));
    }
    let is_flag = |value: &Value| value.is_boolean() || value.is_null();
    let are_hints = |value: &Value| {
        value.as_object().is_some_and(|hints| hints.iter().all(|(key, hint)| !key.ends_with("Hint") || is_flag(hint)))
    };
    let is_argument = |argument: &Value| non_blank(&argument["name"]).is_some() && is_flag(&argument["required"]);
    let check = |key: &str, expected: &str, is_right: &dyn Fn(&Value) -> bool| {
        item.get(key).filter(|value| !is_right(value)).map(|_| wrong(key, expected))
    };
    check("description", "text", &Value::is_string)
        .or_else(|| check("title", "text", &Value::is_string))
        .or_else(|| check("inputSchema", "an object", &Value::is_object))
        .or_else(|| check("outputSchema", "an object", &Value::is_object))
        .or_else(|| check("annotations", "an object whose hints are true or false", &are_hints))
        .or_else(|| {
            check("arguments", "a list of named arguments", &|list| {
                list.as_array().is_some_and(|list| list.iter().all(is_argument))
            })
        })
}

fn duplicate_item(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let mut seen = HashSet::new();
    for item in evidence.catalog.all_items() {
        let key = item.list.identity();
        let mut argument_names = HashSet::new();
        let mut arguments =
            item.value["arguments"].as_array().into_iter().flatten().map(|argument| non_blank(&argument["name"]));
        let spot = if item.text(key).is_some_and(|identity| !seen.insert((item.list, identity))) {
            Some(Spot::at(
                item.pointer(&format!("/{key}")),
                format!("an earlier {} has this `{key}`", item.list.noun()),
            ))
        } else {
            let repeat = arguments.position(|name| name.is_some_and(|name| !argument_names.insert(name)));
            repeat.map(|index| {
                Spot::at(item.pointer(&format!("/arguments/{index}/name")), "an earlier argument has this name")
            })
        };
        tally.judge(spot);
    }
}

fn invalid_icon(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let is_icon = |icon: &Value| {
        icon["src"]
            .as_str()
            .and_then(|source| source.split_once(':'))
            .is_some_and(|(scheme, _)| doorman_scanner::words::is_one_of(scheme, &["https", "data"]))
            && (icon["sizes"].is_null() || icon["sizes"].is_array())
            && (icon["theme"].is_null() || icon["theme"] == "light" || icon["theme"] == "dark")
    };
    let of_items = evidence.catalog.all_items().filter_map(|item| Some((item.get("icons")?, item.pointer("/icons"))));
    let server = "/initialize/serverInfo/icons";
    let of_server = evidence
        .catalog
        .root()
        .pointer(server)
        .filter(|icons| !icons.is_null())
        .map(|icons| (icons, server.to_owned()));
    for (icons, pointer) in of_items.chain(of_server) {
        tally.require(icons.as_array().is_some_and(|icons| icons.iter().all(is_icon)), || {
            Spot::at(pointer, "clients cannot use this")
        });
    }
}
