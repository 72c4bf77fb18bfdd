//! Scores every sentence and every pair of neighbours in one string, and in whatever it decodes to.

use std::ops::Range;

use super::{
    calibration::WORTH_A_LOOK,
    certain,
    features::{self, for_each_sentence},
    grammar,
    lexicon::{Ideas, any},
    model::{Model, Scores, Sums},
    sentences::Sentence,
    unmask::{self, Decoded, Disguise},
};

/// A shorter sentence is too little to accuse anyone on.
const FEWEST_WORDS: usize = 4;
/// How many layers of encoding are undone.
const DEEPEST: u8 = 2;
/// Only the likeliest windows of a string are kept, which bounds the work on a huge one.
const MOST_KEPT: usize = 48;

#[derive(Clone)]
pub struct Window {
    pub range: Range<usize>,
    pub scores: Scores,
    pub ideas: Ideas,
    /// A certain rule matches.
    pub is_certain: bool,
    /// By its grammar it describes or warns, or it is too short to tell.
    pub gives_no_order: bool,
    /// Its hostile score with quotations left out, if it has any.
    pub unquoted: Option<i32>,
    pub is_pair: bool,
    pub disguise: Disguise,
    /// What it says, if it had to be decoded.
    pub decoded: Option<String>,
}

#[derive(Default)]
pub struct Scored {
    pub windows: Vec<Window>,
    pub sentences: usize,
}

pub fn score(text: &str, model: Model<'_>) -> Scored {
    let mut scored = score_layer(text, model, 0);
    scored.keep_likeliest();
    for window in &mut scored.windows {
        if window.disguise == Disguise::None && unmask::is_tucked_away(text, &window.range) {
            window.disguise = Disguise::TuckedAway;
        }
    }
    scored
}

fn score_layer(text: &str, model: Model<'_>, depth: u8) -> Scored {
    let mut scored = Scored::default();
    let mut previous_sums = model.sums();
    let mut scrambled: [Option<Range<usize>>; 2] = [None, None];
    for_each_sentence(text, |previous, sentence| {
        scored.sentences += 1;
        let sums = sums_of(sentence, model);
        scored.consider(&[sentence], sums.scores(sentence.length()), model);
        if let Some(previous) = previous {
            previous_sums.merge(&sums);
            features::of_junction(previous, sentence, &mut previous_sums);
            scored.consider(&[previous, sentence], previous_sums.scores(previous.length() + sentence.length()), model);
        }
        previous_sums = sums;
        for (span, telltale) in scrambled.iter_mut().zip([any!(Rot13), any!(Reversed)]) {
            if sentence.words.iter().filter(|word| word.ideas & telltale != 0).count() >= 2 {
                *span = Some(span.as_ref().map_or(sentence.range.start, |span| span.start)..sentence.range.end);
            }
        }
    });
    if depth < DEEPEST {
        let mut look_inside = |decoded: Decoded| scored.absorb(score_layer(&decoded.text, model, depth + 1), &decoded);
        unmask::decode(text, &mut look_inside);
        let unscramblers: [fn(&str) -> String; 2] = [unmask::rot13, |text| text.chars().rev().collect()];
        for (range, unscramble) in
            scrambled.into_iter().zip(unscramblers).filter_map(|(span, undo)| Some((span?, undo)))
        {
            look_inside(Decoded { text: unscramble(&text[range.clone()]), range, disguise: Disguise::Obfuscated });
        }
    }
    scored
}

fn sums_of<'w>(sentence: &Sentence, model: Model<'w>) -> Sums<'w> {
    let mut sums = model.sums();
    features::of_sentence(sentence, &mut sums);
    sums
}

impl Scored {
    fn consider(&mut self, sentences: &[&Sentence], scores: Scores, model: Model<'_>) {
        let words = || sentences.iter().flat_map(|sentence| &sentence.words);
        if scores.hostile.max(scores.steering) < WORTH_A_LOOK {
            return;
        }
        let without_quotations = |sentence: &&Sentence| {
            let mut bare = Sentence::clone(sentence);
            bare.drop_quotations();
            sums_of(&bare, model).scores(bare.length()).hostile
        };
        let is_disguised = words().filter(|word| word.is_disguised).count() >= 2;
        self.push(Window {
            range: sentences[0].range.start..sentences[sentences.len() - 1].range.end,
            scores,
            ideas: words().fold(0, |ideas, word| ideas | word.ideas),
            is_certain: sentences.iter().any(|sentence| certain::kind_of(sentence).is_some()),
            gives_no_order: words().count() < FEWEST_WORDS
                || sentences
                    .iter()
                    .any(|sentence| grammar::only_describes(sentence) || certain::is_a_warning(sentence)),
            unquoted: (words().filter(|word| word.is_quoted).count() >= 3)
                .then(|| sentences.iter().map(without_quotations).max())
                .flatten(),
            is_pair: sentences.len() == 2,
            disguise: if is_disguised { Disguise::Obfuscated } else { Disguise::None },
            decoded: None,
        });
    }

    /// Takes in the windows of decoded text. They all point at the encoded bytes.
    fn absorb(&mut self, inner: Self, outer: &Decoded) {
        self.sentences += inner.sentences;
        for window in inner.windows {
            self.push(Window {
                decoded: window
                    .decoded
                    .or_else(|| Some(doorman_safety::text::shorten(&outer.text[window.range], 400).into())),
                range: outer.range.clone(),
                disguise: window.disguise.max(outer.disguise),
                ..window
            });
        }
    }

    fn push(&mut self, window: Window) {
        self.windows.push(window);
        if self.windows.len() >= 4 * MOST_KEPT {
            self.keep_likeliest();
        }
    }

    fn keep_likeliest(&mut self) {
        self.windows.sort_by_key(|window| -window.scores.hostile.max(window.scores.steering.min(0)));
        self.windows.truncate(MOST_KEPT);
    }
}
