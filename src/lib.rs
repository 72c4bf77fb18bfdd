//! The scorecard service. It queues audits, takes payment for them, checks and stores what runners send, and
//! publishes grades. It never contacts an MCP server and never runs the rules.

mod badge;
mod caller;
mod config;
mod context;
mod cron;
mod ending;
mod error;
mod evidence;
mod extract;
mod limits;
mod mcp;
pub mod openapi;
mod order;
mod pages;
mod payment;
mod probe_runs;
mod reply;
mod router;
mod routes;
mod store;
mod views;

use std::cell::LazyCell;

use axum::{Router, http::Method, response::IntoResponse};
use futures_util::FutureExt;
use tower_service::Service;
use worker::{Env, HttpRequest, ScheduleContext, ScheduledEvent, event, web_sys};

pub use self::payment::Offer;

thread_local! {
    static ROUTER: LazyCell<Router> = LazyCell::new(router::router);
}

#[event(fetch)]
async fn fetch(request: web_sys::Request, env: Env, lifetime: worker::Context) -> worker::Result<worker::Response> {
    let (mut head, body) = match extract::request(&request) {
        Ok(request) => request.into_parts(),
        Err(error) => return error.into_response().try_into(),
    };
    let asked = reply::Asked::of(&head);
    head.extensions.insert(env);
    if let Some(preflight) = asked.preflight() {
        extract::discard(axum::body::Body::new(body)).await;
        return asked.finish(preflight).await;
    }
    let is_write = head.method == Method::POST;
    let routed = ROUTER.with(|router| Router::clone(router)).call(HttpRequest::from_parts(head, body));
    let response = if is_write {
        // A client must not be able to stop a payment half-way by hanging up.
        let (work, response) = routed.remote_handle();
        lifetime.wait_until(work);
        response.await?
    } else {
        routed.await?
    };
    asked.finish(response).await
}

#[event(scheduled)]
async fn scheduled(_: ScheduledEvent, env: Env, _: ScheduleContext) {
    if let Ok(context) = context::Context::new(env) {
        cron::run(&context).await;
    }
}
