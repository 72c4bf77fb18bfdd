//! Sorts the messages on a channel while a reply is awaited.

use doorman_tape::{
    json::{Budget, JsonError},
    json_rpc, one_line,
    protocol::METHOD_NOT_FOUND,
};
use serde_json::{json, value::RawValue};

use super::{Envelope, Reply, Request};
use crate::Fault;

pub enum Incoming {
    /// The reply that was awaited.
    Reply(Reply),
    /// The server asked something, and this is the answer to send it.
    Question(String),
    /// A result for a request that was given up on.
    LateResult,
    /// A notification, or an error that is nobody's.
    Other,
    /// Not JSON-RPC.
    Noise(String),
}

pub fn sort(text: String, awaited: &Request) -> Result<Incoming, Fault> {
    let start = text.trim_start();
    if start.starts_with('[')
        && let Ok(batch) = serde_json::from_str::<Vec<&RawValue>>(&text)
    {
        let is_awaited =
            |message: &&RawValue| envelope(message.get()).is_some_and(|envelope| answers(&envelope, awaited));
        if let Some(message) = batch.into_iter().find(is_awaited) {
            return sort(message.get().to_owned(), awaited);
        }
    }
    let Some(envelope) = envelope(&text) else {
        // Brackets pile up in coloured log lines too, but those do not start like JSON.
        if (start.starts_with("[[") || start.starts_with("{\""))
            && let Err(error @ JsonError::TooDeep) = Budget::default().spend(&text)
        {
            return Err(error.into());
        }
        return Ok(Incoming::Noise(text));
    };
    Ok(match envelope {
        Envelope { method: Some(method), id: Some(id), .. } => {
            let id = serde_json::from_str(id.get()).unwrap_or_default();
            let answer = if method == "ping" {
                json_rpc::result(&id, json!({}))
            } else {
                json_rpc::error(&id, METHOD_NOT_FOUND, "Method not found")
            };
            Incoming::Question(answer.to_string())
        }
        _ if answers(&envelope, awaited) => Incoming::Reply(Reply { message: one_line(text).ok(), ..Reply::default() }),
        Envelope { result: Some(_), id: Some(_), .. } => Incoming::LateResult,
        _ if text.contains("jsonrpc") => Incoming::Other,
        _ => Incoming::Noise(text),
    })
}

/// serde would also read an array as the members in order.
fn envelope(text: &str) -> Option<Envelope<'_>> {
    text.trim_start().starts_with('{').then(|| serde_json::from_str(text).ok()).flatten()
}

fn answers(envelope: &Envelope<'_>, awaited: &Request) -> bool {
    envelope.method.is_none()
        && match envelope.id {
            Some(id) => id.get().trim_matches('"').parse().ok().is_some_and(|id| Some(id) == awaited.id),
            None => envelope.error.is_some() && awaited.accepts_anonymous_error,
        }
}
