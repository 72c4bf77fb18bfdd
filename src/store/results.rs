//! Ending an audit. Its result, its tape and the server's grade change in one transaction.

use doorman_api::{Lease, Outcome};
use serde::de::IgnoredAny;
use wasm_bindgen::JsValue;
use worker::D1PreparedStatement;

use super::{Micros, Store, nullable, to_json};
use crate::error::Result;

/// Guards every statement: `?1` is the audit and `?2` the lease.
const HELD: &str = "audits.id = ?1 AND audits.lease = ?2 AND audits.status = 'running'";

pub struct Ending<'a> {
    pub lease: &'a Lease,
    pub outcome: &'a Outcome,
    /// The tape's hash and last chunk, as they were checked.
    pub tape: Option<(&'a str, u32)>,
    pub now: Micros,
}

impl Store {
    /// False when the lease was lost in the meantime, and nothing was changed.
    pub async fn finish(&self, ending: Ending<'_>) -> Result<bool> {
        let guarded = |sql: String, values: &[JsValue]| {
            let held = [JsValue::from(&ending.lease.audit_id), JsValue::from(&ending.lease.lease)];
            self.statement(&sql, &[&held, values].concat())
        };
        let (server, status, failure, recipe, report): (D1PreparedStatement, _, _, _, _) = match ending.outcome {
            Outcome::Graded { report, recipe_md } => {
                let server = guarded(publish_sql(), &[ending.now.into(), to_json(&report.summary)?])?;
                (server, "done", JsValue::NULL, recipe_md.into(), to_json(report)?)
            }
            Outcome::Failed { reason } => {
                let sql = format!(
                    "UPDATE servers SET failed_audit_id = ?1, failure = ?3
                     WHERE url = (SELECT server_url FROM audits WHERE {HELD})"
                );
                (guarded(sql, &[reason.into()])?, "failed", reason.into(), JsValue::NULL, JsValue::NULL)
            }
        };
        let drop_other_chunks = guarded(
            format!(
                "DELETE FROM tape_chunks WHERE audit_id = (SELECT id FROM audits WHERE {HELD})
                 AND (lease != ?2 OR position > ?3)"
            ),
            &[ending.tape.map_or(-1, |(_, last_position)| last_position as i32).into()],
        )?;
        let end_audit = guarded(
            format!(
                "UPDATE audits SET status = ?3, finished_at = ?4, evidence_sha256 = ?5, failure = ?6, recipe_md = ?7,
                 report = ?8 WHERE {HELD} RETURNING id"
            ),
            &[status.into(), ending.now.into(), nullable(ending.tape.map(|(hash, _)| hash)), failure, recipe, report],
        )?;
        Ok(!self.transaction::<IgnoredAny>(vec![server, drop_other_chunks, end_audit]).await?.is_empty())
    }
}

/// A static grade does not displace a full grade of the same catalog, unless either is a hard fail.
fn publish_sql() -> String {
    format!(
        "INSERT INTO servers (url, audit_id, published_at, summary)
         SELECT server_url, id, max(?3, coalesce((SELECT max(published_at) FROM servers), 0) + 1), ?4
         FROM audits WHERE {HELD}
         ON CONFLICT (url) DO UPDATE SET audit_id = excluded.audit_id, published_at = excluded.published_at,
           summary = excluded.summary, failed_audit_id = NULL, failure = NULL
         WHERE excluded.summary ->> 'model' IS NOT NULL OR summary ->> 'model' IS NULL
           OR excluded.summary ->> 'hard_fail' IS NOT NULL OR summary ->> 'hard_fail' IS NOT NULL
           OR excluded.summary ->> 'fingerprint' != summary ->> 'fingerprint'"
    )
}
