//! One rule's findings, with the text at fault underlined.

use std::{collections::HashSet, fmt::Write, ops::Range};

use anstyle::{AnsiColor, Style};
use doorman_api::{Finding, Level};
use doorman_safety::text::{is_invisible, printable, range_of};
use unicode_width::UnicodeWidthStr;

use super::terminal::{BAD, BOLD, WARNING};

const GUTTER: Style = AnsiColor::Blue.on_default().bold();
/// Long text is wrapped and never cut, since any part of it may be the part that matters.
const LINE_BYTES: usize = 92;
const NAMED_REPEATS: usize = 6;

pub fn group(findings: &[Finding], shown: usize, points: &str) -> String {
    let first = &findings[0];
    let style = match first.level {
        Level::Hostile | Level::Error => BAD,
        Level::Suspect | Level::Warning | Level::Steering => WARNING,
        Level::Note => BOLD,
    };
    let summary = super::scan::summary_of(&first.rule);
    let mut text = format!("{style}{}[{}]{style:#}{BOLD}: {summary}{BOLD:#}{points}\n", first.level, first.rule);
    for finding in findings.iter().take(shown) {
        let _ = writeln!(text, " {GUTTER}-->{GUTTER:#} {}", place(finding));
        match finding.mark {
            Some(mark) => underline(&mut text, finding, mark, style),
            None => gutter(&mut text, '|', &finding.reason),
        }
        if let Some(opinion) = &finding.second_opinion {
            gutter(&mut text, '=', &format!("second opinion, {}", printable(opinion)));
        }
        if let Some(related) = &finding.related {
            let is_order = matches!(finding.level, Level::Hostile | Level::Suspect | Level::Steering);
            gutter(
                &mut text,
                '=',
                &format!("{}: {}", if is_order { "it reads as" } else { "see" }, printable(related)),
            );
        }
    }
    if let Some(rest) = findings.get(shown..).filter(|rest| !rest.is_empty()) {
        gutter(&mut text, '=', &repeats(rest));
    }
    gutter(&mut text, '=', &format!("{BOLD}fix{BOLD:#}: {}", first.fix));
    text
}

fn gutter(text: &mut String, sign: char, line: &str) {
    let _ = writeln!(text, "  {GUTTER}{sign}{GUTTER:#} {line}");
}

fn place(finding: &Finding) -> String {
    let place = match (&finding.item, finding.pointer.as_str()) {
        (Some(file), pointer) if pointer.starts_with("/files/") => file.clone(),
        (None, "") if finding.rule.starts_with("unread-") => "the folder".into(),
        (Some(item), "") => item.clone(),
        (Some(item), pointer) => format!("{item} at {pointer}"),
        (None, "") => "the server".into(),
        (None, pointer) => pointer.into(),
    };
    printable(&place).into_owned()
}

fn underline(text: &mut String, finding: &Finding, [start, end]: [u32; 2], style: Style) {
    let (excerpt, start, end) = (&finding.excerpt, start as usize, end as usize);
    let pieces = [&excerpt[..start], &excerpt[start..end], &excerpt[end..]].map(readable);
    let (source, mark) = (pieces.concat(), pieces[0].len()..pieces[0].len() + pieces[1].len());
    let mut reason = Some(&finding.reason);
    for line in wrap(&source, LINE_BYTES) {
        gutter(text, '|', line);
        let Range { start, end } = range_of(line, &source);
        let (from, to) = (mark.start.max(start), mark.end.min(end));
        if from < to {
            let (indent, carets) = (" ".repeat(source[start..from].width()), "^".repeat(source[from..to].width()));
            let fits = indent.len() + carets.len() + finding.reason.len() < LINE_BYTES;
            let label =
                reason.take_if(|_| fits && to == mark.end).map(|reason| format!(" {reason}")).unwrap_or_default();
            gutter(text, '|', &format!("{indent}{style}{carets}{label}{style:#}"));
        }
    }
    if let Some(reason) = reason {
        gutter(text, '=', &format!("{style}{reason}{style:#}"));
    }
}

/// Spells out invisible characters, but only the first few of a long run, and closes up padding.
fn readable(text: &str) -> String {
    const RUN: usize = 3;
    let class = |c: char| (c.is_whitespace(), is_invisible(c));
    let characters: Vec<char> = text.chars().collect();
    let runs = characters.chunk_by(|&one, &next| class(one) == class(next)).map(|run| match class(run[0]) {
        (true, false) => " ".into(),
        (_, true) if run.len() > RUN => format!("{}…", String::from_iter(&run[..RUN])),
        _ => String::from_iter(run),
    });
    printable(&runs.collect::<String>()).into_owned()
}

pub fn wrap(mut rest: &str, line_bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let limit = rest.floor_char_boundary(line_bytes);
        let end = if limit == rest.len() { limit } else { rest[..limit].rfind(' ').map_or(limit, |space| space + 1) };
        let (line, after) = rest.split_at(end);
        rest = after;
        (!line.is_empty()).then(|| line.trim_end())
    })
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
