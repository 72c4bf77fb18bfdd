//! A settings file as a value, whether it is JSON as people write it or TOML.

use std::{borrow::Cow, fmt, path::Path};

use doorman_files as files;
use doorman_files::Problem;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Map, Value};

pub fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "toml")
}

/// Null for a file that holds nothing.
pub fn parse(path: &Path, text: &str) -> Result<Value, Problem> {
    if is_toml(path) {
        return parse_toml(path, text);
    }
    serde_json::from_str(text)
        .or_else(|_| jsonc_parser::parse_to_serde_value(text, &Default::default()))
        .map_err(|error| Problem::new(path, format_args!("not valid JSON: {error}")))
}

pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Problem> {
    toml_edit::de::from_str(text).map_err(|error| {
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        let fault = if text.parse::<toml_edit::DocumentMut>().is_ok() { "a mistake" } else { "not valid TOML" };
        Problem::new(path, format_args!("{fault} at line {line}: {}", error.message()))
    })
}

/// Null for a file that is absent too.
pub fn read(path: &Path) -> Result<Value, Problem> {
    files::read(path)?.map_or(Ok(Value::Null), |text| parse(path, &text))
}

/// At least what lies under these keys. The rest of a large file is skipped without being built.
pub fn read_only(path: &Path, wanted: &[&[&str]]) -> Result<Value, Problem> {
    let Some(text) = files::read(path)? else { return Ok(Value::Null) };
    let mut json = serde_json::Deserializer::from_str(&text);
    let selection = Selection(wanted.to_vec()).deserialize(&mut json).and_then(|value| json.end().map(|()| value));
    selection.or_else(|_| parse(path, &text))
}

/// A member under its exact key, else under that key in another case. Null if there is neither.
pub fn member<'a>(object: &'a Value, key: &str) -> &'a Value {
    let in_any_case =
        || object.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value);
    object.get(key).or_else(in_any_case).unwrap_or(&Value::Null)
}

pub fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The paths that are still wanted below this point.
struct Selection<'a>(Vec<&'a [&'a str]>);

impl<'de> DeserializeSeed<'de> for Selection<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        if self.0.iter().any(|path| path.is_empty()) { Value::deserialize(json) } else { json.deserialize_map(self) }
    }
}

impl<'de> Visitor<'de> for Selection<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(key) = object.next_key::<Cow<'de, str>>()? {
            let below: Vec<_> =
                self.0.iter().filter(|path| path[0].eq_ignore_ascii_case(&key)).map(|path| &path[1..]).collect();
            if below.is_empty() {
                object.next_value::<IgnoredAny>()?;
            } else {
                kept.insert(key.into(), object.next_value_seed(Selection(below))?);
            }
        }
        Ok(kept.into())
    }
}
