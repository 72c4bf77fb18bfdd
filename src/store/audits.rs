//! Reading one audit.

use doorman_api::{Depth, ServerUrl, Status};
use serde::Deserialize;

use super::{Micros, Store};
use crate::error::Result;

const COLUMNS: &str = "audits.id, server_url, depth, status, queued_at, claimable_at, attempts, finished_at,
    audits.failure, recipe_md, report, failed_audit_id AS later_failed_id, servers.failure AS later_failure";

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
    pub later_failed_id: Option<String>,
    pub later_failure: Option<String>,
}

/// An audit's state, and the end of the tape that was uploaded under its lease.
#[derive(Deserialize)]
pub struct Progress {
    pub depth: Depth,
    pub status: Status,
    pub lease: Option<String>,
    pub evidence_sha256: Option<String>,
    pub last_position: Option<u32>,
    pub hash_state: Option<String>,
}

impl Store {
    pub async fn audit(&self, id: &str) -> Result<Option<AuditRow>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM audits LEFT JOIN servers ON url = server_url AND audit_id = audits.id WHERE audits.id = ?1"
        );
        self.row(&sql, &[id.into()]).await
    }

    /// The audit whose grade is shown for the server.
    pub async fn shown_audit(&self, url: &ServerUrl) -> Result<Option<AuditRow>> {
        let sql = format!("SELECT {COLUMNS} FROM servers JOIN audits ON audits.id = audit_id WHERE url = ?1");
        self.row(&sql, &[url.as_str().into()]).await
    }

    pub async fn progress(&self, id: &str) -> Result<Option<Progress>> {
        let sql = "SELECT depth, status, audits.lease, evidence_sha256, position AS last_position, hash_state
                   FROM audits LEFT JOIN tape_chunks ON tape_chunks.rowid = (
                     SELECT rowid FROM tape_chunks WHERE audit_id = ?1 AND lease = audits.lease
                     ORDER BY position DESC LIMIT 1)
                   WHERE id = ?1";
        self.row(sql, &[id.into()]).await
    }
}
