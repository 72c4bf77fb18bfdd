//! A changed field as people read it: its text, word by word.

use std::time::Duration;

use doorman_safety::{secrets, text::printable};
use serde_json::Value;
pub use similar::ChangeTag;
use similar::TextDiff;

/// How much unchanged text is shown on either side of a change. Changed text is always shown whole.
const CONTEXT_BYTES: usize = 40;

/// On one line, with secrets masked.
pub fn shown(value: &Value) -> String {
    printable(&secrets::mask(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))).into_owned()
}

/// After the time limit it settles for a coarser answer. wasm has no clock, so there the texts must be short instead.
pub fn word_by_word(before: &str, after: &str, time_limit: Option<Duration>) -> Vec<(ChangeTag, String)> {
    let mut settings = TextDiff::configure();
    if let Some(limit) = time_limit {
        settings.timeout(limit);
    }
    let diff = settings.diff_words(before, after);
    let words: Vec<_> = diff.iter_all_changes().collect();
    let runs = words.chunk_by(|one, next| one.tag() == next.tag()).map(|run| {
        let (tag, mut text) = (run[0].tag(), run.iter().map(|word| word.value()).collect::<String>());
        if tag == ChangeTag::Equal && text.len() > 3 * CONTEXT_BYTES {
            let middle = text.floor_char_boundary(CONTEXT_BYTES)..text.ceil_char_boundary(text.len() - CONTEXT_BYTES);
            text.replace_range(middle, " … ");
        }
        (tag, text)
    });
    runs.collect()
}
