//! Builds requests for either lifecycle, and sends them over any transport.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use doorman_tape::{
    json_rpc,
    protocol::{CAPABILITIES_KEY, Revision, VERSION_KEY},
    schema,
};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Reply, Request,
    http::{Http, SESSION_HEADER},
    sse::Sse,
    stdio::Stdio,
};
use crate::Fault;

pub const METHOD_HEADER: &str = "mcp-method";
pub const VERSION_HEADER: &str = "mcp-protocol-version";

/// Ids never repeat, so a late reply cannot be taken for the one that is awaited.
pub struct Connection {
    pub wire: Wire,
    last_id: AtomicU64,
}

pub enum Wire {
    Http(Box<Http>),
    Sse(Box<Sse>),
    Stdio(Box<Stdio>),
}

#[derive(Clone, PartialEq)]
pub enum Lifecycle {
    Stateless,
    /// Before `initialize` has been answered.
    Opening,
    Initialized {
        revision: String,
        session_id: Option<String>,
    },
}

impl Connection {
    pub fn new(wire: Wire) -> Self {
        Self { wire, last_id: AtomicU64::new(0) }
    }

    /// What sends its HTTP requests, on either HTTP transport.
    pub fn http(&self) -> Option<&Http> {
        match &self.wire {
            Wire::Http(http) => Some(http),
            Wire::Sse(sse) => Some(&sse.http),
            Wire::Stdio(_) => None,
        }
    }

    pub async fn exchange(&self, request: &Request, time_limit: Duration) -> Result<Reply, Fault> {
        let exchange = async {
            match &self.wire {
                Wire::Http(http) => http.exchange(request).await,
                Wire::Sse(sse) => sse.exchange(request).await,
                Wire::Stdio(stdio) => stdio.exchange(request).await,
            }
        };
        crate::pace::timeout(time_limit, exchange).await.unwrap_or(Err(Fault::Timeout(time_limit)))
    }

    pub fn request(&self, lifecycle: &Lifecycle, method: &str, params: Value) -> Request {
        self.edited_request(lifecycle, method, params, |_| {})
    }

    /// A request whose `params` are changed after the lifecycle has added its own.
    pub fn edited_request(
        &self,
        lifecycle: &Lifecycle,
        method: &str,
        mut params: Value,
        edit: impl FnOnce(&mut Value),
    ) -> Request {
        let mut request = lifecycle.raw(Method::POST, "");
        if *lifecycle == Lifecycle::Stateless {
            params["_meta"] = json!({
                VERSION_KEY: Revision::STATELESS.date(),
                "io.modelcontextprotocol/clientInfo": client_info(),
                CAPABILITIES_KEY: {},
            });
            request = routed(request, method, &params);
        }
        edit(&mut params);
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        Request { id: Some(id), body: json_rpc::request(id, method, &params).to_string(), ..request }
    }

    pub fn initialize(&self, revision: Revision) -> Request {
        let params = json!({"protocolVersion": revision.date(), "capabilities": {}, "clientInfo": client_info()});
        self.request(&Lifecycle::Opening, "initialize", params)
    }

    /// A call, with the arguments that the tool's schema marks copied into headers.
    pub fn call(&self, lifecycle: &Lifecycle, tool: &Value, arguments: &Value) -> Request {
        let request = self.request(lifecycle, "tools/call", json!({"name": tool["name"], "arguments": arguments}));
        if *lifecycle == Lifecycle::Stateless { mirroring(request, tool, arguments) } else { request }
    }
}

/// Adds the headers by which a stateless request is routed.
pub fn routed(request: Request, method: &str, params: &Value) -> Request {
    let request = request.with_header(METHOD_HEADER, method);
    match params["name"].as_str().or(params["uri"].as_str()) {
        Some(name) => request.with_header("mcp-name", &header_safe(name)),
        None => request,
    }
}

/// Copies the arguments that the tool's schema marks into headers.
pub fn mirroring(mut request: Request, tool: &Value, arguments: &Value) -> Request {
    for (name, path) in schema::header_mappings(&tool["inputSchema"]) {
        let text = match path.into_iter().fold(arguments, |value, key| &value[key]) {
            Value::Null => continue,
            Value::String(text) => header_safe(text),
            other => other.to_string(),
        };
        request = request.with_header(&format!("mcp-param-{}", name.to_ascii_lowercase()), &text);
    }
    request
}

impl Lifecycle {
    /// Any body, with the headers that this lifecycle sends on every request.
    pub fn raw(&self, method: Method, body: &str) -> Request {
        let request = Request { method, body: body.into(), ..Request::default() };
        match self {
            Self::Stateless => request.with_header(VERSION_HEADER, Revision::STATELESS.date()),
            Self::Opening => request,
            Self::Initialized { revision, session_id: None } => request.with_header(VERSION_HEADER, revision),
            Self::Initialized { revision, session_id: Some(id) } => {
                request.with_header(VERSION_HEADER, revision).with_header(SESSION_HEADER, id)
            }
        }
    }
}

fn client_info() -> Value {
    json!({"name": "doorman", "version": env!("CARGO_PKG_VERSION")})
}

/// The specification's encoding for a value that a header cannot hold as it is.
fn header_safe(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~')) && value.trim() == value;
    let looks_encoded = value.starts_with("=?base64?") && value.ends_with("?=");
    if is_plain && !looks_encoded { value.into() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(value)) }
}
