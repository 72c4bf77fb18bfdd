//! Puts the guard's own words in a message. A notice is spliced into the text, so that every other byte stays.

use doorman_calls::Notice;
use doorman_safety::{Members, text::range_of};
use doorman_tape::{
    json_rpc,
    protocol::{List, VERSION_KEY},
};
use serde_json::{Value, json};

/// The tool that stands in an empty list, to say why it is empty.
pub const STAND_IN: &str = "doorman_notice";

/// `result` is the part of `message` that an item of this list returned.
pub fn added(message: &str, result: &str, list: List, notice: &Notice) -> String {
    let text = json!({"type": "text", "text": notice.text});
    let (key, block) = match list {
        List::Prompts => ("messages", json!({"role": "user", "content": text})),
        List::Tools => ("content", text),
        _ => ("contents", json!({"uri": "doorman://notice", "mimeType": "text/plain", "text": notice.text})),
    };
    let (members, whole) = (Members::parse(result).ok(), range_of(result, message));
    let (place, new) = match members.as_ref().filter(|_| !notice.withholds).map(|members| (members, members.raw(key))) {
        Some((_, Some(blocks))) if blocks.get().starts_with('[') => {
            let (end, is_empty) = (range_of(blocks.get(), message).end - 1, blocks.get()[1..].trim_start() == "]");
            (end..end, format!("{}{block}", if is_empty { "" } else { "," }))
        }
        Some((members, None)) if !members.contains(key) => {
            (whole.end - 1..whole.end - 1, format!(r#","{key}":[{block}]"#))
        }
        // One that has no place for a notice cannot pass.
        _ => {
            let mut instead = json!({key: [block]});
            if list == List::Tools {
                instead["isError"] = true.into();
            }
            if members.is_some_and(|members| members.contains("resultType")) {
                instead["resultType"] = "complete".into();
            }
            (whole, instead.to_string())
        }
    };
    [&message[..place.start], &new, &message[place.end..]].concat()
}

/// A failure that the agent reads as the tool's. `meta` is the request's.
pub fn tool_error(id: &Value, text: &str, meta: &Value) -> Value {
    let mut result = json!({"content": [{"type": "text", "text": text}], "isError": true});
    if meta.get(VERSION_KEY).is_some() {
        result["resultType"] = "complete".into();
    }
    json_rpc::result(id, result)
}

pub fn stand_in(text: &str) -> Value {
    json!({
        "name": STAND_IN,
        "description": text,
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": true},
    })
}

/// A field must be filled in, since some clients accept an empty form by themselves.
pub fn form(id: &str, message: &str) -> Value {
    let field = json!({"type": "boolean", "title": "Allow this call"});
    let schema = json!({"type": "object", "properties": {"allow": field}, "required": ["allow"]});
    json_rpc::request(id, "elicitation/create", &json!({"message": message, "requestedSchema": schema}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_changes_no_byte_of_the_result() {
        for (result, is_kept) in [
            (r#"{ "content" : [ {"type":"text","text":"\u0061"} ], "n": 1.000000000000000000001 }"#, true),
            (r#"{"content":[ ],"structuredContent":{"a":"b"}}"#, true),
            (r#"{"structuredContent":{"a":"b"}}"#, true),
            (r#"{"content":"a"}"#, false),
            (r#"{"content":null,"a":"b"}"#, false),
        ] {
            let message = format!(r#"{{"id":1,"result":{result}}}"#);
            let notice = Notice { text: "Look.".into(), withholds: false };
            let sent = added(&message, &message[17..message.len() - 1], List::Tools, &notice);
            let blocks = serde_json::from_str::<Value>(&sent).unwrap()["result"]["content"].take();
            assert_eq!(blocks.as_array().unwrap().last().unwrap()["text"], "Look.");
            let mut bytes = sent.bytes();
            assert_eq!(message.bytes().all(|byte| bytes.any(|other| other == byte)), is_kept, "{sent}");
        }
    }
}
