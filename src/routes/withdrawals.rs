use axum::{body::Body, http::StatusCode};
use doorman_api::{ErrorBody, ErrorCode, Withdraw};
use doorman_safety::ServerId;

use super::audits::Lookup;
use crate::{
    badge,
    context::Context,
    ending,
    error::{ApiError, Result},
    extract::{self, Operator, Query},
};

const MAX_BODY_BYTES: usize = 8192;

/// Withdraw a server's grade
///
/// It stays withdrawn while later audits come to the same result. Its tape stays public.
#[utoipa::path(post, path = "/api/withdrawal", tag = "operator", security(("operator_token" = [])), request_body = Withdraw,
    responses((status = 204, description = "Withdrawn"), (status = "4XX", description = "Refused", body = ErrorBody)))]
#[worker::send]
pub async fn withdraw_grade(Operator(context): Operator, body: Body) -> Result<StatusCode> {
    let Withdraw { server_url, reason } = extract::json(&extract::text(body, MAX_BODY_BYTES).await?)?;
    if reason.trim().is_empty() {
        return Err(ApiError::invalid("reason: say why, for those who relied on the grade"));
    }
    set(&context, &server_url, Some(reason.trim())).await
}

/// Show a withdrawn grade again
#[utoipa::path(delete, path = "/api/withdrawal", tag = "operator", security(("operator_token" = [])), params(Lookup),
    responses((status = 204, description = "Shown again"), (status = "4XX", description = "Refused", body = ErrorBody)))]
#[worker::send]
pub async fn reinstate_grade(Operator(context): Operator, Query(lookup): Query<Lookup>) -> Result<StatusCode> {
    set(&context, &lookup.server, None).await
}

async fn set(context: &Context, url: &str, reason: Option<&str>) -> Result<StatusCode> {
    let ids = ending::rows_of_grade(context, ServerId::parse(url)?).await?;
    if ids.is_empty() {
        return Err(ApiError::new(ErrorCode::NotGraded, "this server has no grade"));
    }
    context.store.set_withdrawn(&ids, reason, context.now).await?;
    for id in ids {
        badge::forget(&id.to_string());
    }
    Ok(StatusCode::NO_CONTENT)
}
