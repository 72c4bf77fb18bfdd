//! Queues an audit, and pays for it over x402 if the service asks.

use alloy_signer_local::PrivateKeySigner;
use anyhow::{Context, anyhow};
use doorman_api::x402::Network;
use doorman_audit::{service, service::Service};
use doorman_mcp::Fault;
use doorman_model::budget::{Money, Permit};
use doorman_safety::ServerUrl;
use reqwest::{Method, Response, StatusCode, header::HeaderMap};
use serde_json::{Value, json};
use x402_chain_eip155::V2Eip155ExactClient;
use x402_reqwest::X402Client;
use x402_types::scheme::client::{PaymentCandidate, PaymentSelector};

const KEY_VARIABLE: &str = "DOORMAN_WALLET_KEY";
const TRIES: u32 = 3;

/// It can be built only with a permit, and signs only what the permit can hold.
pub struct Payer<'a> {
    permit: &'a Permit,
    limit: Limit,
}

#[derive(Clone, Copy)]
struct Limit {
    most: Money,
    network: Network,
}

impl PaymentSelector for Limit {
    fn select<'a>(&self, offers: &'a [PaymentCandidate]) -> Option<&'a PaymentCandidate> {
        offers.iter().find(|offer| {
            offer.chain_id.to_string() == self.network.id
                && offer.asset.eq_ignore_ascii_case(self.network.usdc)
                && u64::try_from(offer.amount).is_ok_and(|amount| amount <= self.most.0)
        })
    }
}

impl<'a> Payer<'a> {
    pub fn new(permit: &'a Permit, stated_price: Money, network: Network) -> Self {
        Self { permit, limit: Limit { most: stated_price, network } }
    }

    /// Returns the audit's id. Only the URL is sent.
    pub async fn queue(&self, service: &Service, url: &ServerUrl, is_static: bool) -> anyhow::Result<String> {
        let order = if is_static {
            json!([{"url": url.as_str(), "static_only": true}])
        } else {
            json!([{"url": url.as_str()}])
        };
        let post = async |payment: HeaderMap| {
            let request = service.request(Method::POST, &["grade"]).header("x-owner", "doorman").headers(payment);
            request.json(&order).send().await.map_err(Fault::from)
        };
        let mut response = post(HeaderMap::new()).await?;
        if response.status() == StatusCode::PAYMENT_REQUIRED {
            let payment = self.sign(response).await?;
            // The same payment cannot be charged twice, so a lost reply is asked for again.
            let mut tries = 1;
            response = loop {
                match post(payment.clone()).await {
                    Ok(response) if !response.status().is_server_error() || tries == TRIES => break response,
                    Err(fault) if tries == TRIES => {
                        return Err(fault).context("the payment was sent, and may have been taken");
                    }
                    _ => tokio::time::sleep(std::time::Duration::from_secs(tries.into())).await,
                }
                tries += 1;
            };
        }
        let queued: Value = service::json(&service::body_of(response).await?)?;
        Ok(queued["audits"][0]["audit_id"]
            .as_str()
            .filter(|id| !id.is_empty())
            .context("the service gave no audit id")?
            .into())
    }

    async fn sign(&self, challenge: Response) -> anyhow::Result<HeaderMap> {
        let Limit { most, network } = self.limit;
        let key = std::env::var(KEY_VARIABLE).ok().with_context(|| {
            format!("the service asks for payment, and {KEY_VARIABLE} is not set; --static-only is free")
        })?;
        let signer: PrivateKeySigner =
            key.trim().parse().map_err(|_| anyhow!("{KEY_VARIABLE} is not a private key in hexadecimal"))?;
        let hold = self.permit.hold(most)?;
        let client = X402Client::new().register(V2Eip155ExactClient::new(signer)).with_selector(self.limit);
        let payment = client.make_payment_headers(challenge).await;
        // Whoever holds a signature can settle it, whatever they answer. So it counts as spent once it exists.
        hold.settle(if payment.is_ok() { most } else { Money(0) });
        payment.map_err(|_| {
            anyhow!("the service does not ask for at most {most} in USDC on {}, so nothing was signed; --network names another chain", network.alias)
        })
    }
}
