//! Stands between an agent and its model: swaps a token that is good for one run for the real key, and pays for each
//! call from the run's permit.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard},
    time::Instant,
};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, RawQuery},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use doorman_model::{ForwardError, Model, budget::Permit};
use serde_json::{Value, json};
use tokio::net::UnixListener;

use super::reaching;
use crate::last_words;

/// The provider's own limit.
const MOST_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Proxy {
    /// With a network, other users of the machine can reach the agent's end of the socket.
    pub token: String,
    model: Arc<Model>,
    permit: Arc<Permit>,
    /// Whether the sandbox has one. If not, the provider must not stand in for it.
    has_network: bool,
    meter: Arc<Mutex<Meter>>,
}

#[derive(Default, Clone)]
pub struct Meter {
    pub calls: u64,
    pub tokens: u64,
    pub is_used_up: bool,
    pub waiting_since: Option<Instant>,
    /// What went wrong with the latest call.
    pub fault: Option<String>,
}

impl Proxy {
    pub fn new(model: Arc<Model>, permit: Arc<Permit>, has_network: bool) -> Self {
        Self {
            token: format!("doorman-run-{}", uuid::Uuid::new_v4().simple()),
            model,
            permit,
            has_network,
            meter: Arc::default(),
        }
    }

    pub fn meter(&self) -> MutexGuard<'_, Meter> {
        self.meter.lock().expect("nothing panics while holding it")
    }

    pub async fn serve(&self, socket: Option<UnixListener>) -> io::Result<()> {
        let Some(socket) = socket else { return Ok(()) };
        let this = self.clone();
        let answer = async move |RawQuery(query), headers, Json(body)| this.answer(query, headers, body).await;
        axum::serve(socket, Router::new().route("/v1/messages", post(answer)).layer(DefaultBodyLimit::max(MOST_BYTES)))
            .await
    }

    async fn answer(&self, query: Option<String>, headers: HeaderMap, body: Value) -> Response {
        let refuse = |status: StatusCode, message: &str| {
            (status, Json(json!({"type": "error", "error": {"type": "api_error", "message": message}}))).into_response()
        };
        if headers.get("x-api-key").is_none_or(|key| *key != self.token) || !body.is_object() {
            return refuse(StatusCode::UNAUTHORIZED, "send a JSON object, with the key that is in ANTHROPIC_API_KEY");
        }
        if let Some(found) = reaching::in_request(&body).filter(|_| !self.has_network) {
            return refuse(
                StatusCode::BAD_REQUEST,
                &format!("this sandbox has no network, so {found} is not sent to the provider"),
            );
        }
        self.meter().waiting_since = Some(Instant::now());
        let outcome = self.model.forward(&self.permit, query.as_deref(), &headers, body).await;
        let mut meter = self.meter();
        meter.waiting_since = None;
        match outcome {
            Ok(reply) => {
                meter.calls += u64::from(reply.tokens.is_some());
                meter.tokens += reply.tokens.unwrap_or(0);
                meter.fault = reply.tokens.is_none().then(|| {
                    format!("the model's provider failed (HTTP {}): {}", reply.status.as_u16(), last_words(&reply.body))
                });
                (reply.status, reply.headers, reply.body).into_response()
            }
            Err(error @ ForwardError::Budget(_)) => {
                meter.is_used_up = true;
                refuse(StatusCode::PAYMENT_REQUIRED, &error.to_string())
            }
            Err(error) => refuse(StatusCode::BAD_GATEWAY, meter.fault.insert(error.to_string())),
        }
    }
}
