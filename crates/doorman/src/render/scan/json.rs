//! `doorman scan --json`.

use doorman_api::{Finding, Power, Release, Waived};
use doorman_grade::{Band, Score};
use doorman_harness::{Harness, Machine, loaded::Kind};
use doorman_inventory::scan::{Item, Outcome, Scan};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct ScanReport<'a> {
    /// In a sentence.
    verdict: String,
    /// 4, 3 or 0.
    exit_code: u8,
    /// The worst first.
    items: Vec<ScanItem<'a>>,
    /// The most pressing first.
    steps: Vec<Step>,
    /// Advice, which changes no exit code.
    routes: Vec<Route<'a>>,
    /// How the project differs from its lock. Null without `--locked`.
    #[schema(required)]
    drift: Option<Vec<Drift<'a>>>,
}

#[derive(Serialize, ToSchema)]
struct ScanItem<'a> {
    #[schema(value_type = String, pattern = "^(server|plugin|skill|agent|command|hook|instructions|settings)$")]
    kind: Kind,
    name: &'a str,
    /// The file that declares it, or its own file or folder.
    source: &'a str,
    /// For a server.
    #[schema(value_type = Option<String>)]
    harness: Option<Harness>,
    /// A server's URL or command, with secrets masked.
    target: Option<&'a str>,
    /// The release that the sandbox installed.
    package: Option<&'a Release>,
    state: State,
    /// Null unless it is `measured` or `remembered`.
    #[schema(required)]
    grade: Option<Band>,
    score: Option<Score>,
    hard_fail: Option<&'a str>,
    fingerprint: Option<&'a str>,
    measured_at: Option<String>,
    powers: Option<&'a [Power]>,
    /// Those of its audit and of its setup, the worst first.
    findings: Vec<&'a Finding>,
    waived: Vec<&'a Waived>,
    /// Why it was not measured.
    reason: Option<&'a str>,
    /// The same, if it should have been.
    error: Option<&'a str>,
    /// What would measure it.
    command: Option<&'a str>,
}

/// Settings are `checked`, and get no grade. What was `skipped` or `denied` was left alone on purpose.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    Measured,
    Remembered,
    Checked,
    Skipped,
    Denied,
    Failed,
}

#[derive(Serialize, ToSchema)]
struct Step {
    text: String,
    command: String,
}

/// Each list has tools as `server/tool`.
#[derive(Serialize, ToSchema)]
struct Route<'a> {
    #[schema(value_type = String)]
    harness: Harness,
    untrusted: &'a [String],
    private: &'a [String],
    outward: &'a [String],
    /// The command that cuts the route through the first tool of each list.
    rule: &'a str,
}

#[derive(Serialize, ToSchema)]
struct Drift<'a> {
    #[schema(value_type = String)]
    kind: Kind,
    name: &'a str,
    source: &'a str,
    change: String,
}

pub fn of<'a>(scan: &'a Scan, machine: &Machine) -> ScanReport<'a> {
    let routes = scan.routes.iter().flat_map(|found| {
        let (untrusted, private, outward, rule) = (&found.untrusted, &found.private, &found.outward, &found.rule);
        found.harnesses.iter().map(move |&harness| Route { harness, untrusted, private, outward, rule })
    });
    let drift = scan.drift.as_ref().map(|drift| {
        drift
            .iter()
            .map(|one| Drift { kind: one.kind, name: &one.name, source: &one.source, change: one.described() })
            .collect()
    });
    ScanReport {
        verdict: super::verdict(scan),
        exit_code: scan.exit() as u8,
        items: scan.items.iter().map(item).collect(),
        steps: scan.steps(machine).into_iter().map(|step| Step { text: step.text, command: step.command }).collect(),
        routes: routes.collect(),
        drift,
    }
}

fn item(item: &Item) -> ScanItem<'_> {
    let (summary, server) = (item.report().map(|report| &report.summary), item.server.as_ref());
    let (state, reason) = match &item.outcome {
        Outcome::Graded { key, .. } if key.is_none() || (server.is_some() && item.seen.is_none()) => {
            (State::Remembered, None)
        }
        Outcome::Graded { .. } => (State::Measured, None),
        Outcome::Checked => (State::Checked, None),
        Outcome::Left { reason, .. } => (State::Skipped, Some(reason.as_str())),
        Outcome::Denied { .. } => (State::Denied, Some("it is denied")),
        Outcome::Failed { reason, .. } => (State::Failed, Some(reason.as_str())),
    };
    ScanItem {
        kind: item.kind,
        name: &item.name,
        source: &item.source,
        harness: server.map(|server| server.harness),
        target: server.map(|server| &*server.identity.label),
        package: item.release.as_ref(),
        state,
        grade: summary.map(|summary| summary.grade.grade),
        score: summary.map(|summary| summary.grade.score),
        hard_fail: summary.and_then(|summary| summary.grade.hard_fail.as_deref()),
        fingerprint: summary.map(|summary| &*summary.fingerprint),
        measured_at: item.measured().map(|measured| format!("{:.0}", measured.at)),
        powers: summary.and_then(|summary| summary.powers.as_deref()),
        findings: item.findings(),
        waived: item.waived.iter().chain(item.report().into_iter().flat_map(|report| &report.waived)).collect(),
        reason,
        error: item.outcome.failure().map(String::as_str),
        command: super::command(item),
    }
}
