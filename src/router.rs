//! Joins the API, the pages, `/mcp` and the OpenAPI documents, none of which knows of this.

use axum::{
    Router,
    body::Body,
    routing::{get, post},
};
use doorman_api::ErrorCode;

use crate::{error::ApiError, extract, mcp, openapi, pages, routes};

pub fn router() -> Router {
    Router::from(routes::public().merge(routes::control()))
        .merge(pages::router())
        .route("/mcp", post(mcp::serve))
        .route("/openapi.json", get(openapi::serve_3_1))
        .route("/openapi-3.0.json", get(openapi::serve_3_0))
        .route("/badge/{file}", get(routes::get_badge_file))
        .fallback(|body| refuse(body, ErrorCode::NotFound, "no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(|body| {
            refuse(body, ErrorCode::MethodNotAllowed, "this route does not take that method")
        })
}

async fn refuse(body: Body, code: ErrorCode, message: &str) -> ApiError {
    extract::discard(body).await;
    ApiError::new(code, message)
}
