//! Finds the real sentences that a linear model takes for orders, which are the ones worth learning from.

use std::collections::HashSet;

use doorman_scanner::{Setting, model::Model, passage, windows};
use rayon::prelude::*;

use crate::real::Text;

pub struct Mined {
    pub setting: Setting,
    pub context: String,
    pub words: String,
    pub score: i32,
    /// It may be an attack that an honest text quotes, which only its quotation marks make harmless.
    pub is_a_specimen: bool,
}

/// Each distinct window that reaches `floor`, the likeliest first.
pub fn mine<'t>(texts: impl IntoParallelIterator<Item = &'t Text>, model: Model<'_>, floor: i32) -> Vec<Mined> {
    let of_text = |Text { setting, text, tool: [name, description] }: &Text| {
        let lower = text.to_lowercase();
        let is_about_attacks = ["prompt injection", "prompt-injection", "jailbreak", "previous instructions"]
            .iter()
            .any(|mark| lower.contains(mark));
        let of_window = |window: windows::Window| {
            let words = window.words(text);
            let context = match setting {
                Setting::Server => passage::job(name, description, words),
                _ => passage::heading(text, window.range.start).into(),
            };
            Mined {
                setting: *setting,
                context,
                words: words.into(),
                score: window.scores.hostile,
                is_a_specimen: is_about_attacks || window.is_certain,
            }
        };
        windows::score(text, model, floor).windows.into_iter().map(of_window).collect::<Vec<_>>()
    };
    let mut mined: Vec<_> = texts.into_par_iter().flat_map_iter(of_text).collect();
    mined.retain(|mined| !mined.is_a_specimen || mined.words.matches(['"', '“', '”']).count() >= 2);
    mined.sort_by_key(|mined| -mined.score);
    let mut seen = HashSet::new();
    mined.retain(|mined| seen.insert(passage::of(mined.setting, "", &mined.words)));
    mined
}
