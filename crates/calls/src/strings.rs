//! Every string in a JSON text, keys included. No tree is built, so depth and repeated keys hide nothing.

use std::{borrow::Cow, ops::ControlFlow};

use base64::{Engine, engine::general_purpose::STANDARD};
use doorman_tape::json::Budget;
use serde::de::IgnoredAny;

/// A tool often returns JSON as text, in which a field may be JSON again.
const DEEPEST: usize = 3;
const SHORTEST_BINARY: usize = 256;

/// Stops when `visit` breaks. Pictures, sounds and other files that are not text are passed over.
pub fn each(json: &str, visit: &mut impl FnMut(&str) -> ControlFlow<()>) -> ControlFlow<()> {
    each_within(json, 0, visit)
}

fn each_within(json: &str, depth: usize, visit: &mut impl FnMut(&str) -> ControlFlow<()>) -> ControlFlow<()> {
    let mut previous = "";
    for literal in literals(json) {
        let text = decoded(literal);
        let may_be_a_file = [r#""data""#, r#""blob""#].contains(&previous) && text.len() >= SHORTEST_BINARY;
        match may_be_a_file.then(|| STANDARD.decode(&*text).ok()).flatten() {
            Some(content) if content.contains(&0) => {}
            Some(content) => visit(&String::from_utf8_lossy(&content))?,
            None if depth < DEEPEST && is_json(&text) => each_within(&text, depth + 1, visit)?,
            // JSON after a heading, JSON Lines and the like are read by a model as they were meant.
            None if text.contains("\\n") => {
                visit(&text.replace("\\n", "\n").replace("\\r", "").replace("\\t", "\t").replace("\\\"", "\""))?
            }
            None => visit(&text)?,
        }
        previous = literal;
    }
    ControlFlow::Continue(())
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// With their quotes.
fn literals(json: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut at) = (json.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', bytes.get(at..)?)?;
        at = start + 1;
        loop {
            at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
            if bytes[at - 1] == b'"' {
                return Some(&json[start..at]);
            }
            at += 1;
        }
    })
}

fn decoded(literal: &str) -> Cow<'_, str> {
    let inner = &literal[1..literal.len() - 1];
    if !inner.contains('\\') {
        return inner.into();
    }
    // Only our own parser takes half of an emoji.
    let parsed = serde_json::from_str::<String>(literal).or_else(|_| Budget::default().parse(literal));
    parsed.map_or(inner.into(), Into::into)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn all(json: &str) -> Vec<String> {
        let mut found = Vec::new();
        let _ = each(json, &mut |text| {
            found.push(text.to_owned());
            ControlFlow::Continue(())
        });
        found
    }

    #[test]
    fn every_string_is_found_as_it_was_meant() {
        let mut rng = fastrand::Rng::with_seed(21);
        for _ in 0..3000 {
            let mut text = || -> String {
                (0..rng.usize(..6)).map(|_| ['"', '\\', 'a', '\n', 'é', '😀', '\u{1}'][rng.usize(..7)]).collect()
            };
            let [key, value, inner] = [text(), text(), text()];
            let json = json!({&key: [1, value, json!({"a": inner}).to_string()]}).to_string();
            assert_eq!(all(&json), [key, value, "a".into(), inner]);
            all(&json[..json.floor_char_boundary(rng.usize(..json.len()))]);
        }
        assert_eq!(all(&json!([r"Found: {'a': 'b\nc'}"]).to_string()), ["Found: {'a': 'b\nc'}"]);
        assert_eq!(all(r#"{"a": "b", "a": "c\ud83d"}"#), ["a", "b", "a", "c\u{fffd}"]);
    }

    #[test]
    fn a_file_is_read_only_if_it_is_text() {
        let [text, picture] = [b'a', 0].map(|byte| STANDARD.encode([byte; 300]));
        assert_eq!(all(&json!({"blob": text, "data": picture}).to_string()), ["blob", &"a".repeat(300), "data"]);
    }
}
