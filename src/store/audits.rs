//! Reading one audit.

use doorman_api::{Depth, Status};
use doorman_safety::ServerId;
use serde::Deserialize;

use super::{Marks, Micros, Requester, Store};
use crate::error::Result;

/// `source` is the audit that holds the result: itself, unless it is a recheck that found nothing changed.
const COLUMNS: &str = "audits.id, audits.server_url, audits.depth, audits.status, audits.queued_at,
    audits.claimable_at, audits.attempts, audits.finished_at, audits.failure, source.recipe_md, source.report,
    source.withdrawn, failed_audit_id, servers.failure AS later_failure, confirmed_at, previous,
    fresh_at";

#[derive(Deserialize)]
pub struct AuditRow {
    pub id: String,
    pub server_url: String,
    pub depth: Depth,
    pub status: Status,
    pub queued_at: Micros,
    pub claimable_at: Micros,
    pub attempts: u32,
    pub finished_at: Option<Micros>,
    pub failure: Option<String>,
    pub recipe_md: Option<String>,
    pub report: Option<String>,
    pub withdrawn: Option<String>,
    /// Set when this is the grade that is shown for the server.
    pub fresh_at: Option<Micros>,
    failed_audit_id: Option<String>,
    later_failure: Option<String>,
    confirmed_at: Option<Micros>,
    previous: Option<String>,
}

impl AuditRow {
    /// Empty unless this audit's grade is the one that is shown.
    pub fn take_marks(&mut self) -> Marks {
        let failure = self.failed_audit_id.take().zip(self.later_failure.take());
        Marks { failure, confirmed_at: self.confirmed_at, previous: self.previous.take() }
    }
}

/// An audit's state, and the end of the tape that was uploaded under its lease.
#[derive(Deserialize)]
pub struct Progress {
    pub server_url: String,
    pub depth: Depth,
    pub status: Status,
    pub requester: Requester,
    pub reruns: u32,
    pub payment_id: Option<String>,
    pub same_as: Option<String>,
    pub lease: Option<String>,
    pub evidence_sha256: Option<String>,
    pub last_position: Option<u32>,
    pub hash_state: Option<String>,
}

impl Store {
    pub async fn audit(&self, id: &str) -> Result<Option<AuditRow>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM audits JOIN audits AS source ON source.id = coalesce(audits.same_as, audits.id)
             LEFT JOIN servers ON url = source.server_url AND audit_id = source.id WHERE audits.id = ?1"
        );
        self.row(&sql, &[id.into()]).await
    }

    /// The audit whose grade is shown for the server, or was until it was withdrawn.
    pub async fn shown_audit(&self, url: &ServerId) -> Result<Option<AuditRow>> {
        let columns = COLUMNS.replace("audits.server_url", "url AS server_url").replace("source.", "audits.");
        let sql = format!("SELECT {columns} FROM servers JOIN audits ON audits.id = audit_id WHERE url = ?1");
        self.row(&sql, &[url.to_string().into()]).await
    }

    pub async fn progress(&self, id: &str) -> Result<Option<Progress>> {
        let sql =
            "SELECT server_url, depth, status, requester, reruns, payment_id, same_as, audits.lease, evidence_sha256,
                     position AS last_position, hash_state
                   FROM audits LEFT JOIN tape_chunks ON tape_chunks.rowid = (
                     SELECT rowid FROM tape_chunks WHERE audit_id = ?1 AND lease = audits.lease
                     ORDER BY position DESC LIMIT 1)
                   WHERE id = ?1";
        self.row(sql, &[id.into()]).await
    }
}
