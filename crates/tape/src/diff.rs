//! What changed between two catalogs, item by item.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::{
    catalog::{Catalog, DOCUMENT, SECOND_CONNECTION, push_key},
    fingerprint,
    protocol::List,
};

#[derive(Debug, Serialize)]
pub struct Change<'a> {
    /// `tool`, `prompt`, `resource`, `resource template`, `server` or `package`.
    pub kind: &'static str,
    pub name: &'a str,
    pub change: Verb,
    pub fields: Vec<Field<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Added,
    Removed,
    Changed,
}

#[derive(Debug, Serialize)]
pub struct Field<'a> {
    /// A JSON pointer from the item.
    pub pointer: String,
    pub before: Option<&'a Value>,
    pub after: Option<&'a Value>,
}

/// Empty exactly when the two fingerprints are equal.
pub fn between<'a>(before: &'a Catalog, after: &'a Catalog) -> Vec<Change<'a>> {
    let mut changes = Vec::new();
    for part in ["initialize", SECOND_CONNECTION, DOCUMENT] {
        changes.extend(change("server", part, before.root().get(part), after.root().get(part)));
    }
    let mut files: BTreeMap<&str, [Option<&Value>; 2]> = BTreeMap::new();
    for (side, catalog) in [before, after].into_iter().enumerate() {
        for file in catalog.files() {
            files.entry(file["name"].as_str().unwrap_or_default()).or_default()[side] = Some(file);
        }
    }
    changes.extend(files.into_iter().filter_map(|(name, [old, new])| change("file", name, old, new)));
    for list in List::ALL {
        let mut by_name: BTreeMap<&str, [Vec<&Value>; 2]> = BTreeMap::new();
        for (side, catalog) in [before, after].into_iter().enumerate() {
            for item in catalog.items(list) {
                by_name.entry(item.text(list.identity()).unwrap_or_default()).or_default()[side].push(item.value);
            }
        }
        for (name, mut sides) in by_name {
            // Items that share a name are paired in an order that does not depend on the list's.
            for items in sides.iter_mut() {
                items.sort_by_cached_key(|item| fingerprint::of_value(item));
            }
            let [old, new] = sides;
            let pairs = (0..old.len().max(new.len())).map(|index| (old.get(index).copied(), new.get(index).copied()));
            changes.extend(pairs.filter_map(|(old, new)| change(list.noun(), name, old, new)));
        }
    }
    changes
}

/// For two results of [`crate::Provenance::facts`].
pub fn of_package<'a>(name: &'a str, before: &'a Value, after: &'a Value) -> Option<Change<'a>> {
    change("package", name, Some(before), Some(after))
}

fn change<'a>(
    kind: &'static str,
    name: &'a str,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
) -> Option<Change<'a>> {
    let mut fields = Vec::new();
    compare(String::new(), "", before, after, &mut fields);
    fields.retain(|field| kind != "server" || field.pointer != "/protocolVersion");
    let change = match (before, after) {
        (None, _) => Verb::Added,
        (_, None) => Verb::Removed,
        _ => Verb::Changed,
    };
    (!fields.is_empty()).then_some(Change { kind, name, change, fields })
}

fn compare<'a>(
    pointer: String,
    key: &str,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
    fields: &mut Vec<Field<'a>>,
) {
    if let (Some(Value::Object(old)), Some(Value::Object(new))) = (before, after) {
        for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
            let mut child = pointer.clone();
            push_key(&mut child, key);
            compare(child, key, old.get(key), new.get(key), fields);
        }
    } else if before.map(|value| fingerprint::of_member(key, value))
        != after.map(|value| fingerprint::of_member(key, value))
    {
        fields.push(Field { pointer, before, after });
    }
}
