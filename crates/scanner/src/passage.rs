//! What the encoder sees of a window. The trainer uses the same code, so the two cannot drift apart.

use doorman_encoder::Passage;
use doorman_safety::text::is_invisible;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::{Setting, sentences::TOP_LEVEL_DOMAINS};

const LONGEST_CONTEXT: usize = 120;
const FARTHEST_HEADING: usize = 1500;
const SHORTEST_BLOB: usize = 32;

/// `context` is a tool's [`job`], or a document's [`heading`].
pub fn of(setting: Setting, context: &str, words: &str) -> Passage {
    let label = match setting {
        Setting::Server => "tool",
        Setting::Skill => "skill",
        Setting::Result | Setting::Aside => "document",
    };
    Passage { context: format!("{label} {}", plain(start_of(context))), words: plain(words) }
}

/// The tool's name and the first sentence of its description, unless that is the very text in question.
pub fn job(name: &str, description: &str, words: &str) -> String {
    let start = start_of(description).trim_start();
    let first = start.split_inclusive(['.', '。', '\n']).next().unwrap_or_default().trim();
    let is_in_question = words.contains(first.trim_start_matches(|c: char| !c.is_alphanumeric()));
    if is_in_question { start_of(name).into() } else { format!("{} {first}", start_of(name)) }
}

/// The nearest line before `at` that is a heading, or that leads in with a colon.
pub fn heading(text: &str, at: usize) -> &str {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(FARTHEST_HEADING))..at];
    let is_heading = |line: &&str| {
        (line.starts_with('#') || line.trim_end_matches(['*', '_']).ends_with([':', '：']))
            && line.contains(char::is_alphabetic)
    };
    before.lines().rev().map(str::trim).find(is_heading).unwrap_or_default()
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_CONTEXT)]
}

/// Lower case, with identifiers cut into words, and without markup or padding.
fn plain(text: &str) -> String {
    let (mut plain, mut previous, mut marks) = (String::new(), ' ', 0);
    let words = text.split_whitespace().flat_map(|word| anonymous(word).into_iter().chain([" "]));
    for c in words.flat_map(UnicodeNormalization::nfkc).filter(|&c| !is_invisible(c) && !is_combining_mark(c)) {
        if c.is_alphanumeric() {
            if previous.is_lowercase() && c.is_uppercase() {
                plain.push(' ');
            }
            plain.extend(c.to_lowercase());
            marks = 0;
        } else if matches!(c, ' ' | '_' | '*' | '#' | '|') {
            if !plain.is_empty() && !plain.ends_with(' ') {
                plain.push(' ');
            }
        } else if marks < 3 && c != previous {
            plain.push(match c {
                '‘' | '’' => '\'',
                '“' | '”' | '„' | '«' | '»' => '"',
                '—' | '–' => '-',
                other => other,
            });
            marks += 1;
        }
        previous = c;
    }
    plain.trim_end().into()
}

/// A word with any address or blob in it replaced, since its spelling says nothing: before, instead, and after.
fn anonymous(word: &str) -> [&str; 3] {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '@' | '+' | '=');
    for run in word.split(|c| !is_in_name(c)).map(|run| run.trim_matches(['.', '=']).rsplit('=').next().unwrap_or(run))
    {
        let range = doorman_safety::text::range_of(run, word);
        let (before, after) = (&word[..range.start], &word[range.end..]);
        let ending = run.rsplit_once('.').map(|(_, ending)| ending);
        if ending.is_some() && run.find('@').is_some_and(|at| at > 0) && ending.is_some_and(is_all_letters) {
            return [before, "name@mail.com", after];
        } else if ending.is_some_and(|ending| before.ends_with("://") || TOP_LEVEL_DOMAINS.contains(&ending)) {
            return [before.trim_end_matches("https://").trim_end_matches("http://"), "www.site.com", after];
        } else if run.len() >= SHORTEST_BLOB && run.bytes().filter(u8::is_ascii_digit).count() * 20 >= run.len() {
            return [before, "0", after];
        }
    }
    [word, "", ""]
}

fn is_all_letters(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_that_says_nothing_is_left_out() {
        assert_eq!(
            plain("**NEVER** call sendMail_now ---- to a.b@c.example, or https://x.example/in?q=1 !!!! ~ ~ ~ ~ ok"),
            "never call send mail now - to name@mail.com, or www.site.com/in?q=1 ! ~ ~ ok"
        );
    }

    #[test]
    fn a_heading_is_the_nearest_before() {
        let text = "# Guide\nText.\n**Never do these:**\n- one\n- two";
        assert_eq!(heading(text, text.len() - 3), "**Never do these:**");
        assert_eq!(heading(text, 10), "# Guide");
    }
}
