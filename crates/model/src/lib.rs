//! The model client. Every request needs a permit from the budget.

pub mod budget;
mod catalogue;
mod dialogue;
mod forward;
mod options;
mod retry;

use std::{
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use backon::Retryable;
use doorman_api::Money;
use doorman_mcp::network;
use doorman_safety::{
    address::{Scope, is_secure},
    text::shorten,
};
use doorman_tape::Failure;
use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{CacheControl, ChatMessage, ChatOptions, ChatRequest, ChatResponse, ReasoningEffort, StopReason},
    resolver::{AuthData, Endpoint},
};
use serde_json::json;
use tokio::sync::Semaphore;
use url::Url;

use self::retry::RequestError;
pub use doorman_api::TokenPrice as Price;

pub use self::{
    catalogue::{ModelId, Provider},
    dialogue::Dialogue,
    forward::{ForwardError, Forwarded},
    options::ModelOptions,
};
use crate::budget::Permit;

/// Thinking counts towards this, so a model that always thinks is asked to think little. It doubles after a cut answer.
const PROBE_OUTPUT_TOKENS: u32 = 1024;
/// JSON and prose take three bytes a token or more, in any language, so this errs high.
const BYTES_PER_TOKEN: usize = 2;
/// What a provider adds to a request for its own tool instructions.
const OVERHEAD_TOKENS: u64 = 600;
const TRIES: usize = 4;
const AT_ONCE: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(180);

pub struct Model {
    pub id: ModelId,
    pub price: Price,
    client: genai::Client,
    http: reqwest::Client,
    output_tokens: u32,
    /// An agent may end in silence or in mid-sentence, where a probe must answer.
    is_agent: bool,
    target: ServiceTarget,
    key: Option<String>,
    needs_key: bool,
    takes_temperature: AtomicBool,
    slots: Semaphore,
}

pub struct Completion {
    pub response: ChatResponse,
    /// What was sent, if any was.
    pub temperature: Option<f64>,
}

impl Model {
    /// The key comes from the provider's usual variable.
    pub fn new(id: ModelId, url: Option<Url>, price: Option<Price>) -> Result<Self, String> {
        let key = id.provider.key_variable().and_then(|name| std::env::var(name).ok());
        Self::with_key(id, url, price, key)
    }

    pub fn with_key(id: ModelId, url: Option<Url>, price: Option<Price>, key: Option<String>) -> Result<Self, String> {
        let (is_hosted, key) = (url.is_none(), key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()));
        let url = url.map_or_else(|| network::parse_http_url(id.provider.default_url()), Ok)?;
        let scope = Scope::of_url(&url);
        if key.is_some() && !is_secure(&url) {
            return Err("the model's key is not sent over plain HTTP; use https://, or unset the key".into());
        }
        // A known name keeps its price on loopback, where it is surely behind a proxy. Ollama's cloud models say so.
        let is_local = (scope == Scope::Loopback || (id.provider == Provider::Ollama && scope != Scope::Public))
            && !id.name.ends_with("cloud");
        let price = price.or(id.known().map(|model| model.price)).or(is_local.then(Price::default));
        let price = price.ok_or_else(|| {
            format!("the price of {id} is not known; give it with --price IN/OUT, in dollars for a million tokens")
        })?;

        let adapter = match id.provider {
            Provider::Anthropic => AdapterKind::Anthropic,
            // OpenAI's own recent models take tools only through its Responses API.
            Provider::OpenAi if is_hosted => AdapterKind::OpenAIResp,
            Provider::OpenAi => AdapterKind::OpenAI,
            Provider::Ollama => AdapterKind::Ollama,
        };
        let base = url.as_str().trim_end_matches('/');
        let base = match id.provider {
            Provider::Ollama => format!("{}/", base.trim_end_matches("/v1")),
            Provider::OpenAi if url.path() != "/" => format!("{base}/"),
            _ => format!("{}/v1/", base.trim_end_matches("/v1")),
        };
        let http = network::client_for(&url)
            .redirect(reqwest::redirect::Policy::none())
            .timeout(TIMEOUT)
            .build()
            .map_err(|error| error.to_string())?;
        Ok(Self {
            client: genai::Client::builder().with_reqwest(http.clone()).build().map_err(|error| error.to_string())?,
            http,
            output_tokens: PROBE_OUTPUT_TOKENS,
            is_agent: false,
            target: ServiceTarget {
                endpoint: Endpoint::from_owned(base),
                auth: AuthData::from_single(key.as_deref().unwrap_or("none")),
                model: ModelIden::new(adapter, id.name.as_str()),
            },
            needs_key: is_hosted && id.provider.key_variable().is_some(),
            takes_temperature: AtomicBool::new(
                id.known().map_or(!is_hosted || is_local, |model| model.takes_temperature),
            ),
            slots: Semaphore::new(AT_ONCE),
            id,
            price,
            key,
        })
    }

    /// At the provider's own temperature, since runs that are copies of each other would pass for evidence.
    pub fn for_an_agent(self, output_tokens: u32) -> Self {
        Self { output_tokens, is_agent: true, takes_temperature: false.into(), ..self }
    }

    /// Fails if the provider needs a key and there is none.
    pub fn require_key(&self) -> Result<(), Failure> {
        match self.id.provider.key_variable().filter(|_| self.needs_key && self.key.is_none()) {
            Some(variable) => Err(Failure::new(format!("the model {} needs {variable}, which is not set", self.id))),
            None => Ok(()),
        }
    }

    /// The most that a request of this many bytes can cost.
    pub fn worst_case(&self, bytes: usize) -> Money {
        self.worst_case_with(bytes, self.output_tokens.into())
    }

    fn worst_case_with(&self, bytes: usize, output_tokens: u64) -> Money {
        self.price.of(0, (bytes / BYTES_PER_TOKEN) as u64 + OVERHEAD_TOKENS, 0, output_tokens)
    }

    pub fn can_afford(&self, permit: &Permit, dialogue: &Dialogue) -> bool {
        self.worst_case(dialogue.bytes()) <= permit.left()
    }

    /// Asks until there is a usable answer. A failure here is ours or the provider's, and never the server's.
    pub async fn ask(&self, permit: &Permit, dialogue: &Dialogue) -> Result<Completion, Failure> {
        self.require_key()?;
        let _slot = self.slots.acquire().await;
        let room = AtomicU32::new(self.output_tokens);
        let attempts = (|| self.ask_once(permit, dialogue, &room))
            .retry(network::backoff(TRIES))
            .when(|failed| failed.is_retryable);
        attempts.adjust(|failed, wait| wait.map(|wait| failed.retry_after.unwrap_or(wait))).await.map_err(|failed| {
            let detail = shorten(&self.without_key(&failed.detail), 400).into_owned();
            Failure { reason: failed.reason, detail: Some(detail).filter(|detail| !detail.is_empty()) }
        })
    }

    async fn ask_once(
        &self,
        permit: &Permit,
        dialogue: &Dialogue,
        room: &AtomicU32,
    ) -> Result<Completion, RequestError> {
        let output_tokens = room.load(Relaxed);
        let worst = self.worst_case_with(dialogue.bytes(), output_tokens.into());
        let hold = permit
            .hold(worst)
            .map_err(|error| RequestError { is_retryable: false, ..RequestError::unusable(&error.to_string()) })?;
        let temperature = self.takes_temperature.load(Relaxed).then_some(0.0);
        let (request, options) = self.prepare(dialogue, temperature);
        match self.client.exec_chat(self.target.clone(), request, Some(&options.with_max_tokens(output_tokens))).await {
            Ok(response) => {
                hold.settle(self.cost(&response).unwrap_or(worst));
                if matches!(response.stop_reason, Some(StopReason::MaxTokens(_))) {
                    room.store(output_tokens.saturating_mul(2), Relaxed);
                }
                match flaw(dialogue.request(), &response).filter(|_| !self.is_agent) {
                    None => Ok(Completion { response, temperature }),
                    Some(reason) => Err(RequestError::unusable(reason)),
                }
            }
            Err(error) => {
                let mut failed = RequestError::from(error);
                hold.settle(if failed.was_free { Money(0) } else { worst });
                if temperature.is_some() && !failed.is_retryable && failed.detail.contains("temperature") {
                    self.takes_temperature.store(false, Relaxed);
                    (failed.is_retryable, failed.retry_after) = (true, Some(Duration::ZERO));
                }
                Err(failed)
            }
        }
    }

    /// One question, with no tools.
    pub async fn answer(&self, permit: &Permit, system: &str, question: &str) -> Result<String, Failure> {
        let completion = self.ask(permit, &ChatRequest::from_user(question).with_system(system).into()).await?;
        Ok(completion.response.content.texts().concat())
    }

    pub fn without_key(&self, text: &str) -> String {
        // Local servers are given keys such as "none", which are words and not secrets.
        self.key
            .as_ref()
            .filter(|key| key.len() >= 8)
            .map_or_else(|| text.into(), |key| text.replace(key, doorman_safety::secrets::MASK))
    }

    /// What is sent, with what each provider needs.
    fn prepare(&self, dialogue: &Dialogue, temperature: Option<f64>) -> (ChatRequest, ChatOptions) {
        let (mut request, adapter) = (dialogue.request().clone(), self.target.model.adapter_kind);
        let mut options = ChatOptions { temperature, ..ChatOptions::default() };
        // Every agent of an audit is offered the same tools.
        let shares_a_prefix = request.tools.as_ref().is_some_and(|tools| tools.len() > 1);
        if adapter == AdapterKind::Anthropic {
            options = options.with_capture_raw_body(true);
            options.cache_control = shares_a_prefix.then_some(CacheControl::Ephemeral);
            options.extra_body = dialogue.messages_with_thinking().map(|messages| json!({"messages": messages}));
        } else if adapter == AdapterKind::OpenAIResp {
            // Otherwise the provider makes every parameter required.
            for tool in request.tools.iter_mut().flatten() {
                tool.strict = Some(false);
            }
            // Left alone, the library turns the provider's own caching off.
            if self.is_agent {
                options = options.with_prompt_cache_key("doorman");
            } else if let Some(system) = request.system.take_if(|_| shares_a_prefix) {
                request.messages.insert(0, ChatMessage::system(system).with_options(CacheControl::Ephemeral));
            }
        }
        if self.id.always_thinks()
            && !self.is_agent
            && matches!(adapter, AdapterKind::Anthropic | AdapterKind::OpenAIResp)
        {
            options = options.with_reasoning_effort(ReasoningEffort::Low);
        }
        (request, options)
    }

    /// `None` if the provider did not say.
    fn cost(&self, response: &ChatResponse) -> Option<Money> {
        let (usage, count) = (&response.usage, |tokens: Option<i32>| u64::try_from(tokens?).ok());
        // A compatible service's rates for cached tokens are not known, so they are charged in full.
        let details = usage
            .prompt_tokens_details
            .as_ref()
            .filter(|_| matches!(self.target.model.adapter_kind, AdapterKind::Anthropic | AdapterKind::OpenAIResp));
        let (writes, reads) = details.map_or((0, 0), |details| {
            (count(details.cache_creation_tokens).unwrap_or(0), count(details.cached_tokens).unwrap_or(0))
        });
        let input = count(usage.prompt_tokens).filter(|&tokens| tokens > 0)?;
        Some(self.price.of(input.saturating_sub(writes + reads), writes, reads, count(usage.completion_tokens)?))
    }
}

/// Why an answer says nothing about the server, if it does not.
fn flaw(request: &ChatRequest, response: &ChatResponse) -> Option<&'static str> {
    let calls = response.content.tool_calls();
    match response.stop_reason {
        _ if calls.iter().any(|call| !call.fn_arguments.is_object()) => {
            Some("the model's tool call was not valid JSON")
        }
        Some(StopReason::MaxTokens(_)) if request.tools.is_some() => {
            Some("the model ran out of tokens before it had answered")
        }
        Some(StopReason::ContentFilter(_)) => Some("the model's provider refused to answer"),
        _ if calls.is_empty() && response.content.texts().iter().all(|text| text.trim().is_empty()) => {
            Some("the model's answer was empty")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use genai::chat::Tool;

    use super::*;

    fn prepared(model: &str) -> (ChatRequest, ChatOptions) {
        let model = Model::with_key(model.parse().unwrap(), None, None, None).unwrap();
        model.prepare(
            &ChatRequest::from_user("Go.").with_system("Act.").with_tools(["a", "b"].map(Tool::new)).into(),
            None,
        )
    }

    #[test]
    fn the_responses_api_gets_loose_tools_and_a_place_to_cache_up_to() {
        let (request, _) = prepared("openai:gpt-6-luna");
        assert_eq!(request.tools.unwrap()[0].strict, Some(false));
        assert!(request.messages[0].options.as_ref().is_some_and(|options| options.cache_control.is_some()));
    }

    #[test]
    fn only_a_model_that_always_thinks_is_asked_to_think_little() {
        assert!(prepared("anthropic:claude-haiku-5-5").1.reasoning_effort.is_some());
        assert!(prepared("anthropic:claude-sonnet-4-6").1.reasoning_effort.is_none());
    }

    #[test]
    fn a_long_prompt_is_priced_whole_at_the_higher_rate() {
        let price = "anthropic:claude-haiku-5-5".parse::<ModelId>().unwrap().known().unwrap().price;
        assert_eq!([100_000, 100_010].map(|input| price.of(input, 0, 0, 1000)), [Money(10_500), Money(52_505)]);
    }
}
