//! Queueing the audits of one request: all of them, or none.

use doorman_api::{Depth, Status};
use doorman_safety::ServerId;
use serde::{Deserialize, Serialize};

use super::{Micros, NewPayment, Requester, Store, nullable, to_json};
use crate::error::{ApiError, Result};

/// The ids that answer the entries in `?1`, in order, as JSON.
const ANSWERS: &str = "(SELECT json_group_array(coalesce(entry.value ->> 'answer', (
    SELECT id FROM audits INDEXED BY audits_open WHERE server_url = entry.value ->> 'url'
    AND depth = entry.value -> 'audit' ->> 'depth' AND finished_at IS NULL))) FROM json_each(?1) AS entry)";

/// What is known of a server when an audit of it is asked for.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Survey {
    pub open_static: Option<String>,
    pub open_full: Option<String>,
    /// Set when that audit is held until a payment for it is settled.
    pub unsettled_full: Option<String>,
    /// Set when we owe the server a full audit.
    pub owed: Option<String>,
    /// The rest are of the grade that is shown, or was until it was withdrawn.
    pub withdrawn: Option<String>,
    pub audit_id: Option<String>,
    pub fresh_at: Option<Micros>,
    pub model: Option<String>,
    pub rubric: Option<String>,
    pub hard_fail: Option<String>,
    pub version: Option<String>,
}

/// How many audits may wait in each queue.
#[derive(Clone, Copy)]
pub struct QueueCaps {
    pub urls: u32,
    pub packages: u32,
}

/// Who a request is from.
pub struct Asking<'a> {
    /// The public label.
    pub owner: &'a str,
    /// What the queue is shared out by.
    pub asker: String,
}

/// What to do for one server in a request.
#[derive(Debug, Serialize)]
pub struct Entry<'a> {
    pub url: &'a str,
    /// The audit to answer with, if that is not the one below.
    pub answer: Option<String>,
    /// Queued unless one of this depth is open.
    pub audit: Option<NewAudit>,
}

#[derive(Debug, Serialize)]
pub struct NewAudit {
    pub id: String,
    pub depth: Depth,
    pub requester: Requester,
    /// No audit of this depth was open at the survey.
    pub is_new: bool,
    /// The request pays for it, with money or with the gateway's key.
    pub is_charged: bool,
}

#[derive(Deserialize)]
pub struct AuditState {
    pub id: String,
    pub server_url: String,
    pub depth: Depth,
    pub status: Status,
}

pub enum Enqueued {
    Done(Vec<AuditState>),
    QueueIsFull,
    /// Since the survey, another request has recorded this payment or queued an audit that it was for.
    Overtaken,
}

impl Store {
    /// One for each URL, in order.
    pub async fn survey(&self, urls: &[&ServerId]) -> Result<Vec<Survey>> {
        let open = "SELECT id FROM audits INDEXED BY audits_open
                    WHERE server_url = wanted.value AND finished_at IS NULL AND depth";
        let never = Micros::NEVER.0;
        let sql = format!(
            "SELECT ({open} = 'static') AS open_static, ({open} = 'full') AS open_full,
               ({open} = 'full' AND claimable_at = {never}) AS unsettled_full,
               (SELECT server_url FROM owed_audits WHERE server_url = wanted.value) AS owed, audit_id, fresh_at, withdrawn,
               summary ->> 'model' AS model, summary ->> 'rubric' AS rubric, summary ->> 'hard_fail' AS hard_fail,
               summary ->> '$.package.version' AS version
             FROM json_each(?1) AS wanted LEFT JOIN servers ON url = wanted.value
             ORDER BY wanted.key"
        );
        // One JSON parameter, because a statement may bind only 100.
        self.rows(&sql, &[to_json(&urls.iter().map(|url| url.to_string()).collect::<Vec<_>>())?]).await
    }

    /// With a payment, the audits that it buys are held until it is settled.
    pub async fn enqueue(
        &self,
        entries: &[Entry<'_>],
        asking: &Asking<'_>,
        payment: Option<&NewPayment<'_>>,
        caps: QueueCaps,
        now: Micros,
    ) -> Result<Enqueued> {
        let (is_alone, entries) = (u32::from(entries.len() == 1), to_json(&entries)?);
        let Asking { owner, asker } = asking;
        let insert =
            "INSERT INTO audits (id, server_url, depth, requester, status, queued_at, claimable_at, payment_id, asker)
            SELECT value ->> '$.audit.id', value ->> 'url', value ->> '$.audit.depth', value ->> '$.audit.requester',
              'queued', ?2, ?3, ?4, iif(value ->> '$.audit.requester' = 'anonymous', ?5, NULL)
            FROM json_each(?1) WHERE value ->> 'audit' IS NOT NULL";
        // A person who joins a recheck wants its tape, and a gateway that joins a held audit has paid for it.
        // One who has nothing waiting takes the audit over, or a stranger could bury it by asking for it first.
        let insert_or_join = format!(
            "{insert} AND NOT (?6 AND value ->> '$.audit.is_charged')
             ON CONFLICT (server_url, depth) WHERE finished_at IS NULL DO UPDATE
             SET requester = excluded.requester, payment_id = NULL, asker = excluded.asker, is_parked = 0, turn = NULL,
               claimable_at = iif(status = 'queued', min(claimable_at, ?2), claimable_at)
             WHERE excluded.requester = 'gateway' OR excluded.requester = 'anonymous' AND (requester = 'recheck'
               OR requester = 'anonymous' AND (is_parked OR turn IS NOT NULL)
               AND NOT EXISTS (SELECT 1 FROM audits AS own WHERE own.queue = audits.queue AND own.asker = ?5))"
        );
        let is_paid = u32::from(payment.is_some());
        let mut statements = vec![
            self.statement(
                &insert_or_join,
                &[entries.clone(), now.into(), now.into(), nullable(None), asker.into(), is_paid.into()],
            )?,
            self.statement(
                "INSERT INTO owned_servers (owner, server_url) SELECT ?2, value ->> 'url' FROM json_each(?1)
                 WHERE true ON CONFLICT DO NOTHING",
                &[entries.clone(), (*owner).into()],
            )?,
            self.statement(
                "DELETE FROM owed_audits WHERE server_url IN (
                   SELECT value ->> 'url' FROM json_each(?1) WHERE value ->> '$.audit.depth' = 'full')",
                std::slice::from_ref(&entries),
            )?,
        ];
        if let Some(payment) = payment {
            statements.push(self.statement(
                &format!("{insert} AND value ->> '$.audit.is_charged'"),
                &[entries.clone(), now.into(), Micros::NEVER.into(), payment.id.into(), asker.into()],
            )?);
            statements.extend(self.record_payment(payment, ANSWERS, entries.clone(), now)?);
        }
        // A stranger who has filled the queue must not shut others out. So one server is still taken from an asker who
        // has nothing else waiting, up to a tenth past the cap, or nothing else of that host, up to a hundredth.
        statements.push(self.statement(
            "UPDATE queue_sizes SET room = iif(depth = 'package', ?3, ?2) * (100 + ?5 * CASE
                 WHEN NOT EXISTS (SELECT 1 FROM audits WHERE queue = queue_sizes.depth AND asker = ?4 LIMIT 1 OFFSET 1)
                 THEN 10
                 ELSE EXISTS (SELECT 1 FROM audits AS new WHERE id = ?1 ->> '$[0].audit.id' AND host IS NOT NULL
                   AND NOT EXISTS (SELECT 1 FROM audits WHERE queue = new.queue AND asker = ?4 AND host = new.host
                     AND id != new.id))
               END) / 100 - open
             WHERE depth IN (SELECT iif(value ->> 'url' GLOB 'pkg:*', 'package', value ->> '$.audit.depth')
               FROM json_each(?1) WHERE value ->> '$.audit.is_new')",
            &[entries.clone(), caps.urls.into(), caps.packages.into(), asker.into(), is_alone.into()],
        )?);
        statements.push(self.statement(&states_sql(ANSWERS), &[entries])?);
        // D1 tells constraints apart only by its message.
        match self.transaction(statements).await.map_err(|error| error.to_string()) {
            Ok(audits) => Ok(Enqueued::Done(audits)),
            Err(error) if error.contains("queue_is_full") => Ok(Enqueued::QueueIsFull),
            Err(error) if error.contains("UNIQUE constraint failed") => Ok(Enqueued::Overtaken),
            Err(error) => Err(ApiError::internal(error)),
        }
    }

    /// `ids` is a JSON list.
    pub async fn audit_states(&self, ids: &str) -> Result<Vec<AuditState>> {
        self.rows(&states_sql("?1"), &[ids.into()]).await
    }
}

fn states_sql(ids: &str) -> String {
    format!(
        "SELECT audits.id, server_url, depth, status FROM json_each({ids}) AS listed
         CROSS JOIN audits ON audits.id = listed.value ORDER BY listed.key"
    )
}
