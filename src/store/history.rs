//! Each server's past audits. A trigger writes them.

use doorman_api::PastAudit;
use doorman_grade::{Band, Score};
use doorman_safety::{Package, ServerId};
use serde::Deserialize;

use super::{Micros, Store, nullable};
use crate::error::Result;

#[derive(Deserialize)]
pub struct PastRow {
    pub audit_id: String,
    pub finished_at: Micros,
    pub failure: Option<String>,
    pub observation: Option<String>,
    grade: Option<Band>,
    score: Option<Score>,
    basis: Option<String>,
    fingerprint: Option<String>,
    version: Option<String>,
    withdrawn: Option<String>,
}

impl From<PastRow> for PastAudit {
    fn from(row: PastRow) -> Self {
        let stands = row.withdrawn.is_none();
        Self {
            audit_id: row.audit_id,
            finished_at: row.finished_at.timestamp(),
            grade: row.grade.filter(|_| stands),
            score: row.score.filter(|_| stands),
            basis: row.basis,
            fingerprint: row.fingerprint,
            version: row.version,
            failure: row.failure,
            withdrawn: row.withdrawn,
        }
    }
}

impl Store {
    /// The newest first. A package without a version has those of all its versions.
    pub async fn history(&self, id: &ServerId, before: Micros, limit: u32) -> Result<Vec<PastRow>> {
        self.past(id, "true", before, limit).await
    }

    /// That somebody asked for a version which fails says nothing of the package.
    pub async fn latest_audit(&self, id: &ServerId) -> Result<Option<PastRow>> {
        Ok(self.past(id, "version IS ?4 OR failure IS NULL", Micros::NEVER, 1).await?.pop())
    }

    async fn past(&self, id: &ServerId, condition: &str, before: Micros, limit: u32) -> Result<Vec<PastRow>> {
        let sql = format!(
            "SELECT * FROM history WHERE server_url = ?1 AND finished_at < ?2 AND (?4 IS NULL OR version = ?4)
             AND ({condition}) ORDER BY finished_at DESC LIMIT ?3"
        );
        let version = nullable(id.package().and_then(Package::version));
        self.rows(&sql, &[id.without_version().to_string().into(), before.into(), limit.into(), version]).await
    }
}
