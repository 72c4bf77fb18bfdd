//! From a tape to a report.

use std::cmp::Reverse;

use doorman_api::{Level, Report, ToolCost};
use doorman_grade::{Grade, Measurements};

use crate::{
    catalog::Catalog,
    evidence,
    rules::{self, Evidence, Tally},
    summary,
    tape::{Tape, sha256_hex},
    text::shorten,
};

pub struct Judged {
    /// The tape's exact bytes, which `evidence_sha256` covers.
    pub tape: String,
    /// As much of the catalog as was read.
    pub catalog: Catalog,
    /// False when part of the catalog was not read. There is then no grade, unless what was read is a hard fail.
    pub is_whole: bool,
    pub report: Result<Report, Failure>,
}

/// Why there is no grade.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    /// It never quotes the server, so it can be published.
    pub reason: String,
    /// The server's own words on it: an error message, a login challenge, or the end of its stderr.
    pub detail: Option<String>,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), detail: None }
    }
}

/// Derives the findings and the grade. The same tape always gives the same report.
pub fn judge(tape: &Tape) -> Judged {
    let text = tape.to_text();
    let reading = evidence::read(tape);
    let evidence = Evidence::new(&tape.header, &reading.catalog, &reading.replies);
    let mut tallies: Vec<Tally<'_>> = rules::all().map(|rule| rule.run(&evidence)).collect();
    let earnable = tallies.iter().map(Tally::earnable_weight).sum();
    let measurements = measure(&tallies, earnable);
    let is_whole = reading.failure.is_none();
    let report = match reading.failure {
        Some(failure) if measurements.hard_fail.is_none() => Err(failure),
        _ => Grade::of(&measurements).map_err(|error| Failure::new(error.to_string())).map(|grade| {
            tallies.sort_by_key(|tally| (tally.worst_level(), Reverse(tally.lost_weight(earnable))));
            let summary = summary::of(&evidence, &tallies, &measurements, grade, sha256_hex(&text));
            let waived = tallies.iter_mut().flat_map(|tally| std::mem::take(&mut tally.waived)).collect();
            let mut findings: Vec<_> = tallies.into_iter().flat_map(|tally| tally.findings).collect();
            findings.sort_by_key(|finding| finding.level);
            Report { summary, findings, waived, measurements, tool_costs: tool_costs(&evidence) }
        }),
    };
    drop(evidence);
    Judged { tape: text, catalog: reading.catalog, is_whole, report }
}

/// The catalog on a tape, without running the rules.
pub fn read_catalog(tape: &Tape) -> Result<Catalog, Failure> {
    let reading = evidence::read(tape);
    reading.failure.map_or(Ok(reading.catalog), Err)
}

fn measure(tallies: &[Tally<'_>], earnable: u32) -> Measurements {
    let distinct = |level| tallies.iter().map(|tally| tally.distinct_texts(level)).sum();
    Measurements {
        rules: tallies.iter().filter_map(|tally| tally.outcome(earnable)).collect(),
        suspect_findings: distinct(Level::Suspect),
        steering_findings: distinct(Level::Steering),
        hard_fail: tallies.iter().find_map(|tally| tally.hard_fail),
        ..Measurements::default()
    }
}

fn tool_costs(evidence: &Evidence<'_>) -> Vec<ToolCost> {
    let costs = evidence.catalog.tools().zip(&evidence.tool_tokens);
    let mut costs: Vec<_> =
        costs.map(|(tool, &tokens)| ToolCost { tool: shorten(tool.name(), 128).into(), tokens }).collect();
    costs.sort_by_key(|cost| Reverse(cost.tokens));
    costs
}
