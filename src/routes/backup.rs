//! The operator's backup. `wrangler d1 export` refuses a database that has a search index.

use axum::{Json, body::Body, http::header, response::IntoResponse};
use doorman_api::{ErrorBody, MOST_RESTORED_ROWS, Rows};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    error::{ApiError, Result},
    extract::{self, Operator, Query},
};

/// A page ends with the row that takes it past a megabyte, and JSON can spell a byte in six.
const MAX_PAGE_BYTES: usize = 16 << 20;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Place {
    /// The last page's `next_after`.
    after: Option<String>,
}

/// Read the next page of a backup
#[utoipa::path(get, path = "/api/backup", tag = "operator", security(("operator_token" = [])), params(Place),
    responses((status = 200, description = "Rows of one table", body = Rows), (status = "4XX", description = "Refused", body = ErrorBody)))]
#[worker::send]
pub async fn read_rows(Operator(context): Operator, Query(place): Query<Place>) -> Result<impl IntoResponse> {
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(context.store.backup_page(place.after.as_deref()).await?)))
}

/// Restore up to 40 rows of a backup
///
/// Those of `audits` must come first. A row that is there already is left as it is.
#[utoipa::path(post, path = "/api/backup", tag = "operator", security(("operator_token" = [])), request_body = Rows,
    responses((status = 200, description = "How many were added", body = usize), (status = "4XX", description = "Refused", body = ErrorBody)))]
#[worker::send]
pub async fn restore_rows(Operator(context): Operator, body: Body) -> Result<Json<usize>> {
    let page: Rows = extract::json(&extract::text(body, MAX_PAGE_BYTES).await?)?;
    if page.rows.len() > MOST_RESTORED_ROWS {
        return Err(ApiError::invalid(format!("send at most {MOST_RESTORED_ROWS} rows")));
    }
    Ok(Json(context.store.restore(&page).await?))
}
