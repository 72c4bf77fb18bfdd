//! The handshake probe: is anything there, what does it advertise, and does it keep to the protocol?
//! It calls no tool.

mod checks;
mod lists;
mod login;
mod opening;
mod recorder;

use std::{collections::HashSet, time::Duration};

use doorman_rules::{
    protocol::List,
    tape::{Step, Tape, Turn},
};
use serde_json::Value;
use tokio::time::timeout;

use self::recorder::Recorder;
use crate::{
    Fault, Target,
    mcp::{
        Reply, Request,
        session::{Connection, Lifecycle, Wire},
    },
};

/// How long one request may take, unless the user says otherwise. It allows for a package runner's start-up.
pub const DEFAULT_PATIENCE: Duration = Duration::from_secs(15);
/// Opening the connection and reading the catalog may take this many times as long together.
const PATIENCES_IN_ALL: u32 = 3;
/// For requests that some honest servers never answer.
const SHORT_PATIENCE: Duration = Duration::from_secs(3);

/// A connection to a server, and the tape of what has passed on it.
pub struct Client {
    recorder: Recorder,
    patience: Duration,
    connection: Option<Connection>,
    lifecycle: Lifecycle,
    /// The names of the capabilities that the server declared.
    capabilities: Vec<String>,
    /// A hash of each page of a list that is on the tape.
    pages: HashSet<(List, String)>,
}

/// Runs the probe. Whatever goes wrong is on the tape, so this cannot fail.
pub async fn collect(target: &Target, patience: Duration) -> Tape {
    let mut client = Client::new(target, patience);
    let outcome = match client.read_catalog(target).await {
        Ok(()) => client.check_conduct().await,
        failure => failure,
    };
    client.finish(outcome).await
}

impl Client {
    pub fn new(target: &Target, patience: Duration) -> Self {
        Self {
            recorder: Recorder::new(target),
            patience,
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
    pub async fn connected(target: &Target, patience: Duration) -> Self {
        let mut client = Self::new(target, patience);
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
        self.recorder.call(&request, &connection.exchange(&request, self.patience).await)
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
            self.recorder.keep_leavings(stdio.close().await);
        }
    }

    fn connection(&self) -> Result<&Connection, Fault> {
        self.connection.as_ref().ok_or(Fault::Closed)
    }

    fn deadline(&self) -> Duration {
        self.patience * PATIENCES_IN_ALL
    }

    fn short_patience(&self) -> Duration {
        self.patience.min(SHORT_PATIENCE)
    }

    /// Sends a request and records the exchange whole.
    async fn ask(&mut self, step: Step, request: Request, patience: Duration) -> Result<Reply, Fault> {
        let outcome = self.connection()?.exchange(&request, patience).await;
        self.recorder.whole(step, None, &request, &outcome)?;
        outcome
    }
}
