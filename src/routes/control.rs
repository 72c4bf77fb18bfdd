//! The runners' control plane.

use axum::{
    Json,
    body::Body,
    http::{StatusCode, header},
    response::IntoResponse,
};
use doorman_api::{
    Claim, Claims, Depth, ErrorBody, ErrorCode, Lease, MAX_ATTEMPTS, MAX_CHUNK_BYTES, MAX_CHUNKS, MAX_RESULT_BYTES,
    Outcome, Status, Submission, Summary,
};
use doorman_grade::RUBRIC;
use doorman_safety::ServerId;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    context::Context,
    ending::{self, ABANDONED},
    error::{ApiError, Result, no_such_audit},
    evidence::{RunningHash, check_report},
    extract::{self, Query, Runner},
    store::{Progress, Queue, Requester, random_id},
    views::release_of,
};

const MAX_CLAIMS: u32 = 64;
/// Each takes up to three of a request's 50 queries. The rest come round again when their leases expire.
const MAX_ABANDONED: usize = 6;
const MAX_LEASE_BYTES: usize = 1024;
/// These two are stored again in the server's row, and read for every row of the feed.
const MAX_SUMMARY_BYTES: usize = 64 * 1024;
const MAX_REASON_BYTES: usize = 4096;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Capacity {
    /// How many audits to claim: 1 by default, and at most 64.
    limit: Option<u32>,
    /// The runner's model. Full audits go only to a runner that names the operator's.
    model: Option<String>,
    /// The runner's rubric. One whose results would be refused gets no audits.
    rubric: Option<String>,
    /// How many of them may be packages: none by default.
    packages: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ChunkPlace {
    audit_id: String,
    lease: String,
    /// From 0, without gaps.
    position: u32,
}

/// Claim queued audits, taking a lease on each
#[utoipa::path(get, path = "/api/pending", tag = "runner", security(("runner_token" = [])), params(Capacity),
    responses((status = 200, description = "The claimed audits, perhaps none", body = Claims), (status = "4XX", description = "Refused", body = ErrorBody)))]
#[worker::send]
pub async fn claim_audits(Runner(context): Runner, Query(capacity): Query<Capacity>) -> Result<impl IntoResponse> {
    if capacity.rubric.is_some_and(|rubric| rubric != RUBRIC) {
        return Err(ApiError::invalid(format!(
            "this service grades by rubric {RUBRIC}; run a runner of the same release"
        )));
    }
    let limit = capacity.limit.unwrap_or(1).min(MAX_CLAIMS);
    let mut audits = Vec::new();
    if capacity.model.is_some() && capacity.model == context.config.probe_model() {
        audits = claim(&context, Queue::Full, limit).await?;
    }
    let packages = capacity.packages.unwrap_or(0).min(limit - audits.len() as u32);
    audits.extend(claim(&context, Queue::Package, packages).await?);
    audits.extend(claim(&context, Queue::Static, limit - audits.len() as u32).await?);
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(Claims { audits })))
}

/// An audit that has used up its attempts is ended instead of being handed out.
async fn claim(context: &Context, queue: Queue, limit: u32) -> Result<Vec<Claim>> {
    let (lease, lease_seconds) = (random_id()?, context.config.lease_seconds()?);
    let claimed =
        context.store.claim(queue, limit, &lease, context.now, context.now.plus_seconds(lease_seconds)).await?;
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

/// Extend a lease by its full length
#[utoipa::path(post, path = "/api/renew", tag = "runner", security(("runner_token" = [])), request_body = Lease,
    responses((status = 204, description = "Renewed"), (status = "4XX", description = "Refused; 409 if the lease is lost", body = ErrorBody)))]
#[worker::send]
pub async fn renew_lease(Runner(context): Runner, body: Body) -> Result<StatusCode> {
    let lease = extract::json(&extract::text(body, MAX_LEASE_BYTES).await?)?;
    done_if_held(context.store.renew(&lease, context.now.plus_seconds(context.config.lease_seconds()?)).await?)
}

/// Give an audit back to the queue
#[utoipa::path(post, path = "/api/release", tag = "runner", security(("runner_token" = [])), request_body = Lease,
    responses((status = 204, description = "Queued again"), (status = "4XX", description = "Refused; 409 if the lease is lost", body = ErrorBody)))]
#[worker::send]
pub async fn release_lease(Runner(context): Runner, body: Body) -> Result<StatusCode> {
    let lease = extract::json(&extract::text(body, MAX_LEASE_BYTES).await?)?;
    done_if_held(context.store.release(&lease).await?)
}

/// Upload the next chunk of a tape
///
/// A chunk is UTF-8 text of at most 512 KiB, and a tape has at most 48. Sending a chunk again changes nothing.
#[utoipa::path(put, path = "/api/tape", tag = "runner", security(("runner_token" = [])), params(ChunkPlace),
    request_body(content = String, content_type = "text/plain"),
    responses((status = 204, description = "Stored"), (status = "4XX", description = "Refused", body = ErrorBody)))]
#[worker::send]
pub async fn upload_chunk(Runner(context): Runner, Query(place): Query<ChunkPlace>, body: Body) -> Result<StatusCode> {
    let chunk = extract::text(body, MAX_CHUNK_BYTES).await?;
    let (lease, position) = (Lease { audit_id: place.audit_id, lease: place.lease }, place.position);
    if position >= MAX_CHUNKS {
        return Err(ApiError::new(ErrorCode::BodyTooLarge, format!("a tape has at most {MAX_CHUNKS} chunks")));
    }
    let hash = match position.checked_sub(1) {
        None => admit_tape(&context, &lease).await.map(|()| Some(RunningHash::default()))?,
        Some(previous) => {
            context.store.hash_state(&lease, previous).await?.and_then(|state| RunningHash::restore(&state))
        }
    };
    if let Some(hash) = hash
        && context.store.put_chunk(&lease, position, &hash.state_after(&chunk), &chunk).await?
    {
        return Ok(StatusCode::NO_CONTENT);
    }
    let progress = context.store.progress(&lease.audit_id).await?.ok_or_else(no_such_audit)?;
    done_if_held(progress.status == Status::Running && progress.lease == Some(lease.lease))?;
    Err(ApiError::new(ErrorCode::ChunkConflict, "the chunk before this one is missing, or this position holds another"))
}

/// Once the day's storage is used up, free static audits wait for the next. A tape that has been begun is finished.
async fn admit_tape(context: &Context, lease: &Lease) -> Result<()> {
    let progress = context.store.progress(&lease.audit_id).await?.ok_or_else(no_such_audit)?;
    if progress.depth == Depth::Full || progress.last_position.is_some() {
        return Ok(());
    }
    let room = context.require_storage(progress.requester).await;
    if room.as_ref().is_err_and(|error| error.detail.code == ErrorCode::StorageUsedUp) {
        context.store.defer(lease, progress.requester, context.now.next_midnight()).await?;
    }
    room
}

/// End an audit with a report or a failure
///
/// The service checks the tape's hash and recomputes the score. Posting again under the same lease changes nothing.
#[utoipa::path(post, path = "/api/result", tag = "runner", security(("runner_token" = [])), request_body = Submission,
    responses((status = 204, description = "Recorded"),
        (status = "4XX", description = "Refused; 409 if the lease is lost, 422 if the evidence or score is wrong", body = ErrorBody)))]
#[worker::send]
pub async fn post_result(Runner(context): Runner, body: Body) -> Result<StatusCode> {
    let Submission { audit_id, lease, evidence_sha256, outcome } =
        extract::json(&extract::text(body, MAX_RESULT_BYTES).await?)?;
    let lease = Lease { audit_id, lease };
    let progress = context.store.progress(&lease.audit_id).await?.ok_or_else(no_such_audit)?;
    done_if_held(progress.lease.as_ref() == Some(&lease.lease))?;
    if progress.status != Status::Running {
        return Ok(StatusCode::NO_CONTENT);
    }

    let uploaded = progress.hash_state.as_deref().and_then(RunningHash::restore).map(RunningHash::finish);
    let hash_is_right = match &outcome {
        Outcome::Graded { report, .. } => {
            evidence_sha256 == uploaded && uploaded.as_ref() == Some(&report.summary.evidence_sha256)
        }
        Outcome::Failed { .. } | Outcome::Unchanged { .. } => evidence_sha256.is_none() || evidence_sha256 == uploaded,
    };
    if !hash_is_right {
        return Err(ApiError::new(ErrorCode::EvidenceMismatch, "evidence_sha256 is not the hash of the uploaded tape"));
    }
    check_outcome(&outcome, &progress, context.config.probe_model().as_deref())
        .map_err(|reason| ApiError::new(ErrorCode::ResultRejected, reason))?;

    if ending::end(&context, &lease, &progress, &outcome, evidence_sha256.as_deref()).await? {
        return Ok(StatusCode::NO_CONTENT);
    }
    // A copy of this request may have got there first, which leaves the lease in place.
    done_if_held(context.store.progress(&lease.audit_id).await?.is_some_and(|now| now.lease == Some(lease.lease)))
}

fn check_outcome(outcome: &Outcome, progress: &Progress, probe_model: Option<&str>) -> std::result::Result<(), String> {
    match outcome {
        Outcome::Failed { reason, .. } if reason.len() > MAX_REASON_BYTES => {
            Err(format!("the reason is over {MAX_REASON_BYTES} bytes"))
        }
        Outcome::Failed { .. } | Outcome::Unchanged { .. } => Ok(()),
        Outcome::Graded { report, .. } if !is_of_what_was_asked(&report.summary, &progress.server_url) => {
            Err("a package's grade names the version that was asked for, and no other grade names one".into())
        }
        Outcome::Graded { report, .. } => match serde_json::to_vec(&report.summary) {
            Ok(summary) if summary.len() <= MAX_SUMMARY_BYTES => check_report(report, progress.depth, probe_model),
            _ => Err(format!("the summary is over {MAX_SUMMARY_BYTES} bytes")),
        },
    }
}

fn is_of_what_was_asked(summary: &Summary, server_url: &str) -> bool {
    match ServerId::parse(server_url) {
        Ok(ref id @ ServerId::Package(ref wanted)) => {
            release_of(id, summary).is_some_and(|release| release.pinned().is_some() && wanted.admits(&release))
        }
        _ => summary.package.is_none(),
    }
}

fn done_if_held(is_held: bool) -> Result<StatusCode> {
    let lost = || ApiError::new(ErrorCode::LeaseLost, "this audit is no longer held under that lease");
    is_held.then_some(StatusCode::NO_CONTENT).ok_or_else(lost)
}
