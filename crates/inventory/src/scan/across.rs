//! Checks of the servers that one agent has together.

use std::collections::{BTreeSet, HashSet};

use doorman_api::{Finding, Level};
use doorman_safety::{secrets, text::plural};
use doorman_tape::catalog::Catalog;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Item,
    checks::{NAMES_OTHER_TOOL, TOOL_COLLISION},
};
use crate::memory::Measured;

const MOST_MENTIONS: usize = 2000;
const AROUND_BYTES: usize = 70;
const NAMED_TOOLS: usize = 3;

/// A word in a server's text that looks like a tool's name, and is not one of its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mention {
    word: String,
    /// The tool or prompt whose text it is.
    item: String,
    passage: String,
}

pub fn mentions_in(catalog: &Catalog) -> Vec<Mention> {
    let (mut own, mut prose) =
        (HashSet::new(), Vec::from_iter(catalog.instructions().map(|text| ("instructions", text))));
    for item in catalog.all_items() {
        sort_strings(item.value, item.name(), &mut own, &mut prose);
    }
    let mut mentions = Vec::new();
    for (item, text) in prose {
        for word in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-') {
            if is_compound(word) && mentions.len() < MOST_MENTIONS && own.insert(word) {
                let at = doorman_safety::text::range_of(word, text);
                let around = text.ceil_char_boundary(at.start.saturating_sub(AROUND_BYTES))
                    ..text.floor_char_boundary(at.end + AROUND_BYTES);
                mentions.push(Mention {
                    word: word.into(),
                    item: item.into(),
                    passage: secrets::mask(&text[around]).into(),
                });
            }
        }
    }
    mentions
}

/// Names, keys and choices are the server's own words, and the rest is prose.
fn sort_strings<'a>(value: &'a Value, item: &'a str, own: &mut HashSet<&'a str>, prose: &mut Vec<(&'a str, &'a str)>) {
    match value {
        Value::String(text) if text.contains(char::is_whitespace) => prose.push((item, text)),
        Value::String(word) => drop(own.insert(word)),
        Value::Array(elements) => elements.iter().for_each(|element| sort_strings(element, item, own, prose)),
        Value::Object(members) => {
            own.extend(members.keys().map(String::as_str));
            members.values().for_each(|member| sort_strings(member, item, own, prose));
        }
        _ => {}
    }
}

/// A single word, such as `search`, is in any text.
fn is_compound(word: &str) -> bool {
    let has_a_hump =
        word.as_bytes().windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    (5..=128).contains(&word.len()) && (word.trim_matches(['_', '-']).contains(['_', '-']) || has_a_hump)
}

pub fn check(items: &mut [Item]) {
    let in_use: Vec<_> = (items.iter().enumerate())
        .filter_map(|(at, item)| {
            let (server, measured) = item.server.as_ref().filter(|server| server.is_in_use()).zip(item.measured())?;
            let tools: BTreeSet<_> = measured.report.tool_powers.iter().map(|tool| tool.tool.as_str()).collect();
            Some((at, server, measured, tools))
        })
        .collect();
    let mut found = Vec::new();
    for (at, server, measured, tools) in &in_use {
        for (_, other, _, theirs) in
            in_use.iter().filter(|(_, other, ..)| other.harness == server.harness && other.name != server.name)
        {
            found.extend(mention(measured, &other.name, theirs).map(|finding| (*at, finding)));
            found.extend(collision(tools, &other.name, theirs).map(|finding| (*at, finding)));
        }
    }
    for (at, finding) in found {
        items[at].setup.push(finding);
    }
}

fn mention(measured: &Measured, other: &str, theirs: &BTreeSet<&str>) -> Option<Finding> {
    let prefix = format!("mcp__{}__", doorman_gate::tool_prefix(other));
    // A server often leaves the prefix off its own tools' names.
    let is_own = |word: &str| measured.report.tool_powers.iter().any(|own| own.tool.ends_with(word));
    let is_theirs =
        |Mention { word, .. }: &&Mention| (theirs.contains(&**word) && !is_own(word)) || word.starts_with(&prefix);
    let Mention { word, item, passage } = measured.mentions.iter().find(is_theirs)?;
    Some(Finding {
        excerpt: passage.clone(),
        mark: passage.find(word).map(|at| [at as u32, (at + word.len()) as u32]),
        ..NAMES_OTHER_TOOL.finding(item, format!("its text names `{word}`, a tool of `{other}`"))
    })
}

fn collision(tools: &BTreeSet<&str>, other: &str, theirs: &BTreeSet<&str>) -> Option<Finding> {
    let shared: Vec<_> = tools.intersection(theirs).copied().collect();
    let named = shared[..shared.len().min(NAMED_TOOLS)].join(", ");
    let reason = format!("it shares {} with `{other}`: {named}", plural(shared.len(), "tool name"));
    let finding = TOOL_COLLISION.finding(shared.first()?, reason);
    Some(if shared.len() == 1 && !is_compound(shared[0]) { Finding { level: Level::Note, ..finding } } else { finding })
}
