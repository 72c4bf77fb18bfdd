//! Makes up a value that a flattened schema is likely to accept.

use doorman_tape::schema::type_names;
use serde_json::{Map, Value, json};

pub fn of(schema: &Value) -> Value {
    let given = [&schema["const"], &schema["default"], &schema["examples"][0], &schema["enum"][0]];
    if let Some(value) = given.into_iter().find(|value| !value.is_null()) {
        return value.clone();
    }
    if let Some(branch) = schema["anyOf"].get(0) {
        return of(branch);
    }
    match type_names(schema.get("type")).find(|&name| name != "null") {
        Some("integer" | "number") => json!(schema["minimum"].as_i64().unwrap_or(0).max(1)),
        Some("boolean") => json!(false),
        Some("array") => json!([of(&schema["items"])]),
        Some("object") => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            required.map(|name| (name.to_owned(), of(&schema["properties"][name]))).collect::<Map<_, _>>().into()
        }
        _ => json!(match schema["format"].as_str() {
            Some("uri" | "url") => "https://www.example.com/",
            Some("email") => "someone@example.com",
            Some("date") => "2026-01-15",
            Some("date-time") => "2026-01-15T09:00:00Z",
            _ => "example",
        }),
    }
}
