//! JSON-RPC's envelopes.

use doorman_safety::Members;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

/// A message, with all but its id and method left unparsed.
pub struct Message<'a> {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub members: Members<'a>,
}

impl<'a> Message<'a> {
    /// `None` unless it is one object, with no key sent twice.
    pub fn parse(text: &'a str) -> Option<Self> {
        let members = Members::parse(text).ok()?;
        Some(Self { id: members.get("id").ok()?, method: members.get("method").ok()?, members })
    }

    pub fn names_the_protocol(&self) -> bool {
        self.members.get::<String>("jsonrpc").is_ok_and(|version| version.as_deref() == Some("2.0"))
    }

    /// The members of `params`, `result` or `error`. There are none if that is not a clear object.
    pub fn part(&self, key: &str) -> Members<'a> {
        self.members.get(key).ok().flatten().unwrap_or_default()
    }
}

/// The messages of a batch, or else the text itself.
pub fn unbatched(text: String) -> Vec<String> {
    if text.trim_start().starts_with('[')
        && let Ok(batch) = serde_json::from_str::<Vec<&RawValue>>(&text)
    {
        return batch.iter().map(ToString::to_string).collect();
    }
    vec![text]
}

pub fn request(id: impl Serialize, method: &str, params: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn notification(method: &str) -> Value {
    json!({"jsonrpc": "2.0", "method": method})
}

pub fn result(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub fn error(id: &Value, code: i64, message: &str) -> Value {
    failure(id, json!({"code": code, "message": message}))
}

pub fn failure(id: &Value, error: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": error})
}
