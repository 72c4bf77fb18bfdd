//! Claiming audits, and holding them.

use doorman_api::Lease;
use serde::{Deserialize, de::IgnoredAny};
use wasm_bindgen::JsValue;

use super::{Micros, Queue, Requester, Store, variant};
use crate::error::Result;

#[derive(Deserialize)]
pub struct Claimed {
    rowid: f64,
    pub id: String,
    pub server_url: String,
    pub requester: Requester,
    pub attempts: u32,
}

impl Store {
    /// Leases up to `limit` of the audits that have waited longest, those with an expired lease included.
    pub async fn claim(
        &self,
        queue: Queue,
        limit: u32,
        lease: &str,
        now: Micros,
        until: Micros,
    ) -> Result<Vec<Claimed>> {
        if limit == 0 {
            return Ok(Vec::new());
        }
        let take = "UPDATE audits SET status = 'running', attempts = attempts + 1, lease = ?4, claimable_at = ?5";
        let is_claimable = "queue = ?1 AND status IN ('queued', 'running') AND claimable_at <= ?2";
        let oldest =
            format!("FROM audits INDEXED BY audits_claimable WHERE {is_claimable} ORDER BY claimable_at LIMIT ?3");
        let values = |third: JsValue| [variant(queue), now.into(), third, lease.into(), until.into()];

        // D1 bills one UPDATE ... RETURNING at seven rows for each. Reading, then updating by key, costs two.
        let seen: Vec<Claimed> = self
            .rows(
                &format!("SELECT rowid, id, server_url, requester, attempts + 1 AS attempts {oldest}"),
                &values(limit.into())[..3],
            )
            .await?;
        if seen.is_empty() {
            return Ok(seen);
        }
        let take_one = self.0.prepare(format!("{take} WHERE rowid = ?3 AND {is_claimable}"));
        let updates = seen
            .iter()
            .map(|audit| take_one.clone().bind(&values(audit.rowid.into())))
            .collect::<worker::Result<_>>()?;
        let (mut claimed, mut lost) = (Vec::new(), 0);
        for (audit, update) in seen.into_iter().zip(self.0.batch(updates).await?) {
            match update.meta()?.and_then(|meta| meta.changes) {
                Some(1..) => claimed.push(audit),
                _ => lost += 1,
            }
        }
        if lost > 0 {
            // Another runner came between the two, and cannot come between the halves of one statement.
            let sql = format!(
                "{take} WHERE rowid IN (SELECT rowid {oldest}) RETURNING rowid, id, server_url, requester, attempts"
            );
            claimed.extend(self.rows(&sql, &values(lost.into())).await?);
        }
        Ok(claimed)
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

    /// Gives the audit back, and holds it and the requester's other static audits until the given time.
    pub async fn defer(&self, lease: &Lease, requester: Requester, until: Micros) -> Result<()> {
        self.release(lease).await?;
        let sql = "UPDATE audits INDEXED BY audits_claimable SET claimable_at = ?2
                   WHERE queue IN ('static', 'package') AND status IN ('queued', 'running') AND claimable_at < ?2
                   AND status = 'queued' AND requester = ?1";
        self.rows::<IgnoredAny>(sql, &[variant(requester), until.into()]).await.map(drop)
    }

    /// Queues the audit afresh after a fault of ours. False when the lease is lost.
    pub async fn rerun(&self, lease: &Lease, at: Micros) -> Result<bool> {
        let sql =
            "UPDATE audits SET status = 'queued', lease = NULL, attempts = 0, reruns = reruns + 1, claimable_at = ?3
                   WHERE id = ?1 AND lease = ?2 AND status = 'running' RETURNING id";
        let values = [(&lease.audit_id).into(), (&lease.lease).into(), at.into()];
        Ok(self.row::<IgnoredAny>(sql, &values).await?.is_some())
    }
}
