//! What a runner does with an audit that it holds.

use axum::{body::Body, http::StatusCode};
use doorman_api::{
    Depth, ErrorBody, ErrorCode, Lease, MAX_CHUNK_BYTES, MAX_CHUNKS, MAX_RESULT_BYTES, Outcome, Pause, Status,
    Submission, Summary,
};
use doorman_safety::ServerId;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    context::Context,
    ending,
    error::{ApiError, Result, no_such_audit},
    evidence::{RunningHash, check_report},
    extract::{self, Query, Runner},
    store::Progress,
    views::release_of,
};

/// One tenant of a shared host must not shut the others out for long.
const LONGEST_PAUSE_SECONDS: u32 = 3600;
const MAX_LEASE_BYTES: usize = 1024;
/// These two are stored again in the server's row, and read for every row of the feed.
const MAX_SUMMARY_BYTES: usize = 64 * 1024;
const MAX_REASON_BYTES: usize = 4096;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ChunkPlace {
    audit_id: String,
    lease: String,
    /// From 0, without gaps.
    position: u32,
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

/// Hold the other audits of this one's host, which has sent `Retry-After`
#[utoipa::path(post, path = "/api/pause", tag = "runner", security(("runner_token" = [])), request_body = Pause,
    responses((status = 204, description = "Held, for at most an hour"), (status = "4XX", description = "Refused", body = ErrorBody)))]
#[worker::send]
pub async fn pause_host(Runner(context): Runner, body: Body) -> Result<StatusCode> {
    let Pause { lease, seconds } = extract::json(&extract::text(body, MAX_LEASE_BYTES).await?)?;
    context.store.pause_host(&lease, context.now.plus_seconds(seconds.min(LONGEST_PAUSE_SECONDS))).await?;
    Ok(StatusCode::NO_CONTENT)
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
