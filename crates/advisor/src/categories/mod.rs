//! Which of twelve kinds of outside help a prompt asks for, and which a server offers. It does no I/O.
//!
//! Each cue in `lexicon.txt` has a weight, and a category is found when its cues add up to enough.

mod lexicon;
mod serving;
mod words;

use std::ops::Range;

use self::lexicon::{Cue, Meaning, cues_in};
pub use self::serving::{Service, served_by, share_a_product};

pub const CATEGORIES: [Category; 12] = [
    Category { id: "docs-lookup", subject: "library documentation" },
    Category { id: "web-search", subject: "live web results" },
    Category { id: "browser-automation", subject: "controlling a browser" },
    Category { id: "code-host", subject: "issues and pull requests" },
    Category { id: "database", subject: "queries and schemas" },
    Category { id: "observability", subject: "production errors and logs" },
    Category { id: "cloud-deploy", subject: "hosting and deployment" },
    Category { id: "design-assets", subject: "design files and images" },
    Category { id: "payments", subject: "charging and settling" },
    Category { id: "knowledge-base", subject: "wikis and notes" },
    Category { id: "comms", subject: "chat, mail and calendars" },
    Category { id: "data-files", subject: "spreadsheets, CSV and PDF" },
];

const ENOUGH: i32 = 3;
/// In a server's name, one ordinary word such as "browser" says what it is for.
const ENOUGH_IN_A_NAME: i32 = 2;
/// Weak cues add up by chance in a long text, so only this many bytes count together.
const PASSAGE_BYTES: usize = 320;
/// A person's own words come before or after what they paste.
const READ_AT_EACH_END: usize = 1500;

pub struct Category {
    pub id: &'static str,
    pub subject: &'static str,
}

/// For each category that the prompt asks for, where its strongest cue is.
pub fn asked_for(prompt: &str) -> [Option<Range<usize>>; 12] {
    let mut found = [const { None }; 12];
    let head_end = prompt.floor_char_boundary(READ_AT_EACH_END);
    let tail_start = prompt.ceil_char_boundary(prompt.len().saturating_sub(READ_AT_EACH_END));
    let parts = if tail_start <= head_end { [0..prompt.len(), 0..0] } else { [0..head_end, tail_start..prompt.len()] };
    let words: Vec<_> = parts.into_iter().flat_map(|part| words::of_prose(prompt, part)).collect();
    let cues = affirmed(cues_in(&words));
    let mut rest = &cues[..];
    while let Some(first) = rest.first() {
        let (passage, later) =
            rest.split_at(rest.partition_point(|cue| cue.range.start < first.range.start + PASSAGE_BYTES));
        for (slot, range) in found.iter_mut().zip(categories_in(passage)) {
            *slot = slot.take().or(range);
        }
        rest = later;
    }
    found
}

/// What an installed server or skill is for, from its name or package, and from its description and tools.
pub fn offered_by(name: &str, description: &str) -> [bool; 12] {
    let scores =
        |text: &str| tally(&cues_in(&words::of_names(&text[..text.floor_char_boundary(4 * READ_AT_EACH_END)])));
    let (by_name, by_description) = (scores(name), scores(description));
    let best = by_description.iter().map(|tally| tally.score).max().unwrap_or(0);
    // A description mentions much in passing.
    let is_a_theme = |tally: &Tally| tally.score >= ENOUGH && tally.strongest >= 2 && tally.score * 2 > best;
    std::array::from_fn(|index| by_name[index].strongest >= ENOUGH_IN_A_NAME || is_a_theme(&by_description[index]))
}

#[derive(Default, Clone)]
struct Tally {
    score: i32,
    strongest: i32,
    range: Range<usize>,
}

fn categories_in(cues: &[Cue]) -> [Option<Range<usize>>; 12] {
    // "Rename the Stripe helper" is about code, whatever the code is about.
    let about_code = cues
        .iter()
        .filter_map(|cue| if let Meaning::AboutCode(weight) = cue.meanings[0] { Some(weight) } else { None })
        .max()
        .unwrap_or(0);
    let tallies = tally(cues);
    let best = tallies.iter().map(|tally| tally.score).max().unwrap_or(0);
    // The first two categories, documentation and the web, are ways of reading about something.
    let is_reading = tallies[..2].iter().any(|tally| tally.strongest >= ENOUGH);
    std::array::from_fn(|index| {
        let Tally { score, strongest, range } = tallies[index].clone();
        // "The Stripe docs" asks for documentation alone, and weak cues beside a clear need are its scenery.
        let is_asked_about = is_reading && index >= 2 && score <= 4;
        let is_scenery = is_asked_about || (strongest < ENOUGH && score < best);
        (score - if index == 0 { about_code.min(1) } else { about_code } >= ENOUGH && !is_scenery).then_some(range)
    })
}

/// A cue counts once, however often it is said.
fn tally(cues: &[Cue]) -> [Tally; 12] {
    let mut tallies: [Tally; 12] = Default::default();
    for (at, cue) in cues.iter().enumerate() {
        let is_new = || cues[..at].iter().all(|earlier| !std::ptr::eq(earlier.meanings, cue.meanings));
        for meaning in cue.meanings {
            if let Meaning::Need { category, weight } = *meaning
                && is_new()
            {
                let tally = &mut tallies[category];
                tally.score += weight + i32::from(cue.is_a_place && weight > ENOUGH);
                if weight > tally.strongest {
                    (tally.strongest, tally.range) = (weight, cue.range.clone());
                }
            }
        }
    }
    tallies
}

/// Drops what follows a refusal in its clause, and a whole clause that ends in one.
fn affirmed(cues: Vec<Cue>) -> Vec<Cue> {
    let mut kept = Vec::with_capacity(cues.len());
    for clause in cues.chunk_by(|one, next| one.clause == next.clause) {
        let (mut is_refused, start) = (false, kept.len());
        for cue in clause {
            match cue.meanings[0] {
                Meaning::Refusal => is_refused = true,
                Meaning::Dismissal => kept.truncate(start),
                Meaning::Turn => is_refused = false,
                _ if is_refused => {}
                _ => kept.push(cue.clone()),
            }
        }
    }
    kept
}
