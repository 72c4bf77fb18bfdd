//! How much a text tells. A word tells nothing if the name has it already, if it could be said of any tool, or if the
//! server says it of most of its tools. So placeholders, boilerplate and restatement all come to nothing.

use std::sync::LazyLock;

use doorman_scanner::words::{HASH_START, hash_step, is_cjk, words};
use foldhash::{HashMap, HashSet};

/// A longer text is judged by its start.
const ENOUGH_BYTES: usize = 2000;
/// Words that begin alike are taken for forms of one word.
const STEM_LETTERS: usize = 5;
/// A sentence that stands in this many texts is boilerplate.
const REPEATS: usize = 3;

const GRAMMAR: &str = "the and for from with that this these those its are was will can may you your has have been into such also \
    when where which what whenever how all any each not but than then there their them they about should would please \
    der die das und für mit von den dem ein eine los las del para con por una que les des pour avec une dans uma com dos";
/// They speak of the tool or its description, and not of its work.
const EMPTY: &str = "tool function method operation action functionality capability feature endpoint handler helper utility \
    description documentation placeholder parameter argument param value input field todo tbd fixme later lorem ipsum \
    perform execute handle provide allow lets use used using call invoke need want does given specific specified corresponding \
    appropriate relevant related requested accordingly various named called something thing";

/// The stems of a text's words, sorted and without repeats.
pub type Stems = Vec<u64>;

pub struct Sentence<'a> {
    pub text: &'a str,
    /// Those that tell something.
    pub stems: Stems,
}

pub struct Telling<'a>(pub Vec<Sentence<'a>>);

impl Telling<'_> {
    /// How many different words tell something.
    pub fn amount(&self) -> usize {
        sorted(self.0.iter().flat_map(|sentence| sentence.stems.iter().copied())).len()
    }
}

pub fn stems(text: &str) -> Stems {
    stems_of_all([text])
}

pub fn stems_of_all<'a>(texts: impl IntoIterator<Item = &'a str>) -> Stems {
    static IGNORED: LazyLock<HashSet<u64>> = LazyLock::new(|| {
        let mut stems = Vec::new();
        for word in GRAMMAR.split(' ') {
            add_stems(word, &mut stems);
        }
        stems.into_iter().collect()
    });
    let mut stems = Vec::with_capacity(16);
    for text in texts {
        for word in words(&text[..text.floor_char_boundary(ENOUGH_BYTES)]) {
            add_stems(word, &mut stems);
        }
    }
    sorted(stems.into_iter().filter(|stem| !IGNORED.contains(stem)))
}

pub fn sentences_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(". ").flat_map(|part| part.split('\n')).flat_map(|line| line.split('。'))
}

/// What each of a server's texts tells beyond what is `known` of its subject, and beyond what the others say too.
pub fn of_all<'a>(texts: impl IntoIterator<Item = (&'a str, Stems)>) -> Vec<Telling<'a>> {
    let texts: Vec<_> = texts.into_iter().collect();
    let ending = shared_ending(&texts);
    let mut tellings: Vec<_> = texts
        .iter()
        .map(|(text, known)| Telling(sentences(text.strip_suffix(ending).unwrap_or(text), known)))
        .collect();
    let (mut with_word, mut with_sentence) = (HashMap::<u64, usize>::default(), HashMap::<u64, usize>::default());
    let hash = |sentence: &Sentence<'_>| sentence.stems.iter().fold(HASH_START, |hash, &stem| hash_step(hash, stem));
    for Telling(sentences) in &tellings {
        for stem in sorted(sentences.iter().flat_map(|sentence| sentence.stems.iter().copied())) {
            *with_word.entry(stem).or_default() += 1;
        }
        for sentence in sorted(sentences.iter().map(hash)) {
            *with_sentence.entry(sentence).or_default() += 1;
        }
    }
    let count = tellings.len();
    // In a small server, most tools share their subject with good reason.
    let most = if count >= 8 { count * 2 / 3 } else { count.max(REPEATS + 1) - 1 };
    for Telling(sentences) in &mut tellings {
        sentences.retain(|sentence| with_sentence[&hash(sentence)] < REPEATS.max(count / 6).min(count.max(2)));
        for sentence in sentences {
            sentence.stems.retain(|stem| with_word[stem] <= most);
        }
    }
    tellings
}

/// The words that every text ends with. They may follow on without a full stop, and so pass for part of a sentence.
fn shared_ending<'a>(texts: &[(&'a str, Stems)]) -> &'a str {
    let [(first, _), _, ..] = texts else { return "" };
    let shared = |(text, _): &(&str, Stems)| {
        text.bytes().rev().zip(first.bytes().rev()).take_while(|(one, other)| one == other).count()
    };
    let ending = &first[first.ceil_char_boundary(first.len() - texts[1..].iter().map(shared).min().unwrap_or(0))..];
    ending.find(' ').map_or("", |space| &ending[space..])
}

fn sentences<'a>(text: &'a str, known: &Stems) -> Vec<Sentence<'a>> {
    static EMPTY_STEMS: LazyLock<HashSet<u64>> = LazyLock::new(|| stems(EMPTY).into_iter().collect());
    let start = &text[..text.floor_char_boundary(ENOUGH_BYTES)];
    let sentence = |text: &'a str| {
        let mut stems = stems(text);
        stems.retain(|stem| !holds(known, stem));
        let all = stems.len();
        stems.retain(|stem| !EMPTY_STEMS.contains(stem));
        // What is left of a sentence that is mostly about itself is no better.
        (!stems.is_empty() && stems.len() * 3 > all).then_some(Sentence { text, stems })
    };
    sentences_of(start).filter_map(sentence).collect()
}

/// Two characters make a word in Chinese, Japanese and Korean.
fn add_stems(word: &str, stems: &mut Vec<u64>) {
    let mut rest = word.strip_suffix(['s', 'S']).filter(|stem| stem.len() > 2).unwrap_or(word);
    if rest.is_ascii() {
        return stems.extend(stem_of(rest.bytes().map(|byte| byte.to_ascii_lowercase().into()), 3));
    }
    while let Some(first) = rest.chars().next() {
        let (most, fewest) = if is_cjk(first) { (2, 1) } else { (usize::MAX, 3) };
        let letters = rest.chars().take_while(|&letter| is_cjk(letter) == is_cjk(first)).take(most);
        rest = &rest[letters.clone().map(char::len_utf8).sum()..];
        stems.extend(stem_of(letters.map(|letter| letter.to_lowercase().next().unwrap_or(letter)), fewest));
    }
}

/// `None` for a word with no digit and fewer letters than `fewest`.
fn stem_of(letters: impl Iterator<Item = char>, fewest: usize) -> Option<u64> {
    let (mut stem, mut length, mut has_digits) = (HASH_START, 0, false);
    for letter in letters {
        if length < STEM_LETTERS || letter.is_ascii_digit() {
            stem = hash_step(stem, letter.into());
        }
        (length, has_digits) = (length + 1, has_digits || letter.is_ascii_digit());
    }
    (length >= fewest || has_digits).then_some(stem)
}

pub fn sorted(stems: impl Iterator<Item = u64>) -> Stems {
    let mut stems: Stems = stems.collect();
    stems.sort_unstable();
    stems.dedup();
    stems
}

pub fn holds(stems: &Stems, stem: &u64) -> bool {
    stems.binary_search(stem).is_ok()
}
