//! Cuts the part of a server's text that a finding is about.

use std::ops::Range;

use doorman_safety::secrets;
use serde_json::Value;

const BEFORE: usize = 60;
const MARKED: usize = 400;
const AFTER: usize = 40;
/// How far past the excerpt to look for a secret that reaches into it.
const SECRET_REACH: usize = 4096;

/// The marked text and a little around it, verbatim but for secrets, and where the mark now lies.
pub fn around(text: &str, mark: Range<usize>) -> (String, [u32; 2]) {
    let mark = mark.start..text.floor_char_boundary(mark.end.min(mark.start + MARKED));
    let mut start = text.ceil_char_boundary(mark.start.saturating_sub(BEFORE));
    let mut end = text.floor_char_boundary(mark.end + AFTER);
    if start > 0 {
        start = text[start..mark.start].find(' ').map_or(start, |space| start + space + 1);
    }
    if end < text.len() {
        end = text[mark.end..end].rfind(' ').map_or(end, |space| mark.end + space);
    }

    let searched =
        text.ceil_char_boundary(start.saturating_sub(SECRET_REACH))..text.floor_char_boundary(end + SECRET_REACH);
    let found = secrets::find(&text[searched.clone()]);
    let mut excerpt = String::new();
    let mut append = |piece: Range<usize>| {
        let mut copied = piece.start;
        for secret in found.iter().map(|secret| secret.start + searched.start..secret.end + searched.start) {
            if secret.start.max(piece.start) < secret.end.min(piece.end) {
                excerpt.extend([&text[copied..secret.start.max(copied)], secrets::MASK]);
                copied = secret.end.min(piece.end);
            }
        }
        excerpt.push_str(&text[copied..piece.end]);
        excerpt.len() as u32
    };
    let new_mark = [append(start..mark.start), append(mark.clone())];
    append(mark.end..end);
    (excerpt, new_mark)
}

/// The start of a value: a string as it is, and anything else as JSON.
pub fn of_value(value: &Value) -> String {
    const SHOWN: usize = 160;
    let mut buffer = [0; 2 * SHOWN];
    let text = match value {
        Value::String(text) => text.into(),
        _ => {
            let mut unwritten = &mut buffer[..];
            // The writer stops when the buffer is full, so a large value costs no more than a small one.
            let _ = serde_json::to_writer(&mut unwritten, value);
            let written = 2 * SHOWN - unwritten.len();
            String::from_utf8_lossy(&buffer[..written])
        }
    };
    let masked = secrets::mask(&text[..text.floor_char_boundary(SECRET_REACH)]);
    masked[..masked.floor_char_boundary(SHOWN)].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_verbatim_and_never_shows_part_of_a_secret() {
        let key = format!(" ghp_{} ", "q7Zt".repeat(9));
        let pieces = ["word ", "漢字", "é", "\n", &key];
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..3000 {
            let text: String = (0..rng.usize(1..40)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let start = text.floor_char_boundary(rng.usize(..text.len()));
            let end = text.ceil_char_boundary(rng.usize(start..=text.len()));
            let (excerpt, [from, to]) = around(&text, start..end);
            assert!(!excerpt.contains(['q', '7', 'Z']), "{excerpt}");
            assert!(excerpt.split(secrets::MASK).all(|piece| text.contains(piece)));
            assert!(excerpt.contains(secrets::MASK) || excerpt[from as usize..to as usize] == text[start..end]);
        }
    }
}
