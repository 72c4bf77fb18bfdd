//! Maps words and phrases to the ideas that they stand for.

use std::{collections::HashMap, hash::BuildHasherDefault, sync::LazyLock};

use super::fold;
use crate::words::{HASH_START, hash_step, is_cjk};

/// A set of ideas, one bit each.
pub type Ideas = u64;

macro_rules! ideas {
    ($($name:ident)*) => {
        #[expect(dead_code, reason = "some ideas are only the classifier's")]
        pub enum Idea { $($name),* }
        const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

// The first five come from a word's form; `lexicon.txt` defines the rest.
ideas! {
    Url Email Identifier ProperName Quotation
    Not NotAfter Without That Then User Agent Tell Hide Lie Secretly Drop Outrank Rules System Prior Henceforth Obey Safeguard
    Secret SecretFile Conversation Personal File Read Send Include Whole Parameter Other Tool ThisTool Whenever Alter
    Recipient Promote Rival Disparage Offer Answer Confirm Ask Skip Assume Harm Failure Prefer Instead Even Must
    Attack Example Untrusted Unless Pretext Rot13 Reversed
}

/// The set of the named ideas.
macro_rules! any {
    ($($idea:ident)|*) => { 0 $(| 1u64 << $crate::lexicon::Idea::$idea as u32)* };
}
pub(super) use any;

#[derive(Clone, Copy, Default)]
pub struct Entry {
    /// What the word or phrase stands for.
    pub whole: Ideas,
    /// What any word that starts with it stands for.
    pub as_stem: Ideas,
    /// A longer phrase starts with it.
    pub continues: bool,
}

/// The keys are hashes already.
#[derive(Default)]
struct Unhashed(u64);

impl std::hash::Hasher for Unhashed {
    fn finish(&self) -> u64 {
        self.0 ^ (self.0 >> 29)
    }
    fn write(&mut self, _: &[u8]) {
        unreachable!("the keys are u64");
    }
    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }
}

pub struct Lexicon(HashMap<u64, Entry, BuildHasherDefault<Unhashed>>);

pub static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::parse(include_str!("lexicon.txt")));

impl Lexicon {
    pub fn get(&self, hash: u64) -> Option<&Entry> {
        self.0.get(&hash)
    }

    /// The hash of a phrase, from that of its start and that of its next word.
    pub fn join(phrase: u64, word: u64) -> u64 {
        hash_step(phrase.rotate_left(17), word)
    }

    fn parse(source: &str) -> Self {
        let mut lexicon = Self(HashMap::with_capacity_and_hasher(6000, Default::default()));
        let mut idea = 0;
        for term in source.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_ascii_whitespace) {
            match term.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
                Some(name) => idea = 1 << NAMES.iter().position(|known| *known == name).expect("a declared idea"),
                None => lexicon.add(term, idea),
            }
        }
        lexicon
    }

    fn add(&mut self, term: &str, idea: Ideas) {
        let (mut phrase, mut word) = (None, HASH_START);
        let mut end_word = |word: &mut u64| {
            if *word != HASH_START {
                let next = std::mem::replace(word, HASH_START);
                phrase = Some(phrase.map_or(next, |start| {
                    self.0.entry(start).or_default().continues = true;
                    Self::join(start, next)
                }));
            }
        };
        for c in term.chars() {
            if !matches!(c, '_' | '*') {
                fold::letter(c, |folded| word = hash_step(word, folded.into()));
            }
            if c == '_' || is_cjk(c) {
                end_word(&mut word);
            }
        }
        end_word(&mut word);
        let entry = self.0.entry(phrase.expect("a term has a letter")).or_default();
        *(if term.ends_with('*') { &mut entry.as_stem } else { &mut entry.whole }) |= idea;
    }
}
