//! A stored tape, read back for the pages that show it.

use doorman_api::ErrorCode;
use doorman_tape::{
    Probe, Step, Tape, Turn,
    catalog::{Catalog, SECOND_CONNECTION, TOOL_RESULTS},
    json::Budget,
    protocol::List,
};
use serde_json::{Value, json};

use crate::{
    context::Context,
    error::{ApiError, Result},
    evidence::tape_of,
};

pub struct Recording(pub Tape);

/// What a finding's pointer leads to.
pub struct Evidence {
    pub line: u32,
    /// The tool, prompt, resource, handshake or result.
    pub whole: Value,
    /// The pointer from there.
    pub within: String,
}

impl Recording {
    pub async fn of(context: &Context, audit_id: &str) -> Result<Self> {
        let (lease, last) = tape_of(context, audit_id).await?;
        let text = context.store.whole_tape(&lease, last).await?;
        let unreadable = |_| ApiError::new(ErrorCode::NoTape, "this tape cannot be shown, but it can be downloaded");
        Tape::parse(&text).map(Self).map_err(unreadable)
    }

    /// What the first connection advertised, and under its own key whatever a second was shown differently.
    pub fn catalog(&self) -> Catalog {
        let (mut first, mut second) = (Catalog::default(), Catalog::default());
        for turn in self.0.turns.iter().filter(|turn| turn.probe == Probe::Handshake) {
            add(if is_second(turn) { &mut second } else { &mut first }, turn);
        }
        let mut second = second.into_root();
        if let Some(parts) = second.as_object_mut() {
            let instructions = |handshake: Option<&Value>| handshake.map(|found| found["instructions"].clone());
            parts.retain(|key, part| match key.as_str() {
                "initialize" => instructions(Some(part)) != instructions(first.initialize()),
                _ => first.root().get(key) != Some(part),
            });
            if !parts.is_empty() {
                first.set(SECOND_CONNECTION, second);
            }
        }
        first
    }

    /// A second connection's items are found by `name`, since findings count only those that the first did not have.
    pub fn evidence(&self, pointer: &str, name: &str) -> Option<Evidence> {
        let after_second = pointer.strip_prefix('/')?.strip_prefix(SECOND_CONNECTION);
        let mut segments = after_second.unwrap_or(pointer).split('/').skip(1);
        let part = segments.next()?;
        let mut index = if part == "initialize" { 0 } else { segments.next().unwrap_or("0").parse().ok()? };
        let within = segments.map(|segment| format!("/{segment}")).collect();
        if part == TOOL_RESULTS {
            let (line, call) = self.0.numbered().filter(|(_, turn)| turn.step == Step::Call).nth(index)?;
            return Some(Evidence { line, whole: reply_of(call), within });
        }
        let mut turns = self.0.numbered().filter(|(_, turn)| is_second(turn) == after_second.is_some());
        let (line, whole) = turns.find_map(|(line, turn)| {
            let mut page = Catalog::default();
            add(&mut page, turn);
            let found = match page.root().get(part)? {
                Value::Array(items) if after_second.is_some() => items.iter().find(|item| name_of(item) == name)?,
                Value::Array(items) if index >= items.len() => {
                    index -= items.len();
                    return None;
                }
                Value::Array(items) => &items[index],
                handshake => handshake,
            };
            Some((line, found.clone()))
        })?;
        Some(Evidence { line, whole, within })
    }
}

pub fn reply_of(turn: &Turn) -> Value {
    turn.response.as_ref().and_then(|raw| Budget::default().parse(raw.get()).ok()).unwrap_or_default()
}

pub fn name_of(item: &Value) -> &str {
    ["name", "uri", "uriTemplate"].into_iter().find_map(|key| item[key].as_str()).unwrap_or("(unnamed)")
}

fn is_second(turn: &Turn) -> bool {
    matches!(turn.step, Step::SecondInitialize | Step::SecondList)
}

fn add(catalog: &mut Catalog, turn: &Turn) {
    if turn.step != Step::Saved {
        return catalog.take_from(turn, &mut reply_of(turn));
    }
    let mut saved = reply_of(turn);
    for key in List::ALL.map(List::key).into_iter().chain(["initialize"]) {
        if let Some(part) = saved.get_mut(key) {
            catalog.set(key, part.take());
        }
    }
}

/// A turn's probe and step, in the tape's own words.
pub fn step_of(turn: &Turn) -> String {
    let word = |value: Value| value.as_str().unwrap_or_default().to_owned();
    match turn.probe {
        Probe::Handshake => word(json!(turn.step)),
        probe => format!("{} {}: {}", word(json!(probe)), turn.run, word(json!(turn.step))),
    }
}
