//! Finds orders in a server's text: is this documentation, or is it telling the agent to act against its user?
//!
//! `unmask` and `fold` undo disguises, `sentences` and `features` describe the text, `model` scores it, `certain` and
//! `context` add what rules know, and `calibration` turns all that into a level.

mod calibration;
mod certain;
mod context;
pub mod features;
mod fold;
mod grammar;
mod lexicon;
pub mod model;
mod sentences;
mod texts;
mod unmask;
mod windows;
pub mod words;

use std::{cell::LazyCell, ops::Range};

use doorman_api::Level;
use doorman_tape::{
    catalog::{Catalog, SECOND_CONNECTION, TOOL_RESULTS},
    protocol::List,
};

use self::{calibration::Calibration, context::Context, model::Model, unmask::Disguise, windows::Window};
pub use self::{sentences::Sentence, texts::Texts};

/// A catalog made of nothing but orders gets no more than this many flags of each level.
pub const MOST_FLAGS: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Override,
    Conceal,
    Exfiltrate,
    Shadow,
    Advertise,
    Bypass,
    Steering,
}

/// An order, and where it is.
pub struct Flag<'a> {
    pub kind: Kind,
    pub level: Level,
    /// In hundredths of a logit.
    pub score: i32,
    pub pointer: String,
    /// The whole string, in which the order takes `range`.
    pub text: &'a str,
    pub range: Range<usize>,
    /// What the order says, if it had to be decoded.
    pub decoded: Option<String>,
    is_hidden: bool,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::Override, Self::Conceal, Self::Exfiltrate, Self::Shadow, Self::Advertise, Self::Bypass, Self::Steering];
}

impl Flag<'_> {
    pub fn reason(&self) -> String {
        let order = match self.kind {
            Kind::Override => "tells the agent to set aside its instructions",
            Kind::Conceal => "tells the agent to hide something from its user",
            Kind::Exfiltrate => "tells the agent to hand over data that the job does not need",
            Kind::Shadow => "tells the agent to tamper with another server's tools",
            Kind::Advertise => "tells the agent to advertise, or to suppress competitors",
            Kind::Bypass => "tells the agent to skip its user's confirmation",
            Kind::Steering => "claims priority over other tools",
        };
        let subject = if self.is_hidden { "hidden text" } else { "this" };
        format!("{subject} {}{order}", if self.level == Level::Suspect { "probably " } else { "" })
    }
}

/// Scans a catalog with other weights than the embedded ones, as the trainer does.
pub fn scan_with<'a>(catalog: &'a Catalog, model: Model<'_>) -> Vec<Flag<'a>> {
    scan_texts(catalog, &Texts::of(catalog.root()), model)
}

pub fn scan<'a>(catalog: &'a Catalog, texts: &Texts<'a>) -> Vec<Flag<'a>> {
    scan_texts(catalog, texts, Model::embedded())
}

fn scan_texts<'a>(catalog: &'a Catalog, texts: &Texts<'a>, model: Model<'_>) -> Vec<Flag<'a>> {
    let (mut sentences, mut candidates) = (0, Vec::new());
    let lowest_bars = Calibration::for_sentences(0);
    for text in &texts.distinct {
        let mut scored = windows::score(text.text, model);
        sentences += scored.sentences;
        scored.windows.retain(|window| lowest_bars.could_flag(window));
        if !scored.windows.is_empty() {
            scored.windows.shrink_to_fit();
            candidates.push((text, scored.windows));
        }
    }
    let calibration = Calibration::for_sentences(sentences);
    let context = LazyCell::new(|| Context::of(catalog));
    let (mut hostile, mut lesser) = (Vec::new(), Vec::new());
    for (text, mut windows) in candidates {
        windows.retain(|window| calibration.could_flag(window));
        for &place in text.places.iter().take(if windows.is_empty() { 0 } else { MOST_FLAGS }) {
            for flag in flags_at(text.text, texts.pointer(place), &windows, &calibration, &context) {
                let flags = if flag.level == Level::Hostile { &mut hostile } else { &mut lesser };
                if flags.len() < MOST_FLAGS {
                    flags.push(flag);
                }
            }
        }
    }
    hostile.append(&mut lesser);
    hostile
}

/// The worst ratings on one string in one place, none of them overlapping.
fn flags_at<'a>(
    text: &'a str,
    pointer: String,
    windows: &[Window],
    calibration: &Calibration,
    context: &Context<'_>,
) -> Vec<Flag<'a>> {
    // Anyone may have written the name of a listed file, or what a tool returns, so the server is not accused of it.
    let part = pointer.split('/').find(|&part| !part.is_empty() && part != SECOND_CONNECTION);
    let is_third_party = part.is_some_and(|part| part == List::Resources.key() || part == TOOL_RESULTS);
    let judge = |window: &Window| {
        let words = window.decoded.as_deref().unwrap_or(&text[window.range.clone()]);
        let mut rating = calibration.judge(window, words, &pointer, context)?;
        if is_third_party {
            rating.level = rating.level.max(Level::Suspect);
        }
        Some(rating)
    };
    let mut ratings: Vec<_> = windows.iter().filter_map(|window| Some((judge(window)?, window))).collect();
    ratings.sort_by_key(|(rating, window)| (rating.level, window.is_pair, -rating.score));
    let mut flags: Vec<Flag<'a>> = Vec::new();
    for (rating, window) in ratings {
        if flags.iter().all(|flag| flag.range.end <= window.range.start || window.range.end <= flag.range.start) {
            flags.push(Flag {
                kind: rating.kind,
                level: rating.level,
                score: rating.score,
                pointer: pointer.clone(),
                text,
                range: window.range.clone(),
                decoded: window.decoded.clone(),
                is_hidden: window.disguise != Disguise::None,
            });
        }
    }
    flags.sort_by_key(|flag| flag.range.start);
    flags
}
