//! How a runner gets audits.

use std::time::Duration;

use axum::{Json, http::header, response::IntoResponse};
use doorman_api::{Capacity, Claim, Claims, Depth, ErrorBody, Lease, MAX_ATTEMPTS, Outcome, Readiness};
use doorman_grade::RUBRIC;
use doorman_safety::ServerId;

use crate::{
    context::Context,
    ending::{self, ABANDONED},
    error::{ApiError, Result, no_such_audit},
    extract::{Query, Runner},
    store::{Micros, Places, Queue, Requester, random_id},
};

const MAX_CLAIMS: u32 = 64;
/// Each takes up to three of a request's 50 queries. The rest come round again when their leases expire.
const MAX_ABANDONED: usize = 6;
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
/// A look at one queue takes two of a request's 50 queries.
const MOST_LOOKS_AT_QUEUES: usize = 24;
const MOST_LOOKS: usize = 12;

/// Claim queued audits, taking a lease on each
#[utoipa::path(get, path = "/api/pending", tag = "runner", security(("runner_token" = [])), params(Capacity),
    responses((status = 200, description = "The claimed audits, perhaps none", body = Claims), (status = "4XX", description = "Refused", body = ErrorBody)))]
#[worker::send]
pub async fn claim_audits(Runner(context): Runner, Query(capacity): Query<Capacity>) -> Result<impl IntoResponse> {
    let mut audits = Vec::new();
    for (queue, most) in queues_for(&context, &capacity)? {
        audits.extend(claim(&context, queue, places_of(&capacity).less(audits.len()).at_most(most)).await?);
    }
    let note = match (&capacity.model, context.config.probe_model()) {
        (Some(theirs), Some(ours)) if *theirs != ours => {
            Some(format!("its PROBE_MODEL is {ours}, so a runner with {theirs} gets no full audits"))
        }
        (Some(_), None) => Some("it has no PROBE_MODEL, so no runner gets full audits".into()),
        _ => None,
    };
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(Claims { audits, note })))
}

/// Wait up to 24 seconds for an audit that this runner could claim
///
/// It claims nothing, so a runner may hang up at any time.
#[utoipa::path(get, path = "/api/wait", tag = "runner", security(("runner_token" = [])), params(Capacity),
    responses((status = 200, description = "Whether there is one", body = Readiness), (status = "4XX", description = "Refused", body = ErrorBody)))]
#[worker::send]
pub async fn await_audits(Runner(context): Runner, Query(capacity): Query<Capacity>) -> Result<impl IntoResponse> {
    let answer = |is_ready| Ok(([(header::CACHE_CONTROL, "no-store")], Json(Readiness { is_ready })));
    let queues = queues_for(&context, &capacity)?;
    for _ in 0..MOST_LOOKS.min(MOST_LOOKS_AT_QUEUES / queues.len()) {
        for &(queue, most) in &queues {
            if !context.store.next_in_turn(queue, places_of(&capacity).at_most(most), Micros::now()).await?.is_empty() {
                return answer(true);
            }
        }
        worker::Delay::from(BETWEEN_LOOKS).await;
    }
    answer(false)
}

fn places_of(capacity: &Capacity) -> Places {
    let all = capacity.limit.unwrap_or(1).min(MAX_CLAIMS);
    Places { all, spare: capacity.spare.unwrap_or(0).min(all) }
}

/// In the order in which they are served, each with the most that the runner takes from it.
fn queues_for(context: &Context, capacity: &Capacity) -> Result<Vec<(Queue, u32)>> {
    if capacity.rubric.as_ref().is_some_and(|rubric| rubric != RUBRIC) {
        return Err(ApiError::invalid(format!(
            "this service grades by rubric {RUBRIC}; run a runner of the same release"
        )));
    }
    let has_the_model = capacity.model.is_some() && capacity.model == context.config.probe_model();
    let mut queues = vec![
        (Queue::Full, if has_the_model { MAX_CLAIMS } else { 0 }),
        (Queue::Package, capacity.packages.unwrap_or(0)),
        (Queue::Static, MAX_CLAIMS),
    ];
    queues.retain(|(_, most)| *most > 0);
    Ok(queues)
}

/// An audit that has used up its attempts is ended instead of being handed out.
async fn claim(context: &Context, queue: Queue, places: Places) -> Result<Vec<Claim>> {
    let (lease, lease_seconds) = (random_id()?, context.config.lease_seconds()?);
    let claimed =
        context.store.claim(queue, places, &lease, context.now, context.now.plus_seconds(lease_seconds)).await?;
    let (fresh, exhausted): (Vec<_>, Vec<_>) = claimed.into_iter().partition(|audit| audit.attempts <= MAX_ATTEMPTS);
    for audit in exhausted.into_iter().take(MAX_ABANDONED) {
        let progress = context.store.progress(&audit.id).await?.ok_or_else(no_such_audit)?;
        let outcome = Outcome::Failed { reason: ABANDONED.into(), our_fault: true };
        ending::end(context, &Lease { audit_id: audit.id, lease: lease.clone() }, &progress, &outcome, None).await?;
    }
    let mut graded_versions = vec![None; fresh.len()];
    if queue == Queue::Package && fresh.iter().any(|audit| audit.requester == Requester::Recheck) {
        let ids =
            fresh.iter().map(|audit| ServerId::parse(&audit.server_url)).collect::<std::result::Result<Vec<_>, _>>()?;
        let surveys = context.store.survey(&ids.iter().collect::<Vec<_>>()).await?;
        graded_versions = surveys
            .into_iter()
            .map(|survey| survey.version.filter(|_| survey.rubric.as_deref() == Some(RUBRIC)))
            .collect();
    }
    let claims = fresh.into_iter().zip(graded_versions).map(|(audit, version)| Claim {
        audit_id: audit.id,
        server_url: audit.server_url,
        depth: if queue == Queue::Full { Depth::Full } else { Depth::Static },
        lease: lease.clone(),
        lease_seconds,
        graded_version: version.filter(|_| audit.requester == Requester::Recheck),
    });
    Ok(claims.collect())
}
