//! The packages that can be recommended with no service. `scripts/index` makes the list from real audits.

use std::collections::BTreeMap;

use doorman_api::{Power, Release, lenient::Row};
use doorman_grade::Band;
use doorman_safety::Package;
use serde::{Deserialize, Serialize};

use crate::categories::{CATEGORIES, Service};

const FILE: &str = include_str!("../../data/index.jsonl");

/// The file's first line.
#[derive(Serialize, Deserialize)]
pub struct Heading {
    pub audited_on: String,
    pub rubric: String,
}

/// Facts alone: none of a package's prose is kept.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// As `doorman report` takes it, without the version.
    name: String,
    version: String,
    archive: String,
    grade: Band,
    score: f64,
    powers: Vec<Power>,
    /// The names of the tools that show each.
    categories: BTreeMap<String, Vec<String>>,
}

pub fn read() -> serde_json::Result<(Heading, Vec<Entry>)> {
    let (heading, entries) = FILE.split_once('\n').unwrap_or_default();
    Ok((serde_json::from_str(heading)?, entries.lines().map(serde_json::from_str).collect::<Result<_, _>>()?))
}

impl Entry {
    /// `None` unless the package is sound and serves some need.
    pub fn of(package: &Package, row: Row) -> Option<Self> {
        let row = Row { server_url: package.latest().url(), ..row };
        let served = CATEGORIES.iter().zip(super::served_by_row(&row));
        let categories: BTreeMap<_, _> =
            served.filter_map(|(category, service)| Some((category.id.into(), service?.tools))).collect();
        let is_recommendable = row.is_sound() && !categories.is_empty();
        let Release { version, archive } = row.package.filter(|_| is_recommendable)?;
        let name = package.latest().to_string();
        Some(Self { name, version, archive, grade: row.grade?, score: row.score?, powers: row.powers?, categories })
    }

    pub(super) fn into_row(mut self) -> Option<(Row, [Option<Service>; 12])> {
        let served = CATEGORIES.map(|category| self.categories.remove(category.id).map(|tools| Service { tools }));
        let row = Row {
            server_url: Package::parse(&self.name).ok()?.url(),
            grade: Some(self.grade),
            score: Some(self.score),
            powers: Some(self.powers),
            package: Some(Release { version: self.version, archive: self.archive }),
            ..Row::default()
        };
        Some((row, served))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_is_of_this_rubric_and_every_entry_can_be_offered() {
        let (heading, entries) = read().unwrap();
        assert_eq!(heading.rubric, doorman_grade::RUBRIC, "run scripts/index");
        assert!(!entries.is_empty());
        for entry in entries {
            let (row, served) = entry.into_row().unwrap();
            assert!(row.is_sound() && served.iter().flatten().any(|service| !service.tools.is_empty()), "{row:?}");
            assert!(row.package.unwrap().archive.starts_with("sha"));
        }
    }
}
