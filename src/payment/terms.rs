//! What the operator charges, and to whom it goes.

use doorman_api::{
    Money, price_of_an_audit, x402,
    x402::{BASE, Network, PaymentRequired, Requirements, Resource, hex_digits},
};
use serde_json::json;

use super::facilitator::Facilitator;
use crate::{
    config::{Config, misconfigured},
    error::Result,
};

/// Long enough for the cron job to settle a payment again before its signature expires.
const SIGNATURE_SECONDS: u32 = 600;

pub struct Terms {
    pub network: Network,
    pub price: Money,
    pub pay_to: String,
    pub facilitator: Facilitator,
}

pub fn is_on(config: &Config) -> Result<bool> {
    config.switch("PAYMENT", false)
}

impl Terms {
    pub fn read(config: &Config) -> Result<Self> {
        // Money sent to the zero address, a common placeholder, is lost.
        let is_address =
            |text: &String| hex_digits(text).is_some_and(|digits| digits.len() == 40 && digits.contains(|c| c != '0'));
        let pay_to = config.text("PAY_TO").filter(is_address);
        // Only the cron job uses it, where a mistake would go unseen.
        config.parsed::<url::Url>("CHAIN_RPC_URL")?;
        let pay_to =
            pay_to.ok_or_else(|| misconfigured("payment is on, and PAY_TO is not the address that receives it"))?;
        let price = match config.parsed("PRICE_USDC")? {
            Some(price) => price,
            None => price_of_an_audit(&config.require_probe_model()?)
                .ok_or_else(|| misconfigured("the price of PROBE_MODEL is not known, so PRICE_USDC must be set"))?,
        };
        if price == Money(0) {
            return Err(misconfigured(
                "PRICE_USDC must be above 0; for free full audits set PAYMENT=off and AUDIT_DEPTH=full",
            ));
        }
        Ok(Self {
            pay_to,
            facilitator: Facilitator::read(config)?,
            network: config.parsed("PAYMENT_NETWORK")?.unwrap_or(BASE),
            price,
        })
    }

    pub fn requirements(&self, audits: u64) -> Requirements {
        Requirements {
            scheme: "exact".into(),
            network: self.network.id.into(),
            amount: (self.price.0 * audits).to_string(),
            asset: self.network.usdc.into(),
            pay_to: self.pay_to.clone(),
            max_timeout_seconds: SIGNATURE_SECONDS,
            extra: json!({"name": self.network.domain_name, "version": "2"}),
        }
    }

    pub fn challenge(&self, audits: u64, resource: Resource, error: String) -> PaymentRequired {
        PaymentRequired { x402_version: x402::VERSION, error, resource, accepts: vec![self.requirements(audits)] }
    }
}
