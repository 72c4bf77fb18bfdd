//! Makes another program's call to Anthropic's Messages API, with our key and under our budget.

use doorman_api::Money;
use doorman_mcp::{Fault, network::read_limited, to_text};
use doorman_tape::MAX_MESSAGE_BYTES;
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::{Value, json};

use super::Model;
use crate::budget::{BudgetError, Permit};

const COUNTS: [&str; 4] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
/// More than any model takes, and little enough that sums of them cannot overflow.
const MOST_TOKENS: u64 = 1 << 32;

pub struct Forwarded {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
    /// `None` unless the model answered.
    pub tokens: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum ForwardError {
    #[error(transparent)]
    Budget(#[from] BudgetError),
    #[error("the model's provider: {0}")]
    Provider(#[from] Fault),
}

impl Model {
    /// The call goes to this model, whichever it names, since no other's price is known. `body` is an object.
    pub async fn forward(
        &self,
        permit: &Permit,
        query: Option<&str>,
        headers: &HeaderMap,
        mut body: Value,
    ) -> Result<Forwarded, ForwardError> {
        body["model"] = json!(self.id.name);
        let output = body["max_tokens"].as_u64().unwrap_or(MOST_TOKENS).min(MOST_TOKENS);
        let body = body.to_string();
        let worst = self.worst_case_with(body.len(), output);
        let hold = permit.hold(worst)?;
        let url = format!("{}messages?{}", self.target.endpoint.base_url(), query.unwrap_or_default());
        let request = self
            .http
            .post(url.trim_end_matches('?'))
            .headers(only(headers, &["anthropic-", "content-type", "user-agent"]));
        let response = match request.header("x-api-key", self.key.as_deref().unwrap_or("none")).body(body).send().await
        {
            Ok(response) => response,
            Err(error) => {
                hold.settle(if error.is_connect() { Money(0) } else { worst });
                return Err(Fault::from(error).into());
            }
        };
        let (status, headers) =
            (response.status(), only(response.headers(), &["content-type", "retry-after", "x-should-retry"]));
        let body = self.without_key(&to_text(read_limited(response, MAX_MESSAGE_BYTES).await?));
        let counts = usage_in(&body).filter(|_| status.is_success());
        hold.settle(match counts {
            Some([plain, writes, reads, output]) => self.price.of(plain, writes, reads, output),
            None if status.is_success() => worst,
            None => Money(0),
        });
        Ok(Forwarded { status, headers, body, tokens: counts.map(|counts| counts.iter().sum()) })
    }
}

fn only(headers: &HeaderMap, starts: &[&str]) -> HeaderMap {
    let wanted = headers.iter().filter(|(name, _)| starts.iter().any(|start| name.as_str().starts_with(start)));
    wanted.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// From one message, or from a stream of events, whose counts are running totals.
fn usage_in(body: &str) -> Option<[u64; 4]> {
    let parts = body.lines().filter_map(|line| line.strip_prefix("data:")).chain([body]);
    let messages: Vec<Value> = parts.filter_map(|part| serde_json::from_str(part).ok()).collect();
    let is_whole =
        messages.iter().any(|message| message["type"] == "message_stop" || message["stop_reason"].is_string());
    let usages = || messages.iter().flat_map(|message| [&message["usage"], &message["message"]["usage"]]);
    is_whole
        .then(|| COUNTS.map(|key| usages().filter_map(|usage| usage[key].as_u64()).max().unwrap_or(0).min(MOST_TOKENS)))
}
