//! One thing that a harness would load, and what was found.

use std::path::{Path, PathBuf};

use doorman_api::{Finding, Level, Release, Report, Waived};
use doorman_guard::{Hashes, Surroundings};
use doorman_harness::{Machine, Server, loaded::Kind};
use doorman_tape::{Waiver, catalog::Catalog};

use super::Check;
use crate::memory::Measured;

const DOWNLOAD: &str = "running-download";

#[derive(Clone)]
pub struct Item {
    pub kind: Kind,
    pub name: String,
    /// The file that declares it, or its own file or folder.
    pub path: PathBuf,
    /// The same, as a person would write it here.
    pub source: String,
    pub server: Option<Server>,
    pub outcome: Outcome,
    /// Findings about how it is set up. They change no grade.
    pub setup: Vec<Finding>,
    pub waived: Vec<Waived>,
    /// The hash of each file or setting that it is made of.
    pub files: Hashes,
    /// What a server showed in this very scan.
    pub seen: Option<Seen>,
    /// The package's release that the sandbox installed.
    pub release: Option<Release>,
}

#[derive(Clone)]
pub struct Seen {
    pub catalog: Catalog,
    pub surroundings: Surroundings,
}

#[derive(Clone)]
pub enum Outcome {
    /// `key` is what it is to be remembered by, if it is new.
    Graded {
        measured: Box<Measured>,
        key: Option<String>,
    },
    /// It was left alone on purpose. `command` would measure it.
    Left {
        reason: String,
        command: Option<String>,
    },
    Denied {
        is_enforced: bool,
    },
    Failed {
        reason: String,
        detail: Option<String>,
        command: Option<String>,
    },
    /// Settings are checked, and get no grade.
    Checked,
}

impl Outcome {
    pub(super) fn failed(reason: String) -> Self {
        Self::Failed { reason, detail: None, command: None }
    }

    pub fn failure(&self) -> Option<&String> {
        if let Self::Failed { reason, .. } = self { Some(reason) } else { None }
    }
}

impl Item {
    pub(super) fn new(kind: Kind, name: &str, path: &Path, outcome: Outcome, machine: &Machine) -> Self {
        Self {
            kind,
            name: name.into(),
            path: path.into(),
            source: machine.shown(path),
            server: None,
            outcome,
            setup: Vec::new(),
            waived: Vec::new(),
            files: Hashes::new(),
            seen: None,
            release: None,
        }
    }

    pub fn measured(&self) -> Option<&Measured> {
        if let Outcome::Graded { measured, .. } = &self.outcome { Some(measured) } else { None }
    }

    pub fn report(&self) -> Option<&Report> {
        self.measured().map(|measured| &measured.report)
    }

    pub fn has_failed(&self) -> bool {
        self.measured().is_some_and(Measured::has_failed)
    }

    pub fn has_a_hard_fail(&self) -> bool {
        self.report().is_some_and(|report| report.summary.grade.hard_fail.is_some())
    }

    /// Its audit's and its setup's, the worst first.
    pub fn findings(&self) -> Vec<&Finding> {
        let mut all: Vec<_> =
            self.setup.iter().chain(self.report().iter().flat_map(|report| &report.findings)).collect();
        all.sort_by_key(|finding| finding.level);
        all
    }

    /// The findings that concern its user. The rest are about quality, and are for its author.
    pub fn concerns(&self) -> Vec<&Finding> {
        let mut all = self.findings();
        all.retain(|finding| {
            finding.level <= Level::Suspect
                || (finding.level < Level::Note && Check::find(&finding.rule).is_some())
                || (self.kind == Kind::Hook && finding.rule == DOWNLOAD)
        });
        all
    }

    /// What a waiver may call it.
    pub(super) fn names(&self) -> Vec<&str> {
        [&self.name, &self.source]
            .into_iter()
            .chain(self.server.iter().map(|server| &server.identity.label))
            .map(String::as_str)
            .collect()
    }

    pub(super) fn waive(&mut self, waivers: &[Waiver]) {
        for finding in std::mem::take(&mut self.setup) {
            match waivers.iter().find(|waiver| waiver.names(&finding.rule, finding.item.as_deref())) {
                Some(waiver) => self.waived.push(Waived { finding, because: waiver.reason.clone() }),
                None => self.setup.push(finding),
            }
        }
    }

    /// The lower, the sooner a person should look.
    pub(super) fn urgency(&self) -> (bool, bool, Level, bool) {
        let worst = self.concerns().first().map_or(Level::Note, |finding| finding.level);
        let worst = if self.outcome.failure().is_some() { worst.min(Level::Error) } else { worst };
        (!self.has_a_hard_fail(), !self.has_failed(), worst, self.measured().is_some())
    }

    pub(super) fn news(&self) -> Option<(&str, &Measured)> {
        if let Outcome::Graded { measured, key: Some(key) } = &self.outcome { Some((key, measured)) } else { None }
    }
}
