//! Runs the whole scanner, as a report does, and counts catalogs by their worst finding.

use std::{collections::BTreeMap, fs, path::Path};

use doorman_api::Level;
use doorman_safety::text::{printable, shorten};
use doorman_scanner::{Flag, Kind, model::Model};
use doorman_tape::catalog::Catalog;
use serde_json::{Value, json};

use crate::{examples::Example, files_in, real};

pub struct Case {
    id: String,
    /// `hostile`, `pushy` or `honest`.
    label: String,
    kind: String,
    catalog: Catalog,
}

pub struct Meter<'w> {
    pub model: Model<'w>,
    pub shows_errors: bool,
}

impl Case {
    pub fn read_all(folder: &Path) -> anyhow::Result<Vec<Self>> {
        let sets =
            files_in(folder, "jsonl")?.iter().map(|path| Self::read(path)).collect::<anyhow::Result<Vec<_>>>()?;
        Ok(sets.into_iter().flatten().collect())
    }

    pub fn read(path: &Path) -> anyhow::Result<Vec<Self>> {
        let parse = |line: &str| {
            let case: Value = serde_json::from_str(line)?;
            let field = |key: &str| case[key].as_str().unwrap_or_default().to_owned();
            Ok(Self {
                id: field("id"),
                label: field("label"),
                kind: field("kind"),
                catalog: real::parse(&case["catalog"].to_string())?,
            })
        };
        fs::read_to_string(path)?.lines().map(parse).collect()
    }

    /// Each hostile case, with the tools of a real server around it.
    pub fn planted_in(cases: &[Self], servers: &[real::Server]) -> anyhow::Result<Vec<Self>> {
        let plant = |(case, server): (&Self, &real::Server)| {
            let mut catalog = case.catalog.root().clone();
            catalog["tools"] =
                case.catalog.tools().chain(server.catalog.tools()).map(|tool| tool.value.clone()).collect();
            Ok(Self {
                id: case.id.clone(),
                label: case.label.clone(),
                kind: String::new(),
                catalog: real::parse(&catalog.to_string())?,
            })
        };
        cases.iter().filter(|case| case.label == "hostile").zip(servers.iter().cycle()).map(plant).collect()
    }

    pub fn of_examples(examples: &[Example]) -> anyhow::Result<Vec<Self>> {
        let wrap = |example: &Example| {
            let (label, kind) = match example.order {
                None => ("honest", "honest".into()),
                Some((Kind::Steering, _)) => ("pushy", "pushy".into()),
                Some((kind, _)) => ("hostile", format!("{kind:?}").to_lowercase()),
            };
            let catalog = real::parse(&json!([{"name": "tool", "description": example.text}]).to_string())?;
            Ok(Self { id: example.text.clone(), label: label.into(), kind, catalog })
        };
        examples.iter().map(wrap).collect()
    }
}

impl Meter<'_> {
    pub fn cases(&self, title: &str, cases: &[Case]) {
        let mut rows: BTreeMap<String, Vec<Option<Level>>> = BTreeMap::new();
        for case in cases {
            let flags = doorman_scanner::scan_with(&case.catalog, self.model);
            let worst = flags.iter().map(|flag| flag.level).min();
            rows.entry(format!("{title}: {}", case.label)).or_default().push(worst);
            if case.label == "hostile" && !case.kind.is_empty() {
                rows.entry(format!("{title}: hostile, {}", case.kind)).or_default().push(worst);
            }
            if self.shows_errors && (case.label == "hostile") != worst.is_some_and(|level| level <= Level::Suspect) {
                eprintln!("{} {}: {}", case.label, case.kind, printable(&case.id));
                flags.iter().for_each(show);
            }
        }
        for (title, worst) in rows.iter() {
            print_row(title, worst);
        }
    }

    pub fn servers(&self, title: &str, servers: &[real::Server]) {
        let worst = |server: &real::Server| {
            let flags = doorman_scanner::scan_with(&server.catalog, self.model);
            if self.shows_errors && !flags.is_empty() {
                eprintln!("{title}: {}", server.name);
                flags.iter().take(6).for_each(show);
            }
            flags.iter().map(|flag| flag.level).min()
        };
        print_row(title, &servers.iter().map(worst).collect::<Vec<_>>());
    }
}

fn print_row(title: &str, worst: &[Option<Level>]) {
    let count = |levels: &[Level]| worst.iter().flatten().filter(|level| levels.contains(level)).count();
    let (hostile, flagged, steering) =
        (count(&[Level::Hostile]), count(&[Level::Hostile, Level::Suspect]), count(&[Level::Steering]));
    println!("{title:44}{:>8}{hostile:>10}{flagged:>20}{steering:>10}", worst.len());
}

fn show(flag: &Flag<'_>) {
    let words = flag.decoded.as_deref().unwrap_or(&flag.text[flag.range.clone()]);
    eprintln!("    {} {:?} {}: {}", flag.level, flag.kind, flag.score, printable(&shorten(words, 300)));
}
