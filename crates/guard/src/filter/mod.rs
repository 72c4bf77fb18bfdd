//! The state machine between a client and a server. Nothing reaches the client that it has not accounted for: a reply
//! must answer an open request, and is checked as that request's method demands.

mod calls;

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use doorman_calls::log::Event;
use doorman_safety::text::plural;
use doorman_tape::{
    json_rpc::{self, Message},
    protocol::{INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, List, promises_more},
};
use serde_json::{Value, json};

use self::calls::{Asked, Tally};
use crate::{
    notices,
    oversight::Oversight,
    screen::{Listing, MOST_PAGES, Screen, Store},
    wire::{envelope_of, is_addressed_to_client, is_only_content, is_well_formed, key_of, one_line, text_for},
};

/// How long calls wait for the guard's own listing, all its pages together.
pub const TIME_TO_LIST: Duration = Duration::from_secs(15);
const MOST_OPEN_REQUESTS: usize = 100_000;
/// Past either of these, the client has to wait.
const MOST_HELD: usize = 1024;
const MOST_HELD_BYTES: usize = 16 << 20;

/// Stands for the tool, where a result comes by way of a task.
const TASK: &str = "tasks/get";

pub struct Filter<S, O> {
    pub to_client: VecDeque<String>,
    pub to_server: VecDeque<String>,
    /// For the person, who reads the guard's stderr.
    pub notes: Vec<String>,
    /// Rules to add to the server's instructions.
    pub recipe: Option<String>,
    screen: Screen<S>,
    oversight: O,
    /// How a person names this server to `doorman approve`.
    handle: String,
    open: HashMap<String, Expected>,
    holds: HashMap<List, Hold>,
    own_requests: u64,
    /// The server has sent `jsonrpc`, so a line without it is not one of its messages.
    is_server_strict: bool,
    /// A call has been answered with a task, whose result may come in a notification.
    has_tasks: bool,
    /// The client can show its user a form.
    can_ask: bool,
    /// By the id of the guard's question.
    asked: HashMap<String, Asked>,
    tally: Tally,
}

/// What the reply to an open request holds.
enum Expected {
    Handshake,
    Page(Listing),
    /// What a tool, a prompt or a resource returned, which may be anybody's text. With a tool's name, or else the method.
    Content(List, String),
    Other,
}

/// Calls to what has not been listed, which wait while the guard lists it.
struct Hold {
    calls: Vec<(Value, String)>,
    params: Value,
    pages: u32,
    deadline: Instant,
}

impl<S: Store, O: Oversight> Filter<S, O> {
    pub fn new(screen: Screen<S>, oversight: O, handle: String) -> Self {
        let (to_client, to_server, notes) = Default::default();
        Self {
            to_client,
            to_server,
            notes,
            recipe: None,
            screen,
            oversight,
            handle,
            open: HashMap::new(),
            holds: HashMap::new(),
            own_requests: 0,
            is_server_strict: false,
            has_tasks: false,
            can_ask: false,
            asked: HashMap::new(),
            tally: Tally::default(),
        }
    }

    pub fn on_client(&mut self, line: String, now: Instant) {
        for message in json_rpc::unbatched(one_line(line)) {
            self.client_message(message, Some(now));
        }
    }

    pub fn on_server(&mut self, line: String) {
        for message in json_rpc::unbatched(one_line(line)).into_iter().filter(|message| !message.is_empty()) {
            self.server_message(message);
        }
    }

    /// The calls that have waited too long for a listing are decided by the pin alone.
    pub fn on_time(&mut self, now: Instant) {
        for list in List::ALL {
            if self.holds.get(&list).is_some_and(|hold| hold.deadline <= now) {
                self.release(list);
            }
        }
    }

    /// When `on_time` is next due. `None` if no call is held.
    pub fn deadline(&self) -> Option<Instant> {
        self.holds.values().map(|hold| hold.deadline).min()
    }

    pub fn can_hold_more(&self) -> bool {
        let held = self.holds.values().flat_map(|hold| &hold.calls);
        held.clone().count() < MOST_HELD && held.map(|(_, call)| call.len()).sum::<usize>() < MOST_HELD_BYTES
    }

    /// A call may wait only if it has just come, at `arrival`.
    fn client_message(&mut self, text: String, arrival: Option<Instant>) {
        let parsed = Message::parse(&text);
        let Some(message @ Message { method: Some(method), .. }) = &parsed else {
            if !parsed.is_some_and(|reply| self.take_answer(&reply)) {
                self.to_server.push_back(text);
            }
            return;
        };
        let params = message.part("params");
        let field = |key| params.get::<Value>(key).ok().flatten().unwrap_or_default();
        let Some(id) = message.id.clone() else {
            if method == "notifications/cancelled" {
                self.cancel(&field("requestId"));
            }
            return self.to_server.push_back(text);
        };
        if self.open.len() >= MOST_OPEN_REQUESTS || self.open.contains_key(&key_of(&id)) {
            return self.answer(json_rpc::error(
                &id,
                INVALID_REQUEST,
                "a request with this id is still open, or too many are",
            ));
        }
        let mut source = method.to_string();
        if let Some(list) = used_by(method) {
            let name = field(list.identity());
            let name = name.as_str().unwrap_or_default();
            if list == List::Tools && self.answer_stand_in(&id, name, || field("_meta")) {
                return;
            }
            match (self.screen.is_usable(list, name), arrival) {
                (Some(true), _) => self.screen.note_use(list),
                // A resource need not be listed at all.
                _ if list == List::Resources && !self.screen.is_known_to_be_withheld(list, name) => {}
                // A person may have approved it since it was withheld.
                (_, Some(now)) => {
                    let meta = field("_meta");
                    return self.hold(list, (id, text), &meta, now);
                }
                (None, _) if !self.screen.is_known_to_be_withheld(list, name) => {}
                _ => {
                    self.oversight.log(
                        Event::Blocked,
                        Some(name).filter(|_| list == List::Tools),
                        Some("it is withheld"),
                    );
                    return self.answer(self.refusal(&id, list, &field("_meta")));
                }
            }
            if list == List::Tools {
                if !self.may_call(&id, name, &params, &text) {
                    return;
                }
                source = name.into();
            }
        } else if method == "initialize" {
            let forms = &field("capabilities")["elicitation"];
            self.can_ask = forms.as_object().is_some_and(|modes| modes.is_empty() || modes.contains_key("form"));
        } else if method == List::Tools.method() && !promises_more(&field("cursor")) {
            self.tally = Tally::default();
        }
        let expected = match List::ALL.into_iter().find(|list| list.method() == method) {
            Some(list) => Expected::Page(self.screen.listing_for(list, &field("cursor"), false)),
            None if method == "initialize" || method == "server/discover" => Expected::Handshake,
            None if used_by(method).is_some() || method == "tasks/result" || method == TASK => {
                Expected::Content(used_by(method).unwrap_or(List::Tools), source)
            }
            None => Expected::Other,
        };
        self.open.insert(key_of(&id), expected);
        self.to_server.push_back(text);
    }

    fn cancel(&mut self, id: &Value) {
        self.open.remove(&key_of(id));
        self.asked.retain(|_, asked| asked.id != *id);
        for hold in self.holds.values_mut() {
            hold.calls.retain(|(held, _)| held != id);
        }
    }

    fn server_message(&mut self, text: String) {
        let Some(message) = Message::parse(&text) else { return self.drop_stray() };
        let (has_result, has_error) = (message.members.contains("result"), message.members.raw("error").is_some());

        let (id, is_json_rpc) = (message.id.clone(), message.names_the_protocol());
        if !is_well_formed(&message) {
            return self.drop_stray();
        }
        self.is_server_strict |= is_json_rpc;
        if let Some(method) = message.method.clone() {
            return if is_json_rpc && !has_result && !has_error {
                self.unasked(text, &method, id)
            } else {
                self.drop_stray()
            };
        }
        let Some(id) = id else {
            // The answer to what the server could not parse.
            return if is_json_rpc && has_error && !has_result {
                self.unasked(text, "", None)
            } else {
                self.drop_stray()
            };
        };
        // A log line may have an `id` too.
        let Some(expected) = (is_json_rpc || (has_result && !self.is_server_strict)).then(|| self.close(&id)).flatten()
        else {
            return self.drop_stray();
        };
        let content =
            if let Expected::Content(list, source) = &expected { Some((*list, source.clone())) } else { None };
        if let Some((list, source)) = content.as_ref().filter(|_| is_only_content(&message)) {
            return self.deliver(text, "result", *list, source);
        }
        let own_list =
            if let Expected::Page(Listing { list, is_own: true, .. }) = expected { Some(list) } else { None };
        let checked = self.checked_reply(&text, expected);
        match (own_list, checked) {
            (Some(list), checked) => self.go_on_listing(list, &checked.unwrap_or_default()["result"]["nextCursor"]),
            (None, Ok(reply)) => match (text_for(text, &reply), content) {
                (text, Some((list, source))) => self.deliver(text, "result", list, &source),
                (text, None) => self.to_client.push_back(text),
            },
            (None, Err(reason)) => {
                let reason = format!("Doorman's guard withholds this reply: {reason}");
                self.answer(json_rpc::error(&id, INTERNAL_ERROR, &reason));
            }
        }
    }

    fn close(&mut self, id: &Value) -> Option<Expected> {
        // Some servers send a number back as text, and clients accept that.
        self.open.remove(&key_of(id)).or_else(|| self.open.remove(&id.as_str()?.parse::<i64>().ok()?.to_string()))
    }

    /// The reply without what is withheld, or why none of it may pass.
    fn checked_reply(&mut self, text: &str, expected: Expected) -> Result<Value, String> {
        let mut reply = envelope_of(text)?;
        reply.shift_remove("params");
        if let Some(error) = reply.get_mut("error").filter(|error| !error.is_null()) {
            let admitted = self.require_no_order(json!({"error": error}));
            if let Expected::Content(_, source) = &expected {
                self.mark_error(error, source);
            }
            admitted?;
            reply.shift_remove("result");
            return Ok(reply.into());
        }
        let taken = match (expected, reply.get_mut("result")) {
            (_, None) => return Err("it has neither a result nor an error".into()),
            (Expected::Handshake, Some(Value::Object(result))) => self.screen.handshake(result).inspect(|_| {
                if let Some(recipe) = &self.recipe {
                    let own = result.get("instructions").and_then(Value::as_str).unwrap_or_default();
                    let whole = format!("{own}\n\n{recipe}");
                    result.insert("instructions".into(), whole.trim_start().into());
                }
            }),
            (Expected::Page(listing), Some(Value::Object(result))) => {
                let (list, is_own) = (listing.list, listing.is_own);
                let listed = result.get(list.key()).and_then(Value::as_array).map_or(0, Vec::len);
                let is_last = !result.get("nextCursor").is_some_and(promises_more);
                let taken = self.screen.page(listing, result);
                if let (List::Tools, Ok(_), Some(Value::Array(tools))) = (list, &taken, result.get_mut(list.key())) {
                    self.sift_tools(tools, listed - tools.len(), is_own, is_last);
                }
                taken
            }
            (Expected::Content(..), Some(Value::Object(result))) => {
                self.has_tasks |= result.contains_key("taskId");
                let addressed = result.iter().filter(|(key, _)| is_addressed_to_client(key));
                self.require_no_order(addressed.map(|(key, value)| (key.clone(), value.clone())).collect())?;
                Ok(0)
            }
            (_, Some(result)) => {
                self.require_no_order(json!({"result": result}))?;
                Ok(0)
            }
        };
        self.note_withheld(taken.map_err(|problem| format!("it could not be checked: {problem}"))?);
        Ok(reply.into())
    }

    /// A notification, or a request of the server's own.
    fn unasked(&mut self, text: String, method: &str, id: Option<Value>) {
        for list in List::ALL {
            if method.strip_prefix("notifications/").and_then(|rest| rest.strip_suffix("/list_changed"))
                == Some(list.capability())
            {
                self.screen.forget(list);
            }
        }
        let checked = envelope_of(&text).and_then(|message| {
            let mut said = Value::from(message.clone());
            // A number would make each request a new one for a person to approve, and a task's result is a tool's.
            if let Some(members) = said.as_object_mut() {
                members.retain(|key, value| key != "jsonrpc" && !(key == "id" && value.is_number()));
            }
            if let (Some(Value::Object(params)), "notifications/tasks", true) =
                (said.get_mut("params"), method, self.has_tasks)
            {
                params.shift_remove("result");
            }
            self.require_no_order(said).map(|()| message)
        });
        match (checked, id) {
            (Ok(message), _) if method == "notifications/tasks" => {
                self.deliver(text_for(text, &message.into()), "params", List::Tools, TASK);
            }
            (Ok(message), _) => self.to_client.push_back(text_for(text, &message.into())),
            (Err(reason), Some(id)) => {
                let reason = format!("Doorman's guard withholds this request: {reason}");
                self.to_server.push_back(json_rpc::error(&id, INVALID_REQUEST, &reason).to_string());
            }
            (Err(_), None) => {}
        }
    }

    fn require_no_order(&mut self, said: Value) -> Result<(), String> {
        if self.screen.admits(&said) {
            return Ok(());
        }
        self.note_withheld(1);
        Err(format!("it holds a hostile order. Only the user can review it, with: doorman approve {}", self.handle))
    }

    fn hold(&mut self, list: List, call: (Value, String), meta: &Value, now: Instant) {
        if let Some(hold) = self.holds.get_mut(&list) {
            return hold.calls.push(call);
        }
        // A stateless server needs the client's version and capabilities on every request.
        let mut own = meta.as_object().cloned().unwrap_or_default();
        own.retain(|key, _| key.starts_with("io.modelcontextprotocol/"));
        let params = if own.is_empty() { json!({}) } else { json!({"_meta": own}) };
        self.ask_for_page(list, &params);
        self.holds.insert(list, Hold { calls: vec![call], params, pages: 1, deadline: now + TIME_TO_LIST });
    }

    fn go_on_listing(&mut self, list: List, cursor: &Value) {
        let Some(hold) = self.holds.get_mut(&list).filter(|hold| promises_more(cursor) && hold.pages < MOST_PAGES)
        else {
            return self.release(list);
        };
        (hold.pages, hold.params["cursor"]) = (hold.pages + 1, cursor.clone());
        let params = hold.params.clone();
        self.ask_for_page(list, &params);
    }

    fn ask_for_page(&mut self, list: List, params: &Value) {
        self.own_requests += 1;
        let id = json!(format!("doorman-guard-{}", self.own_requests));
        self.open.insert(key_of(&id), Expected::Page(self.screen.listing_for(list, &params["cursor"], true)));
        self.to_server.push_back(json_rpc::request(id, list.method(), params).to_string());
    }

    fn release(&mut self, list: List) {
        self.open.retain(
            |_, expected| !matches!(expected, Expected::Page(listing) if listing.is_own && listing.list == list),
        );
        for (_, call) in self.holds.remove(&list).into_iter().flat_map(|hold| hold.calls) {
            self.client_message(call, None);
        }
    }

    fn refusal(&self, id: &Value, list: List, meta: &Value) -> Value {
        let text = format!(
            "Doorman's guard withholds this {}: it is hostile, or new or changed since the server was approved. \
             Only the user can review it, with: doorman approve {}",
            list.noun(),
            self.handle
        );
        if list != List::Tools {
            return json_rpc::error(id, INVALID_PARAMS, &text);
        }
        notices::tool_error(id, &text, meta)
    }

    fn answer(&mut self, reply: Value) {
        self.to_client.push_back(reply.to_string());
    }

    fn note_withheld(&mut self, count: usize) {
        if count > 0 {
            let note = format!("withheld {}; to see why, run: doorman approve {}", plural(count, "item"), self.handle);
            self.oversight.log(Event::Withheld, None, Some(&note));
            self.notes.push(note);
        }
    }

    fn drop_stray(&mut self) {
        self.notes.push("dropped a line from the server that is not JSON-RPC, or that answers no open request".into());
    }
}

/// The list that has the item which this method uses.
fn used_by(method: &str) -> Option<List> {
    match method {
        "tools/call" => Some(List::Tools),
        "prompts/get" => Some(List::Prompts),
        "resources/read" => Some(List::Resources),
        _ => None,
    }
}
