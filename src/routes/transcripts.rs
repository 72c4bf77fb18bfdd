use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use doorman_api::{ErrorBody, Lease};
use futures_util::{Stream, StreamExt, stream};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use worker::send::SendFuture;

use crate::{
    context::Context,
    error::Result,
    evidence::tape_of,
    extract::{Path, Query},
    probe_runs::Grouper,
    store::Store,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Options {
    /// `jsonl` is the exact bytes that `evidence_sha256` covers. `json` groups the same lines by probe run.
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

#[derive(Default, Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Jsonl,
    Json,
}

/// Download the tape of an audit
///
/// Every exchange with the server, whole and free. It holds the server's own text, which may be hostile, so it is
/// for programs and people rather than for an agent's context.
#[utoipa::path(get, path = "/grade/{id}/transcripts", tag = "grades",
    params(("id" = String, Path, description = "The `audit_id` that `request_audit` gave"), Options),
    responses(
        (status = 200, description = "The tape", content((String = "application/x-ndjson"), (Object = "application/json"))),
        (status = 400, description = "A parameter is malformed", body = ErrorBody),
        (status = 404, description = "There is no such audit, or it has no tape", body = ErrorBody),
        (status = 429, description = "Too many requests", body = ErrorBody),
    ))]
#[worker::send]
pub async fn get_transcripts(
    context: Context,
    Path(id): Path<String>,
    Query(options): Query<Options>,
) -> Result<Response> {
    let (lease, last) = tape_of(&context, &id).await?;
    let (opening, etag) = (Grouper::start(&id), format!("\"{}-{}\"", lease.audit_id, options.format as u8));
    let chunks = chunks(context.store, lease, last);
    let (content_type, body) = match options.format {
        Format::Jsonl => ("application/x-ndjson; charset=utf-8", Body::from_stream(chunks)),
        Format::Json => {
            let mut grouper = Grouper::default();
            let groups = chunks.zip(stream::iter(0..)).map(move |(chunk, position)| {
                let text = grouper.push(&chunk?);
                Ok::<_, String>(if position == last { text + &std::mem::take(&mut grouper).finish() } else { text })
            });
            ("application/json", Body::from_stream(stream::iter([Ok(opening)]).chain(groups)))
        }
    };
    let forever = "public, max-age=31536000, immutable";
    Ok(([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, forever), (header::ETAG, &etag)], body)
        .into_response())
}

/// A failure aborts the response, so that part of a tape never passes for the whole.
fn chunks(store: Store, lease: Lease, last: u32) -> impl Stream<Item = std::result::Result<String, String>> + Send {
    stream::try_unfold((store, lease, 0), move |(store, lease, position)| {
        SendFuture::new(async move {
            if position > last {
                return Ok(None);
            }
            let chunk = store.chunk(&lease, position).await.map_err(|error| error.detail.message)?;
            Ok(Some((chunk.ok_or("a chunk of the tape is missing")?, (store, lease, position + 1))))
        })
    })
}
