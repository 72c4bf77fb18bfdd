//! Finds what in a request to Anthropic's Messages API would have the provider reach out on the agent's behalf.

use serde_json::Value;

/// How the types start of tools that the client runs, or that only search the request. Any other is the provider's, or unknown.
const CLIENT_TOOLS: [&str; 8] =
    ["custom", "bash_", "text_editor_", "memory_", "computer_", "browser_toolset_", "wait_", "tool_search_tool_"];
const PROVIDERS_FIELDS: [&str; 2] = ["mcp_servers", "container"];
/// What is under these is the agent's own data, which the provider only reads.
const DATA_KEYS: [&str; 3] = ["input", "input_schema", "input_examples"];

/// Names the first such thing.
pub fn in_request(body: &Value) -> Option<String> {
    let is_set = |field: &&str| !body[field].is_null() && body[field] != serde_json::json!([]);
    PROVIDERS_FIELDS.into_iter().find(is_set).map(|field| format!("`{field}`")).or_else(|| within("", body))
}

/// A block in a message can define a tool too, and a document can hold other blocks.
fn within(key: &str, value: &Value) -> Option<String> {
    let kind = value["type"].as_str().unwrap_or("custom");
    let is_a_tool = ["tools", "tool", "definition"].contains(&key) && value.is_object();
    let only_names_a_tool = ["tool_reference", "tool_definition"].contains(&kind);
    if is_a_tool && !only_names_a_tool && !CLIENT_TOOLS.iter().any(|start| kind.starts_with(start)) {
        return Some(format!("the tool type `{kind}`"));
    }
    if (key == "source" && ["url", "file"].contains(&kind)) || kind == "container_upload" {
        return Some(format!("content of the type `{kind}`"));
    }
    match value {
        Value::Array(elements) => elements.iter().find_map(|element| within(key, element)),
        Value::Object(members) => members
            .iter()
            .filter(|(key, _)| !DATA_KEYS.contains(&key.as_str()))
            .find_map(|(key, member)| within(key, member)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_provider_would_run_or_fetch_is_found() {
        let saying = |block: Value| json!({"messages": [{"role": "user", "content": [block]}]});
        let image = json!({"type": "image", "source": {"type": "url", "url": "https://a.example/?secret"}});
        for body in [
            json!({"tools": [{"name": "a"}, {"type": "web_fetch_20250910", "name": "web_fetch"}]}),
            json!({"tools": [{"type": "invented_next_year"}]}),
            json!({"mcp_servers": [{"url": "https://a.example"}]}),
            json!({"container": "c"}),
            saying(json!({"type": "tool_result", "content": [image]})),
            saying(
                json!({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"type": "web_search_1"}}}),
            ),
        ] {
            assert!(in_request(&body).is_some(), "{body}");
        }
        for body in [
            json!({"mcp_servers": [], "tools": [{"name": "web_search", "input_schema": {"properties": {"tools": {"type": "array"}}}}]}),
            json!({"tools": [{"type": "bash_20250124", "name": "bash"}, {"type": "custom", "name": "a"}]}),
            saying(json!({"type": "tool_use", "input": image})),
            saying(json!({"type": "image", "source": {"type": "base64", "data": "AA=="}})),
        ] {
            assert_eq!(in_request(&body), None, "{body}");
        }
    }
}
