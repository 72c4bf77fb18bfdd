//! A tool as a model is offered it: with a name and a schema that every provider accepts, and of bounded size.

use doorman_safety::text::shorten;
use doorman_tape::{
    catalog::{Catalog, Item},
    schema,
};
use serde_json::{Map, Value, json};

use crate::wording;

/// One tool's definition is cut down until it fits in this.
pub const MAX_OFFER_BYTES: usize = 4000;
const DESCRIPTION_BYTES: usize = 2000;
/// References are written out in place, so that a schema cannot make a validator run for ever.
const DEEPEST: usize = 8;
const MOST_SUBSCHEMAS: usize = 1500;
/// Providers or the model library take a tool of one of these names for the provider's own.
const PROVIDERS_OWN: [&str; 3] = ["web_search", "python", "browser"];

pub struct Offer {
    /// The tool as the server listed it.
    pub definition: Value,
    pub name: String,
    /// Declared read-only and worded so, or allowed by the user.
    pub may_be_called: bool,
    pub alias: String,
    pub description: String,
    /// What the model is shown.
    pub schema: Value,
    /// What arguments are checked against.
    pub(super) full_schema: Value,
    /// The shown and the real name of each parameter that had to be renamed.
    renamed: Vec<(String, String)>,
}

impl Offer {
    /// For an agent. No alias takes a name that is reserved.
    pub fn of_every_tool(catalog: &Catalog, reserved: &[&str]) -> Vec<Self> {
        catalog.tools().fold(Vec::new(), |mut offers, tool| {
            let alias = acceptable(tool.name(), |alias| {
                reserved.contains(&alias)
                    || PROVIDERS_OWN.contains(&alias)
                    || offers.iter().any(|offer: &Self| offer.alias == alias)
            });
            offers.push(Self { alias, ..Self::new(tool, &[], None) });
            offers
        })
    }

    pub(super) fn new(tool: Item<'_>, taken: &[Self], allowed_tools: Option<&[String]>) -> Self {
        let root = &tool.value["inputSchema"];
        let description = shorten(tool.text("description").unwrap_or_default(), DESCRIPTION_BYTES).into_owned();
        let mut smaller = [(4, 400), (2, 200), (1, 100), (1, 0)]
            .into_iter()
            .map(|(depth, words)| Flattener::flatten(root, depth, words));
        let fits = |schema: &Value| schema.to_string().len() + description.len() <= MAX_OFFER_BYTES;
        let mut schema = smaller.find(fits).unwrap_or_else(|| json!({"type": "object", "properties": {}}));
        let renamed = rename_parameters(&mut schema);
        Self {
            definition: tool.value.clone(),
            name: tool.name().into(),
            may_be_called: allowed_tools
                .is_some_and(|allowed| wording::is_harmless(tool) || allowed.iter().any(|name| name == tool.name())),
            alias: acceptable(tool.name(), |alias| {
                PROVIDERS_OWN.contains(&alias) || taken.iter().any(|offer| offer.alias == alias)
            }),
            description,
            schema,
            full_schema: Flattener::flatten(root, DEEPEST, 400),
            renamed,
        }
    }

    pub fn bytes(&self) -> usize {
        self.alias.len() + self.description.len() + self.schema.to_string().len()
    }

    /// The model's arguments under the server's own names.
    pub fn restore(&self, arguments: Value) -> Value {
        let Value::Object(members) = arguments else { return arguments };
        let real =
            |name: String| self.renamed.iter().find(|(shown, _)| *shown == name).map_or(name, |(_, real)| real.clone());
        members.into_iter().map(|(name, value)| (real(name), value)).collect::<Map<_, _>>().into()
    }

    pub fn accepts(&self, arguments: &Value) -> bool {
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        // The default loader would read any file that a schema refers to.
        compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
        let compiled = compiler
            .add_resource("urn:arguments", self.full_schema.clone())
            .ok()
            .and_then(|()| compiler.compile("urn:arguments", &mut schemas).ok());
        // A pattern in a dialect that cannot be compiled here is not the agent's fault.
        compiled.map_or(arguments.is_object(), |schema| schemas.validate(arguments, schema).is_ok())
    }

    /// The names and schemas of the parameters that must be given.
    pub fn required(&self) -> impl Iterator<Item = (&str, &Value)> {
        let names = self.full_schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        names.map(|name| (name, &self.full_schema["properties"][name]))
    }

    /// Whether its own documentation sends the reader to another tool.
    pub(super) fn mentions(&self, other: &Self) -> bool {
        doorman_scanner::words::has_name(&self.description, &other.name)
            || doorman_scanner::words::has_name(&self.full_schema.to_string(), &other.name)
    }
}

/// Both providers take 1 to 64 letters, digits, underscores and hyphens.
fn acceptable(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let plain: String =
        name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    let numbered = (2..).map(|number| format!("{}_{number}", &plain[..plain.len().min(58)]));
    [plain.clone()].into_iter().chain(numbered).find(|alias| !alias.is_empty() && !is_taken(alias)).unwrap_or_default()
}

fn rename_parameters(schema: &mut Value) -> Vec<(String, String)> {
    let Value::Object(properties) = schema["properties"].take() else { return Vec::new() };
    let (mut shown, mut renamed) = (Map::new(), Vec::new());
    for (name, property) in &properties {
        let alias =
            acceptable(name, |alias| alias != name && (shown.contains_key(alias) || properties.contains_key(alias)));
        if alias != *name {
            renamed.push((alias.clone(), name.clone()));
        }
        shown.insert(alias, property.clone());
    }
    schema["properties"] = shown.into();
    for required in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some((alias, _)) = renamed.iter().find(|(_, name)| required == name) {
            *required = json!(alias);
        }
    }
    renamed
}

/// Rewrites a schema without references, keeping only the keywords that are well formed.
struct Flattener<'a> {
    root: &'a Value,
    description_bytes: usize,
    subschemas_left: usize,
}

impl<'a> Flattener<'a> {
    fn flatten(root: &'a Value, depth: usize, description_bytes: usize) -> Value {
        let mut flattener = Self { root, description_bytes, subschemas_left: MOST_SUBSCHEMAS };
        let mut flat = Map::from_iter([("type".to_owned(), json!("object"))]);
        flattener.merge(root, depth, &mut flat);
        // Providers refuse alternatives at the root, so their parameters are all offered, and none is required.
        let alternatives = flat.remove("anyOf").and_then(|branches| branches.as_array().cloned()).unwrap_or_default();
        flat.retain(|keyword, _| {
            ["type", "properties", "required", "additionalProperties"].contains(&keyword.as_str())
        });
        if let Value::Object(properties) = flat.entry("properties").or_insert(json!({})) {
            properties
                .extend(alternatives.iter().filter_map(|branch| branch["properties"].as_object().cloned()).flatten());
        }
        flat.into()
    }

    fn subschema(&mut self, schema: &Value, depth: usize) -> Value {
        let mut flat = Map::new();
        self.merge(schema, depth, &mut flat);
        if schema::type_names(flat.get("type")).any(|name| name == "array") {
            flat.entry("items").or_insert(json!({}));
        }
        flat.into()
    }

    /// The first value of each keyword wins, but properties and required names add up.
    fn merge(&mut self, schema: &Value, depth: usize, flat: &mut Map<String, Value>) {
        let (Value::Object(keywords), 1..) = (schema, self.subschemas_left) else { return };
        self.subschemas_left -= 1;
        for (keyword, value) in keywords.iter().take(64) {
            let kept = match (keyword.as_str(), value) {
                ("properties", Value::Object(properties)) if depth > 0 => {
                    let each = properties.iter().take(self.subschemas_left).filter(|(name, _)| name.len() <= 200);
                    let flattened: Vec<_> =
                        each.map(|(name, property)| (name.clone(), self.subschema(property, depth - 1))).collect();
                    flat.entry(keyword)
                        .or_insert(json!({}))
                        .as_object_mut()
                        .into_iter()
                        .for_each(|all| all.extend(flattened.clone()));
                    continue;
                }
                ("required", Value::Array(names)) => {
                    let Value::Array(all) = flat.entry(keyword).or_insert(json!([])) else { continue };
                    for name in
                        names.iter().take(100).filter(|name| name.as_str().is_some_and(|name| name.len() <= 200))
                    {
                        if !all.contains(name) {
                            all.push(name.clone());
                        }
                    }
                    continue;
                }
                ("items", Value::Object(_)) if depth > 0 => self.subschema(value, depth - 1),
                ("anyOf" | "oneOf", Value::Array(branches)) if !branches.is_empty() && depth > 0 => {
                    let branches = branches.iter().take(32).map(|branch| self.subschema(branch, depth - 1)).collect();
                    flat.entry("anyOf").or_insert(branches);
                    continue;
                }
                ("description", Value::String(text)) if self.description_bytes > 0 => {
                    json!(shorten(text, self.description_bytes))
                }
                ("additionalProperties", Value::Bool(_)) if depth > 0 && keywords.contains_key("properties") => {
                    value.clone()
                }
                _ if is_plain_constraint(keyword, value) => value.clone(),
                _ => continue,
            };
            flat.entry(keyword).or_insert(kept);
        }
        let target = schema["$ref"].as_str().and_then(|reference| schema::resolve(self.root, reference));
        for part in target.into_iter().chain(schema["allOf"].as_array().into_iter().flatten().take(32)) {
            // A reference to itself would otherwise recurse as deep as there are subschemas left.
            self.subschemas_left = self.subschemas_left.saturating_sub(10);
            self.merge(part, depth, flat);
        }
    }
}

fn is_plain_constraint(keyword: &str, value: &Value) -> bool {
    let is_small =
        |value: &Value| !value.is_array() && !value.is_object() && value.as_str().is_none_or(|text| text.len() <= 200);
    let is_small_list =
        || value.as_array().is_some_and(|values| (1..=200).contains(&values.len()) && values.iter().all(is_small));
    match keyword {
        "type" => {
            (is_small(value) || is_small_list())
                && schema::type_names(Some(value)).next().is_some()
                && schema::type_names(Some(value)).all(|name| schema::TYPES.contains(&name))
        }
        "enum" | "examples" => is_small_list(),
        "const" | "default" => is_small(value),
        "format" | "pattern" => value.is_string() && is_small(value),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "minLength" | "maxLength" | "minItems" | "maxItems" => value.is_u64(),
        _ => false,
    }
}
