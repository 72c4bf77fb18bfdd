//! `x-mcp-header`, which asks clients to copy an argument into an HTTP header.

use std::collections::HashSet;

use doorman_api::Level;
use doorman_safety::secrets;
use doorman_tape::{catalog::Item, schema};

use super::{Rule, STATELESS, Scoring, Source, tally::Spot};

const KEYWORD: &str = "x-mcp-header";

pub const RULES: &[Rule] = &[
    Rule {
        id: "invalid-header-mapping",
        level: Level::Error,
        scoring: Scoring::Costs(30),
        revisions: STATELESS,
        summary: "An `x-mcp-header` is not a unique header name on a plain string, integer or boolean property",
        reason: "HTTP clients must drop such a tool from the list.",
        fix: "Use a distinct HTTP token, on a property that is reached through `properties` alone.",
        source: Source::Specification("2026-07-28/basic/transports/streamable-http"),
        passing: r#"[{"name": "run", "inputSchema": {"properties": {"zone": {"type": "string", "x-mcp-header": "Zone"}}}}]"#,
        failing: r#"[{"name": "run", "inputSchema": {"properties": {"zone": {"type": "string", "x-mcp-header": "My Zone"}}}}]"#,
        check: |evidence, tally| evidence.catalog.tools().for_each(|tool| tally.judge(invalid_mapping(tool))),
    },
    Rule {
        id: "secret-in-header",
        level: Level::Warning,
        scoring: Scoring::Costs(15),
        revisions: STATELESS,
        summary: "A parameter that looks like a secret is copied into a header",
        reason: "Proxies and gateways log headers.",
        fix: "Remove `x-mcp-header` from the parameter.",
        source: Source::Specification("2026-07-28/server/tools"),
        passing: r#"[{"name": "run", "inputSchema": {"properties": {"password": {"type": "string"}}}}]"#,
        failing: r#"[{"name": "run", "inputSchema": {"properties": {"password": {"type": "string", "x-mcp-header": "Pw"}}}}]"#,
        check: |evidence, tally| {
            for tool in evidence.catalog.tools() {
                let mut names = schema::header_mappings(&tool.value["inputSchema"])
                    .into_iter()
                    .filter_map(|(_, mut path)| path.pop());
                let secret = names.find(|name| is_secret(name));
                tally.judge(
                    secret.map(|name| Spot::at(tool.pointer("/inputSchema"), "this goes into a header").quoting(name)),
                );
            }
        },
    },
];

/// A partition or routing key is what these headers are for.
fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_plain_key =
        name.ends_with("key") && !["api", "access", "secret", "private"].iter().any(|kind| name.contains(kind));
    secrets::is_secret_name(&name) && !is_plain_key
}

fn invalid_mapping(tool: Item<'_>) -> Option<Spot<'_>> {
    let (mut spot, mut seen) = (None, HashSet::new());
    schema::walk(tool.get("inputSchema")?, &mut |subschema| {
        let Some(name) =
            subschema.get(KEYWORD).filter(|_| spot.is_none()).map(|name| name.as_str().unwrap_or_default())
        else {
            return;
        };
        let mut types = subschema.types().filter(|&name| name != "null").peekable();
        let reason = if name.is_empty()
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
        {
            "this is not an HTTP header name"
        } else if !seen.insert(name.to_ascii_lowercase()) {
            "another parameter has this header name"
        } else if types.peek().is_none() || !types.all(|name| ["string", "integer", "boolean"].contains(&name)) {
            "only a string, an integer or a boolean can go into a header"
        } else if subschema.property_path().is_none() {
            "this property is not reached through `properties` alone"
        } else {
            return;
        };
        spot = Some(Spot::at(subschema.pointer(tool.pointer("/inputSchema"), Some(KEYWORD)), reason));
    });
    spot
}
