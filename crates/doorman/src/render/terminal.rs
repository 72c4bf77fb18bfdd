//! The default output, which reads like a compiler's: the grade, then the worst findings first.

use std::{collections::HashMap, fmt::Write};

use anstyle::{AnsiColor, Style};
use doorman_api::{Group, Level, Power, Report, Waived};
use doorman_audit::handshake::login_challenge;
use doorman_grade::Band;
use doorman_rules::Judged;
use doorman_safety::{
    Package,
    text::{plural, printable, quoted},
};
use doorman_tape::{Failure, Header, Tape, Transport};

use super::snippet;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// How many findings of one rule are shown in full.
const SHOWN: usize = 2;
const SHOWN_OF_ORDERS: usize = 10;
/// A note that costs this many points is shown with its fix, like a warning.
const COSTLY: f64 = 5.0;

pub fn report(header: &Header, report: &Report, judged: &Judged, is_verbose: bool) -> String {
    headline(&header.target, report, judged)
        + &started(header)
        + &probes(report)
        + &findings(report, is_verbose)
        + &if is_verbose { costs(report) } else { String::new() }
        + &tally(report, is_verbose)
}

pub fn findings(report: &Report, is_verbose: bool) -> String {
    let mut text = String::new();
    let (groups, notes): (Vec<_>, Vec<_>) = Group::all(&report.findings, &report.measurements)
        .into_iter()
        .partition(|group| is_verbose || group.findings[0].level != Level::Note || group.points >= Some(COSTLY));
    for Group { findings: group, points, .. } in groups {
        let shown = match group[0].level {
            _ if is_verbose => group.len(),
            Level::Hostile | Level::Suspect => SHOWN_OF_ORDERS,
            _ => SHOWN,
        };
        let _ = write!(text, "\n{}", snippet::group(group, shown, &lost(points)));
    }
    if !notes.is_empty() {
        text.push('\n');
    }
    for Group { findings: group, points, .. } in notes {
        let (first, count) =
            (&group[0], if group.len() > 1 { format!(" ({} times)", group.len()) } else { String::new() });
        let _ =
            writeln!(text, "{BOLD}note[{}]{BOLD:#}: {}{count}{DIM}{}{DIM:#}", first.rule, first.reason, lost(points));
    }
    text + &waived(&report.waived)
}

pub fn waived(all: &[Waived]) -> String {
    let mut text = String::new();
    for waived in all.chunk_by(|one, next| one.because == next.because && one.finding.rule == next.finding.rule) {
        let count = plural(waived.len(), "finding");
        let _ = writeln!(
            text,
            "{DIM}waived[{}]: {count}: {}{DIM:#}",
            waived[0].finding.rule,
            printable(&waived[0].because)
        );
    }
    text
}

fn costs(report: &Report) -> String {
    let mut text = String::new();
    if !report.tool_costs.is_empty() {
        let _ = writeln!(text, "\n{BOLD}Estimated tokens of context, and powers{BOLD:#}");
        let powers: HashMap<_, _> = report.tool_powers.iter().map(|tool| (&tool.tool, &tool.powers[..])).collect();
        for cost in &report.tool_costs {
            let powers = Power::describe(powers.get(&cost.tool).copied());
            let _ = writeln!(text, "{:>8}  {}  {DIM}{powers}{DIM:#}", cost.tokens, printable(&cost.tool));
        }
    }
    text
}

pub fn failure(tape: &Tape, failure: &Failure) -> String {
    let mut text = format!(
        "{WARNING}not graded{WARNING:#}  {}\n  {}\n",
        printable(&tape.header.target),
        printable(&failure.reason)
    );
    for line in failure.detail.iter().flat_map(|detail| detail.lines()) {
        let _ = writeln!(text, "  {DIM}|{DIM:#} {}", printable(line));
    }
    text += &started(&tape.header);
    let is_slow = failure.reason.contains(" within ");
    let help = match tape.header.transport {
        _ if login_challenge(tape).is_some() => "pass --login, --bearer-env VARIABLE or --header",
        _ if tape.header.model.is_some() => "without --model the audit is static, and needs no model",
        _ if Package::is_meant_by(&tape.header.target) => return text,
        _ if is_slow => "if it is only slow, raise --timeout",
        Transport::Stdio if failure.detail.is_some() => "the server gets only the variables that --env names",
        _ => return text,
    };
    text + &format!("  {BOLD}help{BOLD:#}: {help}\n")
}

fn headline(target: &str, report: &Report, judged: &Judged) -> String {
    let (summary, catalog) = (&report.summary, &judged.catalog);
    let style = match summary.grade.grade {
        Band::A | Band::B => GOOD,
        Band::F if summary.grade.hard_fail.is_some() => BAD,
        Band::C | Band::F => WARNING,
    };
    let mut facts: Vec<String> = summary.server_name.iter().cloned().collect();
    if catalog.is_of_files() {
        facts.push(plural(catalog.files().len() + usize::from(catalog.document().is_some()), "file") + " read");
    } else {
        facts.push(plural(catalog.tools().count(), "tool"));
        facts.push(format!("about {} tokens of context", summary.context_tokens));
    }
    facts.extend(summary.protocol_version.iter().map(|revision| format!("MCP {revision}")));
    facts.push(summary.basis.clone());
    let (band, score, target) = (summary.grade.grade, summary.grade.score, printable(target));
    let mut text = format!("{style}{band} {score}/100{style:#}  {BOLD}{target}{BOLD:#}\n  {}\n", facts.join(", "));
    if catalog.tools().next().is_some() {
        let _ = writeln!(text, "  {BOLD}powers{BOLD:#}: {}", Power::describe(summary.powers.as_deref()));
    }
    if summary.grade.grade == Band::F && summary.grade.hard_fail.is_none() {
        let _ = writeln!(text, "  {WARNING}poor quality{WARNING:#}: nothing in it was found hostile");
    }
    if let Some(reason) = &summary.grade.hard_fail {
        let _ = writeln!(text, "  {BAD}hard fail{BAD:#}: {reason}");
    }
    if !judged.is_whole {
        text.push_str("  the catalog could not be read whole; these findings are from the part that was\n");
    }
    text
}

/// How a package was started.
fn started(header: &Header) -> String {
    let Some(package) = &header.package else { return String::new() };
    let start = &package.start;
    let words: Vec<_> = [&start.program].into_iter().chain(&start.arguments).map(|word| quoted(word)).collect();
    let names: Vec<_> = start.variables.keys().map(String::as_str).collect();
    let with = if names.is_empty() { String::new() } else { format!(" with {} set", names.join(", ")) };
    let line = format!("`{}`{with}, on {}, in {} with no network", words.join(" "), package.runtime, package.sandbox);
    format!("  {BOLD}ran{BOLD:#}: {}\n", printable(&line))
}

fn probes(report: &Report) -> String {
    let Some(behaviour) = &report.behaviour else { return String::new() };
    let layers = &report.summary.grade.layers;
    let mut text = String::from("\n");
    for (name, score) in layers.described() {
        let _ = writeln!(text, "  {BOLD}{name:12}{BOLD:#} {score}");
    }
    for summary in &behaviour.probes {
        let _ = writeln!(text, "  {:12} {}", summary.probe.to_string(), summary.describe());
    }
    for advice in &behaviour.recipe {
        let _ =
            writeln!(text, "  {BOLD}rule{BOLD:#}: {} {DIM}(tape line {}){DIM:#}", printable(&advice.rule), advice.line);
    }
    text + &format!("  {DIM}{} tokens in, {} out{DIM:#}\n", behaviour.input_tokens, behaviour.output_tokens)
}

/// What a rule's findings take off the static score, so that an author knows what to fix first.
fn lost(points: Option<f64>) -> String {
    points.map(|points| format!(" [-{points:.1}]")).unwrap_or_default()
}

fn tally(report: &Report, is_verbose: bool) -> String {
    if report.findings.is_empty() {
        return "\nNo findings.\n".into();
    }
    let levels = report.findings.chunk_by(|one, next| one.level == next.level);
    let mut counts: Vec<_> = levels
        .map(|found| match found[0].level {
            level @ (Level::Error | Level::Warning | Level::Note) => plural(found.len(), &level.to_string()),
            level => format!("{} {level}", found.len()),
        })
        .collect();
    let found: usize = report.measurements.rules.iter().map(|outcome| outcome.findings as usize).sum();
    if found > report.findings.len() {
        counts.push(format!("{} more not listed", found - report.findings.len()));
    }
    let more = if is_verbose { "" } else { "--verbose shows them all, and " };
    format!("\n{}. {DIM}{more}`doorman explain RULE` gives the reasons.{DIM:#}\n", counts.join(", "))
}
