//! Holding a claimed audit, and giving it back.

use doorman_api::Lease;
use serde::de::IgnoredAny;

use super::{Micros, Requester, Store, variant};
use crate::error::Result;

impl Store {
    /// False when the lease is no longer this runner's. One that expired unnoticed can still be renewed.
    pub async fn renew(&self, lease: &Lease, until: Micros) -> Result<bool> {
        let sql = "UPDATE audits SET claimable_at = ?3, turn = NULL
                   WHERE id = ?1 AND lease = ?2 AND status = 'running' RETURNING id";
        let row: Option<IgnoredAny> =
            self.row(sql, &[(&lease.audit_id).into(), (&lease.lease).into(), until.into()]).await?;
        Ok(row.is_some())
    }

    /// Puts the audit back in the queue, without counting the attempt.
    pub async fn release(&self, lease: &Lease) -> Result<bool> {
        let sql = "UPDATE audits SET status = 'queued', lease = NULL, attempts = attempts - 1, claimable_at = queued_at
                   WHERE id = ?1 AND lease = ?2 AND status = 'running' RETURNING id";
        Ok(self.row::<IgnoredAny>(sql, &[(&lease.audit_id).into(), (&lease.lease).into()]).await?.is_some())
    }

    /// Gives the audit back, and holds it and the requester's other static audits until the given time.
    pub async fn defer(&self, lease: &Lease, requester: Requester, until: Micros) -> Result<()> {
        self.release(lease).await?;
        let sql = "UPDATE audits INDEXED BY audits_claimable SET claimable_at = ?2, turn = NULL
                   WHERE queue IN ('static', 'package') AND finished_at IS NULL AND NOT is_parked AND claimable_at < ?2
                   AND status = 'queued' AND requester = ?1";
        self.rows::<IgnoredAny>(sql, &[variant(requester), until.into()]).await.map(drop)
    }

    /// Holds every audit of this one's host that has not begun.
    pub async fn pause_host(&self, lease: &Lease, until: Micros) -> Result<()> {
        let host = "SELECT host FROM audits WHERE id = ?1 AND lease = ?2 AND status = 'running' AND host IS NOT NULL";
        let values = [(&lease.audit_id).into(), (&lease.lease).into(), until.into()];
        let statements = [
            format!(
                "INSERT INTO paused_hosts SELECT host, ?3 FROM ({host}) WHERE true
                 ON CONFLICT DO UPDATE SET until = max(until, ?3)"
            ),
            format!(
                "UPDATE audits SET turn = NULL, claimable_at = iif(status = 'queued', ?3, claimable_at)
                 WHERE host = ({host}) AND turn IS NOT NULL"
            ),
        ];
        let statements = statements.iter().map(|sql| self.statement(sql, &values)).collect::<Result<_>>()?;
        self.transaction::<IgnoredAny>(statements).await?;
        Ok(())
    }

    pub async fn forget_pauses(&self, now: Micros) -> Result<()> {
        self.rows::<IgnoredAny>("DELETE FROM paused_hosts WHERE until <= ?1", &[now.into()]).await.map(drop)
    }

    /// Queues the audit afresh after a fault of ours. False when the lease is lost.
    pub async fn rerun(&self, lease: &Lease, at: Micros) -> Result<bool> {
        let sql = "UPDATE audits SET status = 'queued', lease = NULL, attempts = 0, reruns = reruns + 1,
                     claimable_at = ?3, turn = NULL
                   WHERE id = ?1 AND lease = ?2 AND status = 'running' RETURNING id";
        let values = [(&lease.audit_id).into(), (&lease.lease).into(), at.into()];
        Ok(self.row::<IgnoredAny>(sql, &values).await?.is_some())
    }
}
