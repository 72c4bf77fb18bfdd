//! Queueing, claiming and leases.

use doorman_api::{Claim, Depth, Lease, ServerUrl, Status};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use worker::D1PreparedStatement;

use super::{Micros, Store, random_id, to_json};
use crate::error::Result;

const MAX_ATTEMPTS: u32 = 3;
const ABANDONED: &str = "the audit was claimed three times, and no runner finished it";

#[derive(Deserialize)]
pub struct OpenAudit {
    pub id: String,
    pub server_url: String,
    pub status: Status,
}

impl Store {
    /// Returns the open audit of each URL, in order, queueing one where there is none.
    pub async fn enqueue(&self, urls: &[ServerUrl], depth: Depth, owner: &str, now: Micros) -> Result<Vec<OpenAudit>> {
        // One JSON parameter, because a statement may bind only 100.
        let wanted = urls.iter().map(|url| Ok(json!([random_id()?, url.as_str()]))).collect::<Result<Vec<_>>>()?;
        let (wanted, depth) = (to_json(&wanted)?, depth.to_string());
        self.transaction(vec![
            self.statement(
                "INSERT OR IGNORE INTO audits (id, server_url, depth, status, queued_at, claimable_at)
                 SELECT value ->> 0, value ->> 1, ?2, 'queued', ?3, ?3 FROM json_each(?1)",
                &[wanted.clone(), (&depth).into(), now.into()],
            )?,
            self.statement(
                "INSERT OR IGNORE INTO owned_servers (owner, server_url) SELECT ?2, value ->> 1 FROM json_each(?1)",
                &[wanted.clone(), owner.into()],
            )?,
            self.statement(
                "SELECT audits.id, server_url, status FROM json_each(?1) AS wanted CROSS JOIN audits INDEXED BY audits_open
                 WHERE server_url = wanted.value ->> 1 AND depth = ?2 AND status IN ('queued', 'running')
                 ORDER BY wanted.key",
                &[wanted, depth.into()],
            )?,
        ])
        .await
    }

    /// Leases up to `limit` of the audits that have waited longest, those with an expired lease included.
    pub async fn claim(&self, depth: Depth, limit: u32, lease_seconds: u32, now: Micros) -> Result<Vec<Claim>> {
        let lease = random_id()?;
        let mut statements = self.abandon_exhausted(now)?;
        statements.push(self.statement(
            "UPDATE audits SET status = 'running', attempts = attempts + 1, lease = ?1, claimable_at = ?2
             WHERE rowid IN (
               SELECT rowid FROM audits INDEXED BY audits_claimable
               WHERE depth = ?3 AND status IN ('queued', 'running') AND claimable_at <= ?4
               ORDER BY claimable_at LIMIT ?5)
             RETURNING id, server_url, status",
            &[
                (&lease).into(),
                now.plus_seconds(lease_seconds).into(),
                depth.to_string().into(),
                now.into(),
                limit.into(),
            ],
        )?);
        let claimed: Vec<OpenAudit> = self.transaction(statements).await?;
        let to_claim = |audit: OpenAudit| Claim {
            audit_id: audit.id,
            server_url: audit.server_url,
            depth,
            lease: lease.clone(),
            lease_seconds,
        };
        Ok(claimed.into_iter().map(to_claim).collect())
    }

    /// Fails the audits whose last lease has expired, so that one which kills runners cannot circulate for ever.
    fn abandon_exhausted(&self, now: Micros) -> Result<Vec<D1PreparedStatement>> {
        let exhausted = "SELECT id, server_url FROM audits INDEXED BY audits_running WHERE status = 'running' AND attempts = ?1 AND claimable_at <= ?2";
        let values = [MAX_ATTEMPTS.into(), now.into(), ABANDONED.into()];
        Ok(vec![
            self.statement(
                &format!(
                    "UPDATE servers SET failed_audit_id = exhausted.id, failure = ?3
                     FROM ({exhausted}) AS exhausted WHERE servers.url = exhausted.server_url"
                ),
                &values,
            )?,
            self.statement(
                &format!("DELETE FROM tape_chunks WHERE audit_id IN (SELECT id FROM ({exhausted}))"),
                &values[..2],
            )?,
            self.statement(
                &format!(
                    "UPDATE audits SET status = 'failed', lease = NULL, finished_at = ?2, failure = ?3
                     WHERE id IN (SELECT id FROM ({exhausted}))"
                ),
                &values,
            )?,
        ])
    }

    /// False when the lease is no longer this runner's. One that expired unnoticed can still be renewed.
    pub async fn renew(&self, lease: &Lease, until: Micros) -> Result<bool> {
        let sql =
            "UPDATE audits SET claimable_at = ?3 WHERE id = ?1 AND lease = ?2 AND status = 'running' RETURNING id";
        let row: Option<IgnoredAny> =
            self.row(sql, &[(&lease.audit_id).into(), (&lease.lease).into(), until.into()]).await?;
        Ok(row.is_some())
    }

    /// Puts the audit back in its old place in the queue, without counting the attempt.
    pub async fn release(&self, lease: &Lease) -> Result<bool> {
        let sql = "UPDATE audits SET status = 'queued', lease = NULL, attempts = attempts - 1, claimable_at = queued_at
                   WHERE id = ?1 AND lease = ?2 AND status = 'running' RETURNING id";
        Ok(self.row::<IgnoredAny>(sql, &[(&lease.audit_id).into(), (&lease.lease).into()]).await?.is_some())
    }
}
