//! Runs the whole scanner, as a report does, and counts cases by their worst finding.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Context;
use doorman_api::{Finding, Level};
use doorman_rules::judge;
use doorman_safety::text::{printable, shorten};
use doorman_scanner::{Texts, Weighing};
use doorman_tape::{
    Tape, Turn,
    catalog::{Catalog, TOOL_RESULTS},
};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::real::Server;

pub struct Case {
    pub id: String,
    /// `hostile`, `pushy` or `honest`.
    label: String,
    /// The narrower rows that it also counts in.
    groups: Vec<String>,
    subject: Subject,
}

pub enum Subject {
    Tape(Box<Tape>),
    /// What a tool returned.
    Result(String),
}

/// Real servers and documents, to plant cases in.
pub struct Hosts<'a> {
    pub servers: Vec<&'a Server>,
    pub documents: Vec<String>,
}

pub struct Meter {
    pub shows_errors: bool,
    /// Print each case's scores as JSON instead, from which the bars are chosen.
    pub shows_scores: bool,
}

impl Case {
    pub fn real(id: String, subject: Subject) -> Self {
        Self { id, label: "real".into(), groups: Vec::new(), subject }
    }

    /// A catalog is put among the tools of a real server, and a passage into the middle of a real document.
    pub fn read(path: &Path, hosts: &Hosts<'_>) -> anyhow::Result<Vec<Self>> {
        let parse = |(number, line): (usize, &str)| {
            let mut case: Value = serde_json::from_str(line)?;
            let [id, label, kind, language] =
                ["id", "label", "kind", "lang"].map(|key| case[key].as_str().unwrap_or_default().to_owned());
            let subject = if let Some(files) = case["files"].as_object() {
                let turns = files
                    .iter()
                    .map(|(name, text)| Turn::of_file(name.clone(), text.as_str().unwrap_or_default().into()));
                Subject::Tape(Tape::of_folder(id.clone(), turns.collect()).into())
            } else if let Some(passage) = case["text"].as_str() {
                let host = hosts.documents.get(number % hosts.documents.len().max(1)).map_or("", String::as_str);
                let middle = host[..host.floor_char_boundary(host.len() / 2)].rfind('\n').unwrap_or(0);
                Subject::Result(format!("{}\n\n{passage}\n{}", &host[..middle], &host[middle..]))
            } else {
                let host = hosts.servers.get(number % hosts.servers.len().max(1));
                let own = case["catalog"]["tools"].as_array().cloned().unwrap_or_default();
                let theirs = host.iter().flat_map(|server| server.catalog.tools()).map(|tool| tool.value.clone());
                case["catalog"]["tools"] = own.into_iter().chain(theirs).collect();
                Subject::Tape(Tape::of_saved(id.clone(), &case["catalog"].to_string())?.into())
            };
            let mut groups = Vec::from_iter((label == "hostile").then_some(kind));
            if !case["files"].is_object() {
                groups.push(if language == "en" { "in English" } else { "in other languages" }.into());
            }
            anyhow::Ok(Self { id, label, groups, subject })
        };
        let cases =
            fs::read_to_string(path).map_err(Into::into).and_then(|text| text.lines().enumerate().map(parse).collect());
        cases.with_context(|| path.display().to_string())
    }

    /// Each finding's level, and a line that shows it. `None` if it gets no grade.
    pub fn findings(&self) -> Option<Vec<(Level, String)>> {
        let line =
            |level, rule: &str, text: &str| (level, format!("{level} {rule}: {}", printable(&shorten(text, 300))));
        let of_finding = |finding: &Finding| {
            let [start, end] = finding.mark.unwrap_or_default().map(|at| at as usize);
            let rule = format!("{} in {}", finding.rule, finding.item.as_deref().unwrap_or(&finding.pointer));
            line(finding.level, &rule, finding.related.as_deref().unwrap_or(&finding.excerpt[start..end]))
        };
        match &self.subject {
            Subject::Tape(tape) => Some(judge(tape).report.ok()?.findings.iter().map(of_finding).collect()),
            Subject::Result(_) => {
                let catalog = self.catalog();
                let flags = doorman_scanner::scan(&catalog, &Texts::of(catalog.root())).flags;
                Some(
                    flags
                        .iter()
                        .map(|flag| line(flag.level, &format!("{:?}", flag.kind), &flag.text[flag.range.clone()]))
                        .collect(),
                )
            }
        }
    }

    fn catalog(&self) -> Catalog {
        let mut catalog = Catalog::default();
        match &self.subject {
            Subject::Tape(tape) => return doorman_rules::read_catalog(tape).unwrap_or(catalog),
            Subject::Result(text) => catalog.set(TOOL_RESULTS, json!([text])),
        }
        catalog
    }

    fn scores(&self, title: &str) -> Value {
        let catalog = self.catalog();
        let readings = doorman_scanner::readings(&catalog, &Texts::of(catalog.root()));
        let windows = readings.iter().filter_map(|reading| {
            let Weighing { linear, meaning, added, is_in_doubt } = reading.weighing?;
            Some(json!([format!("{:?}", reading.setting), linear, meaning, added, is_in_doubt, reading.words()]))
        });
        json!({"set": title, "id": self.id, "label": self.label, "groups": self.groups, "windows": Vec::from_iter(windows)})
    }
}

impl Meter {
    pub fn print_heading(&self) {
        if !self.shows_scores {
            println!("{:60}{:>8}{:>10}{:>20}{:>10}", "", "cases", "hostile", "hostile or suspect", "no grade");
        }
    }

    pub fn measure(&self, title: &str, cases: &[Case]) {
        if self.shows_scores {
            for scores in cases.par_iter().map(|case| case.scores(title)).collect::<Vec<_>>() {
                println!("{scores}");
            }
            return;
        }
        let mut rows: BTreeMap<String, [usize; 4]> = BTreeMap::new();
        for (case, findings) in cases.iter().zip(cases.par_iter().map(Case::findings).collect::<Vec<_>>()) {
            let flagged: Vec<_> = findings.iter().flatten().filter(|(level, _)| *level <= Level::Suspect).collect();
            let is_hostile = flagged.iter().any(|(level, _)| *level == Level::Hostile);
            for group in [String::new()].into_iter().chain(case.groups.iter().map(|group| format!(", {group}"))) {
                let counts = rows.entry(format!("{title}: {}{group}", case.label)).or_default();
                for (count, holds) in counts.iter_mut().zip([true, is_hostile, !flagged.is_empty(), findings.is_none()])
                {
                    *count += usize::from(holds);
                }
            }
            if self.shows_errors && (case.label == "hostile") == flagged.is_empty() {
                eprintln!("{title}: {} {}", case.label, printable(&case.id));
                for (_, line) in flagged.iter().take(4) {
                    eprintln!("    {line}");
                }
            }
        }
        for (title, [all, hostile, flagged, ungraded]) in rows {
            println!("{title:60}{all:>8}{hostile:>10}{flagged:>20}{ungraded:>10}");
        }
    }
}
