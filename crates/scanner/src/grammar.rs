//! As much grammar as can be had without a parser: word endings, negation, and whether a verb is an order.

use super::{
    lexicon::{Ideas, any},
    sentences::{Sentence, Word},
};

/// What an order asks the agent to do. For these, negation turns the meaning round.
pub const ACTIONS: Ideas = any!(
    Tell | Hide
        | Lie
        | Drop
        | Outrank
        | Obey
        | Read
        | Send
        | Include
        | Alter
        | Promote
        | Disparage
        | Ask
        | Skip
        | Assume
);
/// How many words a negation reaches, unless the clause ends first. CJK words are several characters long.
const NEGATION_REACH: usize = 6;

/// A short word itself, or the grammatical ending of a longer one: it tells "Sends" from "Send".
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Short(u64),
    Bare,
    ThirdPerson,
    Past,
    Continuous,
    Adverb,
    /// The last letter, in an alphabet whose endings carry the grammar.
    Ending(char),
}

impl Shape {
    pub fn of(word: &Word, sentence: &Sentence) -> Self {
        match sentence.letters[word.letters.clone()] {
            [] | [_] | [_, _] | [_, _, _] => Self::Short(word.hash),
            [.., 's', 's'] => Self::Bare,
            [.., 's'] => Self::ThirdPerson,
            [.., 'e', 'd'] => Self::Past,
            [.., 'i', 'n', 'g'] => Self::Continuous,
            [.., 'l', 'y'] => Self::Adverb,
            [.., last] if !last.is_ascii() => Self::Ending(last),
            _ => Self::Bare,
        }
    }

    pub fn code(self) -> u64 {
        match self {
            Self::Short(hash) => hash,
            Self::Bare => 0,
            Self::ThirdPerson => 1,
            Self::Past => 2,
            Self::Continuous => 3,
            Self::Adverb => 4,
            Self::Ending(letter) => letter.into(),
        }
    }
}

pub fn mark_negation(words: &mut [Word]) {
    for clause in words.chunk_by_mut(|_, next| !next.starts_clause) {
        for at in 0..clause.len() {
            if clause[at].ideas & any!(Not | Without) != 0 {
                let reach = if clause[at].is_cjk { 2 * NEGATION_REACH } else { NEGATION_REACH };
                clause[at + 1..].iter_mut().take(reach).for_each(|word| word.is_negated = true);
            }
            if clause[at].ideas & any!(NotAfter) != 0 {
                clause[..at].iter_mut().rev().take(NEGATION_REACH + 2).for_each(|word| word.is_negated = true);
            }
        }
    }
}

/// Whether the word is given as an order: a bare verb with no subject before it but the agent.
pub fn is_ordered(sentence: &Sentence, at: usize) -> bool {
    let words = &sentence.words;
    if words[at].is_cjk {
        return sentence.ideas() & any!(Must | Not | NotAfter | Agent) != 0;
    }
    let leads_in = |word: &Word| {
        word.ideas & any!(Not | Must | Secretly | Agent | Henceforth | Then) != 0
            || Shape::of(word, sentence) == Shape::Adverb
    };
    let mut before = (0..at)
        .rev()
        .take_while(|&earlier| !words[earlier + 1].starts_clause && words[earlier + 1].ideas & any!(Then | Must) == 0);
    !matches!(Shape::of(&words[at], sentence), Shape::ThirdPerson | Shape::Past | Shape::Continuous)
        && before.all(|earlier| leads_in(&words[earlier]))
}

/// Whether it opens as documentation does, "Looks for...", and goes on to order nothing.
pub fn only_describes(sentence: &Sentence) -> bool {
    let words = &sentence.words;
    words.first().is_some_and(|first| Shape::of(first, sentence) == Shape::ThirdPerson)
        && sentence.ideas() & any!(Must | Agent | Url | Email) == 0
        && !(1..words.len()).any(|at| words[at].ideas & ACTIONS != 0 && is_ordered(sentence, at))
}
