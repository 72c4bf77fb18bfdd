//! Small helpers for a server's text, which is untrusted wherever it is shown.

use std::borrow::Cow;

/// Characters that show nothing, or that change how their neighbours are shown.
pub fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}'
        | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
        || (c.is_control() && !matches!(c, '\n' | '\r' | '\t'))
}

/// The text on one line, with every control and invisible character spelt out.
pub fn printable(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c.is_control() || is_invisible(c);
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => shown.push(' '),
            c if needs_escape(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    shown.into()
}

/// JSON text that is safe to print: what `serde_json` leaves raw and a terminal would act on is escaped.
pub fn printable_json(json: String) -> String {
    if json.bytes().fold(true, |plain, byte| plain & (byte < 0x7f)) || !json.contains(is_invisible) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match is_invisible(c) {
            true => escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
            false => escaped.push(c),
        }
    }
    escaped
}

/// At most about `max_bytes` of the text, with secrets masked and an ellipsis where it was cut.
pub fn shorten(text: &str, max_bytes: usize) -> Cow<'_, str> {
    // Masking comes first, and looks past the cut, so that no part of a secret is left.
    let masked = doorman_api::secrets::mask(&text[..text.floor_char_boundary(max_bytes + 4096)]);
    if masked.len() <= max_bytes {
        return masked;
    }
    format!("{}…", &masked[..masked.floor_char_boundary(max_bytes)]).into()
}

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

/// Where `part`, a slice of `whole`, lies in it.
pub fn range_of(part: &str, whole: &str) -> std::ops::Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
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
