//! Parses untrusted JSON within limits that bound both the stack and the heap.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

const MAX_DEPTH: usize = 100;
/// An object counts as four values, which is about what it costs in memory.
const MAX_VALUES: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("JSON is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("there are more than {MAX_VALUES} JSON values")]
    TooMany,
    #[error("not valid JSON: {0}")]
    Invalid(#[from] serde_json::Error),
}

/// What is left of `MAX_VALUES` for the messages of one audit.
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(MAX_VALUES)
    }
}

impl Budget {
    /// Checks the text against the limits without building anything.
    pub fn spend(&mut self, text: &str) -> Result<(), JsonError> {
        let (bytes, mut at, mut depth) = (text.as_bytes(), 0, 0usize);
        while let Some(&byte) = bytes.get(at) {
            at += 1;
            let cost = match byte {
                b'"' => {
                    at = end_of_string(bytes, at);
                    continue;
                }
                b'}' | b']' => {
                    depth = depth.saturating_sub(1);
                    continue;
                }
                b'{' => 4,
                b'[' | b',' => 1,
                _ => continue,
            };
            depth += usize::from(byte != b',');
            if depth > MAX_DEPTH {
                return Err(JsonError::TooDeep);
            }
            self.0 = self.0.checked_sub(cost).ok_or(JsonError::TooMany)?;
        }
        Ok(())
    }

    pub fn parse<T: DeserializeOwned>(&mut self, text: &str) -> Result<T, JsonError> {
        self.spend(text)?;
        Ok(serde_json::from_str(text).or_else(|_| serde_json::from_str(&replace_lone_surrogates(text)))?)
    }
}

/// As `Map::get`. A tool or a schema has so few members that going through them is quicker than hashing the key.
pub fn find<'a>(members: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    if members.len() > 16 {
        return members.get(key);
    }
    members.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
}

/// As `value[key]`, and as quick as [`find`].
pub fn member<'a>(value: &'a Value, key: &str) -> &'a Value {
    value.as_object().and_then(|members| find(members, key)).unwrap_or(&Value::Null)
}

fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(offset) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    bytes.len()
}

/// A JavaScript server that cuts a description in the middle of an emoji sends half a pair. Its clients accept that.
fn replace_lone_surrogates(text: &str) -> String {
    let unit = |rest: &str| u16::from_str_radix(rest.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut repaired, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find('\\') {
        repaired.push_str(&rest[..start]);
        rest = &rest[start..];
        let (length, is_lone) = match unit(rest) {
            Some(0xD800..0xDC00) if matches!(unit(&rest[6..]), Some(0xDC00..0xE000)) => (12, false),
            Some(0xD800..0xE000) => (6, true),
            _ => (rest.ceil_char_boundary(2), false),
        };
        repaired.push_str(if is_lone { "\\ufffd" } else { &rest[..length] });
        rest = &rest[length..];
    }
    repaired + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Value, JsonError> {
        Budget::default().parse(text)
    }

    #[test]
    fn the_limits_are_exact() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(parse(&nested(MAX_DEPTH)).is_ok());
        assert!(matches!(parse(&nested(MAX_DEPTH + 1)), Err(JsonError::TooDeep)));
        let zeros = |count: usize| format!("[{}0]", "0,".repeat(count - 1));
        assert!(Budget::default().spend(&zeros(MAX_VALUES)).is_ok());
        assert!(matches!(parse(&zeros(MAX_VALUES + 1)), Err(JsonError::TooMany)));
    }

    #[test]
    fn brackets_in_strings_do_not_count() {
        assert!(parse(&format!(r#"["\\", "\"{}"]"#, "[".repeat(500))).is_ok());
    }

    #[test]
    fn any_utf16_reads_as_javascript_would_show_it() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..3000 {
            let units: Vec<u16> =
                (0..rng.usize(..6)).map(|_| rng.choice([0xD83D, 0xDE00, 0x5C, 0x75]).unwrap()).collect();
            let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
            let expected = format!("\\ud800é{}", String::from_utf16_lossy(&units));
            assert_eq!(parse(&format!(r#""\\ud800é{escaped}""#)).unwrap(), expected);
        }
    }
}
