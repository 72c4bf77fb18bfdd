//! The service that checks a payment and sends it to the chain.

use doorman_api::{
    ErrorCode,
    x402::{Settlement, Verification},
};
use doorman_safety::address::is_secure;
use serde::de::DeserializeOwned;
use url::Url;

use super::{cdp::CdpKey, outbound};
use crate::{
    config::{Config, misconfigured},
    error::{ApiError, Result},
    store::{Micros, random_id},
};

/// In the reasons that a facilitator gives when it may have sent the transfer, with a hash or without.
const UNCERTAIN: [&str; 5] = ["pending", "unexpected", "timed_out", "node_failure", "unknown_error"];
const REVERTED: [&str; 2] = ["transaction_failed", "failed_onchain"];

pub struct Facilitator {
    base: Url,
    credential: Credential,
    pub timeout_seconds: u32,
}

enum Credential {
    None,
    Token(String),
    Cdp(Box<CdpKey>),
}

#[derive(Debug, PartialEq)]
pub enum Settled {
    Yes {
        transaction: String,
    },
    No {
        reason: String,
    },
    /// The money may have moved.
    Unknown,
}

impl Facilitator {
    pub fn read(config: &Config) -> Result<Self> {
        let base = config.parsed::<Url>("FACILITATOR_URL")?;
        let base = base.ok_or_else(|| misconfigured("payment is on, and FACILITATOR_URL is not set"))?;
        if !is_secure(&base) {
            return Err(misconfigured("FACILITATOR_URL must start with https://"));
        }
        let credential = match (config.text("CDP_API_KEY_ID"), config.text("CDP_API_KEY_SECRET")) {
            (Some(id), Some(secret)) => Credential::Cdp(CdpKey::parse(id, &secret).map_err(misconfigured)?.into()),
            (None, None) => config.text("FACILITATOR_TOKEN").map_or(Credential::None, Credential::Token),
            _ => return Err(misconfigured("CDP_API_KEY_ID and CDP_API_KEY_SECRET go together")),
        };
        Ok(Self { base, credential, timeout_seconds: config.number("FACILITATOR_TIMEOUT_SECONDS", 30, 1..=90)? })
    }

    /// The reason, if the payment is not valid.
    pub async fn objection(&self, request: &str) -> Result<Option<String>> {
        let verification: Verification = self.post("verify", request).await.ok_or_else(|| {
            let message = "the payment could not be verified, and nothing was charged";
            ApiError::new(ErrorCode::FacilitatorUnavailable, message).retry_after(10)
        })?;
        Ok((!verification.is_valid).then(|| verification.invalid_reason.unwrap_or_else(|| "invalid_payload".into())))
    }

    pub async fn settle(&self, request: &str) -> Settled {
        self.post("settle", request).await.map_or(Settled::Unknown, Settled::of)
    }

    async fn post<T: DeserializeOwned>(&self, route: &str, body: &str) -> Option<T> {
        let mut url = self.base.clone();
        url.path_segments_mut().ok()?.pop_if_empty().push(route);
        let bearer = match &self.credential {
            Credential::None => None,
            Credential::Token(token) => Some(token.clone()),
            Credential::Cdp(key) => {
                Some(key.token_for(&url, Micros::now().timestamp(), &random_id().ok()?.replace('-', "")))
            }
        };
        let reply = outbound::post(&url, body, bearer.as_deref(), self.timeout_seconds).await;
        reply.inspect_err(|cause| worker::console_error!("the facilitator's /{route} failed: {cause}")).ok()
    }
}

impl Settled {
    /// Reasons are an open set, so a refusal is believed only where nothing was sent, or the chain reverted it.
    fn of(settlement: Settlement) -> Self {
        let Settlement { success, transaction, error_reason, .. } = settlement;
        match error_reason {
            _ if success => Self::Yes { transaction },
            Some(reason) if UNCERTAIN.iter().any(|sign| reason.contains(sign)) => Self::Unknown,
            Some(reason) if transaction.is_empty() || REVERTED.iter().any(|sign| reason.ends_with(sign)) => {
                Self::No { reason }
            }
            _ => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_after_which_money_may_have_moved_is_not_a_refusal() {
        let is_refusal = |transaction: &str, reason: Option<&str>| {
            let reply = serde_json::json!({"success": false, "transaction": transaction, "errorReason": reason});
            matches!(Settled::of(serde_json::from_value(reply).unwrap()), Settled::No { .. })
        };
        assert!(is_refusal("", Some("insufficient_funds")));
        assert!(is_refusal("0x1", Some("invalid_exact_evm_transaction_failed")));
        assert!(is_refusal("0x1", Some("settle_exact_failed_onchain")));
        for (transaction, reason) in [
            ("", Some("settle_exact_node_failure")),
            ("", Some("unknown_error")),
            ("0x1", Some("settlement_pending")),
            ("", Some("unexpected_settle_error")),
            ("0x1", Some("new")),
            ("", None),
        ] {
            assert!(!is_refusal(transaction, reason), "{reason:?}");
        }
    }
}
