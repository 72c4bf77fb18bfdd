//! A settings file as a value, whether it is JSON as people write it or TOML.

use std::path::Path;

use doorman_files as files;
use doorman_files::Problem;
use serde::de::DeserializeOwned;
use serde_json::Value;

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
