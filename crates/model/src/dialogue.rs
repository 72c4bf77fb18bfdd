//! A request and the turns that follow it.

use genai::chat::{ChatMessage, ChatRequest, ChatResponse, ToolResponse};
use serde_json::{Value, json};

pub struct Dialogue {
    request: ChatRequest,
    /// The later turns in Anthropic's own form, as they came.
    verbatim: Vec<Value>,
}

impl From<ChatRequest> for Dialogue {
    /// The request has one message, from the user.
    fn from(request: ChatRequest) -> Self {
        Self { request, verbatim: Vec::new() }
    }
}

impl Dialogue {
    pub fn request(&self) -> &ChatRequest {
        &self.request
    }

    /// Adds the model's turn, and the result of each call in it.
    pub fn add(&mut self, response: ChatResponse, results: Vec<ToolResponse>) {
        if let Some(content) = response.captured_raw_body.as_ref().and_then(|body| body.get("content")) {
            let block = |result: &ToolResponse| json!({"type": "tool_result", "tool_use_id": result.call_id, "content": result.content});
            self.verbatim.push(json!({"role": "assistant", "content": content}));
            self.verbatim.push(json!({"role": "user", "content": Value::from_iter(results.iter().map(block))}));
        }
        self.request.messages.extend([ChatMessage::assistant(response.content), results.into()]);
    }

    /// The messages to send in place of the library's, which moves thinking to the front. Anthropic refuses that.
    pub(crate) fn messages_with_thinking(&self) -> Option<Value> {
        let mut blocks = self.verbatim.iter().filter_map(|turn| turn["content"].as_array()).flatten();
        blocks.find(|block| block["type"] == "thinking" || block["type"] == "redacted_thinking")?;
        let first = json!({"role": "user", "content": self.request.messages.first()?.content.first_text()});
        Some([first].into_iter().chain(self.verbatim.iter().cloned()).collect())
    }

    pub(crate) fn bytes(&self) -> usize {
        let ChatRequest { system, messages, tools, .. } = &self.request;
        let tools = tools.iter().flatten().map(genai::chat::Tool::size);
        system.as_ref().map_or(0, String::len) + messages.iter().map(ChatMessage::size).chain(tools).sum::<usize>()
    }
}
