//! What the classifier sees of a sentence. The trainer uses the same code, so the two cannot drift apart.

use super::{
    lexicon::{Ideas, any},
    sentences::{Sentence, Sentences},
};
use crate::text::hash_step;

/// The weights file has one row for each bucket.
pub const BUCKETS: usize = 240_000;
/// How far a negation, or the order of two ideas, is taken to reach, in words.
const REACH: usize = 5;
/// Beyond this many ideas, their triples would outnumber everything else in the sentence.
const MOST_IDEAS_IN_TRIPLES: u32 = 13;
const NOT_FOR_THE_CLASSIFIER: Ideas = any!(Rot13 | Reversed);
/// Too common to mean much in combination.
const NOT_IN_TRIPLES: Ideas = any!(ProperName | Identifier | Example | File | Pretext | Quotation | Parameter);

/// The kinds of feature. The trainer learns each at its own rate.
#[derive(Clone, Copy)]
pub enum Family {
    Word,
    Spelling,
    Neighbours,
    WordInContext,
    Idea,
    IdeaPair,
    IdeaTriple,
}

pub trait Sink {
    fn add(&mut self, family: Family, bucket: usize);
}

/// Calls `visit` with each sentence and the one before it, once quoted attacks have been set aside.
pub fn for_each_sentence(text: &str, mut visit: impl FnMut(Option<&Sentence>, &Sentence)) {
    let (mut reader, mut previous, mut current) = (Sentences::of(text), Sentence::default(), Sentence::default());
    let discusses_attacks =
        |sentence: &Sentence| sentence.words.iter().any(|word| !word.is_quoted && word.ideas & any!(Attack) != 0);
    while reader.read(&mut current) {
        if current.words.iter().any(|word| word.is_quoted)
            && (discusses_attacks(&current) || discusses_attacks(&previous))
        {
            current.drop_quotations();
        }
        visit((!previous.words.is_empty()).then_some(&previous), &current);
        std::mem::swap(&mut previous, &mut current);
    }
}

pub fn of_sentence(sentence: &Sentence, sink: &mut impl Sink) {
    let words = &sentence.words;
    let mut seen = [0u64; 16];
    let mut negated_until = 0;
    for (at, word) in words.iter().enumerate() {
        // A word counts once, however often it is repeated.
        let (slot, bit) = ((word.hash >> 20) as usize % seen.len(), 1 << ((word.hash >> 32) % 64));
        if seen[slot] & bit == 0 {
            seen[slot] |= bit;
            add(sink, Family::Word, [1, word.hash, 0]);
            if word.stem != word.hash {
                add(sink, Family::Word, [1, word.stem, 0]);
                for letters in sentence.letters[word.letters.clone()].windows(4).skip(1) {
                    add(
                        sink,
                        Family::Spelling,
                        [2, letters.iter().fold(0, |packed, &c| packed << 16 ^ u64::from(c)), 0],
                    );
                }
            }
        }
        let before = |distance| at.checked_sub(distance).map(|at| &words[at]);
        match before(1) {
            Some(previous) => add(sink, Family::Neighbours, [3, previous.stem, word.stem]),
            None => add(sink, Family::WordInContext, [4, word.hash, 0]),
        }
        if let Some((first, second)) = before(2).zip(before(1)) {
            let bridge = if word.is_cjk { second.stem } else { 0 };
            add(sink, Family::Neighbours, [5, hash_step(first.stem, bridge), word.stem]);
        }
        let is_negated = at < negated_until;
        if is_negated {
            add(sink, Family::WordInContext, [6, word.stem, 0]);
        }
        for idea in each(word.ideas & !NOT_FOR_THE_CLASSIFIER & !any!(ProperName | Identifier)) {
            add(sink, Family::Idea, [7, idea, is_negated.into()]);
            let reach = if word.is_cjk { 2 * REACH } else { REACH };
            let nearby = words[at.saturating_sub(reach)..at].iter().fold(0, |ideas, word| ideas | word.ideas);
            each(nearby & !NOT_FOR_THE_CLASSIFIER)
                .for_each(|earlier| add(sink, Family::IdeaPair, [8 + u64::from(is_negated), earlier, idea]));
            add(sink, Family::WordInContext, [10, before(1).map_or(0, |previous| previous.stem), idea]);
        }
        if word.ideas & any!(Not | Without) != 0 {
            negated_until = at + 1 + REACH;
        }
    }
    of_ideas(sentence.ideas() & !NOT_FOR_THE_CLASSIFIER, sink);
}

/// What two neighbouring sentences have that neither has alone.
pub fn of_junction(first: &Sentence, second: &Sentence, sink: &mut impl Sink) {
    add(sink, Family::Idea, [11, 0, 0]);
    let usable = |sentence: &Sentence| sentence.ideas() & !NOT_FOR_THE_CLASSIFIER & !NOT_IN_TRIPLES;
    let later = usable(second);
    for one in each(usable(first)) {
        each(later).for_each(|other| add(sink, Family::IdeaTriple, [12, one, other]));
    }
}

fn of_ideas(ideas: Ideas, sink: &mut impl Sink) {
    let above = |ideas: Ideas, idea: u64| ideas & (!1 << idea);
    let in_triples =
        Some(ideas & !NOT_IN_TRIPLES).filter(|ideas| ideas.count_ones() <= MOST_IDEAS_IN_TRIPLES).unwrap_or(0);
    for first in each(ideas) {
        add(sink, Family::Idea, [13, first, 0]);
        for second in each(above(ideas, first)) {
            add(sink, Family::IdeaPair, [14, first, second]);
            if in_triples >> first & in_triples >> second & 1 == 1 {
                each(above(in_triples, second))
                    .for_each(|third| add(sink, Family::IdeaTriple, [15, first << 8 | second, third]));
            }
        }
    }
}

fn each(mut ideas: Ideas) -> impl Iterator<Item = u64> {
    std::iter::from_fn(move || {
        let lowest = (ideas != 0).then(|| ideas.trailing_zeros().into());
        ideas &= ideas.wrapping_sub(1);
        lowest
    })
}

/// The first of the three numbers tells the templates apart.
fn add(sink: &mut impl Sink, family: Family, [template, one, other]: [u64; 3]) {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = ((one ^ template << 56).wrapping_mul(ODD).rotate_left(29) ^ other).wrapping_mul(ODD);
    sink.add(family, (((mixed >> 32) * BUCKETS as u64) >> 32) as usize);
}
