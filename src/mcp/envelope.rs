//! Checks a JSON-RPC message against its HTTP headers, and tells which of MCP's two lifecycles it belongs to.

use axum::http::{HeaderMap, StatusCode};
use base64::{Engine, prelude::BASE64_STANDARD};
use doorman_tape::protocol::{
    CAPABILITIES_KEY, HEADER_MISMATCH, INVALID_PARAMS, INVALID_REQUEST, Revision, UNSUPPORTED_VERSION, VERSION_KEY,
};
use serde_json::{Value, json};

/// The newest first.
pub fn revisions() -> Vec<&'static str> {
    Revision::ALL.into_iter().rev().map(Revision::date).collect()
}

pub fn has_handshake(date: &str) -> bool {
    Revision::parse(date).is_some_and(|revision| revision < Revision::STATELESS)
}

pub struct Call<'a> {
    pub method: &'a str,
    pub params: &'a Value,
    pub is_stateless: bool,
}

pub struct Fault {
    pub status: StatusCode,
    pub error: Value,
}

impl Fault {
    pub fn new(status: StatusCode, code: i64, message: &str) -> Self {
        Self { status, error: json!({"code": code, "message": message}) }
    }

    pub fn bad(code: i64, message: &str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }
}

/// `None` for a notification or a client's reply, neither of which is answered.
pub fn open<'a>(message: &'a Value, headers: &HeaderMap) -> Result<Option<Call<'a>>, Fault> {
    let is_reply = message.get("result").or(message.get("error")).is_some();
    let (method, params) = match (message["method"].as_str(), message.get("id")) {
        _ if message["jsonrpc"] != "2.0" => {
            return Err(Fault::bad(INVALID_REQUEST, "this is not a JSON-RPC 2.0 message"));
        }
        (Some(method), Some(Value::String(_) | Value::Number(_))) => (method, &message["params"]),
        (Some(_), None) => return Ok(None),
        (None, Some(_)) if is_reply => return Ok(None),
        _ => {
            return Err(Fault::bad(
                INVALID_REQUEST,
                "a request needs a `method`, and an `id` that is a string or a number",
            ));
        }
    };
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let (in_header, in_body) = (header("mcp-protocol-version"), params["_meta"][VERSION_KEY].as_str());
    if in_body.is_some() && in_header != in_body {
        return Err(Fault::bad(HEADER_MISMATCH, "MCP-Protocol-Version must equal the version in `_meta`"));
    }
    // A client that proposes an unknown revision in `initialize` is offered ours.
    if in_header.is_none_or(has_handshake) || (method == "initialize" && in_body.is_none()) {
        return Ok(Some(Call { method, params, is_stateless: false }));
    }
    if in_header != Some(Revision::STATELESS.date()) {
        let mut fault = Fault::bad(UNSUPPORTED_VERSION, "that revision of MCP is not supported");
        fault.error["data"] = json!({"supported": revisions(), "requested": in_header});
        return Err(fault);
    }
    let name = match method {
        "tools/call" | "prompts/get" => params["name"].as_str(),
        "resources/read" => params["uri"].as_str(),
        _ => None,
    };
    if header("mcp-method") != Some(method)
        || name.is_some_and(|name| !header("mcp-name").is_some_and(|sent| spells(sent, name)))
    {
        return Err(Fault::bad(
            HEADER_MISMATCH,
            "Mcp-Method and Mcp-Name must equal the method and the name in the body",
        ));
    }
    if in_body.is_none() || !params["_meta"][CAPABILITIES_KEY].is_object() {
        return Err(Fault::bad(INVALID_PARAMS, "`_meta` must hold the protocol version and the client's capabilities"));
    }
    Ok(Some(Call { method, params, is_stateless: true }))
}

fn spells(header: &str, name: &str) -> bool {
    match header.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => BASE64_STANDARD.decode(encoded).is_ok_and(|bytes| bytes == name.as_bytes()),
        None => header == name,
    }
}
