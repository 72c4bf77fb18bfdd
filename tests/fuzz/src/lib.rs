//! Each parser, with what must hold whatever it is given.

use base64::{Engine, prelude::BASE64_STANDARD};
use doorman_harness::call::Input;
use doorman_mcp::{
    Request,
    events::Events,
    incoming::{Incoming, sort},
};
use doorman_rules::{judge, markdown};
use doorman_safety::text::is_invisible;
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
        _ => panic!("there is no parser named {parser}"),
    }
}

/// The published tape gives the same report, and nothing that a terminal would obey reaches the page.
fn is_graded(tape: &Tape) -> bool {
    let judged = judge(tape);
    let Ok(report) = &judged.report else { return false };
    assert_eq!(judge(&Tape::parse(&judged.tape).expect("its own tape parses")).report.as_ref(), Ok(report));
    let pages = markdown::report("target", report) + &markdown::recipe("target", report, &judged.catalog);
    assert!(!pages.contains(|c: char| c != '\n' && (c.is_control() || is_invisible(c))), "{pages:?}");
    true
}

fn has_a_reply(stream: &[u8]) -> bool {
    let mut events = Events::new(axum::http::Response::new(stream.to_vec()).into());
    let request = Request { id: Some(1), ..Request::default() };
    let mut data = std::iter::from_fn(|| events.next().now_or_never().expect("the body is in memory").ok());
    data.any(|(_, data)| matches!(sort(data, &request), Ok(Incoming::Reply(reply)) if reply.result().is_some() || reply.error().is_some()))
}
