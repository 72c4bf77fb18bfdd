//! One reviewed thing, in a form that is the same on every machine.

use std::collections::BTreeMap;

use doorman_api::{Level, Power, Report};
use doorman_grade::Band;
use doorman_guard::{Hashes, hashes_of};
use doorman_harness::{Identity, Machine, Server, loaded::Kind};
use doorman_safety::secrets::{MASK, is_secret_name};
use doorman_tape::sha256_hex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{is_shared, is_shared_server, review};
use crate::scan::{Item, scripts_of};

/// More files than this get one hash between them, so that the lock can still be read.
const MOST_FILES: usize = 40;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    pub name: String,
    /// From the project's root.
    pub source: String,
    /// A server's URL or command as it is written, with secrets masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// A hash of all that decides what a server runs, reaches or is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declaration: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guarded: bool,
    /// With its version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive: Option<String>,
    #[serde(flatten)]
    pub contents: Contents,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contents {
    /// `None` if it was not measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<Band>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub powers: Vec<Power>,
    /// How many findings each rule had, but for notes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub findings: BTreeMap<String, usize>,
    /// A server's tools, prompts, resources and instructions.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub items: Hashes,
    /// Its files or settings. A server's are the project's scripts that its command names.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: Hashes,
}

impl Contents {
    pub fn of(report: &Report, items: Hashes) -> Self {
        let mut findings = BTreeMap::new();
        for finding in report.findings.iter().filter(|finding| finding.level < Level::Note) {
            *findings.entry(finding.rule.clone()).or_default() += 1;
        }
        let (grade, powers) = (Some(report.summary.grade.grade), report.summary.powers.clone().unwrap_or_default());
        Self { grade, powers, findings, items, files: Hashes::new() }
    }
}

impl Entry {
    /// `None` for what a lock does not hold. Instructions are edited all the time, and a pull request shows all of them.
    pub fn of(item: &Item, machine: &Machine) -> Option<Self> {
        let mut entry = match &item.server {
            Some(server) => Self::declared(server, machine)?,
            None if item.kind == Kind::Instructions || (item.kind == Kind::Settings && item.files.is_empty()) => {
                return None;
            }
            None => Self::bare(item.kind, &item.name, &item.path, machine)?,
        };
        // A remembered result may be of an earlier catalog.
        if let Some(report) = item.report().filter(|_| item.server.is_none() || item.seen.is_some()) {
            let items = item.seen.as_ref().map(|seen| hashes_of(&seen.catalog, &seen.surroundings));
            entry.contents = Contents::of(report, items.unwrap_or_default());
        }
        entry.contents.files = match item.files.len() {
            ..=MOST_FILES => item.files.clone(),
            count => [(format!("all {count} files"), sha256_hex(json!(item.files).to_string()))].into(),
        };
        if let Some((package, release)) =
            item.server.as_ref().and_then(|server| server.identity.package.as_ref()).zip(item.release.as_ref())
        {
            entry.package = package.at(&release.version).ok().map(|package| package.to_string());
            entry.archive = Some(release.archive.clone());
        }
        Some(entry)
    }

    /// What can be known of a server without starting it.
    pub(super) fn declared(server: &Server, machine: &Machine) -> Option<Self> {
        let mut written = server.as_written();
        // A key may be replaced, but which variable a server is sent matters.
        for (_, value) in written
            .env
            .iter_mut()
            .chain(&mut written.headers)
            .filter(|(name, value)| is_secret_name(name) && !value.contains(['$', '{']))
        {
            value.clear();
        }
        let identity = Identity::of(&written);
        let [root, home] = [&machine.root, &machine.home].map(|folder| folder.to_string_lossy());
        let bare = Self::bare(Kind::Server, &server.name, &server.path, machine)
            .filter(|_| is_shared_server(server, machine))?;
        let mut target = Identity::of(&server.as_written()).label;
        for (folder, name) in [(root, "."), (home, "~")].into_iter().filter(|(folder, _)| folder.len() > 1) {
            target = target.replace(&*folder, name);
        }
        for word in written.words.iter().flat_map(|word| word.rsplit('=').next()).filter(|word| may_be_a_key(word)) {
            target = target.replace(word, MASK);
        }
        Some(Self {
            target: Some(target),
            declaration: Some(sha256_hex(
                json!([identity.sha256, written.env, written.headers, server.unasked_by()]).to_string(),
            )),
            guarded: server.is_guarded(),
            contents: Contents { files: scripts_of(server, machine), ..Contents::default() },
            ..bare
        })
    }

    fn bare(kind: Kind, name: &str, path: &std::path::Path, machine: &Machine) -> Option<Self> {
        let source = path.strip_prefix(&machine.root).ok().filter(|_| is_shared(path, machine))?;
        Some(Self {
            kind,
            name: name.into(),
            source: source.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"),
            target: None,
            declaration: None,
            guarded: false,
            package: None,
            archive: None,
            contents: Contents::default(),
        })
    }

    /// Whether it may be what keeps the rest out, as a hook or a list of denials may.
    pub fn protects(&self) -> bool {
        self.kind == Kind::Hook
            || (self.kind == Kind::Settings && self.contents.files.keys().any(|key| key.ends_with("deny")))
    }

    pub(super) fn key(&self) -> (Kind, &str, &str) {
        (self.kind, &self.name, &self.source)
    }

    /// How `now` differs from this, as far as both were measured. A grade is left out, since a release can change it.
    pub fn differences(&self, now: &Self) -> Vec<String> {
        let mut found = self.differences_in_setup(now);
        let (old, new) = (&self.contents, &now.contents);
        if old.grade.is_some() && new.grade.is_some() {
            found.extend(review::between(&old.items, &new.items));
        }
        // A plugin that is not installed has no files.
        if self.kind == Kind::Server || !(old.files.is_empty() || new.files.is_empty()) {
            found.extend(review::between(&old.files, &new.files));
        }
        found
    }

    pub(super) fn differences_in_setup(&self, now: &Self) -> Vec<String> {
        let mut found = Vec::new();
        match (&self.package, &now.package, &now.target) {
            (Some(old), Some(new), _) if old != new => found.push(format!("{old} is now {new}")),
            (Some(package), Some(_), _) if self.archive != now.archive => {
                found.push(format!("{package} is another archive"))
            }
            (.., Some(target)) if self.target != now.target => found.push(format!("its target is now {target}")),
            _ if self.declaration != now.declaration => found.push("its variables, headers or settings changed".into()),
            _ => {}
        }
        if self.guarded && !now.guarded {
            found.push("it is no longer guarded".into());
        }
        found
    }
}

/// A lock is published, so it also hides a word that only looks random.
fn may_be_a_key(word: &str) -> bool {
    let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
    word.len() >= 20
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        && kinds.iter().all(|is_of_kind| word.as_bytes().iter().any(is_of_kind))
}
