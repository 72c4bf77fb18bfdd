//! Turns stored rows into replies, adding what depends on the time and on the operator's settings.

use doorman_api::{Audit, AuditRef, AuditResult, LastFailure, Links, Report, ServerGrade, Standing, Status, Summary};
use doorman_grade::RUBRIC;
use doorman_safety::{Package, ServerId};
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    context::Context,
    error::{ApiError, Result},
    order::AWAITS_PAYMENT,
    store::{AuditRow, Marks, Micros, ServerRow, from_json},
};

pub struct Views<'a> {
    context: &'a Context,
    fixtures: Vec<String>,
    own: Vec<String>,
    /// As a stored summary spells it. Inside a string its quotes would be escaped.
    rubric_member: String,
}

impl<'a> Views<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        Ok(Self {
            context,
            fixtures: context.config.urls("FIXTURE_URLS")?,
            own: context.config.urls("OWN_URLS")?,
            rubric_member: format!(r#""rubric":"{RUBRIC}""#),
        })
    }

    pub fn server(&self, row: ServerRow) -> Result<ServerGrade> {
        let mut json = Vec::new();
        self.write_server(row, &mut json)?;
        serde_json::from_slice(&json).map_err(ApiError::internal)
    }

    /// Writes a [`ServerGrade`]. The stored summary is copied as it is, since parsing it would be most of a feed's cost.
    pub fn write_server(&self, mut row: ServerRow, json: &mut Vec<u8>) -> Result<()> {
        #[derive(Serialize)]
        struct Rest {
            server_url: String,
            audit_id: String,
            updated_at: Timestamp,
            #[serde(flatten)]
            standing: Standing,
            #[serde(flatten)]
            links: Links,
        }
        let marks = row.take_marks();
        let rest = Rest {
            standing: self.standing(&row.url, row.fresh_at, !row.summary.contains(&self.rubric_member), marks)?,
            links: self.context.links(&row.audit_id, &row.url),
            updated_at: row.published_at.timestamp(),
            server_url: row.url,
            audit_id: row.audit_id,
        };
        serde_json::to_writer(&mut *json, &rest).map_err(ApiError::internal)?;
        json.pop();
        json.push(b',');
        json.extend_from_slice(row.summary.trim_start_matches('{').as_bytes());
        Ok(())
    }

    pub fn audit(&self, mut row: AuditRow, with_flagged_text: bool) -> Result<Audit> {
        let marks = row.take_marks();
        let mut result = None;
        if let (Some(report), Some(finished_at), None) = (&row.report, row.finished_at, &row.withdrawn) {
            let report: Report = from_json(report)?;
            let (summary, grade_json) =
                if with_flagged_text { report } else { report.without_flagged_text() }.into_published();
            let standing =
                self.standing(&row.server_url, row.fresh_at.unwrap_or(finished_at), summary.rubric != RUBRIC, marks)?;
            result = Some(AuditResult { summary, standing, grade_json, recipe_md: row.recipe_md.unwrap_or_default() });
        }
        let lease_has_expired = row.status == Status::Running && row.claimable_at <= self.context.now;
        let note = match row.claimable_at {
            // This request may itself have let it go, after it began.
            at if row.status != Status::Queued || at <= Micros::now() => None,
            Micros::NEVER => Some(AWAITS_PAYMENT.into()),
            at => Some(format!(
                "This audit waits until {} UTC: its host asked for a pause, the day's storage is used up, or a runner failed.",
                at.timestamp().strftime("%F %R")
            )),
        };
        Ok(Audit {
            note,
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
            withdrawn: row.withdrawn,
            result,
        })
    }

    fn standing(&self, url: &str, fresh_at: Micros, outdated: bool, marks: Marks) -> Result<Standing> {
        let is_in = |list: &[String]| list.iter().any(|listed| listed == url);
        Ok(Standing {
            stale: fresh_at.is_stale(self.context.now),
            outdated,
            is_fixture: is_in(&self.fixtures),
            self_graded: is_in(&self.own),
            last_failure: marks.failure.map(|(audit_id, reason)| LastFailure { audit_id, reason }),
            confirmed_at: marks.confirmed_at.map(Micros::timestamp),
            catalog_changed: marks.previous.is_some(),
            previous: marks.previous.as_deref().map(from_json).transpose()?,
        })
    }
}

/// The release that a grade of this package belongs to.
pub fn release_of(id: &ServerId, summary: &Summary) -> Option<Package> {
    id.package()?.at(&summary.package.as_ref()?.version).ok()
}

/// What a reader should be told beside a grade, in sentences.
pub fn caveats(standing: &Standing) -> Vec<String> {
    let fixed = [
        (standing.stale, "This grade is over 30 days old."),
        (standing.outdated, "This grade is of an older rubric, so a new audit may give another."),
        (standing.is_fixture, "This is one of the operator's test servers."),
        (standing.self_graded, "This is the operator's own server."),
    ];
    let failure = standing.last_failure.iter().map(|failure| format!("A later audit failed: {}.", failure.reason));
    let change = standing.previous.iter().map(|was| {
        let version = was.version.as_ref().map(|version| format!("version {version}, ")).unwrap_or_default();
        format!(
            "Its catalog changed on {}. The grade before was {} {} ({version}{}).",
            was.changed_at.strftime("%F"),
            was.grade,
            was.score,
            was.basis
        )
    });
    failure
        .chain(change)
        .chain(fixed.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()))
        .collect()
}
