//! Views of a scan, and the phrases that they share.

pub mod json;
pub mod markdown;
pub mod terminal;

use std::collections::BTreeMap;

use doorman_api::Level;
use doorman_harness::loaded::Kind;
use doorman_inventory::scan::{Check, Item, Outcome, Route, Scan};
use doorman_rules::rules;
use doorman_safety::text::plural;

/// Such as "3 servers, 1 skill".
pub fn census(kinds: impl Iterator<Item = Kind>) -> String {
    let mut counts = BTreeMap::new();
    for kind in kinds {
        *counts.entry(kind).or_insert(0) += 1;
    }
    let parts: Vec<_> = counts.into_iter().map(|(kind, count)| counted(count, kind)).collect();
    if parts.is_empty() { "nothing".into() } else { parts.join(", ") }
}

fn counted(count: usize, kind: Kind) -> String {
    match kind {
        Kind::Hook => plural(count, "hook file"),
        Kind::Instructions => plural(count, "instruction file"),
        Kind::Settings => plural(count, "settings file"),
        _ => plural(count, &kind.to_string()),
    }
}

/// It never claims more than was measured.
fn verdict(scan: &Scan) -> String {
    let count = |is_one: fn(&Item) -> bool| scan.items.iter().filter(|item| is_one(item)).count();
    let (unsafe_ones, unmeasured) = (count(Item::has_a_hard_fail), count(is_unmeasured));
    let mut parts = vec![match unsafe_ones {
        _ if scan.items.is_empty() => "No harness loads anything here".into(),
        0 if unmeasured > 0 => "Nothing hostile in what was measured".into(),
        0 => "Nothing hostile found".into(),
        count => format!("Not safe: {count} failed"),
    }];
    let counts = [
        (scan.drift.as_ref().map_or(0, Vec::len), "not as locked"),
        (count(|item| item.has_failed() && !item.has_a_hard_fail()), "with an F for quality"),
        (count(|item| !item.has_failed() && !item.concerns().is_empty()), "to look at"),
        (unmeasured, "not measured"),
        (
            count(|item| {
                item.server.is_some() && matches!(item.outcome, Outcome::Graded { .. }) && item.seen.is_none()
            }),
            "shown as last measured",
        ),
        (
            count(|item| !item.waived.is_empty() || item.report().is_some_and(|report| !report.waived.is_empty())),
            "with a waiver",
        ),
    ];
    parts.extend(counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")));
    if scan.drift.as_ref().is_some_and(Vec::is_empty) && count(|item| item.outcome.failure().is_some()) == 0 {
        parts.push("no difference from the lock".into());
    }
    parts.join("; ") + "."
}

fn is_unmeasured(item: &Item) -> bool {
    matches!(item.outcome, Outcome::Failed { .. } | Outcome::Left { .. })
}

fn grade(item: &Item) -> String {
    item.report().map_or("-".into(), |report| report.summary.grade.grade.to_string())
}

/// What there is to say of an item, in a line. It quotes no flagged text.
fn remark(item: &Item) -> String {
    let mut parts = match &item.outcome {
        Outcome::Failed { reason, .. } | Outcome::Left { reason, .. } => vec![format!("not measured: {reason}")],
        Outcome::Denied { is_enforced: true } => vec!["denied".into()],
        Outcome::Denied { is_enforced: false } => vec!["denied, but not blocked".into()],
        _ if item.has_failed() && !item.has_a_hard_fail() => vec!["poor quality".into()],
        _ => Vec::new(),
    };
    parts.extend(concerns(item));
    parts.join("; ")
}

fn concerns(item: &Item) -> Vec<String> {
    let (concerns, mut parts) = (item.concerns(), Vec::new());
    if concerns.first().is_none_or(|worst| worst.level != Level::Hostile) {
        parts.extend(item.report().and_then(|report| report.summary.grade.hard_fail.clone()));
    }
    for finding in concerns {
        let summary = summary_of(&finding.rule);
        let summary = summary[..1].to_lowercase() + &summary[1..];
        let part = if finding.level == Level::Suspect { format!("suspect: {summary}") } else { summary };
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    parts
}

pub(super) fn summary_of(rule: &str) -> &'static str {
    rules::find(rule).map(|rule| rule.summary).or(Check::find(rule).map(|check| check.summary)).unwrap_or("A finding")
}

/// The command that would measure it.
fn command(item: &Item) -> Option<&str> {
    match &item.outcome {
        Outcome::Failed { command, .. } | Outcome::Left { command, .. } => command.as_deref(),
        _ => None,
    }
}

/// What could happen, and what the rule does about it.
fn route(route: &Route) -> [String; 2] {
    let harnesses: Vec<_> = route.harnesses.iter().map(ToString::to_string).collect();
    let (untrusted, private, outward) = (&route.untrusted[0], &route.private[0], &route.outward[0]);
    let cut = match route.left {
        0 => "To cut it".into(),
        left => format!("To cut this route ({} could still stand in)", plural(left, "other tool")),
    };
    [
        format!(
            "In {}, text from {untrusted} could make an agent read {private} and send it out with {outward}.",
            harnesses.join(", ")
        ),
        cut,
    ]
}
