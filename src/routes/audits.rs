use axum::Json;
use doorman_api::{Audit, ErrorBody, ErrorCode};
use doorman_safety::ServerId;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    context::Context,
    error::{ApiError, Result, no_such_audit},
    extract::{Path, Query},
    views::Views,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Lookup {
    /// The server's URL in any spelling, or its package: `npm:NAME[@VERSION]`, `pip:NAME[==VERSION]` or a package URL.
    #[param(example = "https://mcp.example.com/mcp")]
    pub server: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Detail {
    /// Quote the server's text even where it is hostile or suspect. This is for people; an agent should leave it off.
    #[serde(default)]
    excerpts: bool,
}

/// Get the current grade of an MCP server
///
/// Free, and starts no audit. A 404 means that the server has no grade, not that it is safe; `request_audit` gets one.
/// `basis` says what the grade rests on, and `hard_fail` why a server must not be used.
#[utoipa::path(get, path = "/grade", tag = "grades", params(Lookup, Detail),
    responses(
        (status = 200, description = "The audit whose grade is shown", body = Audit),
        (status = 400, description = "The URL is missing or refused", body = ErrorBody),
        (status = 404, description = "The server has no grade", body = ErrorBody),
    ))]
#[worker::send]
pub async fn get_grade(
    context: Context,
    Query(lookup): Query<Lookup>,
    Query(detail): Query<Detail>,
) -> Result<Json<Audit>> {
    let url = ServerId::parse(&lookup.server)?;
    let Some(row) = context.store.shown_audit(&url).await? else {
        // Told only to queue an audit, an agent would pay for the same failure again and again.
        let advice = match context.store.latest_audit(&url).await?.and_then(|latest| latest.failure) {
            Some(failure) => format!("its last audit failed: {failure}"),
            None => "POST /grade queues an audit".into(),
        };
        return Err(ApiError::new(ErrorCode::NotGraded, format!("this server has no grade; {advice}")));
    };
    if let Some(reason) = &row.withdrawn {
        return Err(ApiError::new(
            ErrorCode::NotGraded,
            format!("the operator withdrew this server's grade: {reason}"),
        ));
    }
    Ok(Json(Views::new(&context)?.audit(row, detail.excerpts)?))
}

/// Get an audit's status, and its grade and findings once it is done
///
/// Free. While `status` is `queued` or `running` there is no grade yet. A static audit takes seconds, and a full one
/// minutes.
#[utoipa::path(get, path = "/grade/{id}", tag = "grades",
    params(("id" = String, Path, description = "The `audit_id` that `request_audit` gave"), Detail),
    responses(
        (status = 200, description = "The audit", body = Audit),
        (status = 400, description = "A parameter is malformed", body = ErrorBody),
        (status = 404, description = "There is no such audit", body = ErrorBody),
    ))]
#[worker::send]
pub async fn get_audit(context: Context, Path(id): Path<String>, Query(detail): Query<Detail>) -> Result<Json<Audit>> {
    let row = context.store.audit(&id).await?.ok_or_else(no_such_audit)?;
    Ok(Json(Views::new(&context)?.audit(row, detail.excerpts)?))
}
