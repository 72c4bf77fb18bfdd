//! Reads parts of a request, refusing bad ones in the service's own error shape.

use axum::{
    body::Body,
    extract::{self, FromRequestParts},
    http::{HeaderValue, Request, request::Parts},
};
use doorman_api::ErrorCode;
use serde::de::DeserializeOwned;
use worker::{HttpRequest, web_sys};

use crate::{
    context::Context,
    error::{ApiError, Result},
    store::Micros,
};

pub struct Query<T>(pub T);
pub struct Path<T>(pub T);

/// The context of a request that carried `RUNNER_TOKEN`.
pub struct Runner(pub Context);
/// The context of a request that carried `OPERATOR_TOKEN`.
pub struct Operator(pub Context);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| ApiError::invalid(in_plain_words(&rejection.body_text())))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|_| ApiError::invalid("the path is not valid text"))
    }
}

impl<S: Sync> FromRequestParts<S> for Runner {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        authorised(Context::from_request_parts(parts, state).await?, "RUNNER_TOKEN").map(Self)
    }
}

impl<S: Sync> FromRequestParts<S> for Operator {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        authorised(Context::from_request_parts(parts, state).await?, "OPERATOR_TOKEN").map(Self)
    }
}

/// The libraries' complaints about a query name Rust's types.
fn in_plain_words(complaint: &str) -> String {
    let complaint = complaint.trim_start_matches("Failed to deserialize query string: ");
    let (name, fault) = complaint.split_once(": ").unwrap_or(("", complaint));
    let quoted: Vec<_> = fault.split('`').skip(1).step_by(2).collect();
    let remedy = match quoted[..] {
        [field] if fault.starts_with("missing") => return format!("{field}: this parameter is required"),
        [field] if fault.starts_with("duplicate") => return format!("{field}: give this parameter only once"),
        _ if fault.starts_with("unknown variant") => {
            let choices = fault.rsplit("expected").next().unwrap_or_default().split('`').skip(1).step_by(2);
            format!("give one of {}", choices.collect::<Vec<_>>().join(", "))
        }
        ["true", "false"] => "give true or false".into(),
        _ if fault.contains("too large") => "this number is too large".into(),
        _ => "give a whole number".into(),
    };
    format!("{name}: {remedy}")
}

fn authorised(context: Context, secret: &str) -> Result<Context> {
    match context.config.text(secret) {
        None => Err(ApiError::new(ErrorCode::ControlPlaneClosed, format!("the operator has not set {secret}"))),
        Some(token) if context.caller.bears(&token) => Ok(context),
        Some(_) => Err(ApiError::new(
            ErrorCode::Unauthorized,
            format!("send `Authorization: Bearer` with the service's {secret}"),
        )),
    }
}

/// The stock conversion fails the whole request for one header that is not ASCII, such as a cookie.
pub fn request(request: &web_sys::Request) -> Result<HttpRequest> {
    let mut builder = Request::builder().uri(request.url()).method(&*request.method());
    for (name, value) in worker::Headers(request.headers()).entries() {
        if let Ok(value) = HeaderValue::from_bytes(value.as_bytes()) {
            builder = builder.header(name, value);
        }
    }
    let body = request.body().map_or_else(worker::Body::empty, worker::Body::new);
    builder.body(body).map_err(|_| ApiError::invalid("the address holds a character that must be percent-encoded"))
}

pub async fn text(body: Body, limit: usize) -> Result<String> {
    let bytes = axum::body::to_bytes(body, limit).await.map_err(|_| {
        ApiError::new(ErrorCode::BodyTooLarge, format!("the body is larger than {limit} bytes, or was cut short"))
    })?;
    String::from_utf8(bytes.into()).map_err(|error| ApiError::invalid(format!("the body is not UTF-8: {error}")))
}

/// An answer that overtakes its request's body can cost the client its connection, and the answer with it.
pub async fn discard(body: Body) {
    let _ = axum::body::to_bytes(body, 64 * 1024).await;
}

/// Parses JSON, naming the field at fault.
pub fn json<T: DeserializeOwned>(text: &str) -> Result<T> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).map_err(|error| {
        if !error.is_data() {
            return ApiError::new(ErrorCode::InvalidJson, format!("the body is not JSON: {error}"));
        }
        // Tracking the path is slower, so it is done only to explain a failure.
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)) {
            Err(located) => ApiError::invalid(located.to_string()),
            Ok(_) => ApiError::invalid(error.to_string()),
        }
    })
}

pub fn cursor(name: &str, text: Option<String>) -> Result<Option<Micros>> {
    let wrong =
        || ApiError::invalid(format!("{name}: send an earlier `next_{name}`, or a time such as 2027-01-05T10:00:00Z"));
    text.filter(|text| !text.is_empty()).map(|text| Micros::parse(&text).ok_or_else(wrong)).transpose()
}
