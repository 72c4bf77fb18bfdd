//! Finds out which transport and which lifecycle a server speaks, in the order that the specification gives.

use std::time::Duration;

use doorman_mcp::{
    Endpoint, Fault, INITIALIZED, Members, Reply, Request, Target,
    http::{Http, SESSION_HEADER},
    member, pace,
    session::{Connection, Lifecycle, Wire},
    sse::Sse,
    stdio::Stdio,
};
use doorman_process::Command;
use doorman_tape::{
    Step, Transport,
    protocol::{Revision, UNSUPPORTED_VERSION},
};
use reqwest::Method;
use serde_json::json;

use super::Client;

impl Client {
    pub(super) async fn open(&mut self, target: &Target) -> Result<(), Fault> {
        match target {
            Target::Stdio(command) => self.open_stdio(command).await,
            Target::Http(endpoint) => match self.open_http(endpoint, true).await {
                // A bad certificate is a hard fail only for something that turns out to be an MCP server.
                Err(Fault::Certificate) if doorman_safety::secrets::in_url(&endpoint.url).is_empty() => {
                    self.recorder.header().invalid_certificate = true;
                    self.open_http(endpoint, false).await.map_err(|_| Fault::Certificate)
                }
                outcome => outcome,
            },
        }
    }

    async fn open_stdio(&mut self, command: &Command) -> Result<(), Fault> {
        self.restart(command).await?;
        let first_try = match self.discover(self.short_timeout()).await {
            Ok(true) => return Ok(()),
            Ok(false) | Err(Fault::Timeout(_)) => self.initialize().await,
            Err(fault) => Err(fault),
        };
        let Wire::Stdio(stdio) = &self.connection()?.wire else { return first_try };
        if stdio.saw_late_result().await {
            // It was only slow to start, and `initialize` may have tied this process to the older lifecycle.
            self.restart(command).await?;
            return if self.discover(self.time_limit).await? { Ok(()) } else { self.initialize().await };
        }
        if let Err(Fault::Exited) = first_try {
            // Some older SDKs exit on any request before `initialize`.
            self.restart(command).await?;
            return self.initialize().await;
        }
        first_try
    }

    async fn restart(&mut self, command: &Command) -> Result<(), Fault> {
        self.disconnect().await;
        self.connection = Some(Connection::new(Wire::Stdio(Stdio::start(command)?.into())));
        Ok(())
    }

    async fn open_http(&mut self, endpoint: &Endpoint, verifies: bool) -> Result<(), Fault> {
        let mut outcome = self.open_url(endpoint, verifies).await;
        // A normalised URL has no trailing slash, and some servers answer only with one.
        if matches!(outcome, Err(Fault::NotMcp(Some(404 | 405)))) && !endpoint.url.path().ends_with('/') {
            let mut with_slash = endpoint.clone();
            with_slash.url.set_path(&format!("{}/", endpoint.url.path()));
            outcome = self.open_url(&with_slash, verifies).await.or(outcome);
        }
        if outcome.is_ok()
            && let Some(http) = self.connection()?.http()
        {
            self.recorder.header().endpoint = Some(endpoint.shown(&http.url()));
        }
        outcome
    }

    async fn open_url(&mut self, endpoint: &Endpoint, verifies: bool) -> Result<(), Fault> {
        self.connection = Some(Connection::new(Wire::Http(Http::new(endpoint.clone(), verifies)?.into())));
        let was_silent = match self.discover(self.short_timeout()).await {
            Ok(true) => return Ok(()),
            Ok(false) | Err(Fault::Closed) => false,
            Err(Fault::Timeout(_)) => true,
            Err(fault) => return Err(fault),
        };
        let outcome = self.initialize().await;
        // It may only have been slow to wake.
        if was_silent
            && matches!(outcome, Ok(()) | Err(Fault::Handshake))
            && self.discover(self.short_timeout()).await.unwrap_or(false)
        {
            return Ok(());
        }
        let Err(refusal @ (Fault::NotMcp(_) | Fault::Handshake)) = outcome else { return outcome };
        let opening = Sse::open(Http::new(endpoint.clone(), verifies)?);
        match pace::timeout(self.short_timeout(), opening).await {
            Ok(Ok(sse)) => {
                self.connection = Some(Connection::new(Wire::Sse(sse.into())));
                self.recorder.header().transport = Transport::Sse;
                self.initialize().await
            }
            Ok(Err(fault @ (Fault::Login(_) | Fault::Redirect(_)))) => Err(fault),
            _ => Err(refusal),
        }
    }

    /// True if the server speaks the stateless lifecycle.
    async fn discover(&mut self, time_limit: Duration) -> Result<bool, Fault> {
        let ours = Revision::STATELESS.date().to_owned();
        // A server that refuses our revision and then lists it is asked once more, as the specification advises.
        for _ in 0..2 {
            let request = self.connection()?.request(&Lifecycle::Stateless, "server/discover", json!({}));
            let reply =
                self.ask(Step::Discover, Request { accepts_anonymous_error: true, ..request }, time_limit).await?;
            if let Some(result) = reply.result() {
                let Some(versions) = member::<Vec<String>>(&result, "supportedVersions") else { break };
                if !versions.contains(&ours) && versions.iter().any(|date| Revision::parse(date).is_some()) {
                    break;
                }
                self.settle(Lifecycle::Stateless, &result);
                return Ok(true);
            }
            let error = reply.error().filter(|error| member(error, "code") == Some(UNSUPPORTED_VERSION));
            let supported = error.and_then(|error| member::<Vec<String>>(&member(&error, "data")?, "supported"));
            if !supported.is_some_and(|supported| supported.contains(&ours)) {
                break;
            }
        }
        Ok(false)
    }

    async fn initialize(&mut self) -> Result<(), Fault> {
        // A server should answer with a revision of its own, but some refuse any that they do not know.
        for revision in Revision::ALL.into_iter().rev().filter(|&revision| revision < Revision::STATELESS) {
            let reply = self.ask(Step::Initialize, self.connection()?.initialize(revision), self.time_limit).await?;
            if let Some((lifecycle, result)) = agreed(&reply) {
                self.settle(lifecycle, &result);
                // The check on its status records a failure here; the lists show whether it mattered.
                let _ = self
                    .ask(Step::Initialized, self.lifecycle.raw(Method::POST, INITIALIZED), self.short_timeout())
                    .await;
                return Ok(());
            }
            match reply.status {
                Some(status @ (401 | 403)) => {
                    return Err(Fault::Login(status));
                }
                status if reply.error().is_none() => return Err(Fault::NotMcp(status)),
                _ => {}
            }
        }
        Err(Fault::Handshake)
    }

    fn settle(&mut self, lifecycle: Lifecycle, result: &Members<'_>) {
        self.capabilities = declared(result);
        self.lifecycle = lifecycle;
    }
}

/// The names of the capabilities in the result of either handshake.
pub fn declared(result: &Members<'_>) -> Vec<String> {
    let capabilities = member::<Members<'_>>(result, "capabilities").unwrap_or_default();
    capabilities.into_iter().filter(|(_, settings)| settings.get() != "null").map(|(name, _)| name).collect()
}

/// The session that a reply to `initialize` opens. Other JSON-RPC services have results too, but not with these members.
pub fn agreed(reply: &Reply) -> Option<(Lifecycle, Members<'_>)> {
    let result = reply.result().filter(|result| {
        ["protocolVersion", "capabilities", "serverInfo"].iter().any(|key| result.contains_key(*key))
    })?;
    let revision = member(&result, "protocolVersion").unwrap_or_else(|| Revision::LAST_WITH_HANDSHAKE.to_string());
    Some((Lifecycle::Initialized { revision, session_id: reply.headers.get(SESSION_HEADER).cloned() }, result))
}
