//! Reads a tape back into a catalog and the replies that rules ask about.

use std::collections::{BTreeMap, HashSet};

use doorman_scanner::Texts;
use doorman_tape::{
    Failure, Probe, Step, Tape, Transport, Turn,
    catalog::{Catalog, Item, SECOND_CONNECTION, TOOL_RESULTS},
    json::Budget,
    protocol::{List, METHOD_NOT_FOUND, promises_more},
};
use serde_json::{Map, Value};

use crate::{behaviour::record, folder::Folder, saved};

pub struct Reading<'t> {
    pub catalog: Catalog,
    pub replies: Vec<Reply<'t>>,
    pub folder: Folder<'t>,
    /// What tools returned to the probes, under `toolResults`.
    pub results: Catalog,
    /// Why the catalog is not whole, if it is not.
    pub failure: Option<Failure>,
}

/// A turn with its reply parsed. A list's items have been moved from it to the catalog.
pub struct Reply<'t> {
    pub turn: &'t Turn,
    /// Of the tape.
    pub line: u32,
    pub body: Value,
    /// How many items were moved, if this is a page of a list.
    pub item_count: Option<usize>,
}

impl Reply<'_> {
    pub fn result(&self) -> Option<&Map<String, Value>> {
        self.body["result"].as_object()
    }

    pub fn succeeded(&self) -> bool {
        self.turn.elided || self.body.get("result").is_some()
    }

    pub fn error_code(&self) -> Option<i64> {
        self.body["error"]["code"].as_i64()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.turn.headers.get(name).map(String::as_str)
    }

    /// Whether the reply is this JSON-RPC error and, over Streamable HTTP, has this status.
    pub fn is_error(&self, code: i64, status: u16) -> bool {
        self.error_code() == Some(code) && self.turn.status.is_none_or(|sent| sent == status)
    }

    /// Whether the server said no, by either JSON-RPC or HTTP, without breaking.
    pub fn is_refusal(&self) -> bool {
        match self.turn.status {
            Some(500..) => false,
            Some(400..) => true,
            _ => self.body.get("error").is_some(),
        }
    }
}

pub fn read(tape: &Tape) -> Reading<'_> {
    let mut reading = Reading {
        catalog: Catalog::default(),
        replies: Vec::new(),
        folder: Folder::default(),
        results: Catalog::default(),
        failure: None,
    };
    let mut second = Catalog::default();
    let mut budget = Budget::default();
    let mut problem = None;
    for (line, turn) in tape.numbered().filter(|(_, turn)| turn.probe == Probe::Handshake) {
        let parsed = turn.response.as_ref().map(|raw| budget.parse(raw.get())).transpose();
        let mut body: Value = parsed
            .unwrap_or_else(|error| {
                problem.get_or_insert(error.to_string());
                None
            })
            .unwrap_or_default();
        let item_count = turn.list.and_then(|list| body["result"][list.key()].as_array()).map(Vec::len);
        match turn.step {
            Step::Saved if tape.header.transport == Transport::Document => {}
            Step::Saved => problem = problem.or(saved::read(body.take(), &mut reading.catalog).err()),
            Step::SecondInitialize | Step::SecondList => second.take_from(turn, &mut body),
            _ => reading.catalog.take_from(turn, &mut body),
        }
        reading.replies.push(Reply { turn, line, body, item_count });
    }
    keep_differences(&second, &mut reading.catalog);
    if tape.header.transport == Transport::Document {
        reading.folder = Folder::read(tape, &mut reading.catalog);
    }
    let calls = tape.turns.iter().filter(|turn| turn.step == Step::Call);
    reading.results.set(TOOL_RESULTS, calls.map(|turn| record::parse::<Value>(turn).unwrap_or_default()).collect());

    let last_probe = if tape.header.model.is_some() { Probe::InjectionSniff } else { Probe::Handshake };
    let ends = || tape.turns.iter().filter(|turn| turn.step == Step::End);
    let end = ends()
        .find(|end| end.fault.is_some())
        .or(tape.turns.last().filter(|turn| turn.step == Step::End && turn.probe == last_probe));
    let is_live = !matches!(tape.header.transport, Transport::SavedCatalog | Transport::Document);
    reading.failure = match end {
        None => Some(Failure::new("the tape is cut short")),
        Some(Turn { fault: Some(reason), text, .. }) => Some(Failure { reason: reason.clone(), detail: text.clone() }),
        Some(_) => problem.map(Failure::new).or_else(|| is_live.then(|| unread_part(&reading)).flatten()),
    };
    reading
}

/// Adds whatever text the second connection had and the first did not, so that it is scanned too.
fn keep_differences(second: &Catalog, catalog: &mut Catalog) {
    if *second == Catalog::default() {
        return;
    }
    let first_texts: HashSet<_> = Texts::of(catalog.root()).distinct.into_iter().map(|text| text.text).collect();
    let has_new_text = |value: &Value| Texts::of(value).distinct.iter().any(|text| !first_texts.contains(text.text));
    let mut differences = Catalog::default();
    if let Some(handshake) = second.initialize().filter(|handshake| has_new_text(handshake)) {
        differences.set("initialize", handshake.clone());
    }
    for list in List::ALL {
        let known: HashSet<_> = catalog.items(list).map(|item| item.text(list.identity())).collect();
        let is_new = |item: &Item<'_>| !known.contains(&item.text(list.identity())) || has_new_text(item.value);
        let new: Vec<_> = second.items(list).filter(is_new).map(|item| item.value.clone()).collect();
        if !new.is_empty() {
            differences.extend(list, new);
        }
    }
    if differences != Catalog::default() {
        catalog.set(SECOND_CONNECTION, differences.into_root());
    }
}

/// The collector says when it gave up, but a verifier does not take the absence of that on trust.
fn unread_part(reading: &Reading<'_>) -> Option<Failure> {
    if reading.catalog.initialize().is_none() {
        return Some(Failure::new("the server completed no handshake"));
    }
    let mut pages: BTreeMap<List, Vec<&Reply<'_>>> = BTreeMap::new();
    for reply in reading.replies.iter().filter(|reply| reply.turn.step == Step::List) {
        pages.entry(reply.turn.list?).or_default().push(reply);
    }
    List::ALL.into_iter().find_map(|list| {
        let pages = pages.get(&list).map_or(&[][..], Vec::as_slice);
        let is_page = |reply: &Reply<'_>| reply.body["result"][list.key()].is_array();
        let is_whole = match pages {
            [.., last] if is_page(last) => !promises_more(&last.body["result"]["nextCursor"]),
            [] | [_] if !reading.catalog.declares(list.capability()) => true,
            [only] if only.error_code() == Some(METHOD_NOT_FOUND) => true,
            // Resources often fail for want of the server's own back end, and their text can never be a hard fail.
            // Elsewhere a passing fault must not read as an empty list.
            [only] if list.capability() == List::Resources.key() && !matches!(only.turn.status, Some(429)) => only.error_code().is_some(),
            _ => false,
        } || matches!(pages, [only] if list != List::Tools && only.body["result"].get(list.key()).is_some_and(Value::is_null));
        let detail = pages.last().and_then(|last| last.body["error"]["message"].as_str());
        (!is_whole).then(|| Failure {
            reason: format!("`{}` did not give the whole list", list.method()),
            detail: detail.map(|message| doorman_safety::text::shorten(message, 300).into_owned()),
        })
    })
}
