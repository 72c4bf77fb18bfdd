//! Which audits a runner gets next.

use serde::Deserialize;

use super::{Micros, Queue, Requester, Store, variant};
use crate::error::Result;

/// At most two audits of one host run at once, and a static one leaves a place for a full one that is waiting.
const IS_READY: &str = "queue = ?1 AND finished_at IS NULL AND NOT is_parked AND turn IS NOT NULL AND 2 >
    (SELECT count(*) FROM audits AS other INDEXED BY audits_running
     WHERE other.status = 'running' AND other.host = audits.host AND other.claimable_at > ?2)
    + (?1 = 'static' AND EXISTS (SELECT 1 FROM audits AS other INDEXED BY audits_ready
       WHERE other.host = audits.host AND other.queue = 'full' AND other.turn IS NOT NULL))";
/// How far past the front a spare place looks for its audit. A newcomer has at most one of each asker before it.
const LOOK_AHEAD: u32 = 8;
const TAKE: &str =
    "UPDATE audits SET status = 'running', attempts = attempts + 1, lease = ?3, claimable_at = ?4, turn = NULL";

/// A runner's free places.
#[derive(Clone, Copy)]
pub struct Places {
    pub all: u32,
    /// How many of them are only for audits that are bought, or whose asker has none running.
    pub spare: u32,
}

#[derive(Deserialize)]
pub struct Claimed {
    rowid: f64,
    pub id: String,
    pub server_url: String,
    pub requester: Requester,
    pub attempts: u32,
    /// Set if there is a spare place, and this asker has no audit running.
    idle_asker: Option<String>,
}

impl Places {
    pub fn less(self, taken: usize) -> Self {
        let all = self.all - taken as u32;
        Self { all, spare: self.spare.min(all) }
    }

    /// The same, for a queue that may fill only so many.
    pub fn at_most(self, most: u32) -> Self {
        let all = self.all.min(most);
        Self { all, spare: all.saturating_sub(self.all - self.spare) }
    }

    fn fill(self, in_turn: Vec<Claimed>) -> Vec<Claimed> {
        let mut chosen = Vec::<Claimed>::new();
        for audit in in_turn {
            let is_newcomer =
                audit.idle_asker.is_some() && chosen.iter().all(|other| other.idle_asker != audit.idle_asker);
            let room = if is_newcomer || audit.requester.is_bought() { self.all } else { self.all - self.spare };
            if chosen.len() < room as usize {
                chosen.push(audit);
            }
        }
        chosen
    }
}

impl Store {
    /// The audits that a claim would get now.
    pub async fn next_in_turn(&self, queue: Queue, places: Places, now: Micros) -> Result<Vec<Claimed>> {
        if places.all == 0 {
            return Ok(Vec::new());
        }
        let most = places.all + if places.spare > 0 { LOOK_AHEAD } else { 0 };
        let admit_those_due = "INSERT INTO admissions SELECT rowid, ?2 FROM audits INDEXED BY audits_claimable
            WHERE queue = ?1 AND finished_at IS NULL AND NOT is_parked AND turn IS NULL AND claimable_at <= ?2
            ORDER BY claimable_at LIMIT ?3";
        let front = format!(
            "SELECT rowid, id, server_url, requester, attempts + 1 AS attempts,
               iif(?4 AND NOT EXISTS (SELECT 1 FROM audits AS other INDEXED BY audits_running
                 WHERE other.status = 'running' AND other.asker = audits.asker AND other.queue = ?1
                 AND other.claimable_at > ?2), asker, NULL) AS idle_asker
             FROM audits INDEXED BY audits_claimable WHERE {IS_READY} ORDER BY turn, claimable_at LIMIT ?3"
        );
        let values = [variant(queue), now.into(), most.into(), places.spare.into()];
        let statements = vec![self.statement(admit_those_due, &values[..3])?, self.statement(&front, &values)?];
        Ok(places.fill(self.transaction(statements).await?))
    }

    /// Leases the audits whose turn it is, those with an expired lease included.
    pub async fn claim(
        &self,
        queue: Queue,
        places: Places,
        lease: &str,
        now: Micros,
        until: Micros,
    ) -> Result<Vec<Claimed>> {
        let seen = self.next_in_turn(queue, places, now).await?;
        if seen.is_empty() {
            return Ok(seen);
        }
        // D1 bills one UPDATE ... RETURNING at seven rows for each. Reading, then updating by key, costs far fewer.
        let take_by_key = self.0.prepare(format!("{TAKE} WHERE rowid = ?5 AND {IS_READY}"));
        let values = [variant(queue), now.into(), lease.into(), until.into()];
        let bound = |audit: &Claimed| take_by_key.clone().bind(&[&values[..], &[audit.rowid.into()]].concat());
        let updates = self.0.batch(seen.iter().map(bound).collect::<worker::Result<_>>()?).await?;
        let (wanted, mut claimed) = (seen.len().min((places.all - places.spare) as usize), Vec::new());
        for (audit, update) in seen.into_iter().zip(updates) {
            if update.meta()?.and_then(|meta| meta.changes) > Some(0) {
                claimed.push(audit);
            }
        }
        if claimed.len() < wanted {
            // Another runner saw the same ones. These statements choose and take in one step, so they cannot lose.
            let take_next = self.statement(
                &format!(
                    "{TAKE} WHERE rowid = (SELECT rowid FROM audits INDEXED BY audits_claimable
                       WHERE {IS_READY} ORDER BY turn, claimable_at LIMIT 1)
                     RETURNING rowid, id, server_url, requester, attempts"
                ),
                &values,
            )?;
            for taken in self.0.batch(vec![take_next; wanted - claimed.len()]).await? {
                claimed.extend(taken.results::<Claimed>()?);
            }
        }
        Ok(claimed)
    }
}
