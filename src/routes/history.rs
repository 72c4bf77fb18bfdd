use axum::Json;
use doorman_api::{ErrorBody, History};
use doorman_safety::ServerId;
use serde::Deserialize;
use utoipa::IntoParams;

use super::audits::Lookup;
use crate::{
    context::Context,
    error::Result,
    extract::{Query, cursor},
    limits::Rate,
    store::Micros,
};

const PAGE: u32 = 50;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// An earlier `next_before`.
    before: Option<String>,
}

/// List the past audits of an MCP server, newest first
///
/// Shows whether its grade or its catalog has changed. A new `fingerprint` means that what it advertises changed.
#[utoipa::path(get, path = "/history", tag = "grades", params(Lookup, Page),
    responses(
        (status = 200, description = "Up to 50 audits", body = History),
        (status = 400, description = "A parameter is missing or malformed", body = ErrorBody),
        (status = 429, description = "Too many requests", body = ErrorBody),
    ))]
#[worker::send]
pub async fn get_history(
    context: Context,
    Query(lookup): Query<Lookup>,
    Query(page): Query<Page>,
) -> Result<Json<History>> {
    let (url, before) = (ServerId::parse(&lookup.server)?, cursor("before", page.before)?);
    context.limit(Rate::BulkReads).await?;
    let rows = context.store.history(&url, before.unwrap_or(Micros::NEVER), PAGE).await?;
    let next_before = rows.get(PAGE as usize - 1).map(|row| row.finished_at.to_string());
    Ok(Json(History { audits: rows.into_iter().map(Into::into).collect(), next_before }))
}
