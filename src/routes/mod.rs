//! One file for each resource. Registering a handler adds both its route and its OpenAPI entry.

mod allowlist;
mod audits;
mod badge;
mod control;
mod feed;
mod queue;
mod transcripts;
mod views;

use axum::{Json, Router, routing::get};
use doorman_api::ErrorCode;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{error::ApiError, openapi};

pub fn router() -> Router {
    Router::from(public().merge(control()))
        .route("/openapi.json", get(|| async { Json(openapi::public()) }))
        .fallback(|| async { ApiError::new(ErrorCode::NotFound, "no such route; /openapi.json lists them") })
        .method_not_allowed_fallback(|| async {
            ApiError::new(ErrorCode::MethodNotAllowed, "this route does not take that method")
        })
}

pub fn public() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(queue::request_audit, audits::get_grade))
        .routes(routes!(audits::get_audit))
        .routes(routes!(transcripts::get_transcripts))
        .routes(routes!(feed::get_feed))
        .routes(routes!(queue::get_price))
        .routes(routes!(badge::get_badge))
        .routes(routes!(allowlist::get_allowlist))
}

pub fn control() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(control::claim_audits))
        .routes(routes!(control::renew_lease))
        .routes(routes!(control::release_lease))
        .routes(routes!(control::upload_chunk))
        .routes(routes!(control::post_result))
}
