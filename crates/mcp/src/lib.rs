//! An MCP client that keeps raw JSON and can send what is wrong on purpose, which an SDK's client cannot.

mod authorities;
pub mod events;
mod fault;
pub mod http;
pub mod incoming;
pub mod network;
pub mod pace;
mod process;
mod reach;
pub mod relay;
pub mod session;
pub mod sse;
pub mod stdio;
mod target;

use std::collections::BTreeMap;

use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;

pub use self::{
    fault::Fault,
    reach::{Fence, Reach},
    target::{Endpoint, Target},
};

pub const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
/// How much of a body or a line is kept when it is not a reply.
const KEPT_TEXT_BYTES: usize = 2000;

#[derive(Clone, Default)]
pub struct Request {
    pub method: Method,
    pub body: String,
    /// `None` when no reply with an id is due.
    pub id: Option<u64>,
    /// On a shared channel, take an error with no id as the reply too.
    pub accepts_anonymous_error: bool,
    /// HTTP headers, in lower case. They replace the user's.
    pub headers: BTreeMap<String, String>,
    /// Leave out the user's headers.
    pub is_anonymous: bool,
}

#[derive(Default)]
pub struct Reply {
    pub status: Option<u16>,
    pub headers: BTreeMap<String, String>,
    pub message: Option<Box<RawValue>>,
    /// The start of a body that is not JSON.
    pub text: Option<String>,
}

/// The members of a JSON-RPC message, unparsed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

/// The members of an object, unparsed.
pub type Members<'a> = BTreeMap<String, &'a RawValue>;

impl Request {
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.remove(name);
        self
    }
}

impl Reply {
    pub fn result(&self) -> Option<Members<'_>> {
        serde_json::from_str(self.envelope()?.result?.get()).ok()
    }

    /// The error's members, if the reply is a JSON-RPC error.
    pub fn error(&self) -> Option<Members<'_>> {
        serde_json::from_str::<Members<'_>>(self.envelope()?.error?.get())
            .ok()
            .filter(|error| member::<i64>(error, "code").is_some())
    }

    fn envelope(&self) -> Option<Envelope<'_>> {
        serde_json::from_str(self.message.as_ref()?.get()).ok()
    }
}

/// One member, if it is present and has this type.
pub fn member<'a, T: Deserialize<'a>>(members: &Members<'a>, key: &str) -> Option<T> {
    serde_json::from_str(members.get(key)?.get()).ok()
}

/// Invalid bytes become replacement characters, as they do in the clients that agents use.
pub fn to_text(bytes: Vec<u8>) -> String {
    let mut text =
        String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    text
}
