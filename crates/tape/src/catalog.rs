//! All that a server advertises, as raw JSON, so that one malformed item does not hide the rest.

use serde_json::{Map, Value, json};

use crate::{
    Step, Turn,
    json::member,
    protocol::{List, Revision, SERVER_INFO_KEY},
};

/// Holds what a second connection advertised differently, in the shape of a catalog.
pub const SECOND_CONNECTION: &str = "secondConnection";
/// Holds the replies to tool calls, in order. They are scanned, and are no part of the catalog itself.
pub const TOOL_RESULTS: &str = "toolResults";
/// Holds the text of a skill or agent file.
pub const DOCUMENT: &str = "document";
/// Lists the files of a folder that were read. Each has a `name`, and one of the next two keys.
pub const FILES: &str = "files";
/// Holds the text of a file that an agent is meant to follow.
pub const FILE_INSTRUCTIONS: &str = "instructions";
/// Holds the text of any other file: code, data, or a page for people.
pub const FILE_TEXT: &str = "text";

/// `{initialize, tools, prompts, resources, resourceTemplates}`, each optional.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Catalog(Value);

/// A tool, prompt, resource or template.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub list: List,
    pub index: usize,
    pub value: &'a Value,
}

impl Default for Catalog {
    fn default() -> Self {
        Self(Value::Object(Map::new()))
    }
}

impl Catalog {
    pub fn root(&self) -> &Value {
        &self.0
    }

    pub fn items(&self, list: List) -> impl Iterator<Item = Item<'_>> + Clone {
        let values = self.0[list.key()].as_array().into_iter().flatten();
        values.enumerate().map(move |(index, value)| Item { list, index, value })
    }

    pub fn all_items(&self) -> impl Iterator<Item = Item<'_>> + Clone {
        List::ALL.into_iter().flat_map(|list| self.items(list))
    }

    /// The tools that are at least objects.
    pub fn tools(&self) -> impl Iterator<Item = Item<'_>> + Clone {
        self.items(List::Tools).filter(|tool| tool.value.is_object())
    }

    /// What `initialize` or `server/discover` said, in the shape of the former.
    pub fn initialize(&self) -> Option<&Value> {
        self.0.get("initialize")
    }

    pub fn server_info(&self, key: &str) -> Option<&str> {
        non_blank(&self.0["initialize"]["serverInfo"][key])
    }

    pub fn instructions(&self) -> Option<&str> {
        non_blank(&self.0["initialize"]["instructions"])
    }

    pub fn declares(&self, capability: &str) -> bool {
        !self.0["initialize"]["capabilities"][capability].is_null()
    }

    pub fn revision(&self) -> Option<Revision> {
        Revision::parse(self.0["initialize"]["protocolVersion"].as_str()?)
    }

    pub fn document(&self) -> Option<&str> {
        self.0[DOCUMENT].as_str()
    }

    pub fn files(&self) -> &[Value] {
        self.0[FILES].as_array().map_or(&[], Vec::as_slice)
    }

    /// Whether it is of files for an agent, and not of a server.
    pub fn is_of_files(&self) -> bool {
        self.document().is_some() || self.0.get(FILES).is_some()
    }

    /// The item or the file that a pointer leads into.
    pub fn item_at(&self, pointer: &str) -> Option<&Value> {
        let mut segments = pointer.split('/').skip(1).peekable();
        let root = segments.next_if_eq(&SECOND_CONNECTION).map_or(&self.0, |key| &self.0[key]);
        root.get(segments.next()?)?.get(segments.next()?.parse::<usize>().ok()?)
    }

    pub fn item_name(&self, pointer: &str) -> Option<&str> {
        let item = self.item_at(pointer)?;
        ["name", "uri", "uriTemplate"].into_iter().find_map(|key| non_blank(&item[key]))
    }

    pub fn set(&mut self, key: &str, value: Value) {
        self.0[key] = value;
    }

    /// Takes the result of either handshake, and keeps what does not depend on the lifecycle.
    pub fn set_handshake(&mut self, mut result: Map<String, Value>) {
        if result.shift_remove("supportedVersions").is_some() {
            result.entry("protocolVersion").or_insert(json!(Revision::STATELESS.date()));
        }
        if let Some(Value::Object(mut meta)) = result.shift_remove("_meta") {
            result.extend(meta.shift_remove(SERVER_INFO_KEY).map(|info| ("serverInfo".to_owned(), info)));
        }
        result.retain(|key, value| !["resultType", "ttlMs", "cacheScope"].contains(&key.as_str()) && !value.is_null());
        self.set("initialize", result.into());
    }

    /// Adds what the turn's reply advertises, if anything. A list's items are moved out of `body`.
    pub fn take_from(&mut self, turn: &Turn, body: &mut Value) {
        let Some(Value::Object(result)) = body.get_mut("result") else { return };
        match (turn.step, turn.list) {
            (Step::Discover, _) if !result.contains_key("supportedVersions") => {}
            (Step::Discover | Step::Initialize | Step::SecondInitialize, _) => self.set_handshake(result.clone()),
            (Step::List | Step::SecondList, Some(list)) => {
                if let Some(Value::Array(items)) = result.get_mut(list.key()) {
                    self.extend(list, std::mem::take(items));
                }
            }
            _ => {}
        }
    }

    pub fn extend(&mut self, list: List, items: Vec<Value>) {
        match &mut self.0[list.key()] {
            Value::Array(earlier) => earlier.extend(items),
            slot => *slot = items.into(),
        }
    }

    pub fn into_root(self) -> Value {
        self.0
    }
}

impl<'a> Item<'a> {
    /// A member that is present and not null.
    pub fn get(&self, key: &str) -> Option<&'a Value> {
        Some(member(self.value, key)).filter(|value| !value.is_null())
    }

    /// A member that is text and not blank.
    pub fn text(&self, key: &str) -> Option<&'a str> {
        non_blank(member(self.value, key))
    }

    pub fn name(&self) -> &'a str {
        self.text("name").unwrap_or_default()
    }

    pub fn hint(&self, name: &str) -> Option<bool> {
        member(member(self.value, "annotations"), name).as_bool()
    }

    /// The properties at the root of its input schema.
    pub fn parameters(&self) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        let properties = member(member(self.value, "inputSchema"), "properties").as_object();
        properties.into_iter().flatten().map(|(name, schema)| (name.as_str(), schema))
    }

    /// A pointer to the item, followed by `suffix`.
    pub fn pointer(&self, suffix: &str) -> String {
        format!("/{}/{}{suffix}", self.list.key(), self.index)
    }
}

pub fn non_blank(value: &Value) -> Option<&str> {
    // Only the start is looked at, since references can lead to one text many times.
    value.as_str().filter(|text| text.len() > 256 || !text.trim_start().is_empty())
}

/// Appends a key to a JSON pointer. Past a sane length the pointer stays at the ancestor, and this returns false.
pub fn push_key(pointer: &mut String, key: &str) -> bool {
    let fits = pointer.len() + key.len() <= 400;
    if fits {
        pointer.push('/');
        if key.contains(['~', '/']) {
            pointer.push_str(&key.replace('~', "~0").replace('/', "~1"))
        } else {
            pointer.push_str(key)
        }
    }
    fits
}
