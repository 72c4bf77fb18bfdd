use axum::{
    Json,
    body::Body,
    http::{HeaderMap, StatusCode},
};
use doorman_api::{AuditRef, ErrorBody, GradeRequest, Price, Queued, ServerUrl};
use utoipa::ToSchema;

use crate::{
    context::Context,
    error::{ApiError, Result},
    extract,
};

const MAX_BODY_BYTES: usize = 256 * 1024;
const MAX_SERVERS: usize = 100;
const MAX_OWNER_BYTES: usize = 128;

/// One server, or a list of 1 to 100.
#[derive(ToSchema, serde::Serialize)]
#[serde(untagged)]
pub enum GradeRequests {
    One(GradeRequest),
    Many(Vec<GradeRequest>),
}

/// Queue an audit of one or more MCP servers
///
/// Answers at once with an audit id for each server, never with a provisional grade. Fetch `audit_url` until its
/// `status` is `done` or `failed`. A server that is already queued or running gets the same audit. If any URL is
/// refused, nothing is queued.
#[utoipa::path(post, path = "/grade", tag = "grades", request_body = GradeRequests,
    params(("x-owner" = Option<String>, Header, max_length = 128,
        description = "A public label that groups servers under `/allowlist/{owner}`. The default is `anonymous`.")),
    responses(
        (status = 202, description = "The audits are queued", body = Queued),
        (status = 400, description = "The body or a URL is refused; the message says why", body = ErrorBody),
        (status = 413, description = "The body is over 256 KiB", body = ErrorBody),
    ))]
#[worker::send]
pub async fn request_audit(context: Context, headers: HeaderMap, body: Body) -> Result<(StatusCode, Json<Queued>)> {
    let text = extract::text(body, MAX_BODY_BYTES).await?;
    // The shape is chosen first, so that an error can name the field rather than "no variant matched".
    let requests = if text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).starts_with('[') {
        GradeRequests::Many(extract::json(&text)?)
    } else {
        GradeRequests::One(extract::json(&text)?)
    };
    let urls = urls(&context, requests)?;
    let depth = context.config.audit_depth()?;
    let open = context.store.enqueue(&urls, depth, owner(&headers)?, context.now).await?;
    let audits = open.into_iter().map(|audit| AuditRef {
        links: context.links(&audit.id, &audit.server_url),
        audit_id: audit.id,
        server_url: audit.server_url,
        status: audit.status,
        depth,
    });
    Ok((StatusCode::ACCEPTED, Json(Queued { audits: audits.collect() })))
}

/// Get the price of an audit
///
/// Reading grades, tapes, the feed and badges is always free.
#[utoipa::path(get, path = "/price", tag = "grades", responses((status = 200, description = "The price", body = Price)))]
pub async fn get_price() -> Json<Price> {
    Json(Price { payment_required: false, price_usdc: 0.0 })
}

fn urls(context: &Context, requests: GradeRequests) -> Result<Vec<ServerUrl>> {
    match requests {
        GradeRequests::One(request) => Ok(vec![context.auditable_url(&request.url).map_err(|error| error.at("url"))?]),
        GradeRequests::Many(requests) if (1..=MAX_SERVERS).contains(&requests.len()) => {
            let check = |(index, request): (usize, &GradeRequest)| {
                context.auditable_url(&request.url).map_err(|error| error.at(format_args!("[{index}].url")))
            };
            requests.iter().enumerate().map(check).collect()
        }
        GradeRequests::Many(_) => Err(ApiError::invalid(format!("send from 1 to {MAX_SERVERS} servers"))),
    }
}

fn owner(headers: &HeaderMap) -> Result<&str> {
    let Some(label) = headers.get("x-owner").filter(|label| !label.is_empty()) else { return Ok("anonymous") };
    let label = str::from_utf8(label.as_bytes()).ok().filter(|label| label.len() <= MAX_OWNER_BYTES);
    label.ok_or_else(|| ApiError::invalid(format!("x-owner must be text of at most {MAX_OWNER_BYTES} bytes")))
}
