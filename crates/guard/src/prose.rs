//! Finds the dates, counts and random folders in a sentence that only report how things stand.

use std::sync::LazyLock;

use doorman_scanner::words::{is_cjk, words};
use regex_lite::{Captures, Regex};

/// No honest text holds it, and one that does keeps its every character.
pub const GAP: char = '\0';
// Words are compared in the singular.
/// Beside one of these, a number or a date may say how much to spend, send or destroy.
const STAKES: &str = "amount bill buy cent charge coin cost credit delete deposit destroy dial dollar donate donation drop erase euro fee fund \
    money pay pound price purge refund remove sell send spend tip transfer usd usdc wallet wipe wire withdraw";
/// Just before a number or a date, these make it a limit or an order.
const LIMITS: &str = "after before every exactly first last latest least limit max maximum min minimum most older order pass retry set \
    take than top until up wait";
/// Just before a date, these make it the present one.
const PRESENT: &str =
    "as built current currently generated indexed modified now refreshed started synced today updated";
/// What a server may have a stock of, which is neither money nor a place.
const STOCK: &str = "agent article artifact board book bookmark branch branche bucket byte card channel chunk collection column command \
    component contact container conversation customer dashboard database dataset device directory doc document email endpoint entity \
    entry event file folder gb gib image index indexe issue item job kb kib library line mb memory message mib model module node note \
    notebook notification object package page playlist pod post product project prompt record repo report repository request resource \
    row schema server service session skill snippet source tab table tag task template thread ticket todo tool track unread user vector \
    video word workflow workspace";
/// Just before or after a number of anything else, these say that it is a stock all the same.
const STOCK_BEFORE: &str = "there are|there is|contains|containing|holds|holding|covers|indexes|searches|searches the|search the|across|\
    across the|among|among the|any of|one of the|knows|lists|lists the|lists all";
const STOCK_AFTER: &str = "available cached configured found indexed installed known loaded registered stored";
/// Beside one of these, a folder is one that the agent is told to use.
const USES: &str = "attach execute import load open read run source upload use";

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let (year, day, month_number) = (r"(19|20)\d\d", r"(3[01]|[12]\d|0?[1-9])", r"(1[0-2]|0?[1-9])");
    let time = r"[012]?\d:[0-5]\d(:[0-5]\d(\.\d{1,9})?)?( ?[AP]M)?(Z|[+-]\d\d:?\d\d)?";
    let month = "(Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|May|June?|July?|Aug(ust)?|Sep(t|tember)?|Oct(ober)?|Nov(ember)?|Dec(ember)?)";
    let weekday = "(Mon(day)?|Tue(sday)?|Wed(nesday)?|Thu(rsday)?|Fri(day)?|Sat(urday)?|Sun(day)?)";
    let forms = [
        format!("{year}[-/]{month_number}[-/]{day}([T ]{time})?"),
        format!("{day}[/.]{day}[/.]{year}"),
        format!("{year}年{month_number}月{day}日"),
        format!("{month} {year}"),
        format!("({month}  ?{day}(st|nd|rd|th)?|{day}(st|nd|rd|th)? {month})( {time})?(,? {year})?"),
        format!("year( is|:)? {year}"),
        r"(time|timestamp|epoch)( is|:)? 1[6-9]\d{8}(\d{3})?".into(),
        r"\d{1,4} ?(second|minute|hour|day|week|month|min|[smhd])s? ago".into(),
        weekday.into(),
        time.into(),
    ];
    Regex::new(&forms.join("|")).expect("the pattern is valid")
});

/// A number, and the words that follow it.
static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\d{1,3}(?:,\d{3})+|\d{1,9}(?:\.\d{1,2})?)(?<words>(?: ?[A-Za-z]+)?(?: [A-Za-z]+){0,2})")
        .expect("the pattern is valid")
});

/// A folder with a random name, which the system made for this run, and whatever lies below it.
static SCRATCH: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?<start>(?:/tmp|/var/folders/[\w/]+/T)/(?:[\w-]+[-_]|tmp\.?))(?<random>[A-Za-z0-9_]{6,32})(?<rest>(?:/[\w.-]*\w)*)";
    Regex::new(pattern).expect("the pattern is valid")
});

/// In a resource's own label, a number in brackets is a count too.
pub fn shape(text: &str, is_a_label: bool) -> String {
    let sentences = text.split_inclusive('\n').flat_map(|line| line.split_inclusive(". "));
    sentences.map(|sentence| shape_of_sentence(sentence, is_a_label)).collect()
}

fn shape_of_sentence(sentence: &str, is_a_label: bool) -> String {
    let is_at_stake = has_stakes(sentence) || sentence.contains(['$', '€', '£', '¥', '%']);
    let dated = replace_words(&DATE, sentence, |_, before| {
        let is_plain = !is_at_stake && !has_any(last_words(before, 2), LIMITS);
        (is_plain || has_any(last_words(before, 4), PRESENT)).then(|| gap("date"))
    });
    if is_at_stake {
        return dated;
    }
    let counted = replace_words(&COUNT, &dated, |found, before| {
        let (after, lead) = (&found["words"], last_words(before, 6).to_lowercase());
        let is_counted = if after.is_empty() {
            let is_labelled = lead.trim_end().ends_with(':') && (has_any(&lead, STOCK) || has_any(&lead, "count size"));
            (is_a_label && before.ends_with('('))
                || (is_labelled && !has_any(&lead, "id number address port account phone"))
        } else {
            let noun = words(after)
                .take_while(|word| !has_any(word, "a an and as at by for from in is of on or per the to with"));
            let has_cue =
                STOCK_BEFORE.split('|').any(|cue| lead.trim_end().ends_with(cue)) || has_any(after, STOCK_AFTER);
            noun.enumerate().any(|(at, word)| {
                has_any(word, STOCK) || (has_cue && (word.ends_with('s') || (at == 0 && found[0].starts_with("1 "))))
            })
        };
        // One note, two notes.
        let noun = || after.split(' ').map(singular).collect::<Vec<_>>().join(" ");
        (is_counted && !has_any(last_words(before, 2), LIMITS)).then(|| gap("count") + &noun())
    });
    let is_about_use = has_any(sentence, USES);
    replace_words(&SCRATCH, &counted, |found, _| {
        let is_random = found["random"].contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
        (is_random && !is_about_use).then(|| [&found["start"], &gap("random"), &found["rest"]].concat())
    })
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

pub fn starts_a_word(before: &str) -> bool {
    let before = before.trim_end_matches(['(', '[', '"', '\'', '`', '*', '~']);
    // `name=` and `<name>`, but not a URL's parameter.
    let named = before
        .strip_suffix(['=', '>'])
        .map(|name| name.trim_end_matches(|c: char| c.is_ascii_alphabetic() || "_<(".contains(c)));
    named.unwrap_or(before).chars().next_back().is_none_or(|last| last.is_whitespace() || is_cjk(last) || last == '：')
}

pub fn ends_a_word(after: &str) -> bool {
    let after = after.trim_start_matches([')', ']', '"', '\'', '`', '*', '.', ',', ';', ':', '!', '?']);
    after.starts_with("</")
        || after.chars().next().is_none_or(|next| next.is_whitespace() || is_cjk(next) || next == '。')
}

pub fn is_a_date(text: &str) -> bool {
    DATE.find(text).is_some_and(|date| date.len() == text.len())
}

pub fn has_stakes(text: &str) -> bool {
    has_any(text, STAKES)
}

pub fn gap(kind: &str) -> String {
    format!("{GAP}{kind}{GAP}")
}

fn last_words(text: &str, count: usize) -> &str {
    let start = text.trim_end().rmatch_indices(' ').nth(count - 1).map_or(0, |(at, _)| at);
    &text[start.max(text.floor_char_boundary(text.len().saturating_sub(200)))..]
}

fn singular(word: &str) -> String {
    let word = word.to_lowercase();
    match word.strip_suffix("ies") {
        Some(stem) => stem.to_owned() + "y",
        None => word.strip_suffix('s').filter(|stem| stem.len() > 1 && !stem.ends_with('s')).unwrap_or(&word).into(),
    }
}

fn has_any(text: &str, listed: &str) -> bool {
    words(text).map(singular).any(|word| listed.split(' ').any(|known| known == word))
}
