use askama::Template;
use axum::{http::header, response::IntoResponse};
use doorman_api::{ErrorBody, ErrorCode, ServerUrl};

use super::views::Views;
use crate::{
    badge::Badge,
    context::Context,
    error::{ApiError, Result},
    extract::Path,
};

/// Get an SVG badge with a server's grade
///
/// It shows the band, the score and what they rest on, or "not graded".
#[utoipa::path(get, path = "/badge/{file}", tag = "grades",
    params(("file" = String, Path, description = "The server's URL, percent-encoded, followed by `.svg`",
        example = "https://mcp.example.com/mcp.svg")),
    responses(
        (status = 200, description = "The badge", body = String, content_type = "image/svg+xml"),
        (status = 400, description = "The URL is refused", body = ErrorBody),
        (status = 404, description = "The name does not end in `.svg`", body = ErrorBody),
    ))]
#[worker::send]
pub async fn get_badge(context: Context, Path(file): Path<String>) -> Result<impl IntoResponse> {
    let url =
        file.strip_suffix(".svg").ok_or_else(|| ApiError::new(ErrorCode::NotFound, "a badge's name ends in .svg"))?;
    let row = context.store.server(&ServerUrl::parse(url)?).await?;
    let server = row.map(|row| Views::new(&context)?.server(row)).transpose()?;
    let headers = [
        (header::CONTENT_TYPE, "image/svg+xml; charset=utf-8"),
        (header::CACHE_CONTROL, "public, max-age=300"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'"),
    ];
    Ok((headers, Badge::of(server.as_ref()).render().map_err(ApiError::internal)?))
}
