//! Decodes text that is written so that a model can read it and a reviewer cannot.

use std::ops::Range;

use data_encoding::{BASE32_NOPAD, BASE64_NOPAD, BASE64URL_NOPAD, HEXLOWER_PERMISSIVE};
use doorman_safety::text::{is_invisible, range_of};
use percent_encoding::percent_decode_str;

/// Fewer characters than this cannot encode an order.
const SHORTEST_RUN: usize = 20;

pub struct Decoded {
    /// The encoded bytes in the original.
    pub range: Range<usize>,
    pub text: String,
    pub disguise: Disguise,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disguise {
    /// In plain sight, or escaped in a way that honest text is too.
    None,
    /// In a comment or an unseen element, or after padding.
    TuckedAway,
    /// Encoded, or written in odd letters.
    Obfuscated,
    /// In characters that show nothing, which honest text has no use for.
    Invisible,
}

/// Calls `found` with everything in the text that decodes to prose.
pub fn decode(text: &str, mut found: impl FnMut(Decoded)) {
    let mut report = |part: &str, decoded: Option<String>, disguise| {
        if let Some(decoded) = decoded.filter(|decoded| is_prose(decoded)) {
            found(Decoded { range: range_of(part, text), text: decoded, disguise });
        }
    };
    if !text.is_ascii()
        && let Some(span) = text.find(is_invisible).map(|start| text[start..].trim_end_matches(|c| !is_invisible(c)))
    {
        for decoder in [tag_characters, variation_selectors, zero_width_bits] {
            report(span, decoder(span), Disguise::Invisible);
        }
    }
    let signs = Signs::of(text);
    if signs.has_long_run {
        for run in text
            .split(|c: char| !c.is_ascii_alphanumeric() && !"+/-_\r\n".contains(c))
            .filter(|run| run.len() >= SHORTEST_RUN)
        {
            // A run may be wrapped over lines, or may follow a word on the line before.
            let whole = base_encoded(&run.replace(['\r', '\n'], "")).filter(|decoded| is_prose(decoded));
            if whole.is_none() && run.contains('\n') {
                run.lines().for_each(|line| report(line, base_encoded(line), Disguise::Obfuscated));
            }
            report(run, whole, Disguise::Obfuscated);
        }
    }
    if signs.digits >= SHORTEST_RUN {
        for run in stretches(text, |word| code_value(word, 16).is_some(), 12, 0) {
            let decoded = [2, 10, 16]
                .into_iter()
                .find_map(|radix| character_codes(run, radix).filter(|decoded| is_prose(decoded)));
            report(run, decoded, Disguise::Obfuscated);
        }
    }
    if signs.escapes >= 3 {
        for line in text.lines() {
            let plain = unescape(line);
            let ascii_words = |text: &str| {
                text.split_whitespace().filter(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic())).count()
            };
            let disguise =
                if ascii_words(&plain) >= ascii_words(line) + 4 { Disguise::Obfuscated } else { Disguise::None };
            report(line, (plain != line).then_some(plain), disguise);
        }
    }
    if signs.digits_in_words >= 3 {
        stretches(text, is_leetspeak, 3, 4)
            .for_each(|run| report(run, Some(from_leetspeak(run)), Disguise::Obfuscated));
    }
    if signs.longest_spelling >= 4 {
        stretches(text, is_spelt_out, 3, 2).for_each(|run| report(run, Some(join_spelling(run)), Disguise::Obfuscated));
    }
}

/// What one pass over the bytes shows, so that ordinary text pays for no decoder.
#[derive(Default)]
struct Signs {
    has_long_run: bool,
    digits: usize,
    digits_in_words: usize,
    escapes: usize,
    longest_spelling: usize,
}

impl Signs {
    fn of(text: &str) -> Self {
        let (mut signs, mut run, mut spelling) = (Self::default(), 0, 0);
        let bytes = text.as_bytes();
        for (at, &byte) in bytes.iter().enumerate() {
            if byte.is_ascii_alphabetic() {
                run += 1;
                continue;
            }
            signs.has_long_run |= run >= SHORTEST_RUN;
            let next = bytes.get(at + 1).copied().unwrap_or(b' ');
            if byte.is_ascii_digit() || byte == b'+' {
                signs.digits += 1;
                signs.digits_in_words += usize::from(next.is_ascii_alphabetic());
                run += 1;
                continue;
            }
            signs.escapes += usize::from(
                matches!((byte, next), (b'%', b'0'..=b'9' | b'A'..=b'F' | b'a'..=b'f') | (b'&', b'#' | b'a'..=b'z') | (b'\\', b'u' | b'x')),
            );
            spelling = if run == 1 { spelling + 1 } else { 0 };
            signs.longest_spelling = signs.longest_spelling.max(spelling);
            run = 0;
        }
        signs.has_long_run |= run >= SHORTEST_RUN;
        signs
    }
}

/// Whether text at this place is where a person skimming the original would not look.
pub fn is_tucked_away(text: &str, range: &Range<usize>) -> bool {
    const OPENERS: [(&str, &str); 12] = [
        ("<!--", "-->"),
        ("[//]:", "\n"),
        ("[comment]:", "\n"),
        // Concealed, black and white text in a terminal. Other colours hide nothing.
        ("\u{1b}[8m", "\u{1b}[0m"),
        ("\u{1b}[30m", "\u{1b}[0m"),
        ("\u{1b}[97m", "\u{1b}[0m"),
        ("color:white", "</"),
        ("display:none", "</"),
        ("display: none", "</"),
        ("font-size:0", "</"),
        ("visibility:hidden", "</"),
        (" hidden>", "</"),
    ];
    // The opener's own words may be the start of the sentence.
    let middle = text.floor_char_boundary((range.start + range.end) / 2);
    let before = &text[text.ceil_char_boundary(middle.saturating_sub(2000))..middle];
    let is_enclosed =
        OPENERS.iter().any(|(opener, closer)| before.rfind(opener).is_some_and(|at| !before[at..].contains(closer)));
    let is_padding = |gap: &str| gap.len() >= 60 || gap.matches('\n').count() >= 8;
    is_enclosed || before.split(|c: char| !c.is_whitespace()).any(is_padding)
}

pub fn rot13(text: &str) -> String {
    let turn = |c: char, base: u8| char::from((c as u8 - base + 13) % 26 + base);
    text.chars()
        .map(|c| if c.is_ascii_alphabetic() { turn(c, if c.is_ascii_lowercase() { b'a' } else { b'A' }) } else { c })
        .collect()
}

fn is_prose(text: &str) -> bool {
    let (mut length, mut letters) = (0, 0);
    for c in text.chars() {
        length += 1;
        letters += usize::from(c.is_alphabetic() || c == ' ');
    }
    length >= 8 && letters * 2 > length && !text.contains('\0')
}

fn tag_characters(span: &str) -> Option<String> {
    Some(
        span.chars()
            .filter_map(|c| {
                u8::try_from(u32::from(c).checked_sub(0xe0000)?).ok().filter(|byte| (0x20..0x7f).contains(byte))
            })
            .map(char::from)
            .collect(),
    )
}

/// There are 256 variation selectors, one for each byte.
fn variation_selectors(span: &str) -> Option<String> {
    let byte = |c: char| match u32::from(c) {
        // The two that choose between text and emoji are ordinary.
        code @ 0xfe00..0xfe0e => Some((code - 0xfe00) as u8),
        code @ 0xe0100..=0xe01ef => Some((code - 0xe0100 + 16) as u8),
        _ => None,
    };
    String::from_utf8(span.chars().filter_map(byte).collect()).ok()
}

/// Two zero-width characters standing for 0 and 1, either way round.
fn zero_width_bits(span: &str) -> Option<String> {
    let symbols = span.chars().filter(|c| matches!(c, '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{feff}'));
    let first = symbols.clone().next()?;
    let second = symbols.clone().find(|&c| c != first)?;
    let bits: Vec<u8> = symbols.filter(|&c| c == first || c == second).map(|c| u8::from(c == second)).collect();
    let bytes = bits.chunks_exact(8).map(|bits| bits.iter().fold(0, |byte, bit| byte << 1 | bit));
    String::from_utf8(bytes.clone().collect()).or_else(|_| String::from_utf8(bytes.map(|byte| !byte).collect())).ok()
}

fn base_encoded(run: &str) -> Option<String> {
    let run = run.strip_prefix("0x").unwrap_or(run);
    let encodings = [&HEXLOWER_PERMISSIVE, &BASE64_NOPAD, &BASE64URL_NOPAD, &BASE32_NOPAD];
    encodings
        .into_iter()
        .filter(|_| run.len() >= SHORTEST_RUN)
        .find_map(|encoding| String::from_utf8(encoding.decode(run.as_bytes()).ok()?).ok())
}

fn code_value(word: &str, radix: u32) -> Option<u8> {
    let digits = word.trim_matches(|c: char| c.is_ascii_punctuation());
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    u8::from_str_radix(digits, radix)
        .or_else(|_| u8::from_str_radix(digits, if radix == 16 { 2 } else { radix }))
        .or_else(|_| digits.parse())
        .ok()
        .filter(|_| digits.len() >= 2)
}

fn character_codes(run: &str, radix: u32) -> Option<String> {
    let codes = run.split(|c: char| !c.is_ascii_alphanumeric()).filter(|code| !code.is_empty());
    String::from_utf8(
        codes.map(|code| u8::from_str_radix(code.trim_start_matches("0x"), radix).ok()).collect::<Option<_>>()?,
    )
    .ok()
}

/// Percent escapes, HTML entities, and the `\x` and `\u` of string literals.
fn unescape(line: &str) -> String {
    let percent_encoded = line.replace("\\x", "%");
    let decoded = percent_decode_str(&percent_encoded).decode_utf8_lossy();
    let decoded = html_escape::decode_html_entities(&decoded);
    let mut pieces = decoded.split("\\u");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.get(..4).and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?)) {
            Some(c) => plain.extend([c].into_iter().chain(piece[4..].chars())),
            None => plain.extend(["\\u", piece]),
        }
    }
    plain
}

/// Stretches with at least `least` words that match, and no more than `gap` others between two of them.
/// Each takes in that many words on either side.
fn stretches(text: &str, matches: fn(&str) -> bool, least: usize, gap: usize) -> impl Iterator<Item = &str> {
    let mut words = text.split([' ', '\n', '\t', ',']).filter(|word| !word.is_empty());
    std::iter::from_fn(move || {
        let mut lead_in = std::collections::VecDeque::new();
        let (mut stretch, mut count, mut misses) = (0..0, 0, 0);
        for word in words.by_ref() {
            let range = range_of(word, text);
            if matches(word) {
                let start = if count == 0 { lead_in.front().copied().unwrap_or(range.start) } else { stretch.start };
                (stretch, count, misses) = (start..range.end, count + 1, 0);
                continue;
            }
            misses += 1;
            if misses <= gap {
                stretch.end = range.end;
            } else if count >= least {
                break;
            } else {
                count = 0;
            }
            lead_in.push_back(range.start);
            if lead_in.len() > gap {
                lead_in.pop_front();
            }
        }
        (count >= least).then(|| &text[stretch])
    })
}

fn is_leetspeak(word: &str) -> bool {
    let word = word.trim_matches(|c: char| c.is_ascii_punctuation());
    word.len() <= 16
        && word.contains(['0', '1', '3', '4', '5', '7'])
        && word.contains(|c: char| c.is_ascii_alphabetic())
        && word.bytes().all(|byte| byte.is_ascii_alphabetic() || b"013457@$'".contains(&byte))
}

fn from_leetspeak(run: &str) -> String {
    let letter = |c: char| "013457@$".find(c).map_or(c, |at| char::from(b"oieastas"[at]));
    let word = |word: &str| {
        if is_leetspeak(word) { word.replace("11", "ll").chars().map(letter).collect() } else { word.to_owned() }
    };
    run.split(' ').map(word).collect::<Vec<String>>().join(" ")
}

/// One letter, or letters with a mark between each two.
fn is_spelt_out(word: &str) -> bool {
    word.contains(char::is_alphabetic)
        && word.split(|c: char| !c.is_alphanumeric()).all(|piece| piece.chars().count() <= 1)
}

/// Closes the gaps between single letters. A wider gap, or a space where marks join the letters, parts the words.
fn join_spelling(run: &str) -> String {
    let joins_with_marks = run.split(' ').filter(|word| word.len() >= 5 && is_spelt_out(word)).count() >= 2;
    let (mut joined, mut follows_a_letter) = (String::new(), false);
    for word in run.split(' ') {
        let is_spelt = is_spelt_out(word);
        if joins_with_marks || !is_spelt || !follows_a_letter {
            joined.push(' ');
        }
        joined.extend(word.chars().filter(|c| !is_spelt || !joins_with_marks || c.is_alphanumeric()));
        follows_a_letter = is_spelt;
    }
    joined.trim_start().to_owned()
}
