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

use crate::Fault;

const USUAL_RETRY: Duration = Duration::from_secs(1);
/// So that a server which asks for no wait is not asked in a tight loop.
const SHORTEST_RETRY: Duration = Duration::from_millis(50);

pub struct Events {
    stream: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    bytes_read: Arc<AtomicUsize>,
    /// Where to resume from, and how long the server asks us to wait first.
    pub last_id: Option<String>,
    pub retry_after: Duration,
}

impl Events {
    pub fn new(response: reqwest::Response) -> Self {
        let bytes_read = Arc::new(AtomicUsize::new(0));
        let counter = bytes_read.clone();
        let bytes = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|_| Fault::Closed)?;
            let total = counter.fetch_add(chunk.len(), Relaxed) + chunk.len();
            if total > MAX_MESSAGE_BYTES { Err(Fault::MessageTooLarge(MAX_MESSAGE_BYTES)) } else { Ok(chunk) }
        });
        Self { stream: SseByteStream::new(bytes).boxed(), bytes_read, last_id: None, retry_after: USUAL_RETRY }
    }

    /// Reads on from another response. What was read before still counts towards the limit.
    pub fn go_on_with(&mut self, response: reqwest::Response) {
        let Self { stream, bytes_read, .. } = Self::new(response);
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
                Some(Err(_)) if self.bytes_read.load(Relaxed) > MAX_MESSAGE_BYTES => {
                    return Err(Fault::MessageTooLarge(MAX_MESSAGE_BYTES));
                }
                Some(Err(_)) | None => return Err(Fault::Closed),
            }
        }
    }
}
