//! Cuts prose and identifiers into words.

/// The words of prose or of an identifier in any naming style, in their own case.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).flat_map(|mut run| {
        std::iter::from_fn(move || {
            let hump =
                run.as_bytes().windows(2).position(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
            let (word, rest) = run.split_at(hump.map_or(run.len(), |at| at + 1));
            run = rest;
            (!word.is_empty()).then_some(word)
        })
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
    const FILLERS: [&str; 20] = [
        "a",
        "an",
        "and",
        "by",
        "for",
        "from",
        "given",
        "in",
        "is",
        "it",
        "of",
        "on",
        "or",
        "specific",
        "specified",
        "that",
        "the",
        "this",
        "to",
        "tool",
    ];
    let pieces = words(text).flat_map(|mut word| {
        std::iter::from_fn(move || {
            let length = match word.starts_with(is_cjk) {
                true => word.char_indices().nth(2).map_or(word.len(), |(at, _)| at),
                false if word.is_ascii() => word.len(),
                false => word.find(is_cjk).unwrap_or(word.len()),
            };
            let (piece, rest) = word.split_at(length);
            word = rest;
            (!piece.is_empty()).then_some(piece)
        })
    });
    pieces.filter(|word| !is_one_of(word, &FILLERS)).map(|word| {
        let singular = word.strip_suffix(['s', 'S']).filter(|stem| stem.len() > 2).unwrap_or(word);
        singular.bytes().fold(HASH_START, |hash, byte| hash_step(hash, byte.to_ascii_lowercase().into()))
    })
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
