//! What becomes of an audit whose result has been accepted.

use doorman_api::{Lease, Outcome, Summary};
use doorman_grade::Score;

use crate::{
    badge,
    context::Context,
    error::Result,
    store::{Ending, Progress, Requester},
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
    let latest = match progress.requester {
        Requester::Recheck => context.store.latest_audit(&progress.server_url).await?,
        _ => None,
    };
    let same_as =
        latest.filter(|latest| latest.observation.as_ref() == Some(&observation)).map(|latest| latest.audit_id);
    let ending = Ending {
        lease,
        outcome,
        tape: tape_sha256.zip(progress.last_position),
        observation: &observation,
        same_as: same_as.as_deref(),
        // An audit that was itself owed leaves no new debt, or one payment could keep a model busy for ever.
        is_owed: was_let_down && (progress.payment_id.is_some() || progress.requester == Requester::Gateway),
        // A fault of ours says nothing about the server, unless the server may be what stops the runners.
        marks_server: !matches!(outcome, Outcome::Failed { reason, our_fault: true } if reason != ABANDONED),
        now: context.now,
    };
    let is_finished = context.store.finish(ending).await?;
    badge::forget(&progress.server_url);
    Ok(is_finished)
}

/// All of an outcome that does not depend on a model. Migration 2 spells it the same way.
fn observation(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Failed { reason, .. } => reason.clone(),
        Outcome::Graded { report, .. } => {
            let Summary { rubric, fingerprint, grade, .. } = &report.summary;
            let static_layer = grade.layers.static_pct.map_or(0, Score::hundredths);
            format!("{rubric} {fingerprint} {static_layer} {}", grade.hard_fail.as_deref().unwrap_or_default())
        }
    }
}
