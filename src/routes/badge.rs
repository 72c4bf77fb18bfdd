use askama::Template;
use axum::{http::header, response::IntoResponse};
use doorman_api::{ErrorBody, ErrorCode};
use doorman_safety::ServerId;

use super::audits::Lookup;
use crate::{
    badge::{self, Badge},
    context::Context,
    error::{ApiError, Result},
    extract::{Path, Query},
    views::Views,
};

/// Get an SVG badge with a server's grade
///
/// It shows the band, the score and what they rest on, or "not graded".
#[utoipa::path(get, path = "/badge.svg", tag = "grades", params(Lookup),
    responses(
        (status = 200, description = "The badge", body = String, content_type = "image/svg+xml"),
        (status = 400, description = "The URL is missing or refused", body = ErrorBody),
    ))]
#[worker::send]
pub async fn get_badge(context: Context, Query(lookup): Query<Lookup>) -> Result<impl IntoResponse> {
    let id = ServerId::parse(&lookup.server)?;
    let url = id.to_string();
    let svg = match badge::recall(&url, &context) {
        Some(svg) => svg,
        None => {
            let row = context.store.server(&id).await?.filter(|row| row.withdrawn.is_none());
            let server = row.map(|row| Views::new(&context)?.server(row)).transpose()?;
            let svg = Badge::of(server.as_ref(), context.server_page(&url)).render().map_err(ApiError::internal)?;
            badge::remember(&url, &context, svg.clone());
            svg
        }
    };
    let headers = [
        (header::CONTENT_TYPE, "image/svg+xml; charset=utf-8"),
        (header::CACHE_CONTROL, "public, max-age=300"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'"),
    ];
    Ok((headers, svg))
}

/// The form for a README. It is left out of OpenAPI, as gateways refuse a slash in a path parameter.
pub async fn get_badge_file(context: Context, Path(file): Path<String>) -> Result<impl IntoResponse> {
    let server =
        file.strip_suffix(".svg").ok_or_else(|| ApiError::new(ErrorCode::NotFound, "a badge's name ends in .svg"))?;
    get_badge(context, Query(Lookup { server: server.into() })).await
}
