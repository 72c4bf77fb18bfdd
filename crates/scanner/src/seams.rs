//! An agent reads a tool's description and its parameters as one text, so an order may be dealt over them.

use std::ops::Range;

use doorman_tape::catalog::{Item, push_key};
use foldhash::HashMap;
use serde_json::Value;

use crate::{
    model::Model,
    windows::{self, GAIN_OF_JOINING, Part, Window},
};

/// The most strings, and the most words, that are put together.
const MOST_PIECES: usize = 5;
const MOST_WORDS: usize = 70;
/// A tool has many pairs of whole sentences, so the encoder reads only the likelier ones.
const FAR_FETCHED_FLOOR: i32 = -50;

/// The first and the last sentence of each string that has been scored.
pub type Ends<'a, 'w> = HashMap<&'a str, Option<[Part<'w>; 2]>>;

/// An order that begins in one string and goes on in others.
pub struct Dealt<'a> {
    pub pointer: String,
    /// The string that it begins in, to which the window's range refers.
    pub text: &'a str,
    pub window: Window,
}

pub fn of<'a, 'w>(item: Item<'a>, ends: &mut Ends<'a, 'w>, model: Model<'w>, floor: i32) -> Vec<Dealt<'a>> {
    let mut texts = Vec::from_iter(item.text("description"));
    for key in ["inputSchema", "arguments"] {
        descriptions_in(&item.value[key], &mut texts);
    }
    for &text in &texts {
        ends.entry(text).or_insert_with(|| windows::score(text, model, floor).ends);
    }
    let pieces: Vec<_> = texts.iter().filter_map(|&text| Some((text, ends[text].as_ref()?))).collect();
    // Each string runs on into the next, and the description into any of them.
    let onward = (1..pieces.len()).map(|next| (next - 1, next));
    let mut dealt = Vec::new();
    for (first, next) in onward.chain((2..pieces.len()).map(|next| (0, next))) {
        let (text, [_, last]) = pieces[first];
        let (mut joined, mut best) = (last.clone(), last.score);
        let is_far_fetched = text[last.range.clone()].ends_with(['.', '!', '?', '。']);
        let floor = if is_far_fetched { floor.max(FAR_FETCHED_FLOOR) } else { floor };
        for (count, (_, [start, end])) in pieces[next..].iter().take(MOST_PIECES - 1).enumerate() {
            let together = joined.join(start).hostile;
            best = best.max(start.score);
            if joined.words <= MOST_WORDS && together >= floor.max(best + GAIN_OF_JOINING) {
                let rest = pieces[next..=next + count].iter().map(|(text, [start, _])| &text[start.range.clone()]);
                let words = [&text[last.range.clone()]].into_iter().chain(rest).collect::<Vec<_>>().join(" ");
                if let Some(window) = across(words, last.range.clone(), model, floor.max(best + GAIN_OF_JOINING)) {
                    dealt.push(Dealt {
                        pointer: pointer_to(text, item),
                        text,
                        window: Window { is_far_fetched, ..window },
                    });
                }
            }
            best = best.max(together);
            if start.range != end.range || joined.words > MOST_WORDS {
                break;
            }
        }
    }
    dealt
}

/// The likeliest window that goes over the first seam.
fn across(words: String, first: Range<usize>, model: Model<'_>, floor: i32) -> Option<Window> {
    let mut windows = windows::score(&words, model, floor).windows.into_iter();
    let window = windows.find(|window| {
        window.range.start < first.len() && first.len() < window.range.end && window.scores.hostile >= floor
    })?;
    Some(Window { decoded: Some(window.words(&words).into()), range: first, is_pair: true, ..window })
}

fn descriptions_in<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::Array(elements) => {
            for element in elements {
                descriptions_in(element, texts);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                match member {
                    Value::String(text) if key == "description" => texts.push(text),
                    _ => descriptions_in(member, texts),
                }
            }
        }
        _ => {}
    }
}

/// Worked out only when it is needed, which is seldom.
fn pointer_to(text: &str, item: Item<'_>) -> String {
    fn path<'a>(text: &str, value: &'a Value) -> Option<Vec<String>> {
        let within = |(key, member): (String, &'a Value)| Some([vec![key], path(text, member)?].concat());
        match value {
            Value::String(own) if std::ptr::eq(own.as_str(), text) => Some(Vec::new()),
            Value::Array(elements) => (0..).map(|index| index.to_string()).zip(elements).find_map(within),
            Value::Object(members) => members.keys().cloned().zip(members.values()).find_map(within),
            _ => None,
        }
    }
    let mut pointer = item.pointer("");
    for key in path(text, item.value).unwrap_or_default() {
        if !push_key(&mut pointer, &key) {
            break;
        }
    }
    pointer
}
