//! Walks JSON Schemas. Nothing here follows a reference outside the schema.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::{
    catalog::{non_blank, push_key},
    json::{find, member},
};

const LONGEST_REFERENCE: usize = 1024;

pub const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
pub const MAPS_OF_SCHEMAS: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
pub const LISTS_OF_SCHEMAS: [&str; 4] = ["allOf", "anyOf", "oneOf", "prefixItems"];
pub const SINGLE_SCHEMAS: [&str; 11] = [
    "items",
    "additionalItems",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
];

/// A schema or subschema, and how it is reached from the root.
pub struct Subschema<'a, 'p> {
    pub keywords: &'a Map<String, Value>,
    path: &'p [Step<'a>],
}

#[derive(Clone, Copy, PartialEq)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Subschema<'a, '_> {
    pub fn get(&self, keyword: &str) -> Option<&'a Value> {
        find(self.keywords, keyword)
    }

    /// A pointer to one of its keywords, or with `None` to itself, given the pointer to the root.
    pub fn pointer(&self, mut root: String, keyword: Option<&'a str>) -> String {
        let _ = self.path.iter().copied().chain(keyword.map(Step::Key)).all(|step| match step {
            Step::Key(key) => push_key(&mut root, key),
            Step::Index(index) => push_key(&mut root, &index.to_string()),
        });
        root
    }

    /// The names that lead to it, if it is a property reached through `properties` alone.
    pub fn property_path(&self) -> Option<Vec<&'a str>> {
        let name = |pair: &[Step<'a>]| match pair {
            [Step::Key("properties"), Step::Key(name)] => Some(*name),
            _ => None,
        };
        self.path.chunks(2).map(name).collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())
    }

    /// The names under `type`.
    pub fn types(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        type_names(self.get("type"))
    }
}

/// Visits the schema and all of its subschemas, parents first.
pub fn walk<'a>(schema: &'a Value, visit: &mut dyn FnMut(Subschema<'a, '_>)) {
    walk_from(schema, &mut Vec::new(), visit);
}

fn walk_from<'a>(schema: &'a Value, path: &mut Vec<Step<'a>>, visit: &mut dyn FnMut(Subschema<'a, '_>)) {
    let Value::Object(keywords) = schema else { return };
    visit(Subschema { keywords, path });
    for (keyword, value) in keywords.iter().filter(|(_, value)| value.is_object() || value.is_array()) {
        path.push(Step::Key(keyword));
        let mut descend = |step, child| {
            path.push(step);
            walk_from(child, path, visit);
            path.pop();
        };
        match value {
            Value::Object(children) if MAPS_OF_SCHEMAS.contains(&keyword.as_str()) => {
                children.iter().for_each(|(name, child)| descend(Step::Key(name), child));
            }
            Value::Array(children) if keyword == "items" || LISTS_OF_SCHEMAS.contains(&keyword.as_str()) => {
                children.iter().enumerate().for_each(|(index, child)| descend(Step::Index(index), child));
            }
            _ if SINGLE_SCHEMAS.contains(&keyword.as_str()) => walk_from(value, path, visit),
            _ => {}
        }
        path.pop();
    }
}

pub fn type_names(types: Option<&Value>) -> impl Iterator<Item = &str> {
    let listed = types.map_or(&[][..], |types| types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice));
    listed.iter().take(TYPES.len()).filter_map(Value::as_str)
}

/// What a reference of the form `#/...` leads to.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = reference.strip_prefix('#').filter(|pointer| pointer.len() <= LONGEST_REFERENCE)?;
    root.pointer(&percent_decode_str(pointer).decode_utf8().ok()?)
}

/// A parameter's schema and those that stand in for it: what it refers to, and its first few alternatives.
pub fn facets<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    const MOST: usize = 12;
    let (mut facets, mut next) = (vec![schema], 0);
    while let Some(&facet) = facets.get(next) {
        let target = member(facet, "$ref").as_str().and_then(|reference| resolve(root, reference));
        let branches =
            ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|keyword| member(facet, keyword).as_array()).flatten();
        let room = MOST - facets.len();
        facets.extend(target.into_iter().chain(branches).take(room));
        next += 1;
    }
    facets
}

/// The description of a parameter, or failing that, of the elements of its list.
pub fn description<'a>(facets: &[&'a Value]) -> Option<&'a str> {
    let own = facets.iter().find_map(|facet| non_blank(member(facet, "description")));
    own.or_else(|| facets.iter().find_map(|facet| non_blank(&facet["items"]["description"])))
}

/// The parameters that a tool asks to have copied into HTTP headers: each header's name, and the argument's path.
pub fn header_mappings(input_schema: &Value) -> Vec<(&str, Vec<&str>)> {
    let mut mappings = Vec::new();
    walk(input_schema, &mut |schema| {
        mappings.extend(schema.get("x-mcp-header").and_then(|name| name.as_str().zip(schema.property_path())));
    });
    mappings
}
