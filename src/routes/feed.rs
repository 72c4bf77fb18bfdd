use axum::Json;
use doorman_api::{ErrorBody, Feed};
use jiff::Timestamp;
use serde::Deserialize;
use utoipa::IntoParams;

use super::views::Views;
use crate::{
    context::Context,
    error::{ApiError, Result},
    extract::Query,
    store::Micros,
};

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 200;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// An earlier `next_since`, or an RFC 3339 time or date. Only later rows are returned.
    since: Option<String>,
    /// How many rows: 50 unless this is a positive number, and at most 200.
    #[param(value_type = Option<u32>)]
    limit: Option<String>,
}

/// List graded servers, oldest grade first
///
/// Each server has one row, which moves to the end when it is graded again. Following `next_since` never skips or
/// repeats a grade.
#[utoipa::path(get, path = "/feed", tag = "grades", params(Page),
    responses(
        (status = 200, description = "One page", body = Feed),
        (status = 400, description = "`since` is not a time", body = ErrorBody),
    ))]
#[worker::send]
pub async fn get_feed(context: Context, Query(page): Query<Page>) -> Result<Json<Feed>> {
    let since = page.since.filter(|since| !since.is_empty()).map(|since| parse_cursor(&since)).transpose()?;
    let asked = page.limit.and_then(|limit| limit.parse::<u64>().ok()).filter(|&limit| limit > 0);
    let limit = asked.map_or(DEFAULT_LIMIT, |limit| limit.min(MAX_LIMIT.into()) as u32);

    let mut rows = context.store.published_after(since.unwrap_or(Micros(0)), limit + 1).await?;
    let has_more = rows.len() > limit as usize;
    rows.truncate(limit as usize);
    let next_since = rows.last().map(|row| row.published_at).or(since).map(|time| format!("{:.6}", time.timestamp()));
    let views = Views::new(&context)?;
    let candidates = rows.into_iter().map(|row| views.server(row)).collect::<Result<_>>()?;
    Ok(Json(Feed { candidates, next_since, has_more }))
}

fn parse_cursor(text: &str) -> Result<Micros> {
    let midnight = || format!("{text}T00:00:00Z").parse();
    let time = text.parse::<Timestamp>().or_else(|_| midnight());
    time.map(|time| Micros(time.as_microsecond()))
        .map_err(|_| ApiError::invalid("since: send an earlier `next_since`, or a time such as 2027-01-05T10:00:00Z"))
}
