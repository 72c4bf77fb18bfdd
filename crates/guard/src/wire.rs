//! What a message says to every client that might read it.

use doorman_safety::Members;
use doorman_tape::{json::Budget, json_rpc::Message};
use serde_json::{Map, Value};

const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
/// In the result of a call, these are the server's own words to the client, and not what the tool returned.
const ADDRESSED_TO_CLIENT: [&str; 5] = ["inputRequests", "taskId", "statusMessage", "task", "error"];

/// 1 and 1.0 are one id, and "1" is another.
pub fn key_of(id: &Value) -> String {
    id.as_f64().filter(|_| id.is_f64()).map_or_else(|| id.to_string(), |number| number.to_string())
}

/// Whether its `id`, its `params` and an error that is nobody's have JSON-RPC's types.
pub fn is_well_formed(message: &Message<'_>) -> bool {
    let starts_with =
        |key, starts: &[char]| message.members.raw(key).is_none_or(|value| value.get().starts_with(starts));
    let has_usable_id =
        message.id.as_ref().map_or_else(|| starts_with("error", &['{']), |id| id.is_string() || id.is_number());
    has_usable_id && starts_with("params", &['{', '['])
}

/// Whether it can pass without being parsed, which a result of any size then does.
pub fn is_only_content(reply: &Message<'_>) -> bool {
    let result = reply.members.get::<Members<'_>>("result").ok().flatten();
    let has_no_more = reply.members.iter().all(|(key, value)| {
        ["id", "result"].contains(&key) || value.get() == "null" || (key == "jsonrpc" && reply.names_the_protocol())
    });
    has_no_more && result.is_some_and(|result| !result.iter().any(|(key, _)| is_addressed_to_client(key)))
}

pub fn is_addressed_to_client(key: &str) -> bool {
    ADDRESSED_TO_CLIENT.iter().any(|known| is_same_key(key, known))
}

/// The message with only JSON-RPC's own members, since some clients would take `Result` for `result`.
pub fn envelope_of(text: &str) -> Result<Map<String, Value>, String> {
    let mut message: Map<_, _> =
        Budget::default().parse(text).map_err(|error| format!("it could not be checked: {error}"))?;
    message.retain(|key, _| ENVELOPE.contains(&key.as_str()));
    if message.get("jsonrpc").is_some_and(|version| version != "2.0") {
        message["jsonrpc"] = "2.0".into();
    }
    Ok(message)
}

/// JSON allows a line break between tokens, and a reader would take what follows for another message.
pub fn one_line(mut line: String) -> String {
    line.truncate(line.trim_ascii_end().len());
    if memchr::memchr2(b'\r', b'\n', line.as_bytes()).is_some() { line.replace(['\r', '\n'], " ") } else { line }
}

/// Some clients match keys in any case, and take `ſ` for an `s`.
pub fn is_same_key(sent: &str, known: &str) -> bool {
    sent.eq_ignore_ascii_case(known) || (!sent.is_ascii() && sent.to_lowercase().to_uppercase() == known.to_uppercase())
}

/// The text as it was sent, unless that says anything that was not checked, such as the other of two values for one key.
pub fn text_for(sent: String, checked: &Value) -> String {
    let is_all_checked = separators_in(&sent) == members_in(checked);
    if is_all_checked && Budget::default().parse::<Value>(&sent).is_ok_and(|parsed| parsed == *checked) {
        sent
    } else {
        checked.to_string()
    }
}

/// More colons than members means a key that is sent twice, of which only one was screened.
fn separators_in(json: &str) -> usize {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let is_separator = |byte: &u8| {
        is_in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        *byte == b':' && !is_in_string
    };
    json.bytes().filter(is_separator).count()
}

fn members_in(value: &Value) -> usize {
    match value {
        Value::Object(members) => members.values().map(|member| 1 + members_in(member)).sum(),
        Value::Array(elements) => elements.iter().map(members_in).sum(),
        _ => 0,
    }
}
