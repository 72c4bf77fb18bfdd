//! What is known about providers and their models.

use std::{fmt, str::FromStr};

use doorman_api::KnownModel;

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

const PROVIDERS: [(&str, Provider); 3] =
    [("anthropic", Provider::Anthropic), ("openai", Provider::OpenAi), ("ollama", Provider::Ollama)];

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

    pub(super) fn known(&self) -> Option<KnownModel> {
        KnownModel::named(&self.name)
    }

    /// The known models that take no temperature are those that think unless told otherwise.
    pub(super) fn always_thinks(&self) -> bool {
        self.known().is_some_and(|model| !model.takes_temperature)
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
