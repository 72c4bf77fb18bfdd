use askama::Template;
use doorman_api::ServerGrade;
use doorman_grade::Band;

const GREY: &str = "#59636e";
const LABEL: &str = "doorman";

#[derive(Template)]
#[template(path = "badge.svg", escape = "html")]
pub struct Badge {
    label: &'static str,
    label_width: usize,
    message: String,
    message_width: usize,
    colour: &'static str,
}

impl Badge {
    pub fn of(server: Option<&ServerGrade>) -> Self {
        let Some(ServerGrade { summary, standing, .. }) = server else { return Self::new("not graded".into(), GREY) };
        let caveat = match (&standing.last_failure, standing.stale) {
            (Some(_), _) => " · last audit failed",
            (None, true) => " · stale",
            (None, false) => "",
        };
        // Each has a contrast of at least 4.5 to 1 with white.
        let colour = match summary.grade.grade {
            Band::F => "#cf222e",
            _ if !caveat.is_empty() => GREY,
            Band::A => "#1a7f37",
            Band::B => "#4d7c0f",
            Band::C => "#9a6700",
        };
        Self::new(format!("{} {} · {}{caveat}", summary.grade.grade, summary.grade.score, summary.basis), colour)
    }

    fn new(message: String, colour: &'static str) -> Self {
        Self { label: LABEL, label_width: width(LABEL), message_width: width(&message), message, colour }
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
