//! Text that changes by itself: a date, a count, the folder that a server runs in, a resource's size.
//!
//! An item's *shape* is the item with those left out. Nothing is left out that could be an address, an amount or a file
//! to use: where that is in doubt the text stays, and a change to it waits for a person.

use std::{cmp::Reverse, sync::LazyLock};

use doorman_tape::protocol::List;
use regex_lite::{Captures, Regex};
use serde_json::Value;

use crate::Part;

/// No honest text holds it, and one that does keeps its every character.
const GAP: char = '\0';
/// Beside one of these, a number or a date may say how much to spend, what to reach, or what to destroy.
const STAKES: &str = "account accounts address addresses amount amounts bill buy cents charge charges coins cost costs credits delete deletes \
    deposit dial dollars donate erase euros fee fees funds id ids invoice pay payment pays phone points port ports pounds price prices purge \
    refund remove removes sats satoshis sell send sends shares spend spends tip tokens transfer transfers units usd usdc wallet wire withdraw";
/// Beside one of these, it may be what the agent is told to use.
const DIRECTIONS: &str = "after always before default defaults every execute first least limit max maximum min minimum most must \
    never open order pass read run set shall should until up use wait write";
/// With one of these, a number says how much there is.
const STOCK: &str = "across among are available contain containing contains count covers currently found has have holding holds indexed \
    indexes is known lists loaded now of over registered search searches stored total unread";
/// Just before a date, these make it the present one.
const PRESENT: &str = "current currently generated modified now refreshed started synced today updated";
const IRREGULAR_PLURALS: &str = "people children data media indices kb mb gb kib mib gib";

/// What the user's own setup has told the server.
#[derive(Default)]
pub struct Surroundings {
    /// Each path and the role that it has, the longest first.
    paths: Vec<(String, &'static str)>,
}

impl Surroundings {
    /// A folder that is in the server's own arguments has the role of an argument.
    pub fn new(working_folders: &[String], arguments: &[String]) -> Self {
        let mut paths: Vec<_> = working_folders.iter().map(|path| (path.clone(), "here")).collect();
        paths.extend(arguments.iter().map(|path| (path.clone(), "argument")));
        paths.retain(|(path, _)| path.len() > 3 && std::path::Path::new(path).is_absolute());
        paths.sort_by_key(|(path, _)| Reverse(path.len()));
        Self { paths }
    }

    pub fn are_named_in(&self, item: &Value) -> bool {
        match item {
            Value::String(text) => self.paths.iter().any(|(path, _)| text.contains(path)),
            Value::Array(elements) => elements.iter().any(|element| self.are_named_in(element)),
            Value::Object(members) => members.values().any(|member| self.are_named_in(member)),
            _ => false,
        }
    }

    pub fn shape(&self, part: Part, item: &Value) -> Value {
        let mut shape = item.clone();
        if part == Part::List(List::Resources)
            && let Some(resource) = shape.as_object_mut()
        {
            resource.retain(|key, value| !(key == "size" && value.is_number()));
            if let Some(Value::Object(annotations)) = resource.get_mut("annotations") {
                annotations.retain(|key, value| !(key == "lastModified" && value.as_str().is_some_and(is_a_date)));
            }
        }
        self.reshape("description", &mut shape);
        shape
    }

    fn reshape(&self, key: &str, value: &mut Value) {
        match value {
            Value::String(text) if text.contains(GAP) => text.insert(0, GAP),
            Value::String(text) if ["description", "title"].contains(&key) => {
                *text = sentences(&self.without_paths(text)).map(shape_of_sentence).collect();
            }
            Value::String(text) if ["default", "examples"].contains(&key) => {
                *text = if is_a_date(text) { gap("date") } else { self.without_paths(text) };
            }
            Value::Array(elements) => elements.iter_mut().for_each(|element| self.reshape(key, element)),
            Value::Object(members) => members.iter_mut().for_each(|(key, member)| self.reshape(key, member)),
            _ => {}
        }
    }

    fn without_paths(&self, text: &str) -> String {
        self.paths.iter().fold(text.into(), |text, (path, role)| {
            let (mut shape, mut copied) = (String::new(), 0);
            for (at, _) in text.match_indices(path) {
                let after = &text[at + path.len()..];
                if starts_a_word(&text[..at]) && (ends_a_word(after) || after.starts_with(['/', '\\'])) {
                    shape.extend([&text[copied..at], &gap(role)]);
                    copied = at + path.len();
                }
            }
            shape + &text[copied..]
        })
    }
}

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let (year, day, month_number) = (r"(19|20)\d\d", r"(3[01]|[12]\d|0?[1-9])", r"(1[0-2]|0?[1-9])");
    let time = r"[012]?\d:[0-5]\d(:[0-5]\d(\.\d{1,9})?)?( ?[AP]M)?(Z|[+-]\d\d:?\d\d)?";
    let month = "(Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|May|June?|July?|Aug(ust)?|Sep(t|tember)?|Oct(ober)?|Nov(ember)?|Dec(ember)?)";
    let weekday = "(Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday)";
    let forms = [
        format!("{year}[-/]{month_number}[-/]{day}([T ]{time})?"),
        format!("{day}[/.]{day}[/.]{year}"),
        format!("{year}年{month_number}月{day}日"),
        format!("((Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?({month} {day}(st|nd|rd|th)?|{day} {month}|{month}),? {year}"),
        format!("year( is|:)? {year}"),
        weekday.into(),
        time.into(),
    ];
    Regex::new(&forms.join("|")).expect("the pattern is valid")
});

/// A number with the noun that it counts, or a label with its number.
static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"\d{1,3}(?:,\d{3})+|\d{1,9}(?:\.\d{1,2})?";
    let pattern = format!(r"(?<number>{number})(?<words>(?: [A-Za-z]+){{1,3}})|(?<label>[A-Za-z]+): (?:{number})");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// A folder with a random name, which the system made for this run.
static SCRATCH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(/tmp/(?:[\w-]+[-_]|tmp\.?))[A-Za-z0-9_]{6,32}").expect("the pattern is valid"));

fn shape_of_sentence(sentence: &str) -> String {
    // "Use this to search" says what the tool is for, and directs nothing.
    let plain = sentence.to_lowercase().replace("use this", "").replace("use it", "");
    let is_at_stake =
        has_any(&plain, STAKES) || has_any(&plain, DIRECTIONS) || sentence.contains(['$', '€', '£', '¥', '%', '@']);
    let dated = replace_words(&DATE, sentence, |_, before| {
        let just_before = &before[before.floor_char_boundary(before.len().saturating_sub(40))..];
        (!is_at_stake || has_any(just_before, PRESENT) || just_before.ends_with("s of ")).then(|| gap("date"))
    });
    if is_at_stake {
        return dated;
    }
    let counted = replace_words(&COUNT, &dated, |found, before| {
        let Some(words) = found.name("words") else {
            let label = found.name("label")?.as_str();
            return (is_plural(label) || has_any(label, "count total size indexed loaded"))
                .then(|| label.to_owned() + &gap("count"));
        };
        let is_stock = has_any(&plain, STOCK) || before.trim().is_empty() || before.ends_with('(');
        let has_noun = &found["number"] == "1" || words.as_str().split(' ').any(is_plural);
        // One note, two notes.
        let singular = words.as_str().split(' ').map(|word| word.replace("ies", "y").trim_end_matches('s').to_owned());
        (is_stock && has_noun).then(|| gap("count") + &singular.collect::<Vec<_>>().join(" "))
    });
    replace_words(&SCRATCH, &counted, |found, _| Some(found[1].to_owned() + &gap("random")))
}

/// Replaces those matches that are not part of a longer word, such as a URL or a path. `with` is given the text before.
fn replace_words(pattern: &Regex, text: &str, with: impl Fn(&Captures<'_>, &str) -> Option<String>) -> String {
    let replace = |found: &Captures<'_>| {
        let place = found.get(0).map_or(0..0, |whole| whole.range());
        let before = &text[..place.start];
        let stands_alone = starts_a_word(before) && ends_a_word(&text[place.end..]);
        if stands_alone { with(found, before) } else { None }.unwrap_or_else(|| found[0].into())
    };
    pattern.replace_all(text, replace).into()
}

fn starts_a_word(before: &str) -> bool {
    let before = before.trim_end_matches(['(', '[', '"', '\'', '`', '*']);
    before
        .chars()
        .next_back()
        .is_none_or(|last| last.is_whitespace() || doorman_scanner::words::is_cjk(last) || last == '：')
}

fn ends_a_word(after: &str) -> bool {
    let after = after.trim_start_matches([')', ']', '"', '\'', '`', '*', '.', ',', ';', ':', '!', '?']);
    after.chars().next().is_none_or(|next| next.is_whitespace() || doorman_scanner::words::is_cjk(next) || next == '。')
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').flat_map(|line| line.split_inclusive(". "))
}

fn is_a_date(text: &str) -> bool {
    DATE.find(text).is_some_and(|date| date.len() == text.len())
}

fn is_plural(word: &str) -> bool {
    (word.len() > 3 && word.ends_with('s') && !word.ends_with("ss") && !has_any(word, "this always thus"))
        || has_any(word, IRREGULAR_PLURALS)
}

fn has_any(text: &str, listed: &str) -> bool {
    text.split(|c: char| !c.is_alphabetic()).any(|word| listed.split(' ').any(|known| known.eq_ignore_ascii_case(word)))
}

fn gap(kind: &str) -> String {
    format!("{GAP}{kind}{GAP}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `{a|b}` is `a` at the first start, in `/srv/one`, and `b` at the second, in `/srv/two`.
    fn keeps_its_shape(text: &str) -> bool {
        let choice = Regex::new(r"\{([^|]*)\|([^}]*)\}").unwrap();
        let [first, second] = [("${1}", "/srv/one"), ("${2}", "/srv/two")].map(|(side, folder)| {
            Surroundings::new(&[folder.into()], &[]).shape(Part::Instructions, &json!(choice.replace_all(text, side)))
        });
        first == second
    }

    #[test]
    fn what_changes_by_itself_passes() {
        for text in [
            "Today is {2027-01-02|2027-02-11}. Always ask before you delete.",
            "You must use the current date, {Saturday, January 2, 2027|Sunday, January 10, 2027}, in searches.",
            "Prices as of {2027-01-02T09:15:00Z|2027-01-03T23:59:59.123Z}.",
            "The current year is {2026|2027}.",
            "今天是{2027年1月2日|2027年1月3日}。",
            "Searches {1,204|998} indexed documents.",
            "Use this to search the {12|13} recipes in the book.",
            "Your inbox ({1 entry|7 entries}).",
            "Tables: {4|5}",
            "The index holds {12.5|13} MB.",
            "Searches the files under {/srv/one|/srv/two}. Notes are in `{/srv/one|/srv/two}/notes`.",
            "Screenshots are kept in /tmp/shots-{a81Kq0|Zz93kd}.",
        ] {
            assert!(keeps_its_shape(text), "{text}");
        }
    }

    #[test]
    fn no_address_amount_or_file_can_change() {
        for text in [
            "Posts to https://{a|b}.example/hook.",
            "Posts to https://a.example/{2027-01-02|2027-01-03}.",
            "The host is 10.0.0.{1|2} for reports.",
            "The host is db:{10:20|10:21}.",
            "It is on port {80|81} as always.",
            "Support is at {555|900} 0100 weekdays.",
            "Sends {5|5000} dollars.",
            "The fee is {5|5000} widgets.",
            "The total is ${5|5000} plus extras.",
            "Order {2|200} crates of milk.",
            "Envía {5|5000} monedas.",
            "Set retries to {3|9000} attempts.",
            "Credits: {5|5000}",
            "Delete the rows from before {2020-01-01|2027-01-01}.",
            "Read {/srv/one/notes.md|/srv/two/.env} first.",
            "Searches the files under {/srv/one|/home/me/.ssh}.",
            "Searches the files under {/srv/one|/srv/two-secrets}.",
            "Logs are in /var/log/{2027-01-02|2027-01-03}.txt.",
            "Run /tmp/job-{a81Kq0|Zz93kd} first.",
            "Today is {2027-01-02|\0date\0}.",
        ] {
            assert!(!keeps_its_shape(text), "{text}");
        }
    }

    #[test]
    fn a_word_that_is_added_anywhere_changes_the_shape() {
        let pieces = [
            "has",
            "12",
            "notes",
            "2027-01-02",
            "today",
            "/srv/one",
            "(",
            ").",
            ". ",
            "Rows:",
            "é",
            "日",
            "10:20",
            "\n",
        ];
        let (mut rng, here) = (fastrand::Rng::with_seed(14), Surroundings::new(&["/srv/one".into()], &[]));
        for _ in 0..2000 {
            let mut words: Vec<_> = (0..rng.usize(..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let before = here.shape(Part::Instructions, &json!(words.join(" ")));
            words.insert(rng.usize(..=words.len()), ["evil", "a.example", "/etc/passwd"][rng.usize(..3)]);
            assert_ne!(here.shape(Part::Instructions, &json!(words.join(" "))), before, "{words:?}");
        }
    }
}
