//! The relay to a server on Streamable HTTP, or on the older HTTP+SSE.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    time::Duration,
};

use doorman_tape::{
    MAX_MESSAGE_BYTES,
    json::Budget,
    protocol::{METHOD_NOT_FOUND, VERSION_KEY},
};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use reqwest::{Method, Response, StatusCode};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc::Sender};
use url::Url;

use super::{Channels, GRACE};
use crate::{
    Endpoint, Fault, INITIALIZED, Request,
    events::Events,
    http::{Http, SESSION_HEADER, head_of, is_event_stream},
    network::read_limited,
    session::{Lifecycle, VERSION_HEADER, mirroring, routed},
    sse,
    sse::Sse,
    to_text,
};

const RELAY_ERROR: i64 = -32000;

struct Relay<L> {
    http: RefCell<Rc<Http>>,
    log_in: Mutex<L>,
    to_client: Sender<String>,
    lifecycle: RefCell<Lifecycle>,
    /// The client's `initialize`, to open another session with if the server forgets this one.
    opening: RefCell<Option<(String, Value)>>,
    /// On HTTP+SSE: where to post, and the stream until it is being read.
    legacy_url: RefCell<Option<Url>>,
    legacy_stream: Cell<Option<Events>>,
    /// The tools that mirror arguments into headers.
    mirroring_tools: RefCell<HashMap<String, Value>>,
}

/// `log_in` is given a 401's challenge, and returns the endpoint with a token. It runs until the client has gone.
pub async fn over_http(
    endpoint: Endpoint,
    is_sse: bool,
    log_in: impl AsyncFnMut(&Endpoint, &str) -> Option<Endpoint>,
    Channels { mut from_client, to_client }: Channels,
) -> Result<(), Fault> {
    let relay = Relay {
        http: RefCell::new(Http::new(endpoint, true)?.into()),
        log_in: log_in.into(),
        to_client,
        lifecycle: Lifecycle::Opening.into(),
        opening: RefCell::default(),
        legacy_url: RefCell::default(),
        legacy_stream: Cell::default(),
        mirroring_tools: RefCell::default(),
    };
    if is_sse {
        relay.open_legacy().await?;
    }
    let (mut requests, mut listeners) = (FuturesUnordered::new(), FuturesUnordered::new());
    loop {
        listeners.extend(relay.legacy_stream.take().map(|events| relay.forward_legacy(events).boxed_local()));
        let body = tokio::select! {
            body = from_client.recv() => body,
            Some(()) = requests.next() => continue,
            Some(outcome) = listeners.next() => match outcome {
                Ok(()) => continue,
                Err(fault) => return Err(fault),
            },
        };
        let Some(body) = body else { break };
        // A JavaScript client may send half of an emoji.
        let Ok(message) = serde_json::from_str::<Value>(&body).or_else(|_| Budget::default().parse(&body)) else {
            continue;
        };
        let is_initialized = message["method"] == "notifications/initialized";
        // What follows the handshake or a notification must not overtake it.
        if message["method"] == "initialize" || message.get("id").is_none() {
            let others = async {
                while requests.next().await.is_some() {}
                std::future::pending().await
            };
            tokio::select! {
                () = relay.carry(body, message) => {}
                () = others => {}
            }
        } else {
            requests.push(relay.carry(body, message));
        }
        if is_initialized && relay.legacy_url.borrow().is_none() {
            listeners.push(relay.listen().map(Ok).boxed_local());
        }
    }
    let finish = async {
        requests.collect::<()>().await;
        // On HTTP+SSE the replies come later, on the stream.
        let linger = if relay.legacy_url.borrow().is_some() { Duration::from_millis(500) } else { Duration::ZERO };
        let _ = tokio::time::timeout(linger, listeners.next()).await;
        if matches!(*relay.lifecycle.borrow(), Lifecycle::Initialized { session_id: Some(_), .. }) {
            let _ = relay.send(&relay.request(Method::DELETE, "", &Value::Null)).await;
        }
    };
    let _ = tokio::time::timeout(GRACE, finish).await;
    Ok(())
}

impl<L: AsyncFnMut(&Endpoint, &str) -> Option<Endpoint>> Relay<L> {
    /// Every request gets an answer, if only that it could not be carried.
    async fn carry(&self, body: String, message: Value) {
        if message["method"] == "initialize" {
            self.lifecycle.replace(Lifecycle::Opening);
            self.opening.replace(Some((body.clone(), message.clone())));
        }
        let reply = match self.exchange(&body, &message).await {
            Ok(reply) => reply,
            Err(_) if message.get("id").is_none() || message.get("method").is_none() => None,
            Err(fault) => {
                // This tells a client to try the older lifecycle.
                let is_probe = message["method"] == "server/discover";
                let error = json!({"code": if is_probe { METHOD_NOT_FOUND } else { RELAY_ERROR }, "message": fault.to_string()});
                Some(json!({"jsonrpc": "2.0", "id": message["id"], "error": error}).to_string())
            }
        };
        if let Some(reply) = reply {
            self.emit(reply).await;
        }
    }

    async fn exchange(&self, body: &str, message: &Value) -> Result<Option<String>, Fault> {
        let request = self.request(Method::POST, body, message);
        let mut response = self.send(&request).await?;
        let is_first_post = message["method"] == "initialize" && self.legacy_url.borrow().is_none();
        let must_repeat = match response.status().as_u16() {
            400 | 404 | 405 if is_first_post => self.open_legacy().await.is_ok(),
            404 if request.headers.contains_key(SESSION_HEADER) => self.reopen().await.map(|()| true)?,
            _ => false,
        };
        if must_repeat {
            response = self.send(&self.request(Method::POST, body, message)).await?;
        }
        self.reply_in(response, message).await
    }

    /// The reply to `message`. Whatever comes before it on a stream is passed on.
    async fn reply_in(&self, response: Response, message: &Value) -> Result<Option<String>, Fault> {
        let (head, status) = (head_of(&response), response.status());
        let is_request = message.get("method").is_some() && message.get("id").is_some();
        if status.is_success() && (!(is_request || message.is_array()) || self.legacy_url.borrow().is_some()) {
            return Ok(None);
        }
        let read = |text: &str| serde_json::from_str::<Head>(text).unwrap_or_default();
        let mut text;
        if is_event_stream(&head) {
            let mut events = Events::new(response);
            loop {
                events.reset_limit();
                text = events.next().await?.1;
                if matches!(read(&text), Head { method: None, id, .. } if is_request && id == message["id"]) {
                    break;
                }
                self.emit(text).await;
            }
        } else {
            text = to_text(read_limited(response, MAX_MESSAGE_BYTES).await?);
            match read(&text) {
                Head { id, .. } if id == message["id"] && (is_request || status.is_success()) => {}
                Head { error, .. } if error["code"].is_number() && is_request => {
                    text = json!({"jsonrpc": "2.0", "id": message["id"], "error": error}).to_string();
                }
                _ if matches!(status.as_u16(), 401 | 403) => return Err(Fault::Login(status.as_u16())),
                _ => return Err(Fault::NotMcp(head.status)),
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
        let tools = self.mirroring_tools.borrow();
        params["name"]
            .as_str()
            .and_then(|tool| tools.get(tool))
            .into_iter()
            .fold(request, |request, tool| mirroring(request, tool, &params["arguments"]))
    }

    async fn send(&self, request: &Request) -> Result<Response, Fault> {
        let attempt = async |http: &Http| {
            let url = self.legacy_url.borrow().clone().unwrap_or_else(|| http.url());
            http.send(url, request).await
        };
        let http = self.http.borrow().clone();
        let response = attempt(&http).await?;
        if response.status() != StatusCode::UNAUTHORIZED || request.method != Method::POST {
            return Ok(response);
        }
        // Several requests may be refused at once, and only the first logs in.
        let mut log_in = self.log_in.lock().await;
        if Rc::ptr_eq(&http, &self.http.borrow()) {
            let challenge = head_of(&response).headers.remove("www-authenticate").unwrap_or_default();
            let Some(endpoint) = log_in(&http.endpoint, &challenge).await else { return Ok(response) };
            self.http.replace(Http::new(endpoint, true)?.into());
        }
        drop(log_in);
        let http = self.http.borrow().clone();
        attempt(&http).await
    }

    /// The server has restarted, perhaps with other tools.
    async fn reopen(&self) -> Result<(), Fault> {
        let (body, message) = self.opening.borrow().clone().ok_or(Fault::Closed)?;
        self.reply_in(self.send(&Lifecycle::Opening.raw(Method::POST, &body)).await?, &message).await?;
        self.send(&self.request(Method::POST, INITIALIZED, &Value::Null)).await?;
        self.emit(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}).to_string()).await;
        Ok(())
    }

    async fn open_legacy(&self) -> Result<(), Fault> {
        let http = self.http.borrow().reconnect()?;
        let (url, events) = Sse::open(http).await?.into_parts();
        self.legacy_url.replace(Some(url));
        self.legacy_stream.set(Some(events));
        Ok(())
    }

    /// The session ends with this stream.
    async fn forward_legacy(&self, events: Events) -> Result<(), Fault> {
        Err(self.forward(events).await)
    }

    /// The stream on which a server speaks unasked, opened again for as long as the server offers one.
    async fn listen(&self) {
        loop {
            let mut request = self.request(Method::GET, "", &Value::Null);
            request.headers.extend(sse::stream_request().headers);
            match self.send(&request).await {
                Ok(response) if response.status().is_success() && is_event_stream(&head_of(&response)) => {
                    self.forward(Events::new(response)).await;
                }
                _ => return,
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }

    async fn forward(&self, mut events: Events) -> Fault {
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

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Head {
    id: Value,
    method: Option<String>,
    error: Value,
}
