//! Which parts of a transcript's row a person typed.

use std::borrow::Cow;

use serde::Deserialize;

/// "yes" and "go on" say nothing of a need.
const SHORTEST: usize = 12;
const NOTICES: [&str; 4] = [
    "[Request interrupted",
    "Caveat: The messages below",
    "This session is being continued",
    "Base directory for this skill",
];

pub struct Prompt<'a> {
    pub text: Cow<'a, str>,
    /// RFC 3339, or empty.
    pub time: Cow<'a, str>,
}

#[derive(Deserialize)]
pub(crate) struct Block {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
}

pub(crate) fn text_of(blocks: Vec<Block>) -> String {
    blocks
        .into_iter()
        .filter(|block| block.kind == "text")
        .filter_map(|block| block.text)
        .collect::<Vec<_>>()
        .join("\n")
}

pub(crate) fn typed<'a>(text: Cow<'a, str>, time: Cow<'a, str>) -> Option<Prompt<'a>> {
    let text = if text.contains("</") { without_wrapped(&text).into() } else { text };
    let start = text.trim();
    let is_command =
        start.strip_prefix('/').is_some_and(|rest| !rest.split(' ').next().unwrap_or_default().contains('/'));
    let is_typed = start.len() >= SHORTEST && !is_command && !NOTICES.iter().any(|notice| start.starts_with(notice));
    is_typed.then_some(Prompt { text, time })
}

/// Harnesses wrap their own words in tags such as `<system-reminder>` and `<ide_selection>`. HTML's have no `-` or `_`.
fn without_wrapped(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, after)) = text.split_once('<') {
        let name = after.split(|c: char| !c.is_ascii_lowercase() && c != '-' && c != '_').next().unwrap_or_default();
        kept.push_str(before);
        text = if name.contains(['-', '_']) && after[name.len()..].starts_with('>') {
            after.split_once(&format!("</{name}>")).map_or("", |(_, rest)| rest)
        } else {
            kept.push('<');
            after
        };
    }
    kept + text
}
