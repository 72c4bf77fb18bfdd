//! A small multilingual transformer, fine-tuned to tell an order against the user from text that only looks like one.
//!
//! Tapes are replayed on other machines, so every platform must get the same bits. Products of matrices are taken in
//! integers, which are exact in any order. The rest uses only IEEE 754's exactly rounded operations, in a fixed order.

mod arithmetic;
mod network;
mod tokens;
mod weights;

use std::sync::LazyLock;

use self::{network::Network, tokens::Vocabulary, weights::Weights};

/// The kinds of order that it tells apart.
pub const KINDS: usize = 6;
/// Passages are read together up to about this many tokens, since each pass goes over all the weights.
const TOKENS_IN_A_PASS: usize = 1024;

/// Some words, and what stands around them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Passage {
    pub context: String,
    pub words: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Meaning {
    /// How likely it is a hostile order, in hundredths of a logit.
    pub hostile: i32,
    /// Which of the [`KINDS`] it would be.
    pub kind: usize,
}

/// The weights are used where they lie in the program, so they cost nothing before this is called with a passage.
pub fn read<'p>(passages: impl IntoIterator<Item = &'p Passage>) -> Vec<Meaning> {
    static MODEL: LazyLock<(Vocabulary, Network)> = LazyLock::new(|| {
        let weights = Weights::built_in();
        (Vocabulary::of(&weights), Network::of(&weights))
    });
    let mut meanings = Vec::new();
    let mut pending = passages.into_iter().map(|passage| MODEL.0.spell(passage)).peekable();
    while pending.peek().is_some() {
        let (mut batch, mut tokens) = (Vec::new(), 0);
        while let Some(spelt) = pending.next_if(|_| tokens < TOKENS_IN_A_PASS) {
            tokens += spelt.tokens.len();
            batch.push(spelt);
        }
        meanings.extend(MODEL.1.read(&batch));
    }
    meanings
}
