//! Queues an audit, and pays for it over x402 if the service asks.

use anyhow::{Context, anyhow};
use backon::Retryable;
use base64::{Engine, prelude::BASE64_STANDARD};
use doorman_api::{
    Money,
    lenient::Audits,
    x402::{self, Network, Requirements},
};
use doorman_audit::service::{self, Service, ServiceError};
use doorman_mcp::{Fault, network};
use doorman_model::budget::Permit;
use doorman_safety::ServerUrl;
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::wallet::{Transfer, Wallet};

const KEY_VARIABLE: &str = "DOORMAN_WALLET_KEY";
const TRIES: usize = 3;
/// A chain's clock may be behind ours.
const VALID_EARLIER_SECONDS: u64 = 600;

/// It can be built only with a permit, and signs only what the permit can hold.
pub struct Payer<'a> {
    pub permit: &'a Permit,
    pub most: Money,
    pub network: Network,
}

impl Payer<'_> {
    /// Returns the audit's id. Only the URL is sent.
    pub async fn queue(&self, service: &Service, url: &ServerUrl, is_static: bool) -> anyhow::Result<String> {
        let order = if is_static {
            json!([{"url": url.as_str(), "static_only": true}])
        } else {
            json!([{"url": url.as_str()}])
        };
        let post = || service.request(Method::POST, &["grade"]).header("x-owner", "doorman").json(&order);
        let response = post().send().await.map_err(Fault::from)?;
        let body = if response.status() == StatusCode::PAYMENT_REQUIRED {
            let payment = self.sign(&response)?;
            // The same payment cannot be charged twice, so a lost reply is asked for again.
            let pay = || service::send(post().header("payment-signature", &payment));
            match pay.retry(network::backoff(TRIES)).when(ServiceError::is_retryable).await {
                Err(error @ ServiceError::Unreachable(_)) => {
                    return Err(error).context("the payment was sent, and may have been taken");
                }
                outcome => outcome?,
            }
        } else {
            service::body_of(response).await?
        };
        let first = service::json::<Audits>(&body)?.audits.into_iter().next();
        first.and_then(|audit| audit.row.audit_id).filter(|id| !id.is_empty()).context("the service gave no audit id")
    }

    fn sign(&self, challenge: &Response) -> anyhow::Result<String> {
        let key = std::env::var(KEY_VARIABLE).ok();
        let key = key.with_context(|| {
            format!("the service asks for payment, and {KEY_VARIABLE} is not set; --static-only is free")
        })?;
        let wallet =
            Wallet::new(&key).with_context(|| format!("{KEY_VARIABLE} is not a private key in hexadecimal"))?;
        let header = challenge.headers().get("payment-required").and_then(|header| BASE64_STANDARD.decode(header).ok());
        let terms: Value = serde_json::from_slice(&header.unwrap_or_default()).unwrap_or_default();
        let (hold, mut nonce) = (self.permit.hold(self.most)?, [0; 32]);
        getrandom::fill(&mut nonce).map_err(|error| anyhow!("there is no source of random numbers: {error}"))?;
        let mut offers = terms["accepts"].as_array().into_iter().flatten();
        let signed = offers.find_map(|offer| {
            Some((offer, wallet.sign(self.transfer(&Requirements::deserialize(offer).ok()?, nonce)?)?))
        });
        // Whoever holds a signature can settle it, whatever they answer. So it counts as spent once it exists.
        hold.settle(if signed.is_some() { self.most } else { Money(0) });
        let (offer, payload) = signed.with_context(|| {
            let (most, chain) = (self.most, self.network.alias);
            format!("the service does not ask for at most {most} in USDC on {chain}, so nothing was signed; --network names another chain")
        })?;
        let payment =
            json!({"x402Version": x402::VERSION, "resource": terms["resource"], "accepted": offer, "payload": payload});
        Ok(BASE64_STANDARD.encode(payment.to_string()))
    }

    /// `None` for an offer of another kind, chain or token, or for more than the price that was stated.
    fn transfer<'a>(&self, offer: &'a Requirements, nonce: [u8; 32]) -> Option<Transfer<'a>> {
        let (network, now) = (self.network, jiff::Timestamp::now().as_second().unsigned_abs());
        let is_ours =
            offer.scheme == "exact" && offer.network == network.id && offer.asset.eq_ignore_ascii_case(network.usdc);
        let units = offer.amount.parse().ok().filter(|units| is_ours && *units <= self.most.0)?;
        let token = [offer.extra["name"].as_str()?, offer.extra["version"].as_str()?];
        let valid = now.saturating_sub(VALID_EARLIER_SECONDS)..now + u64::from(offer.max_timeout_seconds);
        Some(Transfer { network, token, to: &offer.pay_to, units, valid, nonce })
    }
}
