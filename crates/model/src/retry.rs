//! What to do about a failed request to a model, as the providers' own SDKs do.

use std::time::Duration;

use doorman_mcp::Fault;
use genai::webc;
use reqwest::header::HeaderMap;

const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A request that gave no usable answer.
pub struct RequestError {
    /// In our own words, so that it can be published.
    pub reason: String,
    /// The provider's words, which may hold the key.
    pub detail: String,
    pub is_retryable: bool,
    /// The provider refused it or never got it, so nothing was billed.
    pub was_free: bool,
    pub retry_after: Option<Duration>,
}

impl RequestError {
    /// An answer that came, and so was billed, but cannot be used.
    pub fn unusable(reason: &str) -> Self {
        Self { reason: reason.into(), detail: String::new(), is_retryable: true, was_free: false, retry_after: None }
    }
}

impl From<genai::Error> for RequestError {
    fn from(error: genai::Error) -> Self {
        match error {
            genai::Error::WebModelCall {
                webc_error: webc::Error::ResponseFailedStatus { status, body, headers },
                ..
            } => {
                let retry_after = retry_after(&headers);
                let is_retryable = match headers.get("x-should-retry").map(|value| value == "true") {
                    Some(verdict) => verdict,
                    None => matches!(status.as_u16(), 408 | 409 | 429 | 500..),
                };
                Self {
                    reason: format!("the model's provider answered HTTP {}", status.as_u16()),
                    detail: body,
                    is_retryable: is_retryable && retry_after.is_none_or(|wait| wait <= LONGEST_WAIT),
                    // A gateway's 5xx may hide work that was done.
                    was_free: status.is_client_error() || status == 529,
                    retry_after,
                }
            }
            genai::Error::WebModelCall { webc_error: webc::Error::Reqwest(error), .. } => {
                let was_free = error.is_connect();
                let reason = if was_free {
                    "the model could not be reached"
                } else {
                    "the model's answer was cut off, or did not come in time"
                };
                let detail = match Fault::from(error) {
                    Fault::Unreachable(cause) => cause,
                    other => other.to_string(),
                };
                Self { detail, was_free, ..Self::unusable(reason) }
            }
            _ => Self::unusable("the model's answer, or its tool call, was not valid"),
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text("retry-after")?).ok()?;
        Some(Duration::from_secs((date.as_second() - jiff::Timestamp::now().as_second()).max(0) as u64))
    };
    seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(until_date)
}
