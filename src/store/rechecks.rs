//! Queueing static audits of the servers whose grades are of an older rubric, or were checked longest ago.

use doorman_grade::RUBRIC;
use serde::de::IgnoredAny;

use super::{Micros, Queue, Store, random_id, to_json, variant};
use crate::error::Result;

impl Store {
    /// Fills the queue up to `most`, so rechecks neither pile up nor keep people waiting. Returns how many it added.
    pub async fn queue_rechecks(&self, queue: Queue, most: u32, checked_before: Micros, now: Micros) -> Result<u32> {
        let ids = to_json(&(0..most).map(|_| random_id()).collect::<Result<Vec<_>>>()?)?;
        let statements = vec![
            // They get their turns here, behind a newcomer's, which also spares the rows that admitting them would write.
            self.statement(
                "WITH waiting AS (
                   SELECT turn FROM audits INDEXED BY audits_claimable
                   WHERE queue = ?4 AND finished_at IS NULL AND NOT is_parked AND turn >= 0
                   ORDER BY turn LIMIT json_array_length(?1)),
                 outdated AS (
                   SELECT url, 0 AS checked_at FROM servers INDEXED BY servers_by_rubric
                   WHERE withdrawn IS NULL AND failed_audit_id IS NULL AND recheck_queue = ?4
                   AND CAST(summary ->> 'rubric' AS INTEGER) < CAST(?5 AS INTEGER) LIMIT json_array_length(?1)),
                 oldest AS (
                   SELECT url, checked_at FROM servers WHERE withdrawn IS NULL AND recheck_queue = ?4 AND checked_at <= ?2
                   ORDER BY checked_at LIMIT json_array_length(?1)),
                 due AS (
                   SELECT url FROM (SELECT * FROM outdated UNION ALL SELECT * FROM oldest) GROUP BY url
                   ORDER BY min(checked_at) LIMIT json_array_length(?1) - (SELECT count(*) FROM waiting))
                 INSERT OR IGNORE INTO audits (id, server_url, depth, status, queued_at, claimable_at, requester, turn)
                 SELECT ?1 ->> (row_number() OVER () - 1), url, 'static', 'queued', ?3, ?3, 'recheck',
                   iif(EXISTS (SELECT 1 FROM paused_hosts WHERE instr(url, '://' || host)), NULL,
                     1 + coalesce((SELECT min(turn) FROM waiting), 0))
                 FROM due",
                &[ids.clone(), checked_before.into(), now.into(), variant(queue), RUBRIC.into()],
            )?,
            self.statement(
                "UPDATE servers SET checked_at = ?2
                 WHERE url IN (SELECT server_url FROM json_each(?1) AS new CROSS JOIN audits ON audits.id = new.value)
                 RETURNING 1",
                &[ids, now.into()],
            )?,
        ];
        Ok(self.transaction::<IgnoredAny>(statements).await?.len() as u32)
    }
}
