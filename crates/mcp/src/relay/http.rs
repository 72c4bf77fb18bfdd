//! The relay to a server on Streamable HTTP, or on the older HTTP+SSE: which messages are under way, and in what order.

use std::{collections::HashMap, time::Duration};

use doorman_tape::json::Budget;
use futures_util::{
    FutureExt, StreamExt,
    future::{AbortHandle, LocalBoxFuture, OptionFuture, abortable},
    stream::FuturesUnordered,
};
use serde_json::Value;
use tokio::{sync::mpsc::Receiver, time::timeout};

use super::{
    Link,
    session::{LogIn, Session, is_stateless},
};
use crate::{Endpoint, Fault};

/// Past either of these the client is not read until a request has ended.
const MOST_UNDER_WAY: usize = 1024;
const MOST_BYTES_UNDER_WAY: usize = 16 << 20;
const TIME_TO_CLOSE: Duration = Duration::from_secs(2);
/// On HTTP+SSE a reply comes after its request has ended, on the stream.
const TIME_FOR_LAST_REPLIES: Duration = Duration::from_millis(500);

/// A request that is under way.
struct Flight {
    abort: AbortHandle,
    bytes: usize,
    is_stateless: bool,
}

/// It runs until the client has gone.
pub async fn over_http(endpoint: Endpoint, is_sse: bool, log_in: impl LogIn, link: Link) -> Result<(), Fault> {
    let session = Session::new(endpoint, log_in, link.to_client)?;
    let outcome = tokio::select! {
        outcome = carry_all(&session, is_sse, link.from_client) => outcome,
        fault = session.listen() => Err(fault),
        _ = link.stop => Ok(()),
    };
    let _ = timeout(TIME_TO_CLOSE, session.close()).await;
    outcome
}

async fn carry_all(
    session: &Session<impl LogIn>,
    is_sse: bool,
    mut from_client: Receiver<String>,
) -> Result<(), Fault> {
    if is_sse {
        session.open_legacy().await?;
    }
    let (mut requests, mut flights) = (FuturesUnordered::new(), HashMap::<String, Flight>::new());
    // What follows the handshake or a notification must not overtake it.
    let mut barrier: Option<LocalBoxFuture<'_, ()>> = None;
    loop {
        let has_room = flights.len() < MOST_UNDER_WAY
            && flights.values().map(|flight| flight.bytes).sum::<usize>() < MOST_BYTES_UNDER_WAY;
        let body = tokio::select! {
            body = from_client.recv(), if barrier.is_none() && has_room => body,
            Some(()) = OptionFuture::from(barrier.as_mut()) => {
                barrier = None;
                continue;
            }
            Some(ended) = requests.next() => {
                if let Ok(id) = ended {
                    flights.remove(&id);
                }
                continue;
            }
        };
        let Some(body) = body else { break };
        // A JavaScript client may send half of an emoji.
        let Ok(message) = serde_json::from_str::<Value>(&body).or_else(|_| Budget::default().parse(&body)) else {
            continue;
        };
        if message["method"] == "notifications/cancelled"
            && let Some(flight) = flights.remove(&message["params"]["requestId"].to_string())
        {
            flight.abort.abort();
            // In the stateless lifecycle, closing the stream is the cancelling.
            if flight.is_stateless {
                continue;
            }
        }
        if message["method"] == "initialize" || message.get("id").is_none() || message.get("method").is_none() {
            barrier = Some(session.carry(body, message).boxed_local());
            continue;
        }
        let (id, bytes, is_stateless) = (message["id"].to_string(), body.len(), is_stateless(&message));
        let key = id.clone();
        let (request, abort) = abortable(session.carry(body, message).map(|()| key));
        flights.insert(id, Flight { abort, bytes, is_stateless });
        requests.push(request);
    }
    requests.count().await;
    if session.is_legacy() {
        tokio::time::sleep(TIME_FOR_LAST_REPLIES).await;
    }
    Ok(())
}
