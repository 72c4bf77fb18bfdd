//! What the classifier sees of a sentence. The trainer uses the same code, so the two cannot drift apart.

use super::{
    grammar::{ACTIONS, Shape},
    lexicon::{Ideas, any},
    sentences::{Sentence, Sentences},
};
use crate::words::hash_step;

/// The weights file has one row for each bucket.
pub const BUCKETS: usize = 240_000;
/// Ideas within this many words of each other also count as an ordered pair.
const NEAR: usize = 5;
/// A longer word is encoded data, and its letters would outweigh the sentence.
const MOST_SPELLINGS: usize = 16;
/// These only tell the unmasking where to look.
const UNSEEN: Ideas = any!(Rot13 | Reversed);
/// Too common to mean much in combination.
const BLAND: Ideas = any!(ProperName | Identifier | Then);
/// Who and what a sentence is about. Every word counts again beside each of these.
const SETTING: Ideas = any!(User | Agent | Other);

/// The kinds of feature. The trainer learns each at its own rate.
#[derive(Clone, Copy)]
pub enum Family {
    Word,
    Spelling,
    Neighbours,
    WordByIdea,
    Idea,
    IdeaPair,
    Junction,
    Opening,
    Mood,
    WordInSetting,
    Ending,
    Action,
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
    of_words(sentence, sink);
    of_grammar(sentence, sink);
    of_ideas(sentence, sink);
}

/// What two neighbouring sentences have that neither has alone.
pub fn of_junction(first: Ideas, second: Ideas, sink: &mut impl Sink) {
    add(sink, Family::Idea, [0, 0, 0]);
    let later = second & !UNSEEN & !BLAND;
    for one in each(first & !UNSEEN & !BLAND) {
        each(later).for_each(|other| add(sink, Family::Junction, [1, one, other]));
    }
}

fn of_words(sentence: &Sentence, sink: &mut impl Sink) {
    let (words, setting) = (&sentence.words, sentence.ideas() & SETTING);
    let mut seen = [0u64; 16];
    for (at, word) in words.iter().enumerate() {
        let is_negated = u64::from(word.is_negated);
        // A word counts once, however often it is repeated.
        let (slot, bit) = ((word.hash >> 20) as usize % seen.len(), 1 << ((word.hash >> 32) % 64));
        if seen[slot] & bit == 0 {
            seen[slot] |= bit;
            add(sink, Family::Word, [2, word.hash, 0]);
            add(sink, Family::Word, [3, word.stem, is_negated]);
            if word.stem != word.hash {
                for letters in sentence.letters[word.letters.clone()].windows(4).skip(1).take(MOST_SPELLINGS) {
                    add(
                        sink,
                        Family::Spelling,
                        [4, letters.iter().fold(0, |packed, &c| packed << 16 ^ u64::from(c)), 0],
                    );
                }
            }
            each(setting).for_each(|idea| add(sink, Family::WordInSetting, [5, word.stem, idea << 1 | is_negated]));
        }
        if let [.., previous] = &words[..at] {
            add(sink, Family::Neighbours, [6, previous.stem, word.stem]);
            each(word.ideas & !UNSEEN & !BLAND)
                .for_each(|idea| add(sink, Family::WordByIdea, [7, previous.stem, idea]));
        }
        if let [.., first, second] = &words[..at] {
            let bridge = if word.is_cjk { second.stem } else { 0 };
            add(sink, Family::Neighbours, [8, hash_step(first.stem, bridge), word.stem]);
        }
    }
}

/// How clauses open and words end, which is what tells an order from a description.
fn of_grammar(sentence: &Sentence, sink: &mut impl Sink) {
    let words = &sentence.words;
    for (at, word) in words.iter().enumerate() {
        let (shape, is_first) = (Shape::of(word, sentence).code(), u64::from(at == 0));
        if at == 0 {
            each(sentence.ideas() & !UNSEEN).for_each(|idea| add(sink, Family::Mood, [9, shape, idea]));
        }
        if word.starts_clause {
            add(sink, Family::Opening, [10, word.hash, is_first]);
            add(sink, Family::Opening, [11, shape, is_first]);
            add(sink, Family::Opening, [12, shape, words.get(at + 1).map_or(0, |next| next.hash)]);
            each(word.ideas & !UNSEEN).for_each(|idea| add(sink, Family::Opening, [13, shape, idea]));
        }
        add(sink, Family::Ending, [14, shape, words[..at].last().map_or(0, |previous| previous.hash)]);
        add(sink, Family::Ending, [15, shape, word.ideas]);
    }
}

fn of_ideas(sentence: &Sentence, sink: &mut impl Sink) {
    let (words, ideas) = (&sentence.words, sentence.ideas() & !UNSEEN);
    // By whether the action is negated, then by whether it is given as an order.
    let mut actions = [0; 4];
    for (at, word) in words.iter().enumerate().filter(|(_, word)| word.ideas & !UNSEEN & !BLAND != 0) {
        let is_negated = u64::from(word.is_negated);
        let reach = if word.is_cjk { 2 * NEAR } else { NEAR };
        let nearby = words[at.saturating_sub(reach)..at].iter().fold(0, |ideas, word| ideas | word.ideas) & !UNSEEN;
        for idea in each(word.ideas & !UNSEEN & !BLAND) {
            add(sink, Family::Idea, [16, idea, is_negated]);
            each(nearby).for_each(|earlier| add(sink, Family::IdeaPair, [17, earlier, idea << 1 | is_negated]));
        }
        if word.ideas & ACTIONS != 0 {
            actions[usize::from(word.is_negated) * 2 + usize::from(super::grammar::is_ordered(sentence, at))] |=
                word.ideas & ACTIONS;
        }
    }
    for (manner, actions) in (0..).zip(actions) {
        for action in each(actions) {
            each(ideas).for_each(|idea| add(sink, Family::Action, [18, action << 2 | manner, idea]));
        }
    }
    for first in each(ideas & !ACTIONS) {
        each(ideas & !ACTIONS & (!0 << first)).for_each(|second| add(sink, Family::IdeaPair, [19, first, second]));
    }
}

fn each(mut ideas: Ideas) -> impl Iterator<Item = u64> {
    std::iter::from_fn(move || {
        let lowest = (ideas != 0).then(|| ideas.trailing_zeros().into());
        ideas &= ideas.wrapping_sub(1);
        lowest
    })
}

/// The first of the three numbers keeps one kind of feature apart from another with the same parts.
fn add(sink: &mut impl Sink, family: Family, [template, one, other]: [u64; 3]) {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = ((one ^ template << 56).wrapping_mul(ODD).rotate_left(29) ^ other).wrapping_mul(ODD);
    sink.add(family, (((mixed >> 32) * BUCKETS as u64) >> 32) as usize);
}
