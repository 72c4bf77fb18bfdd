//! One rule's findings, with the text at fault underlined.

use std::{collections::HashSet, ops::Range};

use annotate_snippets::{AnnotationKind, Group, Origin, Renderer, Snippet};
use doorman_api::{Finding, Level};
use doorman_rules::{rules, text::printable};

/// The renderer would cut the middle out of a longer line, and that may be the part that matters.
const LINE_COLUMNS: usize = 88;
const NAMED_REPEATS: usize = 6;

pub fn group(findings: &[Finding], shown: usize, points: &str) -> String {
    let first = &findings[0];
    let level = match first.level {
        Level::Hostile | Level::Error => annotate_snippets::Level::ERROR,
        Level::Suspect | Level::Warning | Level::Steering => annotate_snippets::Level::WARNING,
        Level::Note => annotate_snippets::Level::NOTE,
    };
    let summary = rules::find(&first.rule).map_or("", |rule| rule.summary);
    let mut group = Group::with_title(
        level.with_name(first.level.to_string()).primary_title(format!("{summary}{points}")).id(&first.rule),
    );
    let note = |text: String| annotate_snippets::Level::NOTE.message(text);
    for finding in findings.iter().take(shown) {
        group = match finding.mark {
            Some(mark) => group.element(underlined(finding, mark)),
            None => group.element(Origin::path(place(finding))).element(note(finding.reason.clone())),
        };
        if let Some(related) = &finding.related {
            let lead = if finding.level <= Level::Suspect || finding.level == Level::Steering {
                "it decodes to"
            } else {
                "see"
            };
            group = group.element(note(format!("{lead}: {}", printable(related))));
        }
    }
    if let Some(rest) = findings.get(shown..).filter(|rest| !rest.is_empty()) {
        group = group.element(note(repeats(rest)));
    }
    Renderer::styled()
        .term_width(4 * LINE_COLUMNS)
        .render(&[group.element(annotate_snippets::Level::HELP.with_name("fix").message(&first.fix))])
}

fn place(finding: &Finding) -> String {
    let place = match (&finding.item, finding.pointer.as_str()) {
        (Some(item), pointer) => format!("{item} at {pointer}"),
        (None, "") => "the server".into(),
        (None, pointer) => pointer.into(),
    };
    printable(&place).into_owned()
}

fn underlined(finding: &Finding, [start, end]: [u32; 2]) -> Snippet<'_, annotate_snippets::Annotation<'_>> {
    let (excerpt, start, end) = (&finding.excerpt, start as usize, end as usize);
    let pieces = [&excerpt[..start], &excerpt[start..end], &excerpt[end..]].map(readable);
    let mark = pieces[0].len()..pieces[0].len() + pieces[1].len();
    let (source, marks) = wrap(&pieces.concat(), mark);
    let last = marks.len() - 1;
    let annotate =
        |(index, span)| AnnotationKind::Primary.span(span).label((index == last).then_some(finding.reason.as_str()));
    Snippet::source(source).path(place(finding)).fold(false).annotations(marks.into_iter().enumerate().map(annotate))
}

/// Spells out invisible characters, but only the first few of a long run, and closes up padding.
fn readable(text: &str) -> String {
    const RUN: usize = 3;
    let class = |c: char| if c.is_whitespace() { 1 } else { 2 * u8::from(doorman_rules::text::is_invisible(c)) };
    let characters: Vec<char> = text.chars().collect();
    let runs = characters.chunk_by(|&one, &next| class(one) == class(next)).map(|run| match class(run[0]) {
        1 => " ".into(),
        2 if run.len() > RUN => format!("{}…", String::from_iter(&run[..RUN])),
        _ => String::from_iter(run),
    });
    printable(&runs.collect::<String>()).into_owned()
}

/// Breaks the text into lines, and the mark into one span on each line that it touches.
fn wrap(text: &str, mark: Range<usize>) -> (String, Vec<Range<usize>>) {
    let (mut wrapped, mut marks, mut start) = (String::new(), Vec::new(), 0);
    while start < text.len() {
        let limit = text.floor_char_boundary(start + LINE_COLUMNS);
        let end = if limit == text.len() {
            limit
        } else {
            text[start..limit].rfind(' ').map_or(limit, |space| start + space + 1)
        };
        let (from, to) = (mark.start.max(start), mark.end.min(start + text[start..end].trim_end().len()));
        if from < to {
            marks.push(wrapped.len() + from - start..wrapped.len() + to - start);
        }
        wrapped.extend([text[start..end].trim_end(), if end < text.len() { "\n" } else { "" }]);
        start = end;
    }
    if marks.is_empty() {
        marks.push(Range::default());
    }
    (wrapped, marks)
}

fn repeats(rest: &[Finding]) -> String {
    let mut seen = HashSet::new();
    let items: Vec<_> =
        rest.iter().filter_map(|finding| finding.item.as_deref()).filter(|&item| seen.insert(item)).collect();
    let named = items[..items.len().min(NAMED_REPEATS)].join(", ");
    let ending = match items.len() {
        0 => String::new(),
        count if count <= NAMED_REPEATS => format!(", in {named}"),
        count => format!(", in {named} and {} others", count - NAMED_REPEATS),
    };
    printable(&format!("{} more{ending}", rest.len())).into_owned()
}
