//! Joins the API, the pages, `/mcp` and the OpenAPI documents, none of which knows of this.

use axum::{
    Router,
    body::Body,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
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
        .fallback(|headers, body| refuse(headers, body, ErrorCode::NotFound, "no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(|headers, body| {
            refuse(headers, body, ErrorCode::MethodNotAllowed, "this route does not take that method")
        })
}

async fn refuse(headers: HeaderMap, body: Body, code: ErrorCode, message: &str) -> Response {
    extract::discard(body).await;
    if headers.get(header::ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html")) {
        return pages::refusal(ApiError::new(code, "There is no page at this address."));
    }
    ApiError::new(code, message).into_response()
}
