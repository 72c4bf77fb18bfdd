//! Server-sent events, with a limit on how much is read for one reply.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use doorman_tape::MAX_MESSAGE_BYTES;
use futures_util::{StreamExt, stream::BoxStream};
use sse_stream::{Sse, SseByteStream};

use crate::{Fault, http::SESSION_HEADER};

const USUAL_RETRY: Duration = Duration::from_secs(1);
/// So that a server which asks for no wait is not asked in a tight loop.
const SHORTEST_RETRY: Duration = Duration::from_millis(50);

pub struct Events {
    stream: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    bytes_read: Arc<AtomicUsize>,
    limit: usize,
    /// The stream that answers `initialize` is the first to name it.
    pub session_id: Option<String>,
    /// Where to resume from, and how long the server asks us to wait first.
    pub last_id: Option<String>,
    pub retry_after: Duration,
}

impl Events {
    pub fn new(response: reqwest::Response) -> Self {
        Self::with_limit(response, MAX_MESSAGE_BYTES)
    }

    pub fn with_limit(response: reqwest::Response, limit: usize) -> Self {
        let session_id = response.headers().get(SESSION_HEADER).and_then(|id| id.to_str().ok()).map(Into::into);
        let (bytes_read, mut decoder) =
            (Arc::new(AtomicUsize::new(0)), encoding_rs::UTF_8.new_decoder_with_bom_removal());
        let counter = bytes_read.clone();
        let text = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|_| Fault::Closed)?;
            if counter.fetch_add(chunk.len(), Relaxed) + chunk.len() > limit {
                return Err(Fault::MessageTooLarge(limit));
            }
            // Invalid bytes become replacement characters, as they do in the clients that agents use.
            let mut text = String::with_capacity(decoder.max_utf8_buffer_length(chunk.len()).unwrap_or_default());
            let _ = decoder.decode_to_string(&chunk, &mut text, false);
            Ok(std::io::Cursor::new(text))
        });
        Self {
            stream: SseByteStream::new(text).boxed(),
            bytes_read,
            limit,
            session_id,
            last_id: None,
            retry_after: USUAL_RETRY,
        }
    }

    /// Reads on from another response. What was read before still counts towards the limit.
    pub fn go_on_with(&mut self, response: reqwest::Response) {
        let Self { stream, bytes_read, .. } = Self::with_limit(response, self.limit);
        bytes_read.store(self.bytes_read.load(Relaxed), Relaxed);
        (self.stream, self.bytes_read) = (stream, bytes_read);
    }

    /// Starts the count again, for the next request on a stream that carries many.
    pub fn reset_limit(&self) {
        self.bytes_read.store(0, Relaxed);
    }

    /// The name and data of the next event that has data.
    pub async fn next(&mut self) -> Result<(String, String), Fault> {
        loop {
            match self.stream.next().await {
                Some(Ok(Sse { event, data, id, retry })) => {
                    self.last_id = id.or(self.last_id.take()).filter(|id| !id.is_empty());
                    self.retry_after = retry.map_or(self.retry_after, Duration::from_millis).max(SHORTEST_RETRY);
                    if let Some(data) = data.filter(|data| !data.is_empty()) {
                        return Ok((event.unwrap_or_default(), data));
                    }
                }
                Some(Err(sse_stream::Error::UnknownField)) => {}
                Some(Err(_)) if self.bytes_read.load(Relaxed) > self.limit => {
                    return Err(Fault::MessageTooLarge(self.limit));
                }
                Some(Err(_)) | None => return Err(Fault::Closed),
            }
        }
    }
}
