//! The web pages. Templates escape every value, and the policy would stop a script that got through anyway.

mod audit;
mod changes;
mod failures;
mod home;
mod list;
mod recording;
mod tape;

use askama::Template;
use axum::{
    Router,
    http::header,
    response::{Html, IntoResponse, Response},
    routing::get,
};

use crate::error::ApiError;

const POLICY: &str =
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; base-uri 'none'; form-action 'self'";

type Page = Result<Response, ErrorPage>;

pub fn router() -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(
            move || async move { ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "public, max-age=300")], text) },
        )
    };
    Router::new()
        .route("/", get(home::home))
        .route("/embed/flow.html", get(home::embedded))
        .route("/server", get(home::current_audit).post(home::submit))
        .route("/servers", get(list::list))
        .route("/audit/{id}", get(audit::audit))
        .route("/audit/{id}/tape", get(tape::tape))
        .route("/audit/{id}/changes", get(changes::changes))
        .route("/assets/copy.js", asset("text/javascript; charset=utf-8", include_str!("../../assets/copy.js")))
        .route("/assets/site.css", asset("text/css; charset=utf-8", include_str!("../../assets/site.css")))
        .route("/assets/flow.js", asset("text/javascript; charset=utf-8", include_str!("../../assets/flow.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../../assets/icon.svg")))
}

/// For a browser that has asked for an address which leads nowhere.
pub fn refusal(error: ApiError) -> Response {
    ErrorPage { error }.into_response()
}

fn render(template: &impl Template) -> Page {
    render_with(template, "connect-src 'self'; frame-ancestors 'none'")
}

fn render_with(template: &impl Template, more_policy: &str) -> Page {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, format!("{POLICY}; {more_policy}")),
        (header::REFERRER_POLICY, "no-referrer".into()),
    ];
    Ok((headers, Html(template.render().map_err(ApiError::internal)?)).into_response())
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage {
    error: ApiError,
}

impl<E: Into<ApiError>> From<E> for ErrorPage {
    fn from(error: E) -> Self {
        Self { error: error.into() }
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        match render(&self) {
            Ok(page) => (self.error.status(), self.error.headers(), page).into_response(),
            Err(_) => self.error.into_response(),
        }
    }
}
