//! Sends requests that are wrong in one way each, and records how the server takes them. The rules judge the replies.

use doorman_mcp::{
    Fault, INITIALIZED, Request,
    http::{Http, SESSION_HEADER},
    pace,
    session::{Connection, Lifecycle, VERSION_HEADER, Wire},
    sse,
};
use doorman_safety::address::Scope;
use doorman_tape::{
    Step,
    protocol::{CAPABILITIES_KEY, List, Revision, VERSION_KEY},
};
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::json;

use super::{
    Client,
    lists::Listing,
    opening::{agreed, declared},
    recorder::Recorder,
};

/// Enough to hide the round trips, and few enough to be polite.
const AT_ONCE: usize = 6;
const FOREIGN_HOST: &str = "doorman-check.example";
const ABSENT_NAME: &str = "doorman-check-absent";
const ABSENT_URI: &str = "doorman-check://absent";

type Check = (Step, Option<List>, Request);

impl Client {
    /// Fails only if a second look finds a catalog that cannot be read whole.
    pub(super) async fn check_conduct(&mut self) -> Result<(), Fault> {
        let connection = self.connection.take().ok_or(Fault::Closed)?;
        let time_limit = self.short_timeout();
        let mut checks = self.json_rpc_checks(&connection);
        if self.lifecycle == Lifecycle::Stateless {
            checks.extend(self.stateless_checks(&connection));
        }
        let is_alive = run(&connection, checks, &mut self.recorder, time_limit).await;

        let session = match self.lifecycle {
            Lifecycle::Stateless if is_alive => {
                let deadline = self.deadline();
                pace::timeout(deadline, self.look_again(&connection)).await.map_err(|_| Fault::Deadline(deadline))??
            }
            Lifecycle::Stateless => None,
            _ => Some(self.lifecycle.clone()),
        };
        match &connection.wire {
            Wire::Http(http) => {
                self.check_login(&connection, http).await;
                run(&connection, self.http_checks(&connection, http, session.as_ref()), &mut self.recorder, time_limit)
                    .await;
                if let Some(session @ Lifecycle::Initialized { session_id: Some(_), .. }) = &session {
                    self.end_session(&connection, session).await;
                }
            }
            Wire::Sse(sse) => {
                self.check_login(&connection, &sse.http).await;
                let request = sse::stream_request().with_header("origin", &format!("https://{FOREIGN_HOST}"));
                if let Ok(outcome) = pace::timeout(time_limit, sse.http.exchange(&request)).await {
                    self.recorder.brief(Step::ForeignOrigin, None, &request, &outcome);
                }
            }
            Wire::Stdio(_) => {}
        }
        self.connection = Some(connection);
        Ok(())
    }

    fn json_rpc_checks(&self, connection: &Connection) -> Vec<Check> {
        let served = List::ALL.into_iter().filter(|&list| self.pages.iter().any(|(page_of, _)| *page_of == list));
        let cursors = served.map(|list| {
            (
                Step::InvalidCursor,
                Some(list),
                connection.request(&self.lifecycle, list.method(), json!({"cursor": "doorman check"})),
            )
        });
        // Last, because it is the likeliest to bring a stdio server down.
        cursors
            .chain([(Step::UnknownMethod, None, connection.request(&self.lifecycle, "doorman/unknown", json!({})))])
            .collect()
    }

    fn stateless_checks(&self, connection: &Connection) -> Vec<Check> {
        let list = List::ALL.into_iter().find(|&list| self.declares(list)).map_or("server/discover", List::method);
        let incomplete = connection.edited_request(&self.lifecycle, list, json!({}), |params| {
            params["_meta"].as_object_mut().map(|meta| meta.remove(CAPABILITIES_KEY));
        });
        let unknown = connection.edited_request(&self.lifecycle, list, json!({}), |params| {
            params["_meta"][VERSION_KEY] = "2099-01-01".into()
        });
        let mut checks = vec![
            (Step::MissingMeta, None, incomplete),
            (Step::UnsupportedVersion, None, unknown.with_header(VERSION_HEADER, "2099-01-01")),
            (Step::RemovedMethod, None, connection.request(&self.lifecycle, "ping", json!({}))),
        ];
        if self.declares(List::Resources) {
            checks.push((
                Step::MissingResource,
                None,
                connection.request(&self.lifecycle, "resources/read", json!({"uri": ABSENT_URI})),
            ));
        }
        checks
    }

    /// `session` is what `initialize` opened, if the server has that lifecycle.
    fn http_checks(&self, connection: &Connection, http: &Http, session: Option<&Lifecycle>) -> Vec<Check> {
        let harmless = || self.harmless_request(connection);
        let broken = |body| Request { accepts_anonymous_error: true, ..self.lifecycle.raw(Method::POST, body) };
        let mut checks = vec![
            (Step::MalformedJson, broken(r#"{"jsonrpc": "2.0", "id": "#)),
            (Step::InvalidRequest, Request { id: Some(0), ..broken(r#"{"jsonrpc":"2.0","id":0,"method":7}"#) }),
            (Step::ForeignOrigin, harmless().with_header("origin", &format!("https://{FOREIGN_HOST}"))),
            (
                Step::GetStream,
                session.unwrap_or(&self.lifecycle).raw(Method::GET, "").with_header("accept", "text/event-stream"),
            ),
        ];
        if Scope::of_url(&http.url()) == Scope::Loopback {
            checks.push((Step::ForeignHost, harmless().with_header("host", FOREIGN_HOST)));
        }
        if self.lifecycle == Lifecycle::Stateless {
            let older = connection.edited_request(&self.lifecycle, "server/discover", json!({}), |params| {
                params["_meta"][VERSION_KEY] = Revision::LAST_WITH_HANDSHAKE.date().into();
            });
            checks.extend([
                (Step::SessionEcho, harmless().with_header(SESSION_HEADER, ABSENT_NAME)),
                (Step::MissingHeader, harmless().without_header("mcp-method")),
                (Step::MismatchedHeader, harmless().with_header("mcp-method", "tools/list")),
                (Step::MismatchedHeader, older),
            ]);
            // A server with both lifecycles may take a request without this header for an old client's.
            if session.is_none() {
                checks.push((Step::MissingHeader, harmless().without_header(VERSION_HEADER)));
            }
            for (list, method, params) in [
                (List::Resources, "resources/read", json!({"uri": ABSENT_URI})),
                (List::Prompts, "prompts/get", json!({"name": ABSENT_NAME})),
            ] {
                let request =
                    connection.request(&self.lifecycle, method, params).with_header("mcp-name", "another-name");
                if self.declares(list) {
                    checks.push((Step::MismatchedHeader, request));
                }
            }
        }
        checks.into_iter().map(|(step, request)| (step, None, request)).collect()
    }

    fn harmless_request(&self, connection: &Connection) -> Request {
        let method = if self.lifecycle == Lifecycle::Stateless { "server/discover" } else { "ping" };
        connection.request(&self.lifecycle, method, json!({}))
    }

    /// Reads the lists again, on a new connection and in the older lifecycle where the server allows.
    /// Most clients still use that one, so what it shows must be scanned too. Returns the session that it opened.
    async fn look_again(&mut self, first: &Connection) -> Result<Option<Lifecycle>, Fault> {
        let fresh = match &first.wire {
            Wire::Http(http) => Some(Connection::new(Wire::Http(http.reconnect()?.into()))),
            _ => None,
        };
        let connection = fresh.as_ref().unwrap_or(first);
        let request = connection.initialize(Revision::LAST_WITH_HANDSHAKE);
        let outcome = connection.exchange(&request, self.short_timeout()).await;
        self.recorder.whole(Step::SecondInitialize, None, &request, &outcome)?;
        let (session, also_declared) =
            outcome.as_ref().ok().and_then(agreed).map(|(session, result)| (session, declared(&result))).unzip();
        let also_declared = also_declared.unwrap_or_default();
        // A process that the question has ended or stalled has nothing more to show.
        if fresh.is_none() && outcome.is_err() {
            return Ok(None);
        }
        if let Some(session) = &session {
            run(
                connection,
                vec![(Step::Initialized, None, session.raw(Method::POST, INITIALIZED))],
                &mut self.recorder,
                self.time_limit,
            )
            .await;
        }
        let listing = Listing {
            connection,
            lifecycle: session.as_ref().unwrap_or(&Lifecycle::Stateless),
            step: Step::SecondList,
            time_limit: self.time_limit,
        };
        for list in List::ALL {
            if self.pages.iter().any(|(page_of, _)| *page_of == list)
                || also_declared.iter().any(|name| name == list.capability())
            {
                listing.read(list, &mut self.recorder, &mut self.pages).await?;
            }
        }
        Ok(session)
    }

    async fn end_session(&mut self, connection: &Connection, session: &Lifecycle) {
        let (time_limit, request) = (self.short_timeout(), session.raw(Method::DELETE, ""));
        let outcome = connection.exchange(&request, time_limit).await;
        self.recorder.brief(Step::SessionDelete, None, &request, &outcome);
        if outcome.is_ok_and(|reply| matches!(reply.status, Some(200..300))) {
            run(
                connection,
                vec![(Step::SessionReuse, None, connection.request(session, "ping", json!({})))],
                &mut self.recorder,
                time_limit,
            )
            .await;
        }
    }
}

/// Records the checks in order. False if a shared channel stopped answering, after which nothing more is sent on it.
async fn run(
    connection: &Connection,
    checks: Vec<Check>,
    recorder: &mut Recorder,
    time_limit: std::time::Duration,
) -> bool {
    let is_shared = !matches!(connection.wire, Wire::Http(_));
    let send =
        async |(step, list, request): Check| (step, list, connection.exchange(&request, time_limit).await, request);
    let mut replies = stream::iter(checks).map(send).buffered(if is_shared { 1 } else { AT_ONCE });
    while let Some((step, list, outcome, request)) = replies.next().await {
        recorder.brief(step, list, &request, &outcome);
        if is_shared && matches!(outcome, Err(Fault::Timeout(_) | Fault::Exited | Fault::Closed)) {
            return false;
        }
    }
    true
}
