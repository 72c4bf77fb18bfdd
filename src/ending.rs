//! What becomes of an audit whose result has been accepted.

use doorman_api::{ErrorCode, Lease, Outcome, Summary};
use doorman_grade::Score;
use doorman_safety::ServerId;

use crate::{
    badge,
    context::Context,
    error::{ApiError, Result},
    store::{Ending, Progress, Requester, Shown},
};

pub const ABANDONED: &str = "the audit was claimed three times, and no runner finished it";
/// A bought audit is run again this often, after 1, 4, 16, 64 and 256 leases' time. After that it is owed.
const MOST_RERUNS: u32 = 5;

/// `tape_sha256` is the hash of the uploaded tape, if that is to be kept. False when the lease is lost.
pub async fn end(
    context: &Context,
    lease: &Lease,
    progress: &Progress,
    outcome: &Outcome,
    tape_sha256: Option<&str>,
) -> Result<bool> {
    let was_let_down = progress.requester.is_bought() && matches!(outcome, Outcome::Failed { our_fault: true, .. });
    if was_let_down && progress.reruns < MOST_RERUNS {
        let wait = context.config.lease_seconds()? * 4u32.pow(progress.reruns);
        return context.store.rerun(lease, context.now.plus_seconds(wait)).await;
    }
    let observation = observation(outcome);
    let id = ServerId::parse(&progress.server_url)?;
    let same_as =
        match outcome {
            Outcome::Unchanged { version } => {
                let survey = context.store.survey(&[&id]).await?.pop().unwrap_or_default();
                let shown = survey.audit_id.filter(|_| survey.version.as_ref() == Some(version));
                Some(shown.ok_or_else(|| {
                    ApiError::new(ErrorCode::ResultRejected, "that is not the version that is graded")
                })?)
            }
            // A package is audited again only for a new version or rubric.
            Outcome::Graded { .. } if id.package().is_some() => None,
            _ if progress.requester == Requester::Recheck => {
                let latest = context.store.latest_audit(&id).await?;
                latest.filter(|latest| latest.observation.as_ref() == Some(&observation)).map(|latest| latest.audit_id)
            }
            _ => None,
        };
    let rows = rows_of_outcome(&id, outcome);
    let ending = Ending {
        lease,
        outcome,
        tape: tape_sha256.zip(progress.last_position),
        observation: &observation,
        same_as: same_as.as_deref(),
        rows: &rows,
        // An audit that was itself owed leaves no new debt, or one payment could keep a model busy for ever.
        is_owed: was_let_down && (progress.payment_id.is_some() || progress.requester == Requester::Gateway),
        // A fault of ours says nothing about the server, unless the server may be what stops the runners.
        marks_server: !matches!(outcome, Outcome::Failed { reason, our_fault: true } if reason != ABANDONED),
        now: context.now,
    };
    let is_finished = context.store.finish(ending).await?;
    for row in &rows {
        badge::forget(&row.url);
    }
    Ok(is_finished)
}

/// A package's grade is its version's, and the package's own only if that version is its latest. So nobody can make a
/// package look better or worse by asking for an old version.
fn rows_of_outcome(id: &ServerId, outcome: &Outcome) -> Vec<Shown> {
    let own = Shown { url: id.to_string(), yields: false };
    let (version, is_latest) = match outcome {
        Outcome::Graded { report, is_latest, .. } => {
            (report.summary.package.as_ref().map(|release| &release.version), *is_latest)
        }
        Outcome::Unchanged { version } => (Some(version), true),
        Outcome::Failed { .. } => (None, false),
    };
    let other = id.package().zip(version).and_then(|(package, version)| match package.version() {
        Some(_) => Some(Shown { url: package.latest().url(), yields: !is_latest }),
        None => Some(Shown { url: package.at(version).ok()?.url(), yields: false }),
    });
    [own].into_iter().chain(other).collect()
}

/// The rows that show this server's grade: none, its own, or those of a package and of its latest version.
pub async fn rows_of_grade(context: &Context, id: ServerId) -> Result<Vec<ServerId>> {
    let whole = id.without_version();
    let [own, of_whole] = &context.store.survey(&[&id, &whole]).await?[..] else { return Ok(Vec::new()) };
    let other = id.package().zip(own.version.as_ref()).and_then(|(package, version)| match package.version() {
        Some(_) => (of_whole.version == own.version).then_some(whole),
        None => package.at(version).ok().map(ServerId::Package),
    });
    Ok(own.audit_id.as_ref().map(|_| id.clone()).into_iter().chain(other).collect())
}

/// All of an outcome that does not depend on a model. Migration 2 spells it the same way.
fn observation(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Failed { reason, .. } => reason.clone(),
        Outcome::Unchanged { version } => version.clone(),
        Outcome::Graded { report, .. } => {
            let Summary { rubric, fingerprint, grade, .. } = &report.summary;
            let static_layer = grade.layers.static_pct.map_or(0, Score::hundredths);
            format!("{rubric} {fingerprint} {static_layer} {}", grade.hard_fail.as_deref().unwrap_or_default())
        }
    }
}
