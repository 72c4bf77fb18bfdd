//! Makes untrusted text safe to show.

use std::borrow::Cow;

use unicode_properties::UnicodeEmoji;

/// Characters that show nothing, or that change how their neighbours are shown.
pub fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}'
        | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
        || (c.is_control() && !matches!(c, '\n' | '\r' | '\t'))
}

/// The text on one line, with every control and invisible character spelt out, except within an emoji.
pub fn printable(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c.is_control() || is_invisible(c);
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        match c {
            '\n' | '\r' | '\t' => shown.push(' '),
            c if needs_escape(c) && !is_part_of_an_emoji(&text[..at], c, &text[at + c.len_utf8()..]) => {
                shown.extend(c.escape_unicode());
            }
            c => shown.push(c),
        }
    }
    shown.into()
}

/// One selector after a pictograph, or a joiner between two. More of them could hide text.
fn is_part_of_an_emoji(before: &str, c: char, after: &str) -> bool {
    let is_pictograph = |c: char| !c.is_ascii() && c.is_emoji_char();
    match c {
        '\u{fe0e}' | '\u{fe0f}' => before.ends_with(is_pictograph) || after.starts_with('\u{20e3}'),
        '\u{200d}' => {
            before.strip_suffix('\u{fe0f}').unwrap_or(before).ends_with(is_pictograph)
                && after.starts_with(is_pictograph)
        }
        _ => false,
    }
}

/// JSON text that is safe to print: what `serde_json` leaves raw and a terminal would act on is escaped.
pub fn printable_json(json: String) -> String {
    if json.bytes().fold(true, |plain, byte| plain & (byte < 0x7f)) || !json.contains(is_invisible) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_invisible(c) {
            escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")))
        } else {
            escaped.push(c)
        }
    }
    escaped
}

/// Untrusted text as a code span, in which no link, image or HTML takes effect.
pub fn code(text: &str) -> String {
    let text = printable(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// At most about `max_bytes` of the text, with secrets masked and an ellipsis where it was cut.
pub fn shorten(text: &str, max_bytes: usize) -> Cow<'_, str> {
    // Masking comes first, and looks past the cut, so that no part of a secret is left.
    let masked = crate::secrets::mask(&text[..text.floor_char_boundary(max_bytes + 4096)]);
    if masked.len() <= max_bytes {
        return masked;
    }
    format!("{}…", &masked[..masked.floor_char_boundary(max_bytes)]).into()
}

/// Where `part`, a slice of `whole`, lies in it.
pub fn range_of(part: &str, whole: &str) -> std::ops::Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As one word of a shell command.
pub fn quoted(word: &str) -> Cow<'_, str> {
    let is_plain =
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:/@=,+".contains(&byte));
    if is_plain { word.into() } else { shlex::try_quote(word).unwrap_or_default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_emoji_is_shown_and_what_hides_behind_one_is_spelt_out() {
        for emoji in ["⚠\u{fe0f} Careful", "👩🏽\u{200d}💻", "❤\u{fe0f}\u{200d}🔥", "1\u{fe0f}\u{20e3}", "ℹ\u{fe0f}"]
        {
            assert_eq!(printable(emoji), emoji);
        }
        assert_eq!(printable("⚠\u{fe0f}\u{fe0f}\u{fe01}"), "⚠\u{fe0f}\\u{fe0f}\\u{fe01}");
        assert_eq!(printable("a\u{200d}b 1\u{fe0f} 🔥\u{200d}"), "a\\u{200d}b 1\\u{fe0f} 🔥\\u{200d}");
    }
}
