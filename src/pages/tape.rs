//! A tape for people: its lines in brief, one line in full, or what one finding is about.

use askama::Template;
use doorman_api::ErrorCode;
use doorman_safety::text::{plural, printable};
use doorman_tape::{Turn, json::Budget};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Page,
    recording::{Evidence, Recording, name_of, reply_of, step_of},
    render,
};
use crate::{
    context::Context,
    error::ApiError,
    extract::{Path, Query},
};

/// Of lines, or of the items in one.
const PAGE: usize = 50;
const BRIEF_BYTES: usize = 100;
const MOST_SHOWN_BYTES: usize = 24_000;

#[derive(Template)]
#[template(path = "tape.html")]
struct Overview {
    id: String,
    target: String,
    rows: Vec<Row>,
    paging: Paging,
}

struct Row {
    line: u32,
    step: String,
    outcome: String,
}

#[derive(Template)]
#[template(path = "line.html")]
struct Line {
    id: String,
    line: u32,
    lines: usize,
    step: String,
    blocks: Vec<Block>,
    /// Of a list, each closed until it is asked for.
    items: Vec<Block>,
    paging: Paging,
    is_partial: bool,
}

struct Block {
    title: String,
    text: String,
}

#[derive(Default)]
struct Paging {
    /// How many come before this page.
    skipped: usize,
    total: usize,
    /// The rest of the query.
    query: String,
}

#[derive(Deserialize)]
pub struct Place {
    line: Option<u32>,
    /// A finding's pointer, and its item's name.
    at: Option<String>,
    #[serde(default)]
    name: String,
    #[serde(default)]
    skip: u32,
}

#[worker::send]
pub async fn tape(context: Context, id: Result<Path<String>, ApiError>, place: Result<Query<Place>, ApiError>) -> Page {
    let (id, Query(Place { line, at, name, skip })) = (id?.0, place?);
    let recording = Recording::of(&context, &id).await?;
    let (tape, skipped) = (&recording.0, skip as usize);
    let lines = tape.turns.len() + 1;
    let evidence = at.as_ref().and_then(|pointer| recording.evidence(pointer, &name));
    let Some(line) = evidence.as_ref().map(|found| found.line).or(line) else {
        let header = Row { line: 1, step: "header".into(), outcome: "what was audited, and how".into() };
        let rows = tape.numbered().skip(skipped.saturating_sub(1)).map(|(line, turn)| row(line, turn));
        let rows = (skipped == 0).then_some(header).into_iter().chain(rows).take(PAGE).collect();
        let paging = Paging { skipped, total: lines, query: String::new() };
        return render(&Overview { id, target: tape.header.target.clone(), rows, paging });
    };
    let turn = tape.numbered().find(|(number, _)| *number == line).map(|(_, turn)| turn);
    let step = turn.map_or("header".into(), step_of);
    let mut page =
        Line { id, line, lines, step, blocks: vec![], items: vec![], paging: Paging::default(), is_partial: false };
    match (evidence, turn) {
        (Some(evidence), _) => page.show_evidence(&evidence),
        (None, Some(turn)) => page.show_turn(turn, skipped),
        (None, None) if line == 1 => page.blocks.push(Block::of("What was audited, and how", &json!(tape.header))),
        (None, None) => return Err(ApiError::new(ErrorCode::NotFound, format!("the tape has {lines} lines")).into()),
    }
    render(&page)
}

impl Line {
    fn show_evidence(&mut self, Evidence { whole, within, .. }: &Evidence) {
        self.is_partial = true;
        let part = whole.pointer(within).filter(|_| !within.is_empty());
        self.blocks.extend(part.map(|part| Block::of(&format!("The finding is about {within}"), part)));
        self.blocks.push(Block::of(whole["name"].as_str().unwrap_or("All of it"), whole));
    }

    fn show_turn(&mut self, turn: &Turn, skipped: usize) {
        let mut reply = reply_of(turn);
        if let Some(Value::Array(items)) = turn.list.and_then(|list| reply.get_mut("result")?.get_mut(list.key())) {
            self.paging = Paging { skipped, total: items.len(), query: format!("line={}&", self.line) };
            self.items = items.iter().skip(skipped).take(PAGE).map(|item| Block::of(name_of(item), item)).collect();
            *items = vec![format!("{}, listed below", plural(items.len(), "item")).into()];
        }
        let parts = [
            ("Sent to", json!(turn.url)),
            ("Sent", request_of(turn)),
            ("HTTP status", json!(turn.status)),
            ("Headers", json!(Some(&turn.headers).filter(|headers| !headers.is_empty()))),
            ("Reply", reply),
            (
                "Left out",
                json!(turn.elided.then_some("The reply is one that no rule reads, or is on an earlier line.")),
            ),
            ("Text", json!(turn.text)),
            ("Fault", json!(turn.fault)),
        ];
        self.blocks =
            parts.iter().filter(|(_, value)| !value.is_null()).map(|(title, value)| Block::of(title, value)).collect();
    }
}

impl Block {
    fn of(title: &str, value: &Value) -> Self {
        let text = match value {
            Value::String(text) => cut(text, MOST_SHOWN_BYTES),
            // Indenting multiplies the size of what is deeply nested, so it stops when the room is used up.
            _ => {
                let mut room = std::io::Cursor::new(vec![0; MOST_SHOWN_BYTES + 4]);
                let _ = serde_json::to_writer_pretty(&mut room, value);
                cut(&String::from_utf8_lossy(&room.get_ref()[..room.position() as usize]), MOST_SHOWN_BYTES)
            }
        };
        let lines: Vec<_> = text.lines().map(printable).collect();
        Self { title: printable(&cut(title, 200)).into(), text: lines.join("\n") }
    }
}

impl Paging {
    fn earlier(&self) -> Option<String> {
        (self.skipped > 0).then(|| format!("?{}skip={}", self.query, self.skipped.saturating_sub(PAGE)))
    }

    fn later(&self) -> Option<String> {
        (self.end() < self.total).then(|| format!("?{}skip={}", self.query, self.end()))
    }

    fn start(&self) -> usize {
        self.skipped.saturating_add(1).min(self.total)
    }

    fn end(&self) -> usize {
        self.skipped.saturating_add(PAGE).min(self.total)
    }
}

fn row(line: u32, turn: &Turn) -> Row {
    let (reply, request) = (reply_of(turn), request_of(turn));
    let listed = turn.list.and_then(|list| Some(plural(reply["result"][list.key()].as_array()?.len(), list.noun())));
    let said = reply["error"]["message"].as_str().map(|message| format!("error: {message}"));
    let result = (turn.elided || !reply.is_null()).then(|| "a result".to_owned());
    let outcome = listed.or(said).or(turn.fault.clone()).or(turn.text.clone()).or(result);
    let parts = turn.status.map(|status| format!("HTTP {status}")).into_iter().chain(outcome);
    let mut outcome = parts.collect::<Vec<_>>().join(", ");
    if let Some(method) = request["method"].as_str() {
        outcome = format!("{method} → {outcome}");
    }
    Row { line, step: step_of(turn), outcome: printable(&cut(&outcome, BRIEF_BYTES)).into() }
}

fn request_of(turn: &Turn) -> Value {
    turn.request.as_ref().and_then(|raw| Budget::default().parse(raw.get()).ok()).unwrap_or_default()
}

fn cut(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}
