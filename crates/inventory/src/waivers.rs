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
    pub fn load(named: Option<&PathBuf>) -> anyhow::Result<Self> {
        let path = named.map_or(Path::new(DEFAULT_FILE), PathBuf::as_path);
        let refuse = |problem: String| Refusal::usage(format!("{}: {problem}", path.display()));
        let text = match saved::read_text(path) {
            Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => return Ok(Self::default()),
            text => text.map_err(|error| refuse(error.to_string()))?,
        };
        let mut config: Self = document::parse_toml(path, &text)?;
        for entry in &mut config.waive {
            let rule = rules::find(entry.rule.trim());
            entry.rule = rule
                .ok_or_else(|| refuse(format!("there is no rule `{}`; `doorman explain` lists them", entry.rule)))?
                .id
                .into();
            if entry.reason.trim().is_empty() {
                return Err(refuse(format!("the waiver of `{}` needs a reason", entry.rule)));
            }
        }
        Ok(Self { was_named: named.is_some(), ..config })
    }

    pub fn waivers_for(&self, target: &str) -> Vec<Waiver> {
        let entries = self.waive.iter().filter(|entry| {
            entry
                .target
                .as_ref()
                .is_none_or(|only| only == target || doorman_safety::secrets::mask_path_keys(only) == target)
        });
        let to_waiver = |entry: &Entry| Waiver {
            rule: entry.rule.clone(),
            item: entry.item.clone(),
            reason: entry.reason.clone(),
            lifts_hard_fail: self.was_named,
        };
        entries.map(to_waiver).collect()
    }
}
