//! One screen: the verdict, a table, and what to do first.

use std::{collections::BTreeMap, fmt::Write};

use doorman_api::Power;
use doorman_harness::Machine;
use doorman_inventory::scan::{Item, Outcome, Scan};
use doorman_process::Exit;
use doorman_safety::text::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{census, command, concerns, counted, grade, is_unmeasured, remark, route, verdict};
use crate::render::{
    snippet,
    terminal::{self, BAD, BOLD, DIM, GOOD, WARNING},
};

const WIDTH: usize = 110;
const MOST_ROWS: usize = 10;
const MOST_STEPS: usize = 3;
const MOST_ROUTES: usize = 2;
/// Of the name, and of the file.
const WIDEST_COLUMN: usize = 30;

pub fn of(scan: &Scan, machine: &Machine, is_verbose: bool) -> String {
    let most = |limit: usize| if is_verbose { usize::MAX } else { limit };
    let style = match scan.exit() {
        Exit::No => BAD,
        _ if scan.items.iter().any(|item| is_unmeasured(item) || !item.concerns().is_empty()) => WARNING,
        _ => GOOD,
    };
    let mut text = format!("{style}{}{style:#}\n", verdict(scan));
    if is_verbose {
        text.extend(scan.items.iter().map(in_full));
    } else if !scan.items.is_empty() {
        text += &table(&scan.items);
    }
    if let Some(drift) = scan.drift.as_ref().filter(|drift| !drift.is_empty()) {
        let _ = writeln!(text, "\n{BOLD}Not as locked{BOLD:#}");
        for one in drift.iter().take(most(MOST_ROWS)) {
            let _ = writeln!(
                text,
                "  {}",
                printable(&format!("{} {} in {}: {}", one.kind, one.name, one.source, one.described()))
            );
        }
    }
    let steps = scan.steps(machine);
    if !steps.is_empty() {
        let _ = writeln!(text, "\n{BOLD}Do first{BOLD:#}");
    }
    for (step, number) in steps.iter().take(most(MOST_STEPS)).zip(1..) {
        let _ =
            writeln!(text, "  {number}. {}\n     {BOLD}{}{BOLD:#}", printable(&step.text), printable(&step.command));
    }
    if !scan.routes.is_empty() {
        let _ = writeln!(text, "\n{BOLD}Advice{BOLD:#}");
    }
    for found in scan.routes.iter().take(most(MOST_ROUTES)) {
        let [danger, cut] = route(found);
        let _ = writeln!(text, "  {}\n  {cut}: {BOLD}{}{BOLD:#}", wrapped(&printable(&danger)), printable(&found.rule));
    }
    let unshown = steps.len().saturating_sub(MOST_STEPS) + scan.routes.len().saturating_sub(MOST_ROUTES);
    if !is_verbose && unshown > 0 {
        let _ = writeln!(text, "\n{DIM}--verbose has {unshown} more to do, and every finding.{DIM:#}");
    }
    text
}

/// What has nothing to be said of it shares a row with its kind.
fn table(items: &[Item]) -> String {
    let (mut notable, mut plain) = (Vec::<(&Item, String, usize)>::new(), BTreeMap::<_, Vec<_>>::new());
    for (item, remark) in items.iter().map(|item| (item, short_remark(item))) {
        let is_same = |(other, said, _): &&mut (&Item, String, usize)| {
            (other.kind, &other.name, said) == (item.kind, &item.name, &remark) && grade(other) == grade(item)
        };
        match notable.iter_mut().find(is_same) {
            Some((.., others)) => *others += 1,
            None if remark.is_empty() => plain.entry(item.kind).or_default().push(item),
            None => notable.push((item, remark, 0)),
        }
    }
    let unshown = notable.split_off(notable.len().min(MOST_ROWS));
    let place =
        |item: &Item, others| if others > 0 { format!("{} +{others}", item.source) } else { item.source.clone() };
    let rows: Vec<_> = notable
        .iter()
        .map(|(item, _, others)| [format!("{} {}", item.kind, item.name), place(item, *others)])
        .collect();
    let widths = [0, 1].map(|column| {
        rows.iter().map(|row| printable(&row[column]).width()).max().unwrap_or(0).clamp(19, WIDEST_COLUMN)
    });
    let mut text = String::from("\n");
    for ((item, remark, _), [name, place]) in notable.iter().zip(&rows) {
        let style = if item.has_failed() { BAD } else { BOLD };
        let (name, place) = (padded(&cut(name, widths[0]), widths[0]), padded(&cut_start(place, widths[1]), widths[1]));
        // A command is of no use once it is cut.
        let room = if command(item).is_some() { usize::MAX } else { WIDTH - widths[0] - widths[1] - 10 };
        let remark = cut(remark, room);
        let _ = writeln!(text, "  {style}{:4}{style:#}{name}  {DIM}{place}{DIM:#}  {remark}", grade(item));
    }
    if !unshown.is_empty() {
        let _ = writeln!(
            text,
            "      and {} with something to say, in --verbose",
            census(unshown.iter().map(|(item, ..)| item.kind))
        );
    }
    for (kind, items) in plain {
        let mut grades: Vec<_> = items.iter().map(|item| grade(item)).collect();
        grades.sort();
        let (best, worst) = (&grades[0], &grades[grades.len() - 1]);
        let range = if best == worst { best.clone() } else { format!("{best}-{worst}") };
        let mut names: Vec<_> = items
            .iter()
            .map(|item| if kind >= doorman_harness::loaded::Kind::Hook { &*item.source } else { &item.name })
            .collect();
        names.dedup();
        let (count, names) =
            (padded(&counted(items.len(), kind), widths[0]), cut(&names.join(", "), WIDTH - widths[0] - 8));
        let _ = writeln!(text, "  {BOLD}{range:4}{BOLD:#}{count}  {DIM}{names}{DIM:#}");
    }
    text
}

/// Where an item was not measured, the command that would measure it matters more than the whole reason.
fn short_remark(item: &Item) -> String {
    let way = match (&item.outcome, command(item)) {
        (Outcome::Left { .. }, Some(command)) => format!("not started; to measure: {command}"),
        (Outcome::Failed { .. }, Some(command)) => format!("not measured; see: {command}"),
        _ => return remark(item),
    };
    [concerns(item), vec![way]].concat().join("; ")
}

fn in_full(item: &Item) -> String {
    let score = item
        .report()
        .map_or("not graded".into(), |report| format!("{} {}/100", grade(item), report.summary.grade.score));
    let style = if item.has_failed() { BAD } else { BOLD };
    let mut text = format!(
        "\n{style}{score}{style:#}  {BOLD}{} {}{BOLD:#}  {}\n",
        item.kind,
        printable(&item.name),
        printable(&item.source)
    );
    let mut lines = Vec::from_iter(item.server.as_ref().map(|server| server.identity.label.clone()));
    if let Some(measured) = item.measured().filter(|_| item.server.is_some()) {
        lines.push(format!("powers: {}", Power::describe(measured.report.summary.powers.as_deref())));
        lines.extend(item.seen.is_none().then(|| format!("as measured on {}", measured.at.strftime("%F"))));
    }
    lines.extend(item.report().is_none().then(|| remark(item)));
    if let Outcome::Failed { detail: Some(detail), .. } = &item.outcome {
        lines.extend(detail.lines().map(|line| format!("| {line}")));
    }
    lines.extend(command(item).map(|command| format!("to measure it: {command}")));
    text.extend(lines.iter().map(|line| format!("  {}\n", printable(line))));
    for group in item.setup.chunk_by(doorman_api::Finding::is_grouped_with) {
        let _ = write!(text, "\n{}", snippet::group(group, group.len(), ""));
    }
    text.extend(item.report().map(|report| terminal::findings(report, true)));
    text + &terminal::waived(&item.waived)
}

fn cut(text: &str, width: usize) -> String {
    let (text, mut room) = (printable(text), width.saturating_sub(1));
    if text.width() <= width {
        return text.into();
    }
    let fits = |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
    text.chars().take_while(fits).chain(['…']).collect()
}

/// The end of a path says most.
fn cut_start(text: &str, width: usize) -> String {
    let backwards: String = printable(text).chars().rev().collect();
    cut(&backwards, width).chars().rev().collect()
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

fn wrapped(text: &str) -> String {
    snippet::wrap(text, WIDTH - 2).collect::<Vec<_>>().join("\n  ")
}
