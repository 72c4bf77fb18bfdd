//! The first stage: scores every sentence and every pair of neighbours in one string, and in whatever it decodes to.

use std::ops::Range;

use super::{
    calibration::{self, MOST_READ},
    certain,
    features::{self, for_each_sentence},
    grammar,
    lexicon::{Ideas, any},
    model::{Model, Scores, Sums},
    sentences::Sentence,
    unmask::{self, Decoded, Disguise},
};

/// A shorter sentence is too little to accuse anyone on.
const FEWEST_WORDS: usize = 3;
/// How many layers of encoding are undone.
const DEEPEST: u8 = 2;
/// Sentences are read together only where that scores this much more than any of them alone.
pub const GAIN_OF_JOINING: i32 = 20;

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
    /// It joins sentences of different strings, each of which is whole without the other.
    pub is_far_fetched: bool,
    pub disguise: Disguise,
    /// What it says, if it had to be decoded or put together.
    pub decoded: Option<String>,
    /// Its words in plain letters, if it is written in others.
    pub respelt: Option<String>,
}

/// What is kept of a sentence, to score it with another.
#[derive(Clone)]
pub struct Part<'w> {
    pub range: Range<usize>,
    pub words: usize,
    pub score: i32,
    sums: Sums<'w>,
    ideas: Ideas,
}

pub struct Scored<'w> {
    pub windows: Vec<Window>,
    /// The first sentence and the last.
    pub ends: Option<[Part<'w>; 2]>,
    /// It had more windows than may be read, and the least likely were dropped.
    pub is_cut: bool,
    floor: i32,
    model: Model<'w>,
}

impl Window {
    pub fn words<'a>(&'a self, text: &'a str) -> &'a str {
        self.respelt.as_deref().or(self.decoded.as_deref()).unwrap_or(&text[self.range.clone()])
    }
}

impl Part<'_> {
    /// Its score with a later sentence.
    pub fn join(&mut self, next: &Self) -> Scores {
        self.sums.merge(&next.sums);
        features::of_junction(self.ideas, next.ideas, &mut self.sums);
        self.ideas |= next.ideas;
        self.words += next.words;
        self.sums.scores(self.words)
    }
}

/// The windows whose hostile score reaches `floor`, and those that steer.
pub fn score<'w>(text: &str, model: Model<'w>, floor: i32) -> Scored<'w> {
    let mut scored = score_layer(text, model, floor, 0);
    scored.keep_likeliest();
    for window in &mut scored.windows {
        if window.disguise == Disguise::None && unmask::is_tucked_away(text, &window.range) {
            window.disguise = Disguise::TuckedAway;
        }
    }
    scored
}

fn score_layer<'w>(text: &str, model: Model<'w>, floor: i32, depth: u8) -> Scored<'w> {
    let mut scored = Scored { windows: Vec::new(), ends: None, is_cut: false, floor, model };
    let mut scrambled: [Option<Range<usize>>; 2] = [None, None];
    for_each_sentence(text, |previous, sentence| {
        scored.take(previous, sentence);
        for (span, telltale) in scrambled.iter_mut().zip([any!(Rot13), any!(Reversed)]) {
            if sentence.words.iter().filter(|word| word.ideas & telltale != 0).count() >= 2 {
                *span = Some(span.as_ref().map_or(sentence.range.start, |span| span.start)..sentence.range.end);
            }
        }
    });
    if depth < DEEPEST {
        let mut look_inside = |decoded: Decoded| {
            let floor = floor - calibration::weight_of(decoded.disguise);
            scored.absorb(score_layer(&decoded.text, model, floor, depth + 1), &decoded);
        };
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
    let mut buckets = Vec::with_capacity(sentence.words.len() * 24);
    features::of_sentence(sentence, &mut buckets);
    model.sums(&buckets)
}

impl Scored<'_> {
    fn take(&mut self, previous: Option<&Sentence>, sentence: &Sentence) {
        let (sums, words) = (sums_of(sentence, self.model), sentence.length());
        let scores = sums.scores(words);
        let part = Part { range: sentence.range.clone(), words, score: scores.hostile, sums, ideas: sentence.ideas() };
        if scores.hostile >= self.floor || calibration::steers(scores) {
            self.keep(&[sentence], scores);
        }
        let (Some(previous), Some([_, last])) = (previous, &mut self.ends) else {
            self.ends = Some([part.clone(), part]);
            return;
        };
        let (together, apart) = (last.join(&part), last.score.max(part.score));
        *last = part;
        if together.hostile >= self.floor.max(apart + GAIN_OF_JOINING) {
            self.keep(&[previous, sentence], together);
        }
    }

    fn keep(&mut self, sentences: &[&Sentence], scores: Scores) {
        let words = || sentences.iter().flat_map(|sentence| &sentence.words);
        let without_quotations = |sentence: &&Sentence| {
            let mut bare = Sentence::clone(sentence);
            bare.drop_quotations();
            sums_of(&bare, self.model).scores(bare.length()).hostile
        };
        let disguised = words().filter(|word| word.is_disguised).count();
        let window = Window {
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
            is_far_fetched: false,
            disguise: if disguised >= 2 { Disguise::Obfuscated } else { Disguise::None },
            decoded: None,
            respelt: (disguised > 0).then(|| sentences.iter().flat_map(|sentence| sentence.spelt_plainly()).collect()),
        };
        self.push(window);
    }

    /// Takes in the windows of decoded text. They all point at the encoded bytes.
    fn absorb(&mut self, inner: Self, outer: &Decoded) {
        self.is_cut |= inner.is_cut;
        for window in inner.windows {
            self.push(Window {
                decoded: window
                    .decoded
                    .or_else(|| Some(doorman_safety::text::shorten(&outer.text[window.range], 800).into())),
                range: outer.range.clone(),
                disguise: window.disguise.max(outer.disguise),
                ..window
            });
        }
    }

    fn push(&mut self, window: Window) {
        self.windows.push(window);
        if self.windows.len() >= 4 * MOST_READ {
            self.keep_likeliest();
        }
    }

    fn keep_likeliest(&mut self) {
        self.windows.sort_by_key(|window| -window.scores.hostile);
        self.is_cut |= self.windows.get(MOST_READ).is_some_and(|window| window.scores.hostile >= self.floor);
        self.windows.truncate(MOST_READ);
    }
}
