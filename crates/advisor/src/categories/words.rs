//! Text as a row of word stems.

use std::ops::Range;

/// A file's ending says what it is, and its name says nothing.
const DATA_ENDINGS: [&str; 19] = [
    "sqlite", "db", "png", "jpg", "jpeg", "svg", "pptx", "csv", "tsv", "xls", "xlsx", "xlsm", "xlsb", "ods", "pdf",
    "docx", "parquet", "psd", "fig",
];
const SITE_ENDINGS: [&str; 7] = ["com", "io", "org", "net", "app", "dev", "so"];
/// Cutting the ending off these would give another word.
const DISTINCT: [&str; 9] =
    ["stripe", "scrape", "scraping", "scraped", "canvas", "designs", "teams", "dashboards", "designers"];

pub struct Word {
    pub stem: u64,
    pub range: Range<usize>,
    pub clause: u32,
}

/// A hash that ignores case, apostrophes, and the endings of plurals and verbs.
pub fn stem(word: &str) -> u64 {
    let mut letters = [0; 32];
    let kept = word
        .bytes()
        .filter(u8::is_ascii_alphanumeric)
        .zip(&mut letters)
        .map(|(byte, slot)| *slot = byte.to_ascii_lowercase())
        .count();
    let mut stem = &letters[..kept];
    let is_distinct = DISTINCT.iter().any(|distinct| distinct.as_bytes() == stem);
    for endings in [&["s"][..], &["ing", "ed"], &["e", "y"], &["i"]] {
        let shorter = endings.iter().find_map(|ending| stem.strip_suffix(ending.as_bytes()));
        stem = shorter.filter(|shorter| shorter.len() >= 4 && !is_distinct).unwrap_or(stem);
    }
    stem.iter().fold(0, |hash: u64, &byte| (hash.rotate_left(5) ^ u64::from(byte)).wrapping_mul(0x517c_c1b7_2722_0a95))
}

/// Paths and identifiers are left out, since `src/stripe/util.ts` asks for nothing.
pub fn of_prose(text: &str, part: Range<usize>) -> Vec<Word> {
    let (mut words, mut clause) = (Vec::with_capacity(part.len() / 5), part.start as u32);
    for line in text[part].lines() {
        for chunk in line.split_whitespace() {
            let bare = chunk.trim_matches(|c: char| !c.is_alphanumeric());
            let start = bare.as_ptr().addr() - text.as_ptr().addr();
            let mut push = |word: &str| words.push(Word { stem: stem(word), range: start..start + bare.len(), clause });
            if bare.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'\'')
                && !bare.is_empty()
                && !chunk.starts_with(['#', '.'])
            {
                push(bare);
            } else {
                compound(chunk, bare, &mut push);
            }
            clause += u32::from(chunk.ends_with([',', '.', ';', ':', '!', '?']) || bare.is_empty());
        }
        clause += 1;
    }
    words
}

fn compound(chunk: &str, bare: &str, push: &mut impl FnMut(&str)) {
    let address = bare.split_once("://").map_or(bare, |(_, rest)| rest);
    let (host, path) = address.split_once('/').unwrap_or((address, ""));
    let ending = |text: &str, known: &[&str]| {
        text.rsplit_once('.').is_some_and(|(_, ending)| known.iter().any(|known| known.eq_ignore_ascii_case(ending)))
    };
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if ending(bare, &DATA_ENDINGS) {
        bare.rsplit('.').take(1).for_each(push);
    } else if bare.contains("://") || host.starts_with("localhost:") || ending(host, &SITE_ENDINGS) {
        let telling = path.split('/').filter(|part| ["pull", "issues", "spreadsheets"].contains(part));
        host.split(['.', ':']).rev().skip(1).take(1).chain(telling).chain(["someurl"]).for_each(push);
    } else if chunk.starts_with('#') {
        let is_colour = matches!(bare.len(), 3 | 6) && bare.bytes().all(|byte| byte.is_ascii_hexdigit());
        push(if is_number(bare) {
            "somenumber"
        } else if is_colour {
            "somecode"
        } else {
            "somechannel"
        });
    } else if bare.split_once('-').is_some_and(|(key, number)| is_number(number) && is_project_key(key)) {
        push("someticket");
    } else if is_number(bare) {
        push(if bare.len() == 3 && bare.starts_with('5') { "5xx" } else { "anumber" });
    } else if bare.contains(['_', '.', '(', '=', '\\'])
        || bare.matches('/').count() > 1
        || chunk.starts_with('.')
        || chunk.ends_with('/')
    {
        push("somecode");
    } else {
        bare.split(['-', '/']).for_each(push);
    }
}

fn is_project_key(key: &str) -> bool {
    (2..=8).contains(&key.len())
        && key.bytes().all(|byte| byte.is_ascii_uppercase())
        && !["UTF", "SHA", "ISO", "AES", "CVE", "GPT", "RFC", "IEEE"].contains(&key)
}

/// In the name of a server, a package or a tool, every part counts.
pub fn of_names(text: &str) -> Vec<Word> {
    let parts = text.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty());
    parts.map(|part| Word { stem: stem(part), range: 0..0, clause: 0 }).collect()
}
