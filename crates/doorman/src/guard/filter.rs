//! Decides the fate of each message between a client and a server.

use std::collections::HashSet;

use doorman_rules::pin::Part;
use doorman_safety::text::plural;
use doorman_tape::{
    json::Budget,
    protocol::{INVALID_PARAMS, List, VERSION_KEY, promises_more},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};

use super::{pins::PinFile, screen::Screen};

const INTERNAL_ERROR: i64 = -32603;
const MOST_PAGES: u32 = 1000;
const OWN_ID: &str = "doorman-guard-";

pub enum Out {
    ToClient(String),
    ToServer(String),
    /// For the person, who reads the guard's stderr.
    Note(String),
}

pub struct Filter {
    pin: PinFile,
    /// How a person names this server to `doorman approve`.
    handle: String,
    screen: Screen,
    /// The requests whose results are not a catalog's. Any other result is screened.
    plain_ids: HashSet<String>,
    /// A call to a tool that has not been listed waits while the guard lists the tools itself.
    held: Vec<String>,
    own_listing: Option<(Value, u32)>,
    own_requests: u64,
}

/// A key that is sent twice is an error, since the client might read the other one.
#[derive(Deserialize)]
struct Head {
    id: Option<Value>,
    method: Option<String>,
    result: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Call {
    params: Named,
}

#[derive(Default, Deserialize)]
struct Named {
    name: Option<String>,
    uri: Option<String>,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

impl Filter {
    pub fn new(pin: PinFile, handle: String) -> Self {
        Self {
            pin,
            handle,
            screen: Screen::default(),
            plain_ids: HashSet::new(),
            held: Vec::new(),
            own_listing: None,
            own_requests: 0,
        }
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// For a server that does not list its tools. The held calls are decided by the pin alone.
    pub fn stop_holding(&mut self, out: &mut Vec<Out>) {
        self.continue_listing(Value::Null, out);
    }

    pub fn on_client(&mut self, line: String, out: &mut Vec<Out>) {
        split_batch(line).into_iter().for_each(|message| self.client_message(message, true, out));
    }

    pub fn on_server(&mut self, line: String, out: &mut Vec<Out>) {
        // JSON allows a line break between tokens, and a client would take what follows for another message.
        let line = line.trim_ascii();
        let line = if line.bytes().any(|byte| byte == b'\r' || byte == b'\n') {
            line.replace(['\r', '\n'], " ")
        } else {
            line.into()
        };
        split_batch(line)
            .into_iter()
            .filter(|message| !message.is_empty())
            .for_each(|message| self.server_message(message, out));
    }

    fn client_message(&mut self, text: String, may_wait: bool, out: &mut Vec<Out>) {
        let Some(Head { id: Some(id), method: Some(method), .. }) = head(&text) else {
            return out.push(Out::ToServer(text));
        };
        let list = match method.as_str() {
            "tools/call" => Some(List::Tools),
            "prompts/get" => Some(List::Prompts),
            "resources/read" => Some(List::Resources),
            _ => None,
        };
        if let Some(list) = list {
            let Named { name, uri, meta } =
                serde_json::from_str::<Call>(&text).map(|call| call.params).unwrap_or_default();
            let name = if list == List::Resources { uri } else { name }.unwrap_or_default();
            match self.screen.is_usable(list, &name) {
                Some(true) => {}
                // A person may have approved it since it was withheld.
                _ if list == List::Tools && may_wait => return self.hold(text, meta, out),
                None if self.was_never_withheld(list, &name) => {}
                _ => return out.push(Out::ToClient(self.refusal(&id, list, &meta).to_string())),
            }
        }
        if ["initialize", "server/discover"].contains(&method.as_str())
            || List::ALL.iter().any(|list| list.method() == method)
        {
            self.plain_ids.remove(&id.to_string());
        } else {
            self.plain_ids.insert(id.to_string());
        }
        out.push(Out::ToServer(text));
    }

    fn server_message(&mut self, text: String, out: &mut Vec<Out>) {
        let Some(Head { id, method, result }) = head(&text) else {
            return out.push(Out::Note("dropped a line from the server that is not clear JSON-RPC".into()));
        };
        if method.as_deref() == Some("notifications/tools/list_changed") {
            self.screen.forget(List::Tools);
        }
        let id = id.unwrap_or_default();
        let is_plain = (method.is_none() || result.is_some()) && self.plain_ids.remove(&id.to_string());
        let is_own = method.is_none()
            && id.as_str().and_then(|id| id.strip_prefix(OWN_ID)) == Some(&self.own_requests.to_string());
        if is_plain || (result.is_none() && !is_own) {
            return out.push(Out::ToClient(text));
        }
        let screened = self.screened(&text, out);
        if is_own {
            let cursor = screened.map(|(mut reply, _)| reply["result"]["nextCursor"].take()).unwrap_or_default();
            return self.continue_listing(cursor, out);
        }
        out.push(Out::ToClient(match screened {
            Ok((reply, 0)) if separators_in(&text) == members_in(&reply) => text,
            Ok((reply, _)) => reply.to_string(),
            Err(reason) => {
                error(&id, INTERNAL_ERROR, &format!("Doorman's guard could not check this reply: {reason}")).to_string()
            }
        }));
    }

    /// The reply without what is withheld, and how many items that was.
    fn screened(&mut self, text: &str, out: &mut Vec<Out>) -> anyhow::Result<(Value, usize)> {
        let mut reply: Value = Budget::default().parse(text)?;
        let Some(result) = reply.get_mut("result").filter(|result| result.is_object()) else { return Ok((reply, 0)) };
        let taken = self.pin.update(|pin| self.screen.apply(pin, result))?;
        if taken > 0 {
            out.push(Out::Note(format!(
                "withheld {}; to see why, run: doorman approve {}",
                plural(taken, "item"),
                self.handle
            )));
        }
        Ok((reply, taken))
    }

    fn hold(&mut self, call: String, meta: Value, out: &mut Vec<Out>) {
        self.held.push(call);
        if self.own_listing.is_none() {
            // A stateless server needs the client's version and capabilities on every request.
            let mut own = meta.as_object().cloned().unwrap_or_default();
            own.retain(|key, _| key.starts_with("io.modelcontextprotocol/"));
            self.own_listing = Some((if own.is_empty() { json!({}) } else { json!({"_meta": own}) }, 0));
            self.ask_for_page(None, out);
        }
    }

    fn continue_listing(&mut self, cursor: Value, out: &mut Vec<Out>) {
        if promises_more(&cursor) && self.own_listing.as_ref().is_some_and(|(_, pages)| *pages < MOST_PAGES) {
            return self.ask_for_page(Some(cursor), out);
        }
        self.own_listing = None;
        std::mem::take(&mut self.held).into_iter().for_each(|call| self.client_message(call, false, out));
    }

    fn ask_for_page(&mut self, cursor: Option<Value>, out: &mut Vec<Out>) {
        let Some((params, pages)) = &mut self.own_listing else { return };
        (*pages, self.own_requests) = (*pages + 1, self.own_requests + 1);
        cursor.into_iter().for_each(|cursor| params["cursor"] = cursor);
        let request = json!({"jsonrpc": "2.0", "id": format!("{OWN_ID}{}", self.own_requests), "method": List::Tools.method(), "params": params});
        out.push(Out::ToServer(request.to_string()));
    }

    /// The server itself says what is wrong with a name that it does not list.
    fn was_never_withheld(&self, list: List, name: &str) -> bool {
        let (part, pin) = (Part::List(list), self.pin.read());
        pin.is_ok_and(|pin| {
            pin.iter()
                .flat_map(|pin| &pin.withheld)
                .all(|withheld| withheld.part != part || part.name_of(&withheld.item) != name)
        })
    }

    fn refusal(&self, id: &Value, list: List, meta: &Value) -> Value {
        let text = format!(
            "Doorman's guard withholds this {}: it is hostile, or new or changed since the server was approved. \
             Only the user can review it, with: doorman approve {}",
            list.noun(),
            self.handle
        );
        if list != List::Tools {
            return error(id, INVALID_PARAMS, &text);
        }
        let mut result = json!({"content": [{"type": "text", "text": text}], "isError": true});
        if meta.get(VERSION_KEY).is_some() {
            result["resultType"] = "complete".into();
        }
        json!({"jsonrpc": "2.0", "id": id, "result": result})
    }
}

fn head(text: &str) -> Option<Head> {
    text.trim_start().starts_with('{').then(|| serde_json::from_str(text).ok()).flatten()
}

fn split_batch(line: String) -> Vec<String> {
    let batch =
        line.trim_start().starts_with('[').then(|| serde_json::from_str::<Vec<&RawValue>>(&line).ok()).flatten();
    let messages = batch.map(|batch| batch.iter().map(ToString::to_string).collect());
    messages.unwrap_or_else(|| vec![line])
}

fn error(id: &Value, code: i64, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// More colons than members means a key that is sent twice, of which only one was screened.
fn separators_in(json: &str) -> usize {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let is_separator = |byte: &u8| {
        is_in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        *byte == b':' && !is_in_string
    };
    json.bytes().filter(is_separator).count()
}

fn members_in(value: &Value) -> usize {
    match value {
        Value::Object(members) => members.values().map(|member| 1 + members_in(member)).sum(),
        Value::Array(elements) => elements.iter().map(members_in).sum(),
        _ => 0,
    }
}
