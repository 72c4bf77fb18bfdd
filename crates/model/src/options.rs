//! The command-line options of a full audit, shared by the runner and `doorman`.

use clap::Args;
use doorman_api::Money;
use doorman_mcp::network::parse_http_url;
use url::Url;

use super::{Model, ModelId, Price};
use crate::budget::Ledger;

#[derive(Args)]
#[command(next_help_heading = "Model and budget")]
pub struct ModelOptions {
    /// Also run the model probes, on this model. Providers: anthropic, openai (and anything compatible), ollama
    #[arg(long, value_name = "PROVIDER:NAME", value_parser = ModelId::or_anthropic)]
    pub model: Option<ModelId>,
    /// Where the model is served, if not by the provider itself
    #[arg(long, value_name = "URL", requires = "model", value_parser = parse_http_url)]
    pub model_url: Option<Url>,
    /// Dollars for a million input and output tokens, for a model whose price is not known
    #[arg(long, value_name = "IN/OUT", requires = "model")]
    pub price: Option<Price>,
    /// The most that one audit may cost, in dollars
    #[arg(long, value_name = "USD", alias = "max-usdc", env = "DOORMAN_MAX_USDC_PER_RUN", default_value = "1")]
    pub max_usd: Money,
    /// The most that all audits may cost in one UTC day, in dollars
    #[arg(long, value_name = "USD", alias = "max-usdc-day", env = "DOORMAN_MAX_USDC_PER_DAY", default_value = "5")]
    pub max_usd_day: Money,
}

impl ModelOptions {
    /// `None` without `--model`. The error is for the user to fix.
    pub fn resolve(&self) -> Result<Option<(Model, Ledger)>, String> {
        let Some(id) = &self.model else { return Ok(None) };
        let model = Model::new(id.clone(), self.model_url.clone(), self.price)?;
        Ok(Some((model, self.ledger()?)))
    }

    pub fn ledger(&self) -> Result<Ledger, String> {
        Ledger::of_user(self.max_usd, self.max_usd_day)
    }
}
