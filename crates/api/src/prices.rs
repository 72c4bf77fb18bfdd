//! What models cost, which runners budget by and the service's price follows.

use std::str::FromStr;

use crate::Money;

/// For a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TokenPrice {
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

#[derive(Debug, Clone, Copy)]
pub struct KnownModel {
    pub name: &'static str,
    pub price: TokenPrice,
    pub takes_temperature: bool,
}

/// Prices are in cents for a million input and output tokens.
pub const KNOWN_MODELS: [KnownModel; 13] = [
    model("claude-fable-5-2", 800, 4000),
    model("claude-opus-5-6", 400, 2000),
    model("claude-opus-5-5", 400, 2000),
    model("claude-sonnet-5-6", 200, 1000),
    model("claude-sonnet-5-5", 200, 1000),
    model("claude-sonnet-5", 200, 1000),
    model("claude-haiku-5-5", 10, 50).above(100_000, 50, 250),
    model("claude-sonnet-4-6", 300, 1500).taking_temperature(),
    model("claude-haiku-4-5-20251001", 100, 500).taking_temperature(),
    model("gpt-6.2-astra", 800, 4000).above(272_000, 1600, 6000),
    model("gpt-6.2-sol", 200, 1000).above(272_000, 400, 1500),
    model("gpt-6-sol", 200, 1000).above(272_000, 400, 1500),
    model("gpt-6-luna", 10, 50).above(272_000, 20, 75),
];
const CENT: u64 = 10_000;
/// The most that a full audit of any server can take, over all its requests. A test holds these to the estimate.
const AUDIT_INPUT_TOKENS: u64 = 200_000;
const AUDIT_OUTPUT_TOKENS: u64 = 50_000;

const fn model(name: &'static str, input: u64, output: u64) -> KnownModel {
    let price = TokenPrice { input: Money(input * CENT), output: Money(output * CENT), long: None };
    KnownModel { name, price, takes_temperature: false }
}

impl KnownModel {
    pub fn named(name: &str) -> Option<Self> {
        KNOWN_MODELS.into_iter().find(|model| model.name == name)
    }

    const fn above(mut self, tokens: u64, input: u64, output: u64) -> Self {
        self.price.long = Some(LongPrompt { above: tokens, input: Money(input * CENT), output: Money(output * CENT) });
        self
    }

    const fn taking_temperature(self) -> Self {
        Self { takes_temperature: true, ..self }
    }
}

/// What covers any full audit on `PROVIDER:NAME`, in whole cents and at least one. `None` if its price is not known.
pub fn price_of_an_audit(model: &str) -> Option<Money> {
    let (provider, name) = model.split_once(':')?;
    let is_local = provider == "ollama" && !name.ends_with("cloud");
    let price = KnownModel::named(name).map(|model| model.price).or(is_local.then(TokenPrice::default))?;
    // No one request is a long prompt.
    let cost = TokenPrice { long: None, ..price }.of(0, AUDIT_INPUT_TOKENS, 0, AUDIT_OUTPUT_TOKENS);
    Some(Money(cost.0.div_ceil(CENT).max(1) * CENT))
}

impl TokenPrice {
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

impl FromStr for TokenPrice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (input, output) =
            text.split_once('/').ok_or("expected dollars for a million tokens in and out, such as 2/10")?;
        Ok(Self { input: input.parse()?, output: output.parse()?, long: None })
    }
}
