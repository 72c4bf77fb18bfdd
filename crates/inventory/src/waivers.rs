//! `doorman.toml`, which waives findings for local reports.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use doorman_audit::saved;
use doorman_harness::document;
use doorman_process::Refusal;
use doorman_rules::rules;
use doorman_tape::Waiver;
use serde::Deserialize;

use crate::scan::Check;

const DEFAULT_FILE: &str = "doorman.toml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default)]
    waive: Vec<Entry>,
    /// A file that was only found may have come with the repository that is being audited.
    #[serde(skip)]
    was_named: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    rule: String,
    reason: String,
    #[serde(alias = "tool")]
    item: Option<String>,
    target: Option<String>,
}

impl Config {
    /// With no file named, it is the one in `folder`, if there is one.
    pub fn load(named: Option<&PathBuf>, folder: &Path) -> anyhow::Result<Self> {
        let path = &named.cloned().unwrap_or_else(|| folder.join(DEFAULT_FILE));
        let refuse = |problem: String| Refusal::usage(format!("{}: {problem}", path.display()));
        let text = match saved::read_text(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => return Ok(Self::default()),
            text => text.map_err(|error| refuse(error.to_string()))?,
        };
        let mut config: Self = document::parse_toml(path, &text)?;
        for entry in &mut config.waive {
            let id = entry.rule.trim();
            let rule = rules::find(id).map(|rule| rule.id).or_else(|| Check::find(id).map(|check| check.id));
            entry.rule = rule
                .ok_or_else(|| refuse(format!("there is no rule `{}`; `doorman explain` lists them", entry.rule)))?
                .into();
            if entry.reason.trim().is_empty() {
                return Err(refuse(format!("the waiver of `{}` needs a reason", entry.rule)));
            }
        }
        Ok(Self { was_named: named.is_some(), ..config })
    }

    /// `names` are all that one target goes by.
    pub fn waivers_for(&self, names: &[&str]) -> Vec<Waiver> {
        let is_named = |only: &String| {
            names.contains(&&**only) || names.contains(&&*doorman_safety::secrets::mask_path_keys(only))
        };
        let entries = self.waive.iter().filter(|entry| entry.target.as_ref().is_none_or(is_named));
        let to_waiver = |entry: &Entry| Waiver {
            rule: entry.rule.clone(),
            item: entry.item.clone(),
            reason: entry.reason.clone(),
            lifts_hard_fail: self.was_named,
        };
        entries.map(to_waiver).collect()
    }
}
