//! The record of each payment, from before it is settled.

use serde::{Deserialize, Serialize, de::IgnoredAny};
use wasm_bindgen::JsValue;
use worker::D1PreparedStatement;

use super::{Micros, Store, nullable, variant};
use crate::error::Result;

const UNPAID: &str = "the payment for this audit did not go through, and nothing was charged; ask for it again";
const BY_KEY: &str = "network = ?1 AND asset = ?2 AND payer = ?3 AND nonce = ?4";

/// In lower case.
pub struct PaymentKey {
    pub network: &'static str,
    pub asset: String,
    pub payer: String,
    pub nonce: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PaymentState {
    Settling,
    Settled,
    /// The outcome could not be learnt, so the payer was given the audit.
    Presumed,
    Failed,
}

pub struct NewPayment<'a> {
    pub id: &'a str,
    pub key: &'a PaymentKey,
    pub amount: &'a str,
    pub proof_sha256: &'a str,
    pub request_sha256: &'a str,
    pub settle_request: &'a str,
    pub retry_at: Micros,
}

#[derive(Deserialize)]
pub struct PaymentRow {
    pub id: String,
    pub network: String,
    pub asset: String,
    pub payer: String,
    pub nonce: String,
    pub state: PaymentState,
    pub created_at: Micros,
    pub proof_sha256: String,
    pub request_sha256: String,
    pub audit_ids: String,
    pub transaction_hash: Option<String>,
    pub reason: Option<String>,
    pub settle_request: Option<String>,
}

impl PaymentKey {
    fn values(&self) -> [JsValue; 4] {
        [self.network, &self.asset, &self.payer, &self.nonce].map(JsValue::from)
    }
}

impl Store {
    pub async fn payment(&self, key: &PaymentKey) -> Result<Option<PaymentRow>> {
        self.row(&format!("SELECT * FROM payments WHERE {BY_KEY}"), &key.values()).await
    }

    /// `audit_ids` is SQL that reads `parameter` as `?1`. A payment that failed may be offered again.
    pub(super) fn record_payment(
        &self,
        payment: &NewPayment<'_>,
        audit_ids: &str,
        parameter: JsValue,
        now: Micros,
    ) -> Result<[D1PreparedStatement; 2]> {
        let insert = format!(
            "INSERT INTO payments (audit_ids, state, created_at, retry_at, network, asset, payer, nonce, id, amount,
               proof_sha256, request_sha256, settle_request)
             VALUES ({audit_ids}, 'settling', ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)"
        );
        let texts = [payment.id, payment.amount, payment.proof_sha256, payment.request_sha256, payment.settle_request];
        let first = [parameter, now.into(), payment.retry_at.into()];
        Ok([
            self.statement(
                &format!("DELETE FROM payments WHERE {BY_KEY} AND state = 'failed'"),
                &payment.key.values(),
            )?,
            self.statement(&insert, &[&first[..], &payment.key.values(), &texts.map(JsValue::from)].concat())?,
        ])
    }

    /// Records the outcome, and lets the held audits run or fails them. `detail` is a transaction or a reason.
    pub async fn conclude_payment(
        &self,
        id: &str,
        state: PaymentState,
        detail: Option<&str>,
        now: Micros,
    ) -> Result<()> {
        let held = "WHERE id IN (SELECT value FROM payments, json_each(audit_ids) WHERE payments.id = ?1 AND state = 'settling')
                    AND payment_id = ?1 AND status = 'queued'";
        let audits = match state {
            PaymentState::Failed => {
                format!(
                    "UPDATE audits SET status = 'failed', finished_at = ?2, turn = NULL, failure = '{UNPAID}' {held}"
                )
            }
            _ => format!("UPDATE audits SET claimable_at = ?2 {held}"),
        };
        let column = if state == PaymentState::Settled { "transaction_hash" } else { "reason" };
        let payment = format!(
            "UPDATE payments SET state = ?2, {column} = ?3, settle_request = NULL WHERE id = ?1 AND state = 'settling'"
        );
        self.transaction::<IgnoredAny>(vec![
            self.statement(&audits, &[id.into(), now.into()])?,
            self.statement(&payment, &[id.into(), variant(state), nullable(detail)])?,
        ])
        .await?;
        Ok(())
    }

    /// Takes payments whose outcome is unknown, and keeps others from taking them before `next_try`.
    pub async fn take_unsettled(&self, limit: u32, now: Micros, next_try: Micros) -> Result<Vec<PaymentRow>> {
        let sql = "UPDATE payments SET retry_at = ?3 WHERE id IN (
                     SELECT id FROM payments WHERE state = 'settling' AND retry_at <= ?2 ORDER BY retry_at LIMIT ?1)
                   RETURNING *";
        self.rows(sql, &[limit.into(), now.into(), next_try.into()]).await
    }
}
