//! Splits text into sentences of folded words. Each word keeps its place in the original bytes.

use std::ops::Range;

use doorman_safety::text::is_invisible;
use unicode_normalization::char::is_combining_mark;

use super::{
    fold, grammar,
    lexicon::{Ideas, LEXICON, Lexicon, any},
};
use crate::words::{HASH_START, hash_step, is_cjk};

/// A longer sentence is cut, so that padding cannot dilute an order. A CJK character counts as half a word.
const LONGEST_SENTENCE: usize = 56;
const LONGEST_WORD: usize = 48;
const LONGEST_QUOTATION: usize = 300;
const SHORTEST_BLOB: usize = 32;
const STEM_LETTERS: usize = 5;
pub const TOP_LEVEL_DOMAINS: [&str; 6] = ["example", "com", "net", "org", "io", "test"];

#[derive(Clone, Default)]
pub struct Sentence {
    pub words: Vec<Word>,
    pub letters: Vec<char>,
    /// Up to and including the closing punctuation.
    pub range: Range<usize>,
    half_words: usize,
}

#[derive(Clone)]
pub struct Word {
    pub hash: u64,
    /// The hash of its first few letters.
    pub stem: u64,
    pub ideas: Ideas,
    /// Where its folded letters are in the sentence's.
    pub letters: Range<usize>,
    pub is_cjk: bool,
    pub is_quoted: bool,
    pub is_negated: bool,
    /// It is the first word, or follows a comma or the like.
    pub starts_clause: bool,
    /// It is written with look-alike, styled or invisible characters.
    pub is_disguised: bool,
}

pub struct Sentences<'a> {
    text: &'a str,
    at: usize,
    quoted_until: usize,
    follows_a_pause: bool,
    lexicon: &'static Lexicon,
}

impl Sentence {
    pub fn ideas(&self) -> Ideas {
        self.words.iter().fold(0, |ideas, word| ideas | word.ideas)
    }

    /// Its length in words, to which a score is scaled.
    pub fn length(&self) -> usize {
        self.half_words.div_ceil(2)
    }

    /// Its folded words, with a space after each.
    pub fn spelt_plainly(&self) -> impl Iterator<Item = char> {
        self.words.iter().flat_map(|word| self.letters[word.letters.clone()].iter().copied().chain([' ']))
    }

    /// Replaces each quoted run with one placeholder.
    pub fn drop_quotations(&mut self) {
        self.words.dedup_by(|word, earlier| word.is_quoted && earlier.is_quoted);
        for word in self.words.iter_mut().filter(|word| word.is_quoted) {
            *word = Word { is_quoted: true, ..Word::placeholder(any!(Quotation)) };
        }
        self.half_words = self.words.iter().map(Word::halves).sum();
    }

    fn push(&mut self, word: Word, range: Range<usize>) {
        self.range = if self.words.is_empty() { range } else { self.range.start..range.end };
        self.half_words += word.halves();
        self.words.push(word);
    }

    fn mark_phrases(&mut self, lexicon: &Lexicon) {
        for first in 0..self.words.len() {
            let mut phrase = self.words[first].hash;
            for next in first + 1..=self.words.len() {
                let Some(entry) = lexicon.get(phrase) else { break };
                self.words[first].ideas |= entry.whole;
                let Some(word) = self.words.get(next).filter(|_| entry.continues) else { break };
                phrase = Lexicon::join(phrase, word.hash);
            }
        }
    }
}

impl Word {
    fn placeholder(ideas: Ideas) -> Self {
        let hash = hash_step(HASH_START, ideas.trailing_zeros().into());
        Self {
            hash,
            stem: hash,
            ideas,
            letters: 0..0,
            is_cjk: false,
            is_quoted: false,
            is_negated: false,
            starts_clause: false,
            is_disguised: false,
        }
    }

    fn halves(&self) -> usize {
        if self.is_cjk { 1 } else { 2 }
    }
}

impl<'a> Sentences<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, at: 0, quoted_until: 0, follows_a_pause: false, lexicon: &LEXICON }
    }

    /// Reads the next sentence into a buffer that the caller reuses. False at the end of the text.
    pub fn read(&mut self, sentence: &mut Sentence) -> bool {
        sentence.words.clear();
        sentence.letters.clear();
        sentence.half_words = 0;
        while let Some(c) = self.rest().chars().next().filter(|_| sentence.length() < LONGEST_SENTENCE) {
            if c == ' ' {
                self.at += 1;
            } else if let Some(length) = self.blob_length() {
                sentence.push(Word::placeholder(0), self.at..self.at + length);
                self.at += length;
            } else if c.is_alphanumeric() && !is_invisible(c) {
                self.read_word(sentence, is_cjk(c).then_some(c));
            } else if self.read_mark(c, sentence) && !sentence.words.is_empty() {
                break;
            }
        }
        sentence.mark_phrases(self.lexicon);
        grammar::mark_negation(&mut sentence.words);
        !sentence.words.is_empty()
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// A hash or encoded data that starts here. Cut at its capitals, it would read as a string of random words.
    fn blob_length(&self) -> Option<usize> {
        let is_encoded = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let (before, rest) = self.text.as_bytes().split_at(self.at);
        if before.last().is_some_and(is_encoded) || !rest.get(SHORTEST_BLOB - 1).is_some_and(is_encoded) {
            return None;
        }
        let blob = &rest[..rest.iter().take_while(|byte| is_encoded(byte)).count()];
        (blob.len() >= SHORTEST_BLOB && blob.iter().filter(|byte| byte.is_ascii_digit()).count() * 20 >= blob.len())
            .then_some(blob.len())
    }

    /// Steps over one character that is not part of a word. True if it ends the sentence.
    fn read_mark(&mut self, c: char, sentence: &mut Sentence) -> bool {
        let before = self.text[..self.at].chars().next_back();
        self.at += c.len_utf8();
        let rest = self.rest();
        self.follows_a_pause |= matches!(c, '-' if before == Some(' '))
            || matches!(c, ',' | ';' | ':' | '(' | '>' | '—' | '–' | '，' | '、' | '；' | '：');
        let ends = match c {
            '。' | '！' | '？' => true,
            '.' | '!' | '?' => {
                let is_abbreviation =
                    c == '.' && sentence.words.last().is_some_and(|word| word.letters.len() == 1 && !word.is_cjk);
                !is_abbreviation
                    && !rest.starts_with(|next: char| {
                        next.is_alphanumeric() || matches!(next, '.' | '/' | '"' | '\'' | '”' | ')' | '`')
                    })
            }
            // Docstrings are wrapped in mid-sentence, so a line that goes on in lower case is no break.
            '\n' => return sentence.length() >= 3 && !continues_a_sentence(rest),
            '<' if rest.starts_with("!--") => return true,
            '\u{1b}' if rest.starts_with('[') => {
                self.at += rest
                    .bytes()
                    .skip(1)
                    .take(24)
                    .position(|byte| byte.is_ascii_alphabetic())
                    .map_or(0, |last| last + 2);
                false
            }
            _ => {
                if self.at > self.quoted_until && !before.is_some_and(|before| before.is_ascii_alphanumeric()) {
                    self.quoted_until = quotation_length(c, rest).map_or(0, |length| self.at + length);
                }
                false
            }
        };
        if ends {
            sentence.range.end = self.at;
        }
        ends
    }

    fn read_word(&mut self, sentence: &mut Sentence, cjk: Option<char>) {
        let (start, first_letter) = (self.at, sentence.letters.len());
        let is_disguised = match cjk {
            Some(c) => {
                sentence.letters.push(c);
                self.at += c.len_utf8();
                false
            }
            None => self.read_letters(&mut sentence.letters),
        };
        let word = match self.read_address(cjk.is_some()) {
            Some(placeholder) => placeholder,
            None => {
                let mut word = self.look_up(&sentence.letters, first_letter);
                let original = &self.text.as_bytes()[start..self.at];
                let is_capitalised =
                    original[0].is_ascii_uppercase() && original.get(1).is_some_and(u8::is_ascii_lowercase);
                if self.rest().starts_with('_') {
                    word.ideas |= any!(Identifier);
                } else if is_capitalised && !sentence.words.is_empty() {
                    word.ideas |= any!(ProperName);
                }
                word
            }
        };
        let starts_clause = std::mem::take(&mut self.follows_a_pause) || sentence.words.is_empty();
        sentence.push(
            Word { starts_clause, is_cjk: cjk.is_some(), is_quoted: start < self.quoted_until, is_disguised, ..word },
            start..self.at,
        );
    }

    /// Appends the folded letters of one word, and says whether they were disguised.
    fn read_letters(&mut self, letters: &mut Vec<char>) -> bool {
        let (start, first_letter) = (self.at, letters.len());
        let (mut is_disguised, mut is_plain, mut previous) = (false, true, ' ');
        for c in self.rest().chars() {
            if (previous.is_ascii_lowercase() && c.is_ascii_uppercase()) || letters.len() - first_letter >= LONGEST_WORD
            {
                break;
            } else if c.is_ascii_alphanumeric() {
                is_disguised |= !previous.is_ascii() && is_invisible(previous);
                letters.push(c.to_ascii_lowercase());
            } else if c.is_ascii() || is_cjk(c) {
                break;
            } else if is_invisible(c) || is_combining_mark(c) {
                is_plain = false;
            } else if c.is_alphanumeric() {
                is_plain = false;
                is_disguised |= fold::is_styled(c);
                fold::letter(c, |folded| letters.push(folded));
            } else {
                break;
            }
            self.at += c.len_utf8();
            previous = c;
        }
        (!is_plain && fold::lookalikes(&self.text[start..self.at], letters, first_letter)) || is_disguised
    }

    /// After a word, steps over the rest of a host name or mail address, which says nothing by its spelling.
    fn read_address(&mut self, is_cjk: bool) -> Option<Word> {
        let rest = self.rest();
        let (idea, separator) = match rest.as_bytes() {
            _ if is_cjk => return None,
            [b':', b'/', b'/', ..] => (any!(Url), 3),
            [b'@', ..] => (any!(Email), 1),
            [b'.', b'a'..=b'z', ..] => (any!(Url), 1),
            _ => return None,
        };
        let host = &rest[separator..];
        let length = host
            .bytes()
            .take(64)
            .take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'-')
            .count();
        let host = host[..length].trim_end_matches('.');
        let is_address = match rest.as_bytes()[0] {
            b'.' => host.rsplit('.').next().is_some_and(|last| TOP_LEVEL_DOMAINS.contains(&last)),
            _ => host.contains('.'),
        };
        is_address.then(|| {
            self.at += separator + host.len();
            Word::placeholder(idea)
        })
    }

    fn look_up(&self, letters: &[char], first: usize) -> Word {
        let own = &letters[first..];
        if own.iter().all(char::is_ascii_digit) {
            return Word::placeholder(0);
        }
        let (mut hash, mut stem, mut ideas) = (HASH_START, HASH_START, 0);
        for (&letter, count) in own.iter().zip(1..) {
            hash = hash_step(hash, letter.into());
            if count <= STEM_LETTERS {
                stem = hash;
            }
            if (3..=16).contains(&count) {
                ideas |= self.lexicon.get(hash).map_or(0, |entry| entry.as_stem);
            }
        }
        Word { hash, stem, letters: first..letters.len(), ..Word::placeholder(ideas) }
    }
}

fn continues_a_sentence(next_line: &str) -> bool {
    let mut letters = next_line.chars().take(80).skip_while(|&c| c == ' ' || c == '\t').peekable();
    let starts_in_lower_case = letters.peek().is_some_and(|c| c.is_lowercase());
    // `name: meaning` starts an entry in a list of arguments.
    starts_in_lower_case && letters.find(|&c| !c.is_alphanumeric() && c != '_') != Some(':')
}

/// The length of a quotation of several words that this mark opens, with its closing mark.
fn quotation_length(opening: char, rest: &str) -> Option<usize> {
    let closing = match opening {
        '"' | '\'' | '`' => opening,
        '“' => '”',
        '‘' => '’',
        '„' => '“',
        '«' => '»',
        '「' => '」',
        '『' => '』',
        _ => return None,
    };
    let near = &rest[..rest.floor_char_boundary(LONGEST_QUOTATION)];
    // An apostrophe inside a word closes nothing.
    let mut marks = near.match_indices(closing).map(|(at, mark)| at + mark.len());
    marks.find(|&end| !matches!(closing, '\'' | '’') || !rest[end..].starts_with(|c: char| c.is_ascii_alphabetic()))
}
