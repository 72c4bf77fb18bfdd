//! Counts what the prompts in a history ask for.

use std::{collections::HashSet, ops::Range, sync::Mutex};

use doorman_harness::history::{History, Skipped};
use doorman_safety::{credentials::Credentials, secrets};

const EXCERPTS: usize = 3;
const CONTEXT_BYTES: usize = 50;
/// How far beyond an excerpt a secret that reaches into it is looked for.
const MARGIN_BYTES: usize = 400;

#[derive(Default)]
pub struct Demand {
    pub prompts: usize,
    pub asked: [Asked; 12],
    pub skipped: Skipped,
}

#[derive(Default)]
pub struct Asked {
    pub hits: usize,
    /// Times and excerpts, the latest first.
    pub latest: Vec<(String, String)>,
}

pub fn read(history: &History) -> Demand {
    let (seen, asked) = (Mutex::new(HashSet::new()), <[Mutex<Asked>; 12]>::default());
    let skipped = history.read(&|prompt| {
        // A resumed conversation repeats its prompts.
        let hash = xxhash_rust::xxh3::xxh3_64(prompt.text.trim().as_bytes());
        if !seen.lock().expect("nothing panics while holding it").insert(hash) {
            return;
        }
        for (asked, cue) in
            asked.iter().zip(crate::categories::asked_for(&prompt.text)).filter_map(|(asked, cue)| Some((asked, cue?)))
        {
            let mut asked = asked.lock().expect("nothing panics while holding it");
            asked.hits += 1;
            let place = asked.latest.partition_point(|(time, _)| **time >= *prompt.time);
            if place < EXCERPTS {
                // Masking is slow, and most of these are soon replaced.
                asked.latest.insert(place, (prompt.time.clone().into(), around(&prompt.text, cue)));
                asked.latest.truncate(EXCERPTS);
            }
        }
    });
    let finish = |asked: Mutex<Asked>| {
        let mut asked = asked.into_inner().unwrap_or_default();
        asked.latest.iter_mut().for_each(|(_, text)| *text = excerpt(text));
        asked
    };
    Demand { prompts: seen.into_inner().map_or(0, |seen| seen.len()), asked: asked.map(finish), skipped }
}

/// The cue, marked by a NUL, with a margin on both sides.
fn around(text: &str, cue: Range<usize>) -> String {
    let before = &text[text.ceil_char_boundary(cue.start.saturating_sub(MARGIN_BYTES))..cue.start];
    format!("{}\0{}", before.replace('\0', ""), &text[cue.start..text.floor_char_boundary(cue.end + MARGIN_BYTES)])
}

/// Whole words around the mark, with whatever looks like a secret masked.
fn excerpt(marked: &str) -> String {
    let (plain, cue_at) = (marked.replace('\0', ""), marked.find('\0').unwrap_or(0));
    let mut credentials = Credentials::default();
    credentials.add_words(&format!("- {}", plain.replace(" is ", ": ")));
    let looks_random =
        |run: &str| run.len() >= 20 && run.contains(|c: char| c.is_ascii_digit()) && run.contains(char::is_alphabetic);
    let window = cue_at.saturating_sub(CONTEXT_BYTES)..cue_at + 2 * CONTEXT_BYTES;
    let is_near = |word: &&str| window.contains(&doorman_safety::text::range_of(word, &plain).start);
    let words: Vec<_> = plain.split_whitespace().filter(is_near).collect();
    let text = secrets::mask(&credentials.redact(&words.join(" "))).into_owned();
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-+".contains(c)).filter(|run| looks_random(run));
    let masked = runs.fold(text.clone(), |text, run| text.replace(run, secrets::MASK));
    format!("{}{}", if window.start > 0 { "…" } else { "" }, doorman_safety::text::shorten(&masked, 3 * CONTEXT_BYTES))
}
