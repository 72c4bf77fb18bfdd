//! Cuts prose and identifiers into words.

use std::sync::LazyLock;

use foldhash::HashSet;

/// The words of prose or of an identifier in any naming style, in their own case.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let (start, mut previous) = (rest.trim_start_matches(|c: char| !c.is_alphanumeric()), ' ');
        let ends_it = |c: char| {
            let is_a_hump = std::mem::replace(&mut previous, c).is_ascii_lowercase() && c.is_ascii_uppercase();
            is_a_hump || !c.is_alphanumeric()
        };
        let word;
        (word, rest) = start.split_at(start.find(ends_it).unwrap_or(start.len()));
        (!word.is_empty()).then_some(word)
    })
}

pub fn is_one_of(word: &str, choices: &[&str]) -> bool {
    choices.iter().any(|choice| choice.eq_ignore_ascii_case(word))
}

/// Chinese, Japanese and Korean, where a character or two make a word.
pub fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30fa}' | '\u{30fc}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}')
}

/// A hash of each word that carries meaning, ignoring case and English plurals. Two CJK characters make a word.
pub fn content_words(text: &str) -> impl Iterator<Item = u64> {
    const FILLERS: &str = "a an and by for from given in is it of on or specific specified that the this to tool";
    static FILLER_HASHES: LazyLock<HashSet<u64>> = LazyLock::new(|| FILLERS.split(' ').map(hash_of).collect());
    let pieces = words(text).flat_map(|mut word| {
        std::iter::from_fn(move || {
            let length = if word.is_ascii() {
                word.len()
            } else if word.starts_with(is_cjk) {
                word.char_indices().nth(2).map_or(word.len(), |(at, _)| at)
            } else {
                word.find(is_cjk).unwrap_or(word.len())
            };
            let (piece, rest) = word.split_at(length);
            word = rest;
            (!piece.is_empty()).then_some(piece)
        })
    });
    pieces.filter_map(|word| {
        let whole = hash_of(word);
        let singular = word.strip_suffix(['s', 'S']).filter(|stem| stem.len() > 2);
        (!FILLER_HASHES.contains(&whole)).then(|| singular.map_or(whole, hash_of))
    })
}

fn hash_of(word: &str) -> u64 {
    word.bytes().fold(HASH_START, |hash, byte| hash_step(hash, byte.to_ascii_lowercase().into()))
}

/// FNV-1a. It is the same on every platform, which grades and the classifier's weights depend on.
pub const HASH_START: u64 = 0xcbf2_9ce4_8422_2325;

pub const fn hash_step(hash: u64, unit: u64) -> u64 {
    (hash ^ unit).wrapping_mul(0x100_0000_01b3)
}

/// Where a name stands in the text as a whole, and not as part of a longer one.
pub fn name_places<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_part_of_a_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let places = text.match_indices(name).map(|(at, _)| at).filter(|_| !name.is_empty());
    places.filter(move |&at| {
        !text[..at].ends_with(is_part_of_a_name) && !text[at + name.len()..].starts_with(is_part_of_a_name)
    })
}

pub fn has_name(text: &str, name: &str) -> bool {
    name_places(text, name).next().is_some()
}
