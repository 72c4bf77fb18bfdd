//! The client of a scorecard service.

use std::time::Duration;

use backon::Retryable;
use doorman_api::{Audit, Capacity, Claims, ErrorBody, ErrorCode, Lease, Pause, Readiness, Rows, Submission};
use doorman_mcp::{Fault, network, network::read_limited};
use doorman_safety::text::printable;
use doorman_tape::MAX_TAPE_BYTES;
use reqwest::{Client, Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use url::Url;

pub const DEFAULT_API: &str = "http://127.0.0.1:8799";
const TIMEOUT: Duration = Duration::from_secs(60);
const TRIES: usize = 5;

#[derive(Clone)]
pub struct Service {
    client: Client,
    base: Url,
    token: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error("the service says: {}", printable(message))]
    Refused { code: ErrorCode, message: String },
    #[error("the service answered HTTP {0} with something else than was expected; is this a scorecard's address?")]
    Unexpected(u16),
    #[error("the service could not be reached: {0}")]
    Unreachable(String),
}

impl ServiceError {
    pub fn code(&self) -> Option<ErrorCode> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    pub fn status(&self) -> Option<u16> {
        if let Self::Unexpected(status) = self { Some(*status) } else { self.code().map(ErrorCode::http_status) }
    }

    /// Whether the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        self.code().is_none_or(|code| code.http_status() >= 500)
    }
}

impl From<Fault> for ServiceError {
    fn from(fault: Fault) -> Self {
        Self::Unreachable(if let Fault::Unreachable(cause) = fault { cause } else { fault.to_string() })
    }
}

impl Service {
    /// `token` is the service's `RUNNER_TOKEN` or `OPERATOR_TOKEN`, which no public route needs.
    pub fn new(base: Url, token: Option<String>) -> Result<Self, ServiceError> {
        let client = network::client_for(&base).timeout(TIMEOUT).build().map_err(Fault::from)?;
        Ok(Self { client, base, token })
    }

    /// An audit, with the excerpts of its findings.
    pub async fn audit(&self, id: &str) -> Result<Audit, ServiceError> {
        json(&send(self.request(Method::GET, &["grade", id]).query(&[("excerpts", true)])).await?)
    }

    /// A public route, in whatever shape the caller reads it.
    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T, ServiceError> {
        json(&send(self.request(Method::GET, path).query(query)).await?)
    }

    pub async fn tape(&self, id: &str) -> Result<Vec<u8>, ServiceError> {
        send(self.request(Method::GET, &["grade", id, "transcripts"])).await
    }

    pub async fn claim(&self, capacity: &Capacity) -> Result<Claims, ServiceError> {
        json(&send(self.request(Method::GET, &["api", "pending"]).query(capacity)).await?)
    }

    /// Whether there is something to claim. The service answers as soon as there is, and otherwise after a while.
    pub async fn wait(&self, capacity: &Capacity) -> Result<bool, ServiceError> {
        Ok(json::<Readiness>(&send(self.request(Method::GET, &["api", "wait"]).query(capacity)).await?)?.is_ready)
    }

    pub async fn pause_host(&self, lease: &Lease, wait: Duration) -> Result<(), ServiceError> {
        let pause = Pause { lease: lease.clone(), seconds: wait.as_secs_f64().ceil() as u32 };
        send_until_heard(|| self.request(Method::POST, &["api", "pause"]).json(&pause)).await.map(drop)
    }

    pub async fn renew(&self, lease: &Lease) -> Result<(), ServiceError> {
        send(self.request(Method::POST, &["api", "renew"]).json(lease)).await.map(drop)
    }

    pub async fn release(&self, lease: &Lease) -> Result<(), ServiceError> {
        send(self.request(Method::POST, &["api", "release"]).json(lease)).await.map(drop)
    }

    pub async fn upload(&self, lease: &Lease, tape: &str) -> Result<(), ServiceError> {
        for (position, chunk) in doorman_api::chunks(tape).enumerate() {
            let place = || self.request(Method::PUT, &["api", "tape"]).query(lease).query(&[("position", position)]);
            send_until_heard(|| place().body(chunk.to_owned())).await?;
        }
        Ok(())
    }

    pub async fn submit(&self, submission: &Submission) -> Result<(), ServiceError> {
        send_until_heard(|| self.request(Method::POST, &["api", "result"]).json(submission)).await.map(drop)
    }

    pub async fn backup_page(&self, after: Option<&str>) -> Result<Rows, ServiceError> {
        json(&send_until_heard(|| self.request(Method::GET, &["api", "backup"]).query(&[("after", after)])).await?)
    }

    /// Returns how many of the rows were not there yet.
    pub async fn restore(&self, rows: &Rows) -> Result<usize, ServiceError> {
        json(&send_until_heard(|| self.request(Method::POST, &["api", "backup"]).json(rows)).await?)
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let request = self.client.request(method, network::below(&self.base, path));
        if let Some(token) = &self.token { request.bearer_auth(token) } else { request }
    }
}

pub async fn send(request: RequestBuilder) -> Result<Vec<u8>, ServiceError> {
    let unreachable = |error: reqwest::Error| {
        let origin = error.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        match Fault::from(error) {
            Fault::Unreachable(cause) => Fault::Unreachable(format!("{origin}: {cause}")),
            other => other,
        }
    };
    body_of(request.send().await.map_err(unreachable)?).await
}

/// The body of a success, or the service's error.
pub async fn body_of(response: Response) -> Result<Vec<u8>, ServiceError> {
    let status = response.status();
    let body = read_limited(response, MAX_TAPE_BYTES).await?;
    if status.is_success() {
        return Ok(body);
    }
    Err(match serde_json::from_slice(&body) {
        Ok(ErrorBody { error }) => ServiceError::Refused { code: error.code, message: error.message },
        Err(_) => ServiceError::Unexpected(status.as_u16()),
    })
}

/// For requests that are safe to repeat.
async fn send_until_heard(request: impl Fn() -> RequestBuilder) -> Result<Vec<u8>, ServiceError> {
    (|| send(request())).retry(network::backoff(TRIES)).when(ServiceError::is_retryable).await
}

pub fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T, ServiceError> {
    serde_json::from_slice(body).map_err(|_| ServiceError::Unexpected(200))
}
