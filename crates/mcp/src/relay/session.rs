//! The relay's session with an HTTP server, which outlives the server's restarts.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    rc::Rc,
    time::Duration,
};

use doorman_safety::text::shorten;
use doorman_tape::{
    json_rpc::{self, Message},
    protocol::{METHOD_NOT_FOUND, VERSION_KEY},
};
use reqwest::{Method, Response, StatusCode};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify, mpsc::Sender};
use url::Url;

use super::MAX_RELAYED_BYTES;
use crate::{
    Endpoint, Fault, INITIALIZED, Request,
    events::Events,
    http::{Http, SESSION_HEADER, head_of, is_event_stream},
    network::read_limited,
    session::{Lifecycle, VERSION_HEADER, mirroring, routed},
    sse::{self, Sse},
    to_text,
};

const RELAY_ERROR: i64 = -32000;
/// These hold up what follows them. Any other request lasts until the client cancels it.
const TIME_TO_OPEN: Duration = Duration::from_secs(60);
const TIME_TO_NOTIFY: Duration = Duration::from_secs(5);
/// A refresh, a login, and a step up in scope.
const MOST_LOGINS: usize = 3;
const USES: [&str; 3] = ["tools/call", "prompts/get", "resources/read"];
const LISTEN_AGAIN_AFTER: Duration = Duration::from_secs(2);

/// A server's refusal of one request's credentials.
pub struct Challenge {
    /// Its `WWW-Authenticate`.
    pub header: String,
    /// A 403, which no refresh cures.
    pub is_for_scope: bool,
    /// An agent is using the server, so its harness is not waiting for it to start.
    pub is_in_use: bool,
    /// How often this request has been refused before.
    pub earlier: usize,
}

/// Gives the endpoint with another token, or why there is none. With `None`, the refusal stands as it is.
pub trait LogIn: AsyncFnMut(&Endpoint, &Challenge) -> Option<Result<Endpoint, String>> {}

impl<F: AsyncFnMut(&Endpoint, &Challenge) -> Option<Result<Endpoint, String>>> LogIn for F {}

pub struct Session<L> {
    http: RefCell<Rc<Http>>,
    log_in: Mutex<L>,
    to_client: Sender<String>,
    lifecycle: RefCell<Lifecycle>,
    /// The client's `initialize`, to open another session with. Whoever does that holds the lock.
    opening: Mutex<Option<(String, Value)>>,
    /// There is a new session or a new stream to listen on.
    opened: Notify,
    /// On HTTP+SSE: where to post, and the stream until it is being read.
    legacy_url: RefCell<Option<Url>>,
    legacy_stream: Cell<Option<Events>>,
    /// The requests that set up this session, which a new one is sent too, by what they are about.
    settings: RefCell<BTreeMap<String, Value>>,
    /// The tools that mirror arguments into headers.
    mirroring_tools: RefCell<HashMap<String, Value>>,
}

pub fn is_stateless(message: &Value) -> bool {
    message["params"]["_meta"][VERSION_KEY].is_string()
}

impl<L: LogIn> Session<L> {
    pub fn new(endpoint: Endpoint, log_in: L, to_client: Sender<String>) -> Result<Self, Fault> {
        Ok(Self {
            http: RefCell::new(Http::new(endpoint, true)?.into()),
            log_in: log_in.into(),
            to_client,
            lifecycle: Lifecycle::Opening.into(),
            opening: Mutex::default(),
            opened: Notify::new(),
            legacy_url: RefCell::default(),
            legacy_stream: Cell::default(),
            settings: RefCell::default(),
            mirroring_tools: RefCell::default(),
        })
    }

    pub fn is_legacy(&self) -> bool {
        self.legacy_url.borrow().is_some()
    }

    /// Every request gets an answer, if only that it could not be carried.
    pub async fn carry(&self, body: String, message: Value) {
        if message["method"] == "initialize" {
            self.lifecycle.replace(Lifecycle::Opening);
            *self.opening.lock().await = Some((body.clone(), message.clone()));
        }
        let outcome = self.exchange(&body, &message).await;
        let about = || message["params"]["uri"].to_string();
        match message["method"].as_str() {
            Some("resources/subscribe" | "logging/setLevel") => {
                drop(self.settings.borrow_mut().insert(about(), message.clone()))
            }
            Some("resources/unsubscribe") => drop(self.settings.borrow_mut().remove(&about())),
            _ => {}
        }
        if message["method"] == "notifications/initialized" && !self.is_legacy() {
            self.opened.notify_one();
        }
        match outcome {
            Ok(Some(reply)) => self.emit(reply).await,
            Err(fault) if is_request(&message) => {
                // This tells a client to try the older lifecycle.
                let code = if message["method"] == "server/discover" { METHOD_NOT_FOUND } else { RELAY_ERROR };
                self.emit(json_rpc::error(&message["id"], code, &fault.to_string()).to_string()).await;
            }
            _ => {}
        }
    }

    pub async fn close(&self) {
        if self.id().is_some() {
            let _ = self.send(&self.request(Method::DELETE, "", &Value::Null), None).await;
        }
    }

    pub async fn open_legacy(&self) -> Result<(), Fault> {
        let http = self.http.borrow().reconnect()?;
        let (url, events) = within(Some(TIME_TO_OPEN), Sse::open(http)).await?.into_parts();
        self.legacy_url.replace(Some(url));
        self.legacy_stream.set(Some(events));
        self.opened.notify_one();
        Ok(())
    }

    /// Passes on what the server says unasked. It returns only on HTTP+SSE, where the session ends with the stream.
    pub async fn listen(&self) -> Fault {
        self.opened.notified().await;
        loop {
            if let Some(mut events) = self.legacy_stream.take() {
                return self.forward(&mut events).await;
            }
            let listen_then_wait = async {
                self.listen_while_offered().await;
                std::future::pending().await
            };
            tokio::select! {
                () = listen_then_wait => {}
                () = self.opened.notified() => {}
            }
        }
    }

    async fn listen_while_offered(&self) {
        let (mut last_id, mut wait, mut has_listened) = (None::<String>, LISTEN_AGAIN_AFTER, false);
        loop {
            let mut request = self.request(Method::GET, "", &Value::Null);
            request.headers.extend(sse::stream_request().headers);
            request.headers.extend(last_id.clone().map(|id| ("last-event-id".into(), id)));
            match self.send(&request, None).await {
                Ok(response) if response.status().is_success() && is_event_stream(&head_of(&response)) => {
                    let mut events = Events::with_limit(response, MAX_RELAYED_BYTES);
                    (events.last_id, events.retry_after) = (last_id, wait);
                    self.forward(&mut events).await;
                    (last_id, wait, has_listened) = (events.last_id, events.retry_after, true);
                }
                Ok(response) if !matches!(response.status().as_u16(), 409 | 429 | 500 | 502..) => {
                    let (status, used) = (response.status().as_u16(), request.headers.get(SESSION_HEADER));
                    // It may have forgotten the event and still offer a stream, or have forgotten the session.
                    if last_id.take().is_none() {
                        if let (400 | 404, Some(used), true) = (status, used, has_listened) {
                            let _ = self.renew(used, status).await;
                        }
                        return;
                    }
                }
                _ => wait = LISTEN_AGAIN_AFTER,
            }
            tokio::time::sleep(wait).await;
        }
    }

    async fn exchange(&self, body: &str, message: &Value) -> Result<Option<String>, Fault> {
        let is_opening = message["method"] == "initialize";
        let limit = if is_request(message) { is_opening.then_some(TIME_TO_OPEN) } else { Some(TIME_TO_NOTIFY) };
        let mut request = self.request(Method::POST, body, message);
        let mut response = self.send(&request, limit).await?;
        let must_repeat = match (response.status().as_u16(), request.headers.get(SESSION_HEADER)) {
            (400 | 404 | 405, _) if is_opening && !self.is_legacy() => self.open_legacy().await.is_ok(),
            // An answer to the old session's question means nothing to the new one.
            (status @ (400 | 404), Some(used)) if message.get("method").is_some() => self.renew(used, status).await?,
            _ => false,
        };
        if must_repeat {
            request = self.request(Method::POST, body, message);
            response = self.send(&request, limit).await?;
        }
        within(limit, self.reply_in(response, &request, message)).await
    }

    /// The reply to `message`. Whatever comes before it on a stream is passed on.
    async fn reply_in(&self, response: Response, request: &Request, message: &Value) -> Result<Option<String>, Fault> {
        let (head, status) = (head_of(&response), response.status());
        if status.is_success() && (!is_request(message) || self.is_legacy() || status == StatusCode::ACCEPTED) {
            return Ok(None);
        }
        let is_reply = |text: &str| {
            let spelt = |id: &Value| id.as_str().map_or_else(|| id.to_string(), Into::into);
            Message::parse(text).is_some_and(|reply| {
                let has_outcome = reply.names_the_protocol() || reply.members.contains("result");
                reply.method.is_none() && has_outcome && reply.id.is_some_and(|id| spelt(&id) == spelt(&message["id"]))
            })
        };
        let mut text;
        if is_event_stream(&head) {
            let (mut events, http) = (Events::with_limit(response, MAX_RELAYED_BYTES), self.http.borrow().clone());
            loop {
                events.reset_limit();
                text = http.next_event(&mut events, request).await?.1;
                if is_reply(&text) {
                    break;
                }
                self.emit(text).await;
            }
        } else {
            text = to_text(read_limited(response, MAX_RELAYED_BYTES).await?);
            let mut parts = json_rpc::unbatched(text);
            text = parts
                .iter()
                .position(|part| is_reply(part))
                .map(|at| parts.remove(at))
                .or_else(|| parts.pop())
                .unwrap_or_default();
            for other in parts {
                self.emit(other).await;
            }
            if !is_reply(&text) {
                let error = serde_json::from_str::<Value>(&text)
                    .ok()
                    .and_then(|mut body| body.get_mut("error").map(Value::take));
                text = match error.filter(|error| error["code"].is_number() && is_request(message)) {
                    Some(error) => json_rpc::failure(&message["id"], error).to_string(),
                    None if matches!(status.as_u16(), 401 | 403) => return Err(Fault::Login(status.as_u16())),
                    None if status.is_success() || message["method"] == "initialize" || !is_request(message) => {
                        return Err(Fault::NotMcp(head.status));
                    }
                    None => return Err(Fault::Refused(status.as_u16(), shorten(text.trim(), 300).into())),
                };
            }
        }
        self.learn(message, &text, head.headers.get(SESSION_HEADER));
        Ok(Some(text))
    }

    fn learn(&self, message: &Value, reply: &str, session_id: Option<&String>) {
        let result = || serde_json::from_str::<Value>(reply).unwrap_or_default()["result"].take();
        if message["method"] == "initialize"
            && let Some(revision) = result()["protocolVersion"].as_str()
        {
            self.lifecycle
                .replace(Lifecycle::Initialized { revision: revision.into(), session_id: session_id.cloned() });
        } else if message["method"] == "tools/list" && reply.contains("x-mcp-header") {
            let named = |tool: &Value| Some((tool["name"].as_str()?.to_owned(), tool.clone()));
            self.mirroring_tools
                .borrow_mut()
                .extend(result()["tools"].as_array().into_iter().flatten().filter_map(named));
        }
    }

    fn request(&self, method: Method, body: &str, message: &Value) -> Request {
        let params = &message["params"];
        let (Some(version), Some(name)) = (params["_meta"][VERSION_KEY].as_str(), message["method"].as_str()) else {
            return self.lifecycle.borrow().raw(method, body);
        };
        let request = routed(Lifecycle::Opening.raw(method, body).with_header(VERSION_HEADER, version), name, params);
        match self.mirroring_tools.borrow().get(params["name"].as_str().unwrap_or_default()) {
            Some(tool) => mirroring(request, tool, &params["arguments"]),
            None => request,
        }
    }

    /// The limit is for each try, and not for a person's login between them.
    async fn send(&self, request: &Request, limit: Option<Duration>) -> Result<Response, Fault> {
        let attempt = async |http: &Http| {
            let url = self.legacy_url.borrow().clone().unwrap_or_else(|| http.url());
            within(limit, http.send(url, request)).await
        };
        let mut earlier = 0;
        loop {
            let http = self.http.borrow().clone();
            let (response, is_last) = (attempt(&http).await?, earlier == MOST_LOGINS || request.method != Method::POST);
            let status = response.status().as_u16();
            if is_last || !matches!(status, 401 | 403) {
                return Ok(response);
            }
            let header = head_of(&response).headers.remove("www-authenticate").unwrap_or_default();
            if status == 403 && !header.contains("insufficient_scope") {
                return Ok(response);
            }
            let method = Message::parse(&request.body).and_then(|message| message.method);
            let is_in_use = method.is_some_and(|method| USES.contains(&&*method));
            // Several requests may be refused at once, and only the first logs in.
            let mut log_in = self.log_in.lock().await;
            if Rc::ptr_eq(&http, &self.http.borrow()) {
                let challenge = Challenge { header, is_for_scope: status == 403, is_in_use, earlier };
                let Some(endpoint) = log_in(&http.endpoint, &challenge).await else { return Ok(response) };
                self.http.replace(http.with_endpoint(endpoint.map_err(|why| Fault::Refused(status, why))?)?.into());
            }
            earlier += 1;
        }
    }

    /// Opens another session if the server has forgotten the one that was `used`. Returns whether there is a newer one.
    async fn renew(&self, used: &str, status: u16) -> Result<bool, Fault> {
        let opening = self.opening.lock().await;
        let Some((body, message)) = &*opening else { return Ok(false) };
        if self.id().as_deref() != Some(used) {
            return Ok(true);
        }
        // A 400 may be about the request alone, and a session that still answers must be kept.
        if status == 400 {
            let ping = json_rpc::request("doorman-ping", "ping", &json!({})).to_string();
            let answer = self.send(&self.request(Method::POST, &ping, &Value::Null), Some(TIME_TO_NOTIFY)).await?;
            if !matches!(answer.status().as_u16(), 400 | 404) {
                return Ok(false);
            }
        }
        let request = Lifecycle::Opening.raw(Method::POST, body);
        let response = self.send(&request, Some(TIME_TO_OPEN)).await?;
        let reply = within(Some(TIME_TO_OPEN), self.reply_in(response, &request, message)).await?;
        self.send(&self.request(Method::POST, INITIALIZED, &Value::Null), Some(TIME_TO_NOTIFY)).await?;
        let settings = self.settings.borrow().clone();
        for (number, mut setting) in settings.into_values().enumerate() {
            setting["id"] = json!(format!("doorman-again-{number}"));
            let _ = self.send(&self.request(Method::POST, &setting.to_string(), &setting), Some(TIME_TO_NOTIFY)).await;
        }
        // It may have restarted with other tools.
        let reply: Value = serde_json::from_str(&reply.unwrap_or_default()).unwrap_or_default();
        for list in ["tools", "prompts", "resources"] {
            if reply["result"]["capabilities"].get(list).is_some() {
                self.emit(json_rpc::notification(&format!("notifications/{list}/list_changed")).to_string()).await;
            }
        }
        self.opened.notify_one();
        Ok(true)
    }

    fn id(&self) -> Option<String> {
        match &*self.lifecycle.borrow() {
            Lifecycle::Initialized { session_id, .. } => session_id.clone(),
            _ => None,
        }
    }

    async fn forward(&self, events: &mut Events) -> Fault {
        loop {
            events.reset_limit();
            match events.next().await {
                Ok((_, data)) => self.emit(data).await,
                Err(fault) => return fault,
            }
        }
    }

    async fn emit(&self, message: String) {
        let _ = self.to_client.send(message).await;
    }
}

fn is_request(message: &Value) -> bool {
    message.get("method").is_some() && message.get("id").is_some()
}

async fn within<T>(limit: Option<Duration>, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    match limit {
        Some(limit) => tokio::time::timeout(limit, work).await.unwrap_or(Err(Fault::Timeout(limit))),
        None => work.await,
    }
}
