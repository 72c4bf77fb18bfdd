//! Taking an x402 payment: verify it, record it with its audits, settle it, and only then let the audits run.

mod cdp;
mod chain;
mod facilitator;
mod offer;
mod outbound;
mod reconcile;
mod terms;

use std::time::Duration;

use doorman_api::{
    ErrorCode,
    x402::{self, Settlement, Signed},
};
use serde_json::json;

use self::facilitator::Settled;
pub use self::{
    offer::Offer,
    reconcile::reconcile,
    terms::{Terms, is_on},
};
use crate::{
    context::Context,
    error::{ApiError, Result},
    store::{Asking, AuditState, Enqueued, Entry, Micros, NewPayment, PaymentKey, PaymentRow, PaymentState, random_id},
};

/// How a copy of a payment waits for the request that is settling it. Each look is one of a request's 50 queries.
const LOOKS: u32 = 8;
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LEAST_VALIDITY_SECONDS: u32 = 180;

pub struct Payment {
    terms: Terms,
    signed: Signed,
    key: PaymentKey,
    proof_sha256: String,
    request_sha256: String,
}

pub enum Charge {
    Tried(Charged),
    /// Why not. Nothing has been charged.
    NotRecorded(Enqueued),
}

pub enum Charged {
    Paid(Vec<AuditState>, Settlement),
    /// The audits are held until the cron job learns the outcome.
    Unknown(Vec<AuditState>),
    Refused(String, Option<Settlement>),
}

impl Payment {
    pub fn read(offer: &Offer, terms: Terms) -> Result<Self> {
        let signed = offer.signed()?;
        let key = PaymentKey {
            network: terms.network.id,
            asset: terms.network.usdc.to_ascii_lowercase(),
            payer: signed.authorization.from.to_ascii_lowercase(),
            nonce: signed.authorization.nonce.to_ascii_lowercase(),
        };
        let proof_sha256 = offer::sha256_of(&json!(signed).to_string().to_ascii_lowercase());
        Ok(Self { terms, signed, key, proof_sha256, request_sha256: offer.request_sha256.clone() })
    }

    /// What this payment has already bought, if anything.
    pub async fn replay(&self, context: &Context) -> Result<Option<Charged>> {
        let Some(mut row) = context.store.payment(&self.key).await?.filter(|row| row.state != PaymentState::Failed)
        else {
            return Ok(None);
        };
        if row.proof_sha256 != self.proof_sha256 || row.request_sha256 != self.request_sha256 {
            return Err(ApiError::new(
                ErrorCode::PaymentReused,
                "this payment's nonce has already bought another request",
            ));
        }
        for look in 1..=LOOKS {
            if row.state != PaymentState::Settling {
                break;
            }
            worker::Delay::from(FIRST_WAIT * look).await;
            row = context.store.payment(&self.key).await?.unwrap_or(row);
        }
        outcome(context, row).await.map(Some)
    }

    pub async fn charge(
        &self,
        context: &Context,
        entries: &[Entry<'_>],
        audits: u64,
        asking: &Asking<'_>,
    ) -> Result<Charge> {
        let (facilitator, ours) = (&self.terms.facilitator, self.terms.requirements(audits));
        // A signature that expired before it could be settled again would leave its outcome unknown.
        let soon = context.now.plus_seconds(LEAST_VALIDITY_SECONDS).timestamp().as_second();
        if self.signed.authorization.valid_before.parse().is_ok_and(|expiry: i64| expiry < soon) {
            return Ok(Charge::Tried(Charged::Refused(
                "invalid_exact_evm_payload_authorization_valid_before".into(),
                None,
            )));
        }
        // Our requirements stand in both places, since a facilitator may check the payment against either.
        let payload = json!({"x402Version": x402::VERSION, "accepted": ours, "payload": self.signed});
        let request =
            json!({"x402Version": x402::VERSION, "paymentPayload": payload, "paymentRequirements": ours}).to_string();
        if let Some(reason) = facilitator.objection(&request).await? {
            // A copy of this request may have spent the nonce in the meantime.
            return Ok(Charge::Tried(self.replay(context).await?.unwrap_or(Charged::Refused(reason, None))));
        }
        let (id, now) = (random_id()?, Micros::now());
        let record = NewPayment {
            id: &id,
            key: &self.key,
            amount: &ours.amount,
            proof_sha256: &self.proof_sha256,
            request_sha256: &self.request_sha256,
            settle_request: &request,
            retry_at: now.plus_seconds(facilitator.timeout_seconds + 1),
        };
        let audits =
            match context.store.enqueue(entries, asking, Some(&record), context.config.queue_caps()?, now).await? {
                Enqueued::Done(audits) => audits,
                not_recorded => return Ok(Charge::NotRecorded(not_recorded)),
            };
        let settled = facilitator.settle(&request).await;
        let (state, detail) = match &settled {
            Settled::Yes { transaction } => (PaymentState::Settled, transaction),
            Settled::No { reason } => (PaymentState::Failed, reason),
            Settled::Unknown => return Ok(Charge::Tried(Charged::Unknown(audits))),
        };
        let is_recorded = context.store.conclude_payment(&id, state, Some(detail), Micros::now()).await.is_ok();
        let receipt = |transaction, reason| receipt(self.key.network, &self.key.payer, transaction, reason);
        Ok(Charge::Tried(match settled {
            // If that could not be written, the cron job will find the nonce spent. An error would invite a second payment.
            Settled::Yes { transaction } => Charged::Paid(audits, receipt(Some(transaction), None)),
            Settled::No { reason } if is_recorded => {
                Charged::Refused(reason.clone(), Some(receipt(None, Some(reason))))
            }
            _ => Charged::Unknown(audits),
        }))
    }
}

async fn outcome(context: &Context, row: PaymentRow) -> Result<Charged> {
    if row.state == PaymentState::Failed {
        let reason = row.reason.unwrap_or_default();
        return Ok(Charged::Refused(reason.clone(), Some(receipt(&row.network, &row.payer, None, Some(reason)))));
    }
    let audits = context.store.audit_states(&row.audit_ids).await?;
    Ok(match row.state {
        PaymentState::Settling => Charged::Unknown(audits),
        _ => Charged::Paid(audits, receipt(&row.network, &row.payer, row.transaction_hash, None)),
    })
}

fn receipt(network: &str, payer: &str, transaction: Option<String>, error_reason: Option<String>) -> Settlement {
    Settlement {
        success: error_reason.is_none(),
        transaction: transaction.unwrap_or_default(),
        network: network.into(),
        payer: Some(payer.into()),
        error_reason,
    }
}
