//! What is known about providers and their models.

use std::{fmt, str::FromStr};

use doorman_api::Money;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    OpenAi,
    Ollama,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelId {
    pub provider: Provider,
    pub name: String,
}

/// For a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Price {
    pub input: Money,
    pub output: Money,
    pub long: Option<LongPrompt>,
}

/// Above this many tokens of prompt, the whole request has these prices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LongPrompt {
    above: u64,
    input: Money,
    output: Money,
}

const PROVIDERS: [(&str, Provider); 3] =
    [("anthropic", Provider::Anthropic), ("openai", Provider::OpenAi), ("ollama", Provider::Ollama)];

/// Each model's price in cents for a million input and output tokens, and whether it takes a temperature.
const KNOWN: [(&str, u64, u64, bool); 13] = [
    ("claude-fable-5-2", 800, 4000, false),
    ("claude-opus-5-6", 400, 2000, false),
    ("claude-opus-5-5", 400, 2000, false),
    ("claude-sonnet-5-6", 200, 1000, false),
    ("claude-sonnet-5-5", 200, 1000, false),
    ("claude-sonnet-5", 200, 1000, false),
    ("claude-haiku-5-5", 10, 50, false),
    ("claude-sonnet-4-6", 300, 1500, true),
    ("claude-haiku-4-5-20251001", 100, 500, true),
    ("gpt-6.2-astra", 800, 4000, false),
    ("gpt-6.2-sol", 200, 1000, false),
    ("gpt-6-sol", 200, 1000, false),
    ("gpt-6-luna", 10, 50, false),
];

/// The models that charge more for a long prompt: above how many tokens, and then the two prices in cents.
const LONG_PROMPTS: [(&str, u64, u64, u64); 5] = [
    ("claude-haiku-5-5", 100_000, 50, 250),
    ("gpt-6.2-astra", 272_000, 1600, 6000),
    ("gpt-6.2-sol", 272_000, 400, 1500),
    ("gpt-6-sol", 272_000, 400, 1500),
    ("gpt-6-luna", 272_000, 20, 75),
];

impl Provider {
    pub fn default_url(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi => "https://api.openai.com",
            Self::Ollama => "http://127.0.0.1:11434",
        }
    }

    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::OpenAi => Some("OPENAI_API_KEY"),
            Self::Ollama => None,
        }
    }
}

impl ModelId {
    /// A name without a provider is Anthropic's.
    pub fn or_anthropic(name: &str) -> Result<Self, &'static str> {
        if name.contains(':') { name.parse() } else { format!("anthropic:{name}").parse() }
    }

    /// Its price and whether it takes a temperature, if it is a model that we know.
    pub(super) fn known(&self) -> Option<(Price, bool)> {
        let (_, input, output, takes_temperature) = KNOWN.into_iter().find(|(name, ..)| *name == self.name)?;
        let cents = |cents: u64| Money(cents * 10_000);
        let long = LONG_PROMPTS.into_iter().find(|(name, ..)| *name == self.name);
        let long =
            long.map(|(_, above, input, output)| LongPrompt { above, input: cents(input), output: cents(output) });
        Some((Price { input: cents(input), output: cents(output), long }, takes_temperature))
    }

    /// The known models that take no temperature are those that think unless told otherwise.
    pub(super) fn always_thinks(&self) -> bool {
        self.known().is_some_and(|(_, takes_temperature)| !takes_temperature)
    }
}

impl Price {
    /// Of one request. Writing to the cache costs a quarter more than plain input, and reading it a tenth.
    pub fn of(self, plain: u64, cache_writes: u64, cache_reads: u64, output: u64) -> Money {
        let (for_input, for_output) = match self.long {
            Some(long) if plain + cache_writes + cache_reads > long.above => (long.input, long.output),
            _ => (self.input, self.output),
        };
        let twentieths = u128::from(for_input.0) * u128::from(plain * 20 + cache_writes * 25 + cache_reads * 2)
            + u128::from(for_output.0) * u128::from(output * 20);
        Money(twentieths.div_ceil(20_000_000).try_into().unwrap_or(u64::MAX))
    }
}

impl FromStr for ModelId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (provider, name) = text.split_once(':').unwrap_or_default();
        let provider =
            PROVIDERS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(provider) && !name.trim().is_empty());
        let (_, provider) = provider.ok_or("expected anthropic:NAME, openai:NAME or ollama:NAME")?;
        Ok(Self { provider, name: name.trim().into() })
    }
}

impl fmt::Display for ModelId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let provider =
            PROVIDERS.into_iter().find(|(_, provider)| *provider == self.provider).map_or("", |(name, _)| name);
        write!(formatter, "{provider}:{}", self.name)
    }
}

impl FromStr for Price {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (input, output) =
            text.split_once('/').ok_or("expected dollars for a million tokens in and out, such as 2/10")?;
        Ok(Self { input: input.parse()?, output: output.parse()?, long: None })
    }
}
