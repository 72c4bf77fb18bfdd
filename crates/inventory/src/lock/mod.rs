//! `doorman.lock`: what a team has reviewed. It decides nothing; the trust lists do.

pub mod adopting;
mod entry;
pub mod pinning;
mod review;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use doorman_files::{self as files, Problem};
use doorman_harness::{Machine, Scope, Server, document, loaded::Kind};
use doorman_safety::text::printable_json;
use serde::{Deserialize, Serialize};

pub use self::{
    entry::{Contents, Entry},
    review::Review,
};
use crate::scan::Item;

pub const FILE: &str = "doorman.lock";
const PERSONAL: [&str; 4] = ["settings.local.json", "config.local.json", "mcp_config.local.json", "CLAUDE.local.md"];
const FORMAT: u32 = 1;

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    lock: u32,
    /// By kind, name and source.
    pub entries: Vec<Entry>,
}

/// One way in which a project differs from its lock.
pub struct Drift {
    pub kind: Kind,
    pub name: String,
    pub source: String,
    pub change: Change,
}

pub enum Change {
    Unlocked,
    /// Each part is a phrase.
    Changed(Vec<String>),
    /// Only the absence of what [`Entry::protects`] counts.
    Removed,
}

/// Whether a team would commit this file.
pub fn is_shared(path: &Path, machine: &Machine) -> bool {
    let is_personal = path.file_name().is_some_and(|name| PERSONAL.iter().any(|personal| name == *personal));
    machine.is_in_project(path) && path.starts_with(&machine.root) && (!is_personal || is_committed(path))
}

/// What is usually left out of a repository is shared all the same, once git has it.
pub(crate) fn is_committed(path: &Path) -> bool {
    let mut git = Command::new("git");
    // The repository's own settings could name a program for this.
    git.args(["-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--"]).args(path.file_name());
    git.current_dir(path.with_file_name("")).output().is_ok_and(|listed| !listed.stdout.is_empty())
}

pub fn is_shared_server(server: &Server, machine: &Machine) -> bool {
    matches!(server.scope, Scope::Project | Scope::Agent) && is_shared(&server.path, machine)
}

impl Lock {
    pub fn path(machine: &Machine) -> PathBuf {
        machine.root.join(FILE)
    }

    pub fn read(machine: &Machine) -> Result<Option<Self>, Problem> {
        let path = Self::path(machine);
        files::read(&path)?.map(|text| Self::parse(&path, &text)).transpose()
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Problem> {
        let refuse =
            |why: &str| Problem::new(path, format_args!("{why}; restore it, or delete it and run `doorman lock`"));
        if text.lines().any(|line| line.starts_with("<<<<<<<")) {
            return Err(refuse("it has a merge conflict"));
        }
        let root = document::parse(path, text)?;
        match root["lock"].as_u64() {
            Some(format) if format > FORMAT.into() => {
                Err(Problem::new(path, "a newer release wrote it; upgrade doorman"))
            }
            Some(_) => serde_json::from_value(root).map_err(|error| refuse(&format!("an entry is damaged ({error})"))),
            None => Err(refuse("it is not a lock")),
        }
    }

    pub fn write(&mut self, machine: &Machine) -> Result<(), Problem> {
        let path = Self::path(machine);
        machine.require_no_link(&path)?;
        self.lock = FORMAT;
        self.entries.sort_by(|one, other| one.key().cmp(&other.key()));
        let text = serde_json::to_string_pretty(self).map_err(|error| Problem::new(&path, error))?;
        files::replace(&path, &printable_json(text + "\n"))
    }

    pub fn find(&self, like: &Entry) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.key() == like.key())
    }

    /// What could not be measured this time stays as it was locked, if its declaration has not changed.
    pub fn put(&mut self, mut entry: Entry) {
        if let Some(old) =
            self.find(&entry).filter(|old| old.declaration == entry.declaration && entry.contents.grade.is_none())
        {
            (entry.package, entry.archive) =
                (entry.package.or(old.package.clone()), entry.archive.or(old.archive.clone()));
            entry.contents = old.contents.clone();
        }
        self.entries.retain(|old| old.key() != entry.key());
        self.entries.push(entry);
    }

    /// The entries that nothing here answers to.
    pub fn gone(&self, items: &[Item], machine: &Machine) -> Vec<Entry> {
        let present: Vec<_> = items.iter().filter_map(|item| Entry::of(item, machine)).collect();
        let is_unreadable = |entry: &Entry| {
            items.iter().any(|item| {
                item.outcome.failure().is_some()
                    && item.kind == Kind::Settings
                    && item.path == machine.root.join(&entry.source)
            })
        };
        let is_gone = |entry: &&Entry| present.iter().all(|now| now.key() != entry.key()) && !is_unreadable(entry);
        self.entries.iter().filter(is_gone).cloned().collect()
    }

    pub(crate) fn drift(&self, items: &[Item], machine: &Machine) -> Vec<Drift> {
        let drift = |entry: &Entry, change| Drift {
            kind: entry.kind,
            name: entry.name.clone(),
            source: entry.source.clone(),
            change,
        };
        let mut found = Vec::new();
        for now in items.iter().filter_map(|item| Entry::of(item, machine)) {
            let is_locked = |locked: &&Entry| {
                locked.kind != Kind::Server || locked.contents.grade.is_some() || now.contents.grade.is_none()
            };
            match self.find(&now).filter(is_locked).map(|locked| locked.differences(&now)) {
                None => found.push(drift(&now, Change::Unlocked)),
                Some(differences) if !differences.is_empty() => found.push(drift(&now, Change::Changed(differences))),
                Some(_) => {}
            }
        }
        let gone = self.gone(items, machine);
        found.extend(gone.iter().filter(|entry| entry.protects()).map(|entry| drift(entry, Change::Removed)));
        found
    }

    pub(crate) fn has_no_catalog_of(&self, item: &Item, machine: &Machine) -> bool {
        let locked = Entry::of(item, machine).and_then(|now| self.find(&now));
        locked.is_some_and(|locked| locked.kind == Kind::Server && locked.contents.grade.is_none())
    }
}

impl Drift {
    pub fn described(&self) -> String {
        match &self.change {
            Change::Unlocked => "not in the lock".into(),
            Change::Changed(parts) => parts.join("; "),
            Change::Removed => "removed".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_lock_is_refused_or_read_and_never_taken_for_empty() {
        let whole = r#"{"lock": 1, "entries": [{"kind": "skill", "name": "a", "source": "b", "grade": "A", "files": {"c": "d"}}]}"#;
        assert_eq!(Lock::parse(FILE.as_ref(), whole).unwrap().entries[0].contents.files.len(), 1);
        let mut rng = fastrand::Rng::with_seed(20);
        for _ in 0..5000 {
            let (mut text, at) = (whole.to_owned(), rng.usize(..whole.len()));
            text.replace_range(at..(at + rng.usize(..4)).min(whole.len()), ["", "\"", "x", ",", "{"][rng.usize(..5)]);
            assert!(!Lock::parse(FILE.as_ref(), &text).is_ok_and(|lock| lock.entries.is_empty()), "{text}");
        }
    }
}
