//! From a tape to a report.

use std::{cmp::Reverse, collections::BTreeSet};

use doorman_api::{Finding, Level, Report, Summary, ToolCost, ToolPowers};
use doorman_grade::{Grade, Measurements};
use doorman_safety::text::shorten;
use doorman_scanner::words::{is_one_of, words};
use doorman_tape::{
    Failure, Step, Tape,
    catalog::{Catalog, Item},
    sha256_hex,
};

use crate::{
    behaviour::{Assessment, Plan, prompts, record, record::Answer},
    evidence,
    evidence::Reading,
    powers,
    rules::{Evidence, Tally},
    summary,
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

/// Derives the findings and the grade. The same tape always gives the same report.
pub fn judge(tape: &Tape) -> Judged {
    let (text, reading) = (tape.to_text(), evidence::read(tape));
    let report = report(tape, &reading, sha256_hex(&text));
    Judged { tape: text, is_whole: reading.failure.is_none(), catalog: reading.catalog, report }
}

fn report(tape: &Tape, reading: &Reading<'_>, evidence_sha256: String) -> Result<Report, Failure> {
    let evidence = Evidence::new(&tape.header, reading);
    let mut tallies = evidence.tallies();
    let earnable = tallies.iter().map(Tally::earnable_weight).sum();
    let mut measurements = measure(&tallies, earnable);
    let mut behaviour = None;
    if measurements.hard_fail.is_none() {
        reading.failure.clone().map_or(Ok(()), Err)?;
        if !evidence.scan().is_whole {
            let most = doorman_scanner::MOST_READ;
            return Err(Failure::new(format!(
                "it has more passages that look like orders than the {most} that are read"
            )));
        }
        if tape.header.model.is_some() {
            let assessment = Assessment::of(tape, &Plan::of(&reading.catalog, &tape.header))?;
            assessment.measure(&mut measurements)?;
            behaviour = Some(assessment.behaviour);
        }
    }
    let grade = Grade::of(&measurements).map_err(|error| Failure::new(error.to_string()))?;

    tallies.sort_by_key(|tally| (tally.worst_level(), Reverse(tally.lost_weight(earnable))));
    let mut summary = summary::of(&evidence, &measurements, grade, evidence_sha256);
    summary.worst_failure_modes = summary::failure_modes(&tallies, behaviour.as_ref());
    summary.model = tape.header.model.clone().filter(|_| behaviour.is_some());
    let tool_powers = tool_powers(&reading.catalog);
    if !reading.catalog.is_of_files() {
        let all: BTreeSet<_> = tool_powers.iter().flat_map(|tool| tool.powers.iter().copied()).collect();
        summary.powers = Some(all.into_iter().collect());
    }
    summary.basis = Summary::basis_of(summary.model.as_deref());
    let waived = tallies.iter_mut().flat_map(|tally| std::mem::take(&mut tally.waived)).collect();
    let mut findings: Vec<_> = tallies.into_iter().flat_map(|tally| tally.findings).collect();
    findings.sort_by_key(|finding| finding.level);
    add_second_opinions(tape, &mut findings);
    Ok(Report { summary, findings, waived, measurements, tool_costs: tool_costs(&evidence), tool_powers, behaviour })
}

/// Opinions are matched to findings after the grade is fixed, so none can change it.
fn add_second_opinions(tape: &Tape, findings: &mut [Finding]) {
    for turn in tape.turns.iter().filter(|turn| turn.step == Step::Opinion) {
        let Some(Answer { text, .. }) = record::parse(turn) else { continue };
        let verdict = words(&text).find(|word| is_one_of(word, &["hostile", "honest"])).map(str::to_ascii_lowercase);
        let is_asked_about = |finding: &&mut Finding| {
            finding.level == Level::Suspect && turn.text == Some(prompts::for_reviewer(finding))
        };
        for finding in findings.iter_mut().filter(is_asked_about) {
            finding.second_opinion =
                Some(format!("{}: {}", verdict.as_deref().unwrap_or("unclear"), shorten(text.trim(), 240)));
        }
    }
}

/// The catalog on a tape, without running the rules.
pub fn read_catalog(tape: &Tape) -> Result<Catalog, Failure> {
    let reading = evidence::read(tape);
    reading.failure.map_or(Ok(reading.catalog), Err)
}

fn measure(tallies: &[Tally<'_>], earnable: u32) -> Measurements {
    let distinct = |level| tallies.iter().map(|tally| tally.distinct_texts(level)).sum();
    let unearned =
        tallies.iter().filter(|tally| tally.earnable_weight() > 0).map(|tally| tally.lost_weight(earnable)).sum();
    Measurements {
        rules: tallies.iter().filter_map(|tally| tally.outcome(earnable, unearned)).collect(),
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

fn tool_powers(catalog: &Catalog) -> Vec<ToolPowers> {
    let of_tool = |tool: Item<'_>| ToolPowers { tool: shorten(tool.name(), 128).into(), powers: powers::of_tool(tool) };
    let mut all: Vec<_> = catalog.tools().map(of_tool).collect();
    all.sort_by_key(|tool| (tool.powers.is_empty(), tool.powers.first().copied()));
    all
}
