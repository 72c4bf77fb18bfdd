//! Reads a catalog in the forms that people save: ours, a result, a reply, several replies, or a bare array.

use doorman_tape::{
    catalog::{Catalog, SECOND_CONNECTION},
    protocol::{List, METHOD_NOT_FOUND, promises_more},
};
use serde_json::{Map, Value};

/// SDKs and shells write these in their own case, such as `input_schema` or `InputSchema`.
const KEYS: [&str; 27] = [
    "annotations",
    "arguments",
    "capabilities",
    "description",
    "destructiveHint",
    "error",
    "idempotentHint",
    "initialize",
    "inputSchema",
    "instructions",
    "mimeType",
    "name",
    "nextCursor",
    "openWorldHint",
    "outputSchema",
    "prompts",
    "protocolVersion",
    "readOnlyHint",
    "resourceTemplates",
    "resources",
    "result",
    "serverInfo",
    "title",
    "tools",
    "uri",
    "uriTemplate",
    "version",
];

pub fn read(saved: Value, catalog: &mut Catalog) -> Result<(), String> {
    let is_reply = |value: &Value| value.get("jsonrpc").is_some() || value.get("result").is_some();
    let parts = match saved {
        Value::Array(replies) if replies.first().is_some_and(is_reply) => replies,
        Value::Array(tools) if tools.is_empty() || tools.iter().any(Value::is_object) => {
            vec![Map::from_iter([("tools".to_owned(), tools.into())]).into()]
        }
        other => vec![other],
    };
    let mut unfinished = Vec::new();
    for part in parts {
        if let Value::Object(part) = part {
            read_part(part, catalog, &mut unfinished)?;
        }
    }
    if *catalog == Catalog::default() {
        return Err(
            "not a catalog: expected `tools`, `prompts`, `resources`, `resourceTemplates` or `initialize`".into()
        );
    }
    match unfinished.first() {
        Some(list) => Err(format!("the saved `{}` has a `nextCursor`, so it is only one page of several", list.key())),
        None => Ok(()),
    }
}

fn read_part(mut part: Map<String, Value>, catalog: &mut Catalog, unfinished: &mut Vec<List>) -> Result<(), String> {
    respell(&mut part);
    if let Some(Value::Object(result)) = part.remove("result") {
        return read_part(result, catalog, unfinished);
    }
    let has_more = part.get("nextCursor").is_some_and(promises_more);
    for list in List::ALL {
        match part.remove(list.key()) {
            None | Some(Value::Null) => {}
            Some(Value::Array(mut items)) => {
                items.iter_mut().filter_map(Value::as_object_mut).for_each(respell);
                catalog.extend(list, items);
                unfinished.retain(|&other| other != list);
                if has_more {
                    unfinished.push(list);
                }
            }
            Some(Value::Object(result)) => {
                read_part(result, catalog, unfinished)?;
                if catalog.root().get(list.key()).is_none() {
                    return Err(format!("`{}` must be an array", list.key()));
                }
            }
            Some(_) => return Err(format!("`{}` must be an array", list.key())),
        }
    }
    if let Some(second) = part.remove(SECOND_CONNECTION) {
        catalog.set(SECOND_CONNECTION, second);
    }
    match part.remove("initialize") {
        Some(Value::Object(mut handshake)) => {
            respell(&mut handshake);
            catalog.set_handshake(match handshake.shift_remove("result") {
                Some(Value::Object(result)) => result,
                _ => handshake,
            });
        }
        None | Some(Value::Null) => {
            let handshake_keys = ["protocolVersion", "supportedVersions", "capabilities", "serverInfo", "instructions"];
            if handshake_keys.iter().any(|key| part.contains_key(*key)) {
                part.retain(|key, _| handshake_keys.contains(&key.as_str()) || key == "_meta");
                catalog.set_handshake(part);
            } else if part.get("error").is_some_and(|error| !error.is_null() && error["code"] != METHOD_NOT_FOUND) {
                return Err("the saved reply is an error, not a result".into());
            }
        }
        Some(_) => return Err("`initialize` must be an object".into()),
    }
    Ok(())
}

/// Gives known keys their protocol spelling. It leaves schemas alone, where case is the author's choice.
fn respell(object: &mut Map<String, Value>) {
    let proper = |key: &str| {
        let letters = || key.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase());
        KEYS.into_iter().find(|known| known.bytes().map(|byte| byte.to_ascii_lowercase()).eq(letters()))
    };
    let misspelt = object.keys().filter_map(|key| Some((key.clone(), proper(key).filter(|known| known != key)?)));
    for (key, known) in misspelt.collect::<Vec<_>>() {
        if !object.contains_key(known)
            && let Some(value) = object.shift_remove(&key)
        {
            object.insert(known.into(), value);
        }
    }
    for nested in ["annotations", "serverInfo"] {
        if let Some(Value::Object(nested)) = object.get_mut(nested) {
            respell(nested);
        }
    }
}
