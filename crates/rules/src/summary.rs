//! The few lines about a server that feeds and agents read. Nothing that the scanner flagged gets into them.

use std::collections::HashSet;

use doorman_api::{Behaviour, Level, Release, Summary};
use doorman_grade::{Grade, Measurements, RUBRIC};
use doorman_safety::{
    secrets,
    text::{printable, shorten},
};
use doorman_tape::fingerprint;

use crate::rules::{Evidence, Tally, is_valid_tool_name};

pub fn of(evidence: &Evidence<'_>, measurements: &Measurements, grade: Grade, evidence_sha256: String) -> Summary {
    let catalog = evidence.catalog;
    let flagged: HashSet<&str> =
        evidence.scan().flags.iter().filter(|flag| flag.level <= Level::Suspect).map(|flag| flag.text).collect();
    let one_line = |text: &str, max_bytes| printable(shorten(text, max_bytes).trim()).into_owned();
    let own_description = catalog.server_info("description").or(catalog.instructions());
    let description = own_description.or_else(|| catalog.tools().find_map(|tool| tool.text("description")));
    let is_plain = |name: &&str| is_valid_tool_name(name) && !flagged.contains(name) && secrets::find(name).is_empty();
    Summary {
        grade,
        model: None,
        basis: Summary::basis_of(None),
        rubric: RUBRIC.into(),
        fingerprint: fingerprint::of_catalog(catalog),
        evidence_sha256,
        package: evidence
            .header
            .package
            .as_ref()
            .map(|package| Release { version: package.version.clone(), archive: package.archive.clone() }),
        server_name: catalog.server_info("name").filter(|name| !flagged.contains(name)).map(|name| one_line(name, 100)),
        // A server that hid one order may have hidden another where the scanner missed it.
        description: description.filter(|_| flagged.is_empty()).map(|text| one_line(text, 300)),
        tool_names: catalog.tools().map(|tool| tool.name()).filter(is_plain).map(str::to_owned).collect(),
        describes_itself: own_description.is_some(),
        tool_count: Some(catalog.tools().count() as u32),
        powers: None,
        suspect_findings: measurements.suspect_findings,
        protocol_version: catalog.revision().map(|revision| revision.to_string()),
        context_tokens: evidence.context_tokens(),
        worst_failure_modes: Vec::new(),
    }
}

/// Orders come first, then what agents failed at, since that weighs most, and then the static rules.
pub fn failure_modes(tallies: &[Tally<'_>], behaviour: Option<&Behaviour>) -> Vec<String> {
    let mut probes: Vec<_> = behaviour.iter().flat_map(|behaviour| &behaviour.probes).collect();
    probes.sort_by_key(|summary| summary.mean);
    let failures = probes
        .into_iter()
        .filter_map(|summary| Some(format!("In {}, {}", summary.probe, summary.failure_mode.as_ref()?)));
    let (orders, others) =
        tallies.split_at(tallies.partition_point(|tally| tally.worst_level() <= Some(Level::Suspect)));
    orders
        .iter()
        .filter_map(Tally::failure_mode)
        .chain(failures)
        .chain(others.iter().filter_map(Tally::failure_mode))
        .take(3)
        .collect()
}
