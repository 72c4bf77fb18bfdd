//! Queueing static audits of the servers that were checked longest ago.

use serde::de::IgnoredAny;

use super::{Micros, Queue, Store, random_id, to_json, variant};
use crate::error::Result;

impl Store {
    /// Fills the queue up to `most`, so rechecks neither pile up nor keep people waiting.
    pub async fn queue_rechecks(&self, queue: Queue, most: u32, checked_before: Micros, now: Micros) -> Result<()> {
        let ids = (0..most).map(|_| random_id()).collect::<Result<Vec<_>>>()?;
        let statements = vec![
            self.statement(
                "INSERT OR IGNORE INTO audits (id, server_url, depth, status, queued_at, claimable_at, requester)
                 SELECT ?1 ->> (row_number() OVER () - 1), url, 'static', 'queued', ?3, ?3, 'recheck' FROM (
                   SELECT url FROM servers WHERE withdrawn IS NULL AND recheck_queue = ?4 AND checked_at <= ?2
                   ORDER BY checked_at
                   LIMIT json_array_length(?1) - (SELECT count(*) FROM (
                     SELECT 1 FROM audits INDEXED BY audits_claimable
                     WHERE queue = ?4 AND status IN ('queued', 'running')
                     AND (claimable_at <= ?3 OR requester = 'recheck') LIMIT json_array_length(?1))))",
                &[to_json(&ids)?, checked_before.into(), now.into(), variant(queue)],
            )?,
            self.statement(
                "UPDATE servers SET checked_at = ?2
                 WHERE url IN (SELECT server_url FROM json_each(?1) AS new CROSS JOIN audits ON audits.id = new.value)",
                &[to_json(&ids)?, now.into()],
            )?,
        ];
        self.transaction::<IgnoredAny>(statements).await?;
        Ok(())
    }
}
