//! Changes a settings file as a value, and writes back only the difference, so that comments and layout stay.

use std::{collections::VecDeque, path::Path};

use doorman_files::Problem;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode, ObjectPropName};
use serde::Serialize;
use serde_json::{Map, Value, json};
use toml_edit::{DocumentMut, Item, TableLike};

use crate::document;

/// The text after `change`, which is always given an object. A text that does not parse is never changed.
pub fn edited(
    path: &Path,
    text: &str,
    change: impl FnOnce(&mut Value) -> Result<(), String>,
) -> Result<String, Problem> {
    let problem = |message: &dyn std::fmt::Display| Problem::new(path, message);
    let parsed = document::parse(path, text)?;
    let old = match &parsed {
        Value::Null => &Map::new(),
        Value::Object(members) => members,
        _ => return Err(problem(&"it does not hold an object")),
    };
    let mut new = Value::Object(old.clone());
    change(&mut new).map_err(|message| problem(&message))?;
    let Some(members) = new.as_object().filter(|members| *members != old) else { return Ok(text.into()) };
    let result = if document::is_toml(path) {
        let mut tree: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| problem(&error.message()))?;
        patch_table(tree.as_table_mut(), old, members);
        let lines = tree.to_string();
        if text.contains("\r\n") { lines.replace("\r\n", "\n").replace('\n', "\r\n") } else { lines }
    } else if text.trim().is_empty() {
        format!("{new:#}\n")
    } else {
        let tree = CstRootNode::parse(text, &Default::default()).map_err(|error| problem(&error))?;
        patch_object(&tree.object_value_or_set(), old, members);
        tree.to_string()
    };
    match document::parse(path, &result) {
        Ok(reread) if reread == new => Ok(result),
        _ => Err(problem(&"it cannot be edited without changing something else; edit it by hand")),
    }
}

/// The value under these keys, made `empty` if it is absent. One of another kind is an error, and is left alone.
pub fn entry<'a>(mut value: &'a mut Value, keys: &[&str], empty: Value) -> Result<&'a mut Value, String> {
    for (depth, key) in keys.iter().enumerate() {
        let default = if depth + 1 == keys.len() { empty.clone() } else { json!({}) };
        value = &mut value[key];
        if value.is_null() {
            *value = default;
        } else if std::mem::discriminant(value) != std::mem::discriminant(&default) {
            return Err(format!("`{key}` should be {}", if default.is_array() { "a list" } else { "an object" }));
        }
    }
    Ok(value)
}

/// Adds to the list under these keys.
pub fn push(value: &mut Value, keys: &[&str], element: Value) -> Result<(), String> {
    if let Value::Array(list) = entry(value, keys, json!([]))? {
        list.push(element);
    }
    Ok(())
}

/// Removes the elements that `keep` refuses from the list under these keys, and then whatever that has left empty.
pub fn retain(value: &mut Value, keys: &[&str], keep: &mut dyn FnMut(&mut Value) -> bool) -> bool {
    match (keys.split_first(), value) {
        (None, Value::Array(list)) => {
            let before = list.len();
            list.retain_mut(keep);
            before > 0 && list.is_empty()
        }
        (Some((key, rest)), Value::Object(members)) => {
            members.get_mut(*key).is_some_and(|inner| retain(inner, rest, keep))
                && members.shift_remove(*key).is_some()
                && members.is_empty()
        }
        _ => false,
    }
}

fn patch_object(node: &CstObject, old: &Map<String, Value>, new: &Map<String, Value>) {
    // Of two members with one key, the last is the one that counts.
    let mut pending: Vec<_> = new.iter().filter(|(key, value)| old.get(*key) != Some(value)).collect();
    let mut removed = Vec::new();
    for property in node.properties().into_iter().rev() {
        let key = property.decoded_name().unwrap_or_default();
        if let Some(at) = pending.iter().position(|(changed, _)| **changed == key) {
            let (_, value) = pending.remove(at);
            if !property.value().is_some_and(|inner| patch(&inner, &old[&key], value)) {
                property.set_value(input(value));
            }
        } else if !new.contains_key(&key) {
            removed.push(property);
        }
    }
    for (key, value) in pending {
        let before = new.keys().take_while(|other| *other != key).last();
        let properties = node.properties();
        let place =
            properties.iter().rposition(|property| property.decoded_name().as_ref() == before).map_or(0, |at| at + 1);
        // A key that stands where another goes takes its line, and so keeps its comments.
        let gone = properties
            .get(place)
            .and_then(|next| removed.iter().position(|old| old.child_index() == next.child_index()));
        match gone.map(|at| removed.remove(at)) {
            Some(property) => rename(&property, key, value),
            None => drop(node.insert(place, key, input(value))),
        }
    }
    for property in removed {
        property.remove();
    }
}

fn rename(property: &CstObjectProp, key: &str, value: &Value) {
    match property.name() {
        Some(ObjectPropName::String(name)) => name.set_raw_value(json!(key).to_string()),
        Some(ObjectPropName::Word(name)) => name.set_raw_value(json!(key).to_string()),
        None => {}
    }
    property.set_value(input(value));
}

fn patch_array(node: &CstArray, old: &[Value], new: &[Value]) {
    let padding = || node.children().get(1).and_then(CstNode::as_whitespace);
    let (was_padded, mut done) = (padding().is_some(), 0);
    for (at, (element, was)) in node.elements().into_iter().zip(old).enumerate() {
        if let Some(later) = new[done..].iter().position(|value| value == was) {
            for (index, value) in new.iter().enumerate().skip(done).take(later) {
                node.insert(index, input(value));
            }
            done += later + 1;
        } else if new.get(done).is_some_and(|value| !old[at..].contains(value) && patch(&element, was, value)) {
            done += 1;
        } else {
            element.remove();
        }
    }
    for value in &new[done..] {
        node.append(input(value));
    }
    // Removing the first element of a one-line list leaves the space that followed it.
    if let Some(space) = padding().filter(|_| !was_padded) {
        space.remove();
    }
}

/// False if the node has to be replaced.
fn patch(node: &CstNode, old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => node.as_object().map(|node| patch_object(&node, old, new)),
        (Value::Array(old), Value::Array(new)) => node.as_array().map(|node| patch_array(&node, old, new)),
        _ => None,
    }
    .is_some()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(list) => CstInputValue::Array(list.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

fn patch_table(table: &mut dyn TableLike, old: &Map<String, Value>, new: &Map<String, Value>) {
    // A key that is added takes the comments of one that goes.
    let (mut comments, mut tables) = (VecDeque::new(), VecDeque::new());
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        let above = table.key(key).map(|key| key.leaf_decor().clone());
        match table.remove(key) {
            Some(Item::Table(gone)) => tables.push_back((gone, &old[key])),
            gone => comments.extend(above.zip(gone.and_then(|item| Some(item.as_value()?.decor().clone())))),
        }
    }
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        let item = table.entry(key).or_insert(Item::None);
        let mut was = old.get(key);
        if item.is_none()
            && value.is_object()
            && let Some((gone, content)) = tables.pop_front()
        {
            (*item, was) = (Item::Table(gone), Some(content));
        }
        if let (Some(list), Some(Value::Array(old)), Value::Array(new)) = (item.as_array_mut(), was, value)
            && patch_front(list, old, new)
        {
            continue;
        }
        if let (Some(inner), Some(Value::Object(old)), Value::Object(new)) = (item.as_table_like_mut(), was, value) {
            patch_table(inner, old, new);
            // A table that only its children's headers imply would vanish with them.
            if let Some(table) = item.as_table_mut()
                && new.is_empty()
            {
                table.set_implicit(false);
            }
        } else if let Ok(mut replacement) = value.serialize(toml_edit::ser::ValueSerializer::new()) {
            let (above, beside) = if item.is_none() { comments.pop_front().unzip() } else { (None, None) };
            *replacement.decor_mut() = beside.or(item.as_value().map(|was| was.decor().clone())).unwrap_or_default();
            *item = Item::Value(replacement);
            if let (Some(mut key), Some(above)) = (table.key_mut(key), above) {
                *key.leaf_decor_mut() = above;
            }
        }
    }
}

/// Adds or removes texts at the front of a list, so that the rest keep their comments. False for any other change.
fn patch_front(list: &mut toml_edit::Array, old: &[Value], new: &[Value]) -> bool {
    if old.ends_with(new) {
        for _ in new.len()..old.len() {
            list.remove(0);
        }
        return true;
    }
    let added = new.strip_suffix(old).and_then(|added| added.iter().map(Value::as_str).collect::<Option<Vec<_>>>());
    for (place, text) in added.iter().flatten().enumerate() {
        list.insert_formatted(place, toml_edit::Value::from(*text).decorated(if place == 0 { "" } else { " " }, ""));
    }
    added.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(rng: &mut fastrand::Rng, depth: u32) -> Value {
        match rng.u32(..if depth == 0 { 2 } else { 4 }) {
            0 => json!(rng.u8(..3)),
            1 => json!(["a", "\"\\\n\u{1}é", "// no comment"][rng.usize(..3)]),
            2 => (0..rng.u8(..5)).map(|_| random(rng, depth - 1)).collect(),
            _ => object(rng, depth - 1),
        }
    }

    fn object(rng: &mut fastrand::Rng, depth: u32) -> Value {
        (0..rng.u8(..5)).map(|_| (["a", "b", "c.d", "\"e\\"][rng.usize(..4)], random(rng, depth))).collect()
    }

    #[test]
    fn any_change_can_be_made_and_a_leading_comment_stays() {
        let mut rng = fastrand::Rng::with_seed(7);
        for round in 0..1500 {
            let (old, new) = (object(&mut rng, 3), object(&mut rng, 3));
            let (name, text) = match round % 3 {
                0 => ("a.json", format!("/* kept */{old}")),
                1 => ("a.json", format!("// kept\n{old:#}\n").replace('\n', "\r\n")),
                _ => ("a.toml", toml_edit::ser::to_string_pretty(&old).unwrap()),
            };
            let result = edited(Path::new(name), &text, |value| {
                value.clone_from(&new);
                Ok(())
            })
            .expect(&text);
            assert_eq!(
                (document::parse(Path::new(name), &result).unwrap(), result.contains("kept")),
                (new, name == "a.json")
            );
        }
    }
}
