//! Turns stored rows into replies, adding what depends on the time and on the operator's settings.

use doorman_api::{Audit, AuditRef, AuditResult, LastFailure, Report, ServerGrade, ServerUrl, Standing, Status};

use crate::{
    context::Context,
    error::Result,
    store::{AuditRow, Micros, ServerRow, from_json},
};

const STALE_AFTER_SECONDS: u32 = 30 * 24 * 3600;

pub struct Views<'a> {
    context: &'a Context,
    fixtures: Vec<ServerUrl>,
    own: Vec<ServerUrl>,
}

impl<'a> Views<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        Ok(Self { context, fixtures: context.config.urls("FIXTURE_URLS")?, own: context.config.urls("OWN_URLS")? })
    }

    pub fn server(&self, row: ServerRow) -> Result<ServerGrade> {
        Ok(ServerGrade {
            summary: from_json(&row.summary)?,
            standing: self.standing(&row.url, row.published_at, row.failed_audit_id.zip(row.failure)),
            links: self.context.links(&row.audit_id, &row.url),
            updated_at: row.published_at.timestamp(),
            server_url: row.url,
            audit_id: row.audit_id,
        })
    }

    pub fn audit(&self, row: AuditRow, with_flagged_text: bool) -> Result<Audit> {
        let report = row.report.as_deref().map(from_json::<Report>).transpose()?;
        let result = report.zip(row.finished_at).map(|(report, finished_at)| {
            let (summary, grade_json) =
                if with_flagged_text { report } else { report.without_flagged_text() }.into_published();
            AuditResult {
                summary,
                standing: self.standing(&row.server_url, finished_at, row.later_failed_id.zip(row.later_failure)),
                grade_json,
                recipe_md: row.recipe_md.unwrap_or_default(),
            }
        });
        let lease_has_expired = row.status == Status::Running && row.claimable_at <= self.context.now;
        Ok(Audit {
            audit: AuditRef {
                links: self.context.links(&row.id, &row.server_url),
                audit_id: row.id,
                server_url: row.server_url,
                status: if lease_has_expired { Status::Queued } else { row.status },
                depth: row.depth,
            },
            graded: result.is_some(),
            attempts: row.attempts,
            queued_at: row.queued_at.timestamp(),
            finished_at: row.finished_at.map(Micros::timestamp),
            failure: row.failure,
            result,
        })
    }

    fn standing(&self, url: &str, graded_at: Micros, failure: Option<(String, String)>) -> Standing {
        let is_in = |list: &[ServerUrl]| list.iter().any(|listed| listed.as_str() == url);
        Standing {
            stale: graded_at.plus_seconds(STALE_AFTER_SECONDS) < self.context.now,
            is_fixture: is_in(&self.fixtures),
            self_graded: is_in(&self.own),
            last_failure: failure.map(|(audit_id, reason)| LastFailure { audit_id, reason }),
        }
    }
}
