//! The scorecard service. It queues audits, checks and stores what runners send, and publishes grades.
//! It never contacts an MCP server and never runs the rules.

mod badge;
mod config;
mod context;
mod error;
mod evidence;
mod extract;
pub mod openapi;
mod probe_runs;
mod routes;
mod store;

use std::cell::LazyCell;

use axum::{
    Router,
    body::{Body, HttpBody},
    http::{HeaderValue, StatusCode, header},
};
use tower_service::Service;
use worker::{Env, HttpRequest, ResponseBuilder, event};

thread_local! {
    static ROUTER: LazyCell<Router> = LazyCell::new(routes::router);
}

#[event(fetch)]
async fn fetch(mut request: HttpRequest, env: Env, _: worker::Context) -> worker::Result<worker::Response> {
    request.extensions_mut().insert(env);
    let mut response = ROUTER.with(|router| Router::clone(router)).call(request).await?;
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    to_worker_response(response).await
}

/// The stock conversion wraps every body in a JavaScript stream, which only a tape needs.
async fn to_worker_response(response: axum::http::Response<Body>) -> worker::Result<worker::Response> {
    if response.body().size_hint().exact().is_none() {
        return response.try_into();
    }
    let (head, body) = response.into_parts();
    let builder = ResponseBuilder::new().with_status(head.status.as_u16()).with_headers((&head.headers).into());
    if head.status == StatusCode::NO_CONTENT {
        return Ok(builder.empty());
    }
    let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(|error| error.to_string())?;
    Ok(builder.fixed(bytes.into()))
}
