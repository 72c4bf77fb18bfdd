//! The SVG badge, and the ones that this isolate drew lately.

use std::{cell::RefCell, collections::HashMap};

use askama::Template;
use doorman_api::ServerGrade;
use doorman_grade::Band;

use crate::{context::Context, store::Micros};

const GREY: &str = "#59636e";
const LABEL: &str = "doorman";
/// Another isolate cannot be told of a new grade, so this bounds how long it shows the old one.
const REMEMBERED_SECONDS: u32 = 60;
const MOST_REMEMBERED: usize = 2000;

struct Drawn {
    origin: String,
    until: Micros,
    svg: String,
}

thread_local! {
    /// By server. The Cache API would cost a round trip, and is not promised on workers.dev.
    static DRAWN: RefCell<HashMap<String, Drawn>> = RefCell::default();
}

pub fn recall(url: &str, context: &Context) -> Option<String> {
    let is_usable = |drawn: &&Drawn| drawn.until > context.now && drawn.origin == context.origin;
    DRAWN.with_borrow(|all| all.get(url).filter(is_usable).map(|drawn| drawn.svg.clone()))
}

pub fn remember(url: &str, context: &Context, svg: String) {
    DRAWN.with_borrow_mut(|all| {
        if all.len() >= MOST_REMEMBERED {
            all.clear();
        }
        let until = context.now.plus_seconds(REMEMBERED_SECONDS);
        all.insert(url.into(), Drawn { origin: context.origin.clone(), until, svg });
    });
}

pub fn forget(url: &str) {
    DRAWN.with_borrow_mut(|all| all.remove(url));
}

#[derive(Template)]
#[template(path = "badge.svg", escape = "html")]
pub struct Badge {
    label: &'static str,
    label_width: usize,
    message: String,
    message_width: usize,
    colour: &'static str,
    page: String,
}

impl Badge {
    pub fn of(server: Option<&ServerGrade>, page: String) -> Self {
        let Some(ServerGrade { summary, standing, .. }) = server else {
            return Self::new("not graded".into(), GREY, page);
        };
        let caveat = match (&standing.last_failure, standing.stale) {
            (Some(_), _) => " · last audit failed",
            (None, true) => " · stale",
            (None, false) if standing.outdated => " · old rubric",
            (None, false) => "",
        };
        // Each has a contrast of at least 4.5 to 1 with white.
        let colour = match summary.grade.grade {
            Band::F if summary.grade.hard_fail.is_some() => "#cf222e",
            Band::F => "#bc4c00",
            _ if !caveat.is_empty() => GREY,
            Band::A => "#1a7f37",
            Band::B => "#4d7c0f",
            Band::C => "#9a6700",
        };
        let cause = summary.grade.cause().map(|cause| format!("{cause} · ")).unwrap_or_default();
        let version = summary.package.as_ref().map(|release| format!("v{} · ", release.version)).unwrap_or_default();
        Self::new(
            format!("{} {} · {cause}{version}{}{caveat}", summary.grade.grade, summary.grade.score, summary.basis),
            colour,
            page,
        )
    }

    fn new(message: String, colour: &'static str, page: String) -> Self {
        Self { label: LABEL, label_width: width(LABEL), message_width: width(&message), message, colour, page }
    }
}

/// The template stretches the text to this width, so an estimate is enough.
fn width(text: &str) -> usize {
    let advance = |c| match c {
        ' ' | '.' | '·' | 'i' | 'l' | 't' | 'f' | 'r' | '-' => 4,
        'm' | 'w' => 10,
        _ => 7,
    };
    text.chars().map(advance).sum()
}
