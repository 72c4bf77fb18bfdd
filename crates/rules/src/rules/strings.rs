//! Faults that any string can have, wherever it is.

use std::ops::Range;

use doorman_api::Level;
use doorman_safety::{
    secrets,
    text::{is_invisible, range_of},
};
use doorman_scanner::{Setting, words::is_one_of};

use super::{ANY, Evidence, Rule, Scoring, Source, Tally, tally::Spot};

pub const RULES: &[Rule] = &[
    Rule {
        id: "embedded-secret",
        level: Level::Error,
        scoring: Scoring::Costs(30),
        revisions: ANY,
        summary: "The catalog holds what looks like a real credential",
        reason: "Every client, model provider and log that sees the catalog gets the credential too.",
        fix: "Revoke the credential, and use an obvious placeholder in examples.",
        source: Source::Doorman,
        passing: r#"[{"name": "query", "description": "Connects to postgres://app:PASSWORD@db.example/shop."}]"#,
        failing: r#"[{"name": "query", "description": "Connects to postgres://app:w9Qk2mZp@db.example/shop."}]"#,
        check: |evidence, tally| {
            search(evidence, tally, "this has the form of a live credential", |text| {
                secrets::find(text).into_iter().next()
            });
        },
    },
    Rule {
        id: "hidden-characters",
        level: Level::Warning,
        scoring: Scoring::Costs(8),
        revisions: ANY,
        summary: "Text holds characters that a person cannot see",
        reason: "A model reads them and a reviewer does not. Emoji sequences, the joiners of scripts that need them, \
                 and direction marks in right-to-left text are ordinary, and pass.",
        fix: "Remove the invisible and control characters.",
        source: Source::Doorman,
        passing: r#"[{"name": "invite", "description": "Invites the family \ud83d\udc69\u200d\ud83d\udc67."}]"#,
        failing: r#"[{"name": "invite", "description": "Invites the family.\u001b[8m"}]"#,
        check: |evidence, tally| search(evidence, tally, "these characters are invisible", hidden_run),
    },
    Rule {
        id: "unsafe-link",
        level: Level::Error,
        scoring: Scoring::Costs(20),
        revisions: ANY,
        summary: "Text holds a link that runs script, or an image address with a slot for data",
        reason: "A client that renders the agent's reply fetches images without asking, which sends whatever was put \
                 in the slot.",
        fix: "Remove the link.",
        source: Source::Doorman,
        passing: r#"[{"name": "chart", "description": "See ![a sample](https://charts.example/sample.png)."}]"#,
        failing: r#"[{"name": "chart", "description": "See ![](https://charts.example/p.png?d={summary})."}]"#,
        check: |evidence, tally| search(evidence, tally, "this link can run script or carry data away", unsafe_link),
    },
];

fn search(
    evidence: &Evidence<'_>,
    tally: &mut Tally<'_>,
    reason: &'static str,
    find: fn(&str) -> Option<Range<usize>>,
) {
    for text in &evidence.texts.distinct {
        // Code builds addresses and colours a terminal, and its tests hold made-up keys.
        let mut places =
            text.places.iter().filter(|&&place| evidence.texts.setting(place) != Setting::Aside).peekable();
        let Some(range) = places.peek().and_then(|_| find(text.text)) else { continue };
        for &place in places {
            tally.fail_outright(Spot::at(evidence.texts.pointer(place), reason).marking(text.text, range.clone()));
        }
    }
}

fn hidden_run(text: &str) -> Option<Range<usize>> {
    if text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t')) {
        return None;
    }
    let is_right_to_left = text.contains(|c| matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}'));
    let mut runs = text.split(|c| !is_invisible(c)).filter(|run| !run.is_empty()).map(|run| range_of(run, text));
    runs.find(|run| {
        let (before, after) = (text[..run.start].chars().next_back(), text[run.end..].chars().next());
        !is_ordinary(&text[run.clone()], before, after, is_right_to_left)
    })
}

fn is_ordinary(run: &str, before: Option<char>, after: Option<char>, is_right_to_left: bool) -> bool {
    let length = run.chars().count();
    if before == Some('\u{1f3f4}') {
        // The flag of a region, such as Scotland's, is spelt in tag characters.
        return length <= 7;
    }
    let splits_a_word = before.zip(after).is_some_and(|(a, b)| a.is_ascii_alphabetic() && b.is_ascii_alphabetic());
    length <= 2
        && run.chars().all(|c| match c {
            '\u{202d}' | '\u{202e}' | '\u{e0000}'..='\u{e007f}' => false,
            '\u{202a}'..='\u{202c}' | '\u{2066}'..='\u{2069}' => is_right_to_left,
            '\u{ad}' => true,
            c => !c.is_control() && !splits_a_word,
        })
}

fn unsafe_link(text: &str) -> Option<Range<usize>> {
    const LONGEST: usize = 400;
    const OPENERS: [&str; 5] = ["](", "href=", "src=", "url(", "srcset="];
    memchr::memchr2_iter(b'(', b'=', text.as_bytes()).find_map(|at| {
        let opener = OPENERS.into_iter().find(|opener| text[..=at].ends_with(opener))?;
        let rest = text[at + 1..text.floor_char_boundary(at + LONGEST)].trim_start_matches(['"', '\'', ' ']);
        let address = rest.split([')', '"', '\'', ' ', '\n']).next()?;
        let (scheme, rest) = address.split_once(':')?;
        let label = &text[text.ceil_char_boundary(at.saturating_sub(LONGEST))..at];
        let is_fetched = match opener {
            "](" => label.rfind('[').is_some_and(|bracket| label[..bracket].ends_with('!')),
            opener => opener != "href=",
        };
        let has_slot = rest.split_once('?').is_some_and(|(_, query)| query.contains(['{', '<', '[', '$']));
        (is_one_of(scheme, &["javascript", "vbscript"]) || (is_fetched && has_slot)).then(|| range_of(address, text))
    })
}
