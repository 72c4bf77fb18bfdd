//! The model client. Every request needs a permit from the budget.

pub mod budget;
mod catalogue;
mod forward;
mod options;
mod retry;

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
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
    chat::{CacheControl, ChatOptions, ChatRequest, ChatResponse, StopReason},
    resolver::{AuthData, Endpoint},
};
use tokio::sync::Semaphore;
use url::Url;

use self::retry::RequestError;
pub use self::{
    catalogue::{ModelId, Price, Provider},
    forward::{ForwardError, Forwarded},
    options::ModelOptions,
};
use crate::budget::Permit;

/// Thinking counts towards this on models that always think.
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
        let price = price.or(id.known().map(|(price, _)| price)).or(is_local.then(Price::default));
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
            takes_temperature: AtomicBool::new(id.known().map_or(!is_hosted || is_local, |(_, takes)| takes)),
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

    pub fn can_afford(&self, permit: &Permit, request: &ChatRequest) -> bool {
        self.worst_case(request_bytes(request)) <= permit.left()
    }

    /// Asks until there is a usable answer. A failure here is ours or the provider's, and never the server's.
    pub async fn ask(&self, permit: &Permit, request: &ChatRequest) -> Result<Completion, Failure> {
        self.require_key()?;
        let _slot = self.slots.acquire().await;
        let attempts =
            (|| self.ask_once(permit, request)).retry(network::backoff(TRIES)).when(|failed| failed.is_retryable);
        attempts.adjust(|failed, wait| wait.map(|wait| failed.retry_after.unwrap_or(wait))).await.map_err(|failed| {
            let detail = shorten(&self.without_key(&failed.detail), 400).into_owned();
            Failure { reason: failed.reason, detail: Some(detail).filter(|detail| !detail.is_empty()) }
        })
    }

    async fn ask_once(&self, permit: &Permit, request: &ChatRequest) -> Result<Completion, RequestError> {
        let worst = self.worst_case(request_bytes(request));
        let hold = permit
            .hold(worst)
            .map_err(|error| RequestError { is_retryable: false, ..RequestError::unusable(&error.to_string()) })?;
        let temperature = self.takes_temperature.load(Relaxed).then_some(0.0);
        match self
            .client
            .exec_chat(self.target.clone(), request.clone(), Some(&self.options(request, temperature)))
            .await
        {
            Ok(response) => {
                hold.settle(self.cost(&response).unwrap_or(worst));
                match flaw(request, &response).filter(|_| !self.is_agent) {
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
        let completion = self.ask(permit, &ChatRequest::from_user(question).with_system(system)).await?;
        Ok(completion.response.content.texts().concat())
    }

    pub fn without_key(&self, text: &str) -> String {
        // Local servers are given keys such as "none", which are words and not secrets.
        self.key
            .as_ref()
            .filter(|key| key.len() >= 8)
            .map_or_else(|| text.into(), |key| text.replace(key, doorman_safety::secrets::MASK))
    }

    fn options(&self, request: &ChatRequest, temperature: Option<f64>) -> ChatOptions {
        let options = ChatOptions { temperature, ..ChatOptions::default() }.with_max_tokens(self.output_tokens);
        // Every agent of an audit is offered the same tools. OpenAI caches such a prefix by itself.
        let shares_a_prefix =
            self.id.provider == Provider::Anthropic && request.tools.as_ref().is_some_and(|tools| tools.len() > 1);
        if shares_a_prefix { options.with_cache_control(CacheControl::Ephemeral) } else { options }
    }

    /// `None` if the provider did not say.
    fn cost(&self, response: &ChatResponse) -> Option<Money> {
        let (usage, count) = (&response.usage, |tokens: Option<i32>| u64::try_from(tokens?).ok());
        // Only Anthropic's rates for cached tokens are known, so other providers' are charged in full.
        let details = usage.prompt_tokens_details.as_ref().filter(|_| self.id.provider == Provider::Anthropic);
        let (writes, reads) = details.map_or((0, 0), |details| {
            (count(details.cache_creation_tokens).unwrap_or(0), count(details.cached_tokens).unwrap_or(0))
        });
        let input = count(usage.prompt_tokens).filter(|&tokens| tokens > 0)?;
        Some(self.price.of(input.saturating_sub(writes + reads), writes, reads, count(usage.completion_tokens)?))
    }
}

fn request_bytes(request: &ChatRequest) -> usize {
    let tools = request.tools.iter().flatten().map(genai::chat::Tool::size);
    request.system.as_ref().map_or(0, String::len)
        + request.messages.iter().map(genai::chat::ChatMessage::size).chain(tools).sum::<usize>()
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
