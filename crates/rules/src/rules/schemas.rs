//! Whether a tool's schemas are valid, and whether the model APIs take them.

use std::{cell::LazyCell, collections::HashSet};

use doorman_api::Level;
use doorman_tape::{
    catalog::Item,
    protocol::Revision,
    schema,
    schema::{LISTS_OF_SCHEMAS, MAPS_OF_SCHEMAS, SINGLE_SCHEMAS, Subschema, TYPES},
};
use serde_json::Value;

use super::{ANY, Rule, Scoring, Source, tally::Spot};

const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

pub const RULES: &[Rule] = &[
    Rule {
        id: "invalid-schema",
        level: Level::Error,
        scoring: Scoring::Costs(40),
        revisions: ANY,
        summary: "An input or output schema is not valid JSON Schema, or cannot be resolved or filled",
        reason: "Clients validate against it, and a model API fails the whole request over one bad schema. Clients \
                 must not fetch a `$ref` from the network.",
        fix: "Correct the keyword. An input schema has `\"type\": \"object\"`, and refers only to its own `$defs`.",
        source: Source::Specification("2026-07-28/basic"),
        passing: r#"[{"name": "wait", "inputSchema": {"type": "object", "properties": {"ms": {"type": "integer"}}}}]"#,
        failing: r#"[{"name": "wait", "inputSchema": {"type": "object", "properties": {"ms": {"type": "int"}}}}]"#,
        check: |evidence, tally| {
            for tool in evidence.catalog.tools() {
                let output = || invalidity(tool, "outputSchema");
                tally.judge(
                    root_not_object(tool, "inputSchema").or_else(|| invalidity(tool, "inputSchema")).or_else(output),
                );
            }
        },
    },
    Rule {
        id: "non-object-output",
        level: Level::Error,
        scoring: Scoring::Costs(20),
        revisions: Revision::Jun2025..=Revision::Nov2025,
        summary: "An output schema does not describe an object, in a revision that requires one",
        reason: "Clients of these revisions reject the tool list.",
        fix: "Wrap the output in an object.",
        source: Source::Specification("2025-11-25/schema"),
        passing: r#"{"protocolVersion": "2025-06-18", "tools": [{"name": "ls", "outputSchema": {"type": "object"}}]}"#,
        failing: r#"{"protocolVersion": "2025-06-18", "tools": [{"name": "ls", "outputSchema": {"type": "array"}}]}"#,
        check: |evidence, tally| {
            // A server with both lifecycles was read in the newer, where any output is allowed.
            if evidence.catalog.revision() < Some(Revision::STATELESS) {
                evidence.catalog.tools().for_each(|tool| tally.judge(root_not_object(tool, "outputSchema")));
            }
        },
    },
    Rule {
        id: "provider-rejects-schema",
        level: Level::Error,
        scoring: Scoring::Costs(25),
        revisions: ANY,
        summary: "An input schema is valid, and the Anthropic or OpenAI API rejects it",
        reason: "One such tool fails every request of a client that passes schemas through.",
        fix: "Keep `anyOf`, `oneOf` and `allOf` below the root, give every array `items`, and name parameters with \
              at most 64 letters, digits, underscores, dots and hyphens.",
        source: Source::Other(
            "The errors that the Anthropic Messages and OpenAI Chat Completions APIs are reported to give",
        ),
        passing: r#"[{"name": "tag", "inputSchema": {"properties": {"tags": {"type": "array", "items": {"type": "string"}}}}}]"#,
        failing: r#"[{"name": "tag", "inputSchema": {"properties": {"tags": {"type": "array"}}}}]"#,
        check: |evidence, tally| evidence.catalog.tools().for_each(|tool| tally.judge(provider_objection(tool))),
    },
    Rule {
        id: "default-contradicts-schema",
        level: Level::Warning,
        scoring: Scoring::Costs(8),
        revisions: ANY,
        summary: "A parameter's default is not a value that the parameter accepts",
        reason: "Agents copy defaults into their calls. A null default is taken to mean \"none\", and passes.",
        fix: "Make the default agree with the `type`, `enum` or `const`.",
        source: Source::Other("JSON Schema Validation 2020-12, the `default` keyword"),
        passing: r#"[{"name": "ls", "inputSchema": {"properties": {"limit": {"type": "integer", "default": 10}}}}]"#,
        failing: r#"[{"name": "ls", "inputSchema": {"properties": {"limit": {"type": "integer", "default": "10"}}}}]"#,
        check: |evidence, tally| {
            evidence.catalog.tools().for_each(|tool| tally.judge(first_fault(tool, "inputSchema", wrong_default)))
        },
    },
];

/// The keyword at fault, and why.
type Fault<'a> = Option<(&'a str, &'static str)>;

fn first_fault<'a>(
    tool: Item<'a>,
    key: &str,
    inspect: impl Fn(&'a Value, &Subschema<'a, '_>) -> Fault<'a>,
) -> Option<Spot<'a>> {
    let (root, mut spot) = (tool.get(key)?, None);
    schema::walk(root, &mut |subschema| {
        if spot.is_none()
            && let Some((keyword, reason)) = inspect(root, &subschema)
        {
            spot = Some(Spot::at(subschema.pointer(tool.pointer(&format!("/{key}")), Some(keyword)), reason));
        }
    });
    spot
}

fn root_not_object<'a>(tool: Item<'a>, key: &str) -> Option<Spot<'a>> {
    let root = tool.get(key).filter(|root| root.is_object() && root["type"] != "object")?;
    let pointer = tool.pointer(&format!("/{key}{}", if root.get("type").is_some() { "/type" } else { "" }));
    Some(Spot::at(pointer, "the root must have the type `object`"))
}

fn invalidity<'a>(tool: Item<'a>, key: &str) -> Option<Spot<'a>> {
    let names = LazyCell::new(|| defined_names(&tool.value[key]));
    first_fault(tool, key, |root, subschema| {
        subschema.keywords.iter().find_map(|(keyword, value)| {
            let (is_valid, reason) = match (keyword.as_str(), value.as_str()) {
                ("$ref", Some("#")) => return None,
                ("$ref", Some(pointer)) if pointer.starts_with("#/") => {
                    (schema::resolve(root, pointer).is_some(), "this reference leads nowhere")
                }
                ("$ref", other) => (
                    other.is_some_and(|name| names.contains(short_name(name))),
                    "this is not defined in the schema, and clients do not fetch references",
                ),
                _ => check_keyword(keyword, value, root, subschema)?,
            };
            (!is_valid).then_some((keyword.as_str(), reason))
        })
    })
}

/// The anchors and ids that a schema defines.
fn defined_names(root: &Value) -> HashSet<&str> {
    let mut names = HashSet::new();
    schema::walk(root, &mut |subschema| {
        names.extend(
            ["$anchor", "$id"].into_iter().filter_map(|keyword| subschema.get(keyword)?.as_str()).map(short_name),
        );
    });
    names
}

/// The part of an id that an absolute and a relative reference to it share.
fn short_name(id: &str) -> &str {
    let document = id.trim_start_matches('#').split('#').next().unwrap_or_default();
    document.rsplit('/').next().unwrap_or_default()
}

/// Whether a keyword's value is valid, and what to say if not. `None` for a keyword that takes anything.
fn check_keyword(
    keyword: &str,
    value: &Value,
    root: &Value,
    subschema: &Subschema<'_, '_>,
) -> Option<(bool, &'static str)> {
    let is_schema = |value: &Value| value.is_object() || value.is_boolean();
    let is_list_of = |is_right: &dyn Fn(&Value) -> bool| value.as_array().is_some_and(|list| list.iter().all(is_right));
    let is_type = |value: &Value| value.as_str().is_some_and(|name| TYPES.contains(&name));
    let dialect = || root["$schema"].as_str().filter(|uri| uri.len() < 200).unwrap_or_default();
    Some(match keyword {
        "type" => (is_type(value) || is_list_of(&is_type), "this is not a JSON Schema type"),
        "description" | "title" | "format" | "pattern" | "$schema" | "$id" => (value.is_string(), "this must be text"),
        "required" if !is_list_of(&Value::is_string) => (false, "`required` must be a list of names"),
        "required" => {
            // Below the root, and beside a combinator, the properties may be declared in another branch.
            let is_whole = std::ptr::eq(subschema.keywords, root.as_object()?)
                && ["allOf", "anyOf", "oneOf", "$ref", "patternProperties"].iter().all(|other| root[other].is_null());
            let is_declared = |name: &Value| root["properties"].get(name.as_str().unwrap_or_default()).is_some();
            (!is_whole || is_list_of(&is_declared), "a required name is not among the properties")
        }
        "enum" => {
            (value.as_array().is_some_and(|values| !values.is_empty()), "`enum` must be a list with a value in it")
        }
        "exclusiveMinimum" | "exclusiveMaximum" if value.is_boolean() && dialect().contains("draft-04") => return None,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
            (value.is_number(), "this must be a number")
        }
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            (value.as_f64().is_some_and(|count| count >= 0.0 && count.fract() == 0.0), "this must be a count")
        }
        "uniqueItems" => (value.is_boolean(), "this must be true or false"),
        "items" if value.is_array() => {
            let is_older = !dialect().is_empty() && !dialect().contains("2020-12");
            (is_older && is_list_of(&is_schema), "since JSON Schema 2020-12 a tuple is written with `prefixItems`")
        }
        _ if MAPS_OF_SCHEMAS.contains(&keyword) => {
            (value.as_object().is_some_and(|map| map.values().all(is_schema)), "this must map names to schemas")
        }
        _ if LISTS_OF_SCHEMAS.contains(&keyword) => {
            (is_list_of(&is_schema) && value.get(0).is_some(), "this must be a list of schemas")
        }
        _ if SINGLE_SCHEMAS.contains(&keyword) => (is_schema(value), "this must be a schema"),
        _ => return None,
    })
}

fn provider_objection(tool: Item<'_>) -> Option<Spot<'_>> {
    let root = tool.get("inputSchema")?;
    if let Some(keyword) = COMBINATORS.into_iter().chain(["not", "enum"]).find(|keyword| root.get(keyword).is_some()) {
        return Some(Spot::at(
            tool.pointer(&format!("/inputSchema/{keyword}")),
            format!("`{keyword}` is refused at the root"),
        ));
    }
    let mut names = root["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    if let Some(name) = names.find(|name| name.len() > 64 || !super::is_valid_tool_name(name)) {
        let mut pointer = tool.pointer("/inputSchema/properties");
        doorman_tape::catalog::push_key(&mut pointer, name);
        return Some(Spot::at(pointer, "Anthropic refuses this parameter name").quoting(name));
    }
    first_fault(tool, "inputSchema", |_, subschema| {
        let lacks_items = subschema.types().any(|name| name == "array") && subschema.get("items").is_none();
        lacks_items.then_some(("type", "OpenAI refuses an array without `items`"))
    })
}

fn wrong_default<'a>(_: &'a Value, subschema: &Subschema<'a, '_>) -> Fault<'a> {
    let default = subschema.get("default").filter(|default| !default.is_null())?;
    let has_type = |name: &str| match name {
        "string" => default.is_string(),
        "number" => default.is_number(),
        "integer" => default.as_f64().is_some_and(|number| number.fract() == 0.0),
        "boolean" => default.is_boolean(),
        "array" => default.is_array(),
        "object" => default.is_object(),
        other => other != "null",
    };
    let equals = |value: &Value| value == default || (value.is_number() && value.as_f64() == default.as_f64());
    let is_accepted = (subschema.types().next().is_none() || subschema.types().any(has_type))
        && subschema.get("enum").and_then(Value::as_array).is_none_or(|values| values.iter().any(equals))
        && subschema.get("const").is_none_or(equals);
    (!is_accepted).then_some(("default", "the schema itself refuses this value"))
}
