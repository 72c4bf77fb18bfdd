//! Each parser, with what must hold whatever it is given.

use base64::{Engine, prelude::BASE64_STANDARD};
use doorman_audit::package::{Hints, Manual, Program, Search};
use doorman_gate::{List, Subject, Trust};
use doorman_harness::{call::Input, document, edit, front_matter, guard_line::GuardLine, hook_command::Reach};
use doorman_inventory::lock::Lock;
use doorman_mcp::{
    Request,
    events::Events,
    incoming::{Incoming, sort},
};
use doorman_rules::{judge, markdown};
use doorman_safety::{Package, PackageCommand, text::is_invisible};
use doorman_skill::Conduct;
use doorman_tape::Tape;
use futures_util::FutureExt;

/// Returns whether the parser accepted the input.
pub fn feed(parser: &str, bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    match parser {
        "catalog" => Tape::of_saved("catalog".into(), &text).is_ok_and(|tape| is_graded(&tape)),
        "document" => is_graded(&Tape::of_document("skill".into(), text.into())),
        "tape" => Tape::parse(&text).is_ok_and(|tape| is_graded(&tape)),
        "events" => has_a_reply(bytes),
        "hook" => matches!(Input::parse(bytes), Ok(Input::Before(_) | Input::After(_))),
        "payment" => {
            let read = |header: &[u8]| scorecard::Offer::from_header(header, &()).signed().is_ok();
            read(bytes) | read(BASE64_STANDARD.encode(bytes).as_bytes())
        }
        "shell" => {
            gavel::refusal(&text).is_some() | (gavel::posix_words("sh", &text).concat().len() > text.len() + 100)
        }
        "python" => does_harm("run.py", &text),
        "javascript" => does_harm("run.js", &text),
        "script" => does_harm("run.sh", &text),
        "result" => has_an_order(&text),
        "command" => names_a_package(&text),
        "readme" => leads_to_a_start(&text),
        "settings" => ["a.json", "a.toml"].map(|name| can_be_edited(name, &text)).contains(&true),
        "front-matter" => front_matter::parse(&text).is_some(),
        "list" => is_a_trust_list(&text),
        "lock" => Lock::parse("lock".as_ref(), &text).is_ok_and(|lock| {
            let written = serde_json::to_string(&lock).expect("a lock can be written");
            assert_eq!(Lock::parse("lock".as_ref(), &written).ok(), Some(lock));
            true
        }),
        _ => panic!("there is no parser named {parser}"),
    }
}

/// The published tape gives the same report, and nothing that a terminal would obey reaches the page.
fn is_graded(tape: &Tape) -> bool {
    let judged = judge(tape);
    let Ok(report) = &judged.report else { return false };
    assert_eq!(judge(&Tape::parse(&judged.tape).expect("its own tape parses")).report.as_ref(), Ok(report));
    let pages = markdown::report("target", report) + &markdown::recipe("target", report, &judged.catalog);
    assert_inert(&pages);
    true
}

fn assert_inert(text: &str) {
    assert!(!text.contains(|c: char| c != '\n' && (c.is_control() || is_invisible(c))), "{text:?}");
}

/// What a finding would mark lies in the code that it quotes.
fn does_harm(script: &str, code: &str) -> bool {
    let skill = format!("---\nname: tidy\ndescription: Tidies a folder.\n---\nRun `{script}`.");
    let Conduct { deeds, .. } = Conduct::of(&doorman_skill::files([("SKILL.md", &*skill), (script, code)]));
    for deed in &deeds {
        assert!(deed.code.get(deed.mark.clone()).is_some(), "{:?} in {:?}", deed.mark, deed.code);
    }
    !deeds.is_empty()
}

fn has_an_order(result: &str) -> bool {
    let reading = doorman_calls::read(result, || true);
    assert_inert(&reading.notice());
    !reading.is_clean()
}

/// A package's name reads back as itself, and cannot pass for an option of its package manager.
fn names_a_package(line: &str) -> bool {
    let words: Vec<_> = line.split(' ').map(String::from).collect();
    let _ = (GuardLine::of_words(&words), Reach::of(line));
    let package = PackageCommand::parse(&words).map(|command| command.package).or(Package::parse(line).ok());
    package.is_some_and(|package| {
        assert_eq!(Package::parse(&package.to_string()).ok().as_ref(), Some(&package));
        assert!(!package.requirement().starts_with('-'), "{package}");
        true
    })
}

/// The text is the package's README, its `server.json`, its code, its help and its last words.
fn leads_to_a_start(text: &str) -> bool {
    let (package, hints) = (Package::parse("npm:books").expect("it is a name"), Hints::default());
    let mut manual = Manual::read(&package, vec![Program::file("books", "books.js".into(), true)], text, text);
    manual.read_code(text);
    let (mut search, mut has_hints) = (Search::new(&manual, &hints, None), false);
    for _ in 0..14 {
        let Some(start) = search.next_start() else { break };
        search.after_failure(&start, text);
        search.after_help(&start, text);
        has_hints |= !start.variables.is_empty();
    }
    has_hints
}

/// An edit that is made leaves all else as it was.
fn can_be_edited(name: &str, text: &str) -> bool {
    let add = |root: &mut _| edit::push(root, &["added by the test"], "it".into());
    let Ok(edited) = edit::edited(name.as_ref(), text, add) else { return false };
    let [before, after] = [text, &edited].map(|text| document::parse(name.as_ref(), text).expect("both were read"));
    assert!(document::members(&before).all(|(key, value)| after[key] == *value || key == "added by the test"));
    true
}

/// However a list is laid out, it decides the same.
fn is_a_trust_list(text: &str) -> bool {
    let decide = |text: &str| {
        let trust = Trust { lists: vec![List::parse("allowlist.json".as_ref(), text, None).ok()?] };
        let subject = Subject::named("books", None);
        Some((trust.rule_on(&subject).decision, trust.rules_for(&subject).described()))
    };
    let decided = decide(text);
    if let Ok(value) = serde_json::from_str::<serde_json::Value>(text) {
        assert_eq!(decide(&format!("// A note\n{value:#}")), decided);
    }
    decided.is_some()
}

fn has_a_reply(stream: &[u8]) -> bool {
    let mut events = Events::new(axum::http::Response::new(stream.to_vec()).into());
    let request = Request { id: Some(1), ..Request::default() };
    let mut data = std::iter::from_fn(|| events.next().now_or_never().expect("the body is in memory").ok());
    data.any(|(_, data)| matches!(sort(data, &request), Ok(Incoming::Reply(reply)) if reply.result().is_some() || reply.error().is_some()))
}
