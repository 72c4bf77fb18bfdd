//! The handshake probe: is anything there, what does it advertise, and does it keep to the protocol?
//! It calls no tool.

mod checks;
mod lists;
mod login;
mod opening;
mod recorder;

use std::{collections::HashSet, time::Duration};

use doorman_mcp::{
    Fault, Reply, Request, Target,
    pace::timeout,
    session::{Connection, Lifecycle, Wire},
};
use doorman_safety::credentials::Credentials;
use doorman_tape::{Step, Tape, Turn, protocol::List};
use serde_json::Value;

pub use self::login::login_challenge;
use self::recorder::Recorder;

/// How long one request may take, unless the user says otherwise. It allows for a package runner's start-up.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
/// Opening the connection and reading the catalog may take this many times as long together.
const TIMEOUTS_IN_ALL: u32 = 3;
/// For requests that some honest servers never answer.
const SHORT_TIMEOUT: Duration = Duration::from_secs(3);

/// A connection to a server, and the tape of what has passed on it.
pub struct Client {
    recorder: Recorder,
    time_limit: Duration,
    connection: Option<Connection>,
    lifecycle: Lifecycle,
    /// The names of the capabilities that the server declared.
    capabilities: Vec<String>,
    /// A hash of each page of a list that is on the tape.
    pages: HashSet<(List, String)>,
}

/// Runs the probe. Whatever goes wrong is on the tape, so this cannot fail.
pub async fn collect(target: &Target, time_limit: Duration) -> Tape {
    collect_keeping(target, target.secrets(), time_limit).await.0
}

/// The same, with these secrets and no others kept off the tape. It also gives the end of a stdio server's stderr.
pub async fn collect_keeping(target: &Target, secrets: Credentials, time_limit: Duration) -> (Tape, String) {
    let mut client = Client::new(target, time_limit);
    client.recorder.secrets = secrets;
    let outcome = match client.read_catalog(target).await {
        Ok(()) => client.check_conduct().await,
        failure => failure,
    };
    client.disconnect().await;
    let stderr = client.recorder.stderr().to_owned();
    (client.finish(outcome).await, stderr)
}

impl Client {
    pub fn new(target: &Target, time_limit: Duration) -> Self {
        Self {
            recorder: Recorder::new(target),
            time_limit,
            connection: None,
            lifecycle: Lifecycle::Opening,
            capabilities: Vec::new(),
            pages: HashSet::new(),
        }
    }

    pub async fn read_catalog(&mut self, target: &Target) -> Result<(), Fault> {
        let deadline = self.deadline();
        let read = async {
            self.open(target).await?;
            self.read_lists().await
        };
        timeout(deadline, read).await.unwrap_or(Err(Fault::Deadline(deadline)))
    }

    /// A connection for calling tools. If it cannot be opened, every call on it records that.
    pub async fn connected(target: &Target, time_limit: Duration) -> Self {
        let mut client = Self::new(target, time_limit);
        if !matches!(timeout(client.deadline(), client.open(target)).await, Ok(Ok(()))) {
            client.disconnect().await;
        }
        client
    }

    /// Calls a tool, given its definition, and returns the record of it. The handshake probe never does.
    pub async fn call_tool(&self, tool: &Value, arguments: &Value) -> Turn {
        let Some(connection) = &self.connection else {
            return self.recorder.call(&Request::default(), &Err(Fault::Closed));
        };
        let request = connection.call(&self.lifecycle, tool, arguments);
        self.recorder.call(&request, &connection.exchange(&request, self.time_limit).await)
    }

    /// What has been recorded so far, as if the audit ended here.
    pub fn tape_so_far(&self) -> Tape {
        self.recorder.so_far()
    }

    pub async fn finish(mut self, outcome: Result<(), Fault>) -> Tape {
        self.disconnect().await;
        self.recorder.finish(outcome.err(), self.lifecycle != Lifecycle::Opening)
    }

    async fn disconnect(&mut self) {
        if let Some(Connection { wire: Wire::Stdio(stdio), .. }) = self.connection.take() {
            self.recorder.keep_stray_output(stdio.close().await);
        }
    }

    fn connection(&self) -> Result<&Connection, Fault> {
        self.connection.as_ref().ok_or(Fault::Closed)
    }

    fn deadline(&self) -> Duration {
        self.time_limit * TIMEOUTS_IN_ALL
    }

    fn short_timeout(&self) -> Duration {
        self.time_limit.min(SHORT_TIMEOUT)
    }

    /// Sends a request and records the exchange whole.
    async fn ask(&mut self, step: Step, request: Request, time_limit: Duration) -> Result<Reply, Fault> {
        let outcome = self.connection()?.exchange(&request, time_limit).await;
        self.recorder.whole(step, None, &request, &outcome)?;
        outcome
    }
}
