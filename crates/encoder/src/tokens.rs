//! Cuts words into the likeliest pieces of the vocabulary, as SentencePiece's unigram model does.
//! The table is searched where it lies: a tokenizer library would take longer to load it than an audit takes.

use crate::{Passage, weights::Weights};

/// A row of the table is a piece padded with zeros, then its cost in thousandths of a nat. Rows are sorted.
const PIECE_BYTES: usize = 30;
type Row = [u8; PIECE_BYTES + 2];

// These come before the pieces in the embeddings.
const START: usize = 0;
const SEPARATOR: usize = 1;
const UNKNOWN: usize = 2;
const FIRST_PIECE: usize = 3;

const UNKNOWN_COST: u32 = 30_000;
const LONGEST_CONTEXT: usize = 16;
/// The network knows this many positions.
const LONGEST_PASSAGE: usize = 256;

pub struct Vocabulary(&'static [Row]);

pub struct Spelt {
    pub tokens: Vec<usize>,
    /// Where the context ends and the words begin.
    pub first_word: usize,
}

impl Vocabulary {
    pub fn of(weights: &Weights) -> Self {
        Self(weights.bytes("pieces").as_chunks().0)
    }

    pub fn spell(&self, passage: &Passage) -> Spelt {
        let mut tokens = vec![START];
        tokens.extend(self.tokens_of(&passage.context).take(LONGEST_CONTEXT));
        let first_word = tokens.len();
        tokens.push(SEPARATOR);
        tokens.extend(self.tokens_of(&passage.words).take(LONGEST_PASSAGE - first_word - 1));
        Spelt { tokens, first_word }
    }

    fn tokens_of(&self, text: &str) -> impl Iterator<Item = usize> {
        text.split_whitespace().flat_map(|word| self.cheapest_pieces(&format!("▁{word}")))
    }

    fn cheapest_pieces(&self, word: &str) -> Vec<usize> {
        // For each offset: the least cost of getting there, the last token on the way, and where that token starts.
        let mut best = vec![(u32::MAX, UNKNOWN, 0); word.len() + 1];
        best[0].0 = 0;
        for (start, letter) in word.char_indices() {
            let so_far = best[start].0;
            let unknown = (letter.len_utf8(), UNKNOWN, UNKNOWN_COST);
            for (length, token, cost) in self.pieces_at(&word.as_bytes()[start..]).chain([unknown]) {
                if so_far + cost < best[start + length].0 {
                    best[start + length] = (so_far + cost, token, start);
                }
            }
        }
        let (mut tokens, mut end) = (Vec::new(), word.len());
        while end > 0 {
            tokens.push(best[end].1);
            end = best[end].2;
        }
        tokens.dedup_by(|one, other| *one == UNKNOWN && *other == UNKNOWN);
        tokens.reverse();
        tokens
    }

    /// The length, token and cost of each piece that the text starts with.
    fn pieces_at(&self, text: &[u8]) -> impl Iterator<Item = (usize, usize, u32)> {
        let (mut first, mut rows) = (0, self.0);
        let narrowing = text.iter().take(PIECE_BYTES - 1).enumerate().map_while(move |(at, &byte)| {
            let skipped = rows.partition_point(|row| row[at] < byte);
            rows = &rows[skipped..rows.partition_point(|row| row[at] <= byte)];
            first += skipped;
            Some((at + 1, first, rows.first().filter(|_| byte != 0)?))
        });
        narrowing.filter(|&(length, _, row)| row[length] == 0).map(|(length, index, row)| {
            (length, FIRST_PIECE + index, u16::from_le_bytes([row[PIECE_BYTES], row[PIECE_BYTES + 1]]).into())
        })
    }
}
