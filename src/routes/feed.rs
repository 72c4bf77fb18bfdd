use axum::{http::header, response::IntoResponse};
use doorman_api::{ErrorBody, Feed, Withdrawal};
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use crate::{
    context::Context,
    error::Result,
    extract::{Query, cursor},
    limits::Rate,
    store::Micros,
    views::Views,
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
    /// Also give a row for each graded version of a package, under a package URL with that version.
    #[serde(default)]
    versions: bool,
}

/// List graded servers, oldest grade first
///
/// Each server or package has one row, which moves to the end when it is graded again. Following `next_since` never skips or
/// repeats a grade. A row with `catalog_changed` gives the grade from before the change as `previous`.
#[utoipa::path(get, path = "/feed", tag = "grades", params(Page),
    responses(
        (status = 200, description = "One page", body = Feed),
        (status = 400, description = "`since` is not a time", body = ErrorBody),
        (status = 429, description = "Too many requests", body = ErrorBody),
    ))]
#[worker::send]
pub async fn get_feed(context: Context, Query(page): Query<Page>) -> Result<impl IntoResponse> {
    let since = cursor("since", page.since)?;
    let asked = page.limit.and_then(|limit| limit.parse::<u64>().ok()).filter(|&limit| limit > 0);
    let limit = asked.map_or(DEFAULT_LIMIT, |limit| limit.min(MAX_LIMIT.into()) as u32);

    context.limit(Rate::BulkReads).await?;
    let mut rows = context.store.published_after(since.unwrap_or(Micros(0)), limit + 1, page.versions).await?;
    let has_more = rows.len() > limit as usize;
    rows.truncate(limit as usize);
    let next_since = rows.last().map(|row| row.published_at).or(since).map(|time| time.to_string());
    let (views, mut withdrawn) = (Views::new(&context)?, Vec::new());
    let mut body = Vec::with_capacity(rows.iter().map(|row| row.summary.len() + 1024).sum());
    body.extend_from_slice(br#"{"candidates":["#);
    for mut row in rows {
        if let Some(reason) = row.withdrawn.take() {
            withdrawn.push(Withdrawal { server_url: row.url, audit_id: row.audit_id, reason });
        } else {
            views.write_server(row, &mut body)?;
            body.push(b',');
        }
    }
    body.pop_if(|last| *last == b',');
    let rest = json!({"withdrawn": withdrawn, "next_since": next_since, "has_more": has_more}).to_string();
    body.extend_from_slice(rest.replacen('{', "],", 1).as_bytes());
    Ok(([(header::CONTENT_TYPE, "application/json")], body))
}
