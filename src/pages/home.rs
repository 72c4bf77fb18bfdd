//! The pages that take a URL: the home page, its embedded twin, and a server's own address.

use askama::Template;
use axum::{
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use doorman_api::Money;
use doorman_grade::{BEHAVIORAL_WEIGHT, GUIDANCE_WEIGHT, HARD_FAIL_CAP, STATIC_WEIGHT};
use doorman_safety::{Package, ServerId, ServerUrl, address::is_secure};
use serde::Deserialize;
use url::Url;

use super::{Page, render, render_with};
use crate::{
    context::Context,
    error::{ApiError, Result},
    extract::{self, Query},
    order::{Order, Placed, Wanted},
    payment::{self, Terms},
};

const MAX_FORM_BYTES: usize = 8192;

/// The form, and what its script needs.
struct Flow {
    /// Empty for this service.
    api: String,
    url: String,
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    flow: Flow,
    origin: String,
    /// Of a full audit, while payment is on.
    price: Option<Money>,
}

#[derive(Template)]
#[template(path = "embed.html")]
struct Embedded {
    flow: Flow,
}

#[derive(Template)]
#[template(path = "ungraded.html")]
struct Ungraded {
    flow: Flow,
}

#[derive(Deserialize)]
pub struct Parameters {
    #[serde(default)]
    api: String,
    #[serde(default)]
    url: String,
}

pub async fn home(context: Context) -> Page {
    let is_charging = payment::is_on(&context.config).unwrap_or(false);
    let price = Terms::read(&context.config).ok().filter(|_| is_charging).map(|terms| terms.price);
    render(&Home { flow: Flow { api: String::new(), url: String::new() }, origin: context.origin, price })
}

pub async fn embedded(query: Result<Query<Parameters>>) -> Page {
    let Query(Parameters { api, url }) = query?;
    let other = (!api.is_empty()).then(|| other_service(&api)).transpose()?;
    let source = other.as_ref().map_or("'self'".into(), |other| other.origin().ascii_serialization());
    let api = other.map(|other| format!("{source}{}", other.path().trim_end_matches('/'))).unwrap_or_default();
    render_with(&Embedded { flow: Flow { api, url } }, &format!("connect-src {source}"))
}

/// Its origin goes into a header, where the `;` and `*` that a host name may hold would be syntax.
fn other_service(text: &str) -> Result<Url> {
    let url = ServerUrl::parse(text).map_err(|error| ApiError::from(error).at("api"))?.into_url();
    let is_plain = url
        .host_str()
        .is_some_and(|host| host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte)));
    let is_usable = is_plain && is_secure(&url);
    is_usable.then_some(url).ok_or_else(|| ApiError::invalid("api: give the https:// address of a scorecard service"))
}

/// Where a badge leads.
#[worker::send]
pub async fn current_audit(context: Context, query: Result<Query<Parameters>>) -> Page {
    let url = ServerId::parse(&query?.0.url)?;
    Ok(match context.store.server(&url).await? {
        Some(server) => Redirect::to(&format!("/audit/{}", server.audit_id)).into_response(),
        None => (StatusCode::NOT_FOUND, render(&Ungraded { flow: Flow { api: String::new(), url: url.to_string() } })?)
            .into_response(),
    })
}

/// The form, where its script does not run. A page never asks for money.
#[worker::send]
pub async fn submit(context: Context, body: Body) -> Page {
    let form = extract::text(body, MAX_FORM_BYTES).await?;
    let url = url::form_urlencoded::parse(form.as_bytes()).find(|(name, _)| name == "url").unwrap_or_default().1;
    let wanted = Wanted::new(context.auditable_url(&with_scheme(url.trim()))?, payment::is_on(&context.config)?);
    let order = Order { servers: vec![wanted], owner: "anonymous", resource: String::new(), offer: None };
    match order.place(&context).await? {
        Placed::Queued(queued, _) if !queued.audits.is_empty() => {
            Ok(Redirect::to(&queued.audits[0].links.page).into_response())
        }
        _ => Err(ApiError::internal("a free audit was not queued").into()),
    }
}

/// People type an address as they would into a browser. The form's script does the same.
fn with_scheme(typed: &str) -> String {
    if typed.contains("://") || Package::is_meant_by(typed) { typed.into() } else { format!("https://{typed}") }
}
