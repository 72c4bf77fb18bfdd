//! Which agents have been given a flagged result.
//!
//! A hook is told its session. A guard is not, so its mark holds for all that its harness starts, while it runs.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use doorman_files::{self as files, Problem};
use doorman_harness::Machine;
use doorman_tape::sha256_hex;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

const OF_A_GUARD: &str = "guard-";
const MOST_SESSIONS: usize = 1000;
const MOST_ANCESTORS: usize = 32;

/// They only start what a harness asked for.
const SHELLS: [&str; 8] = ["sh", "bash", "dash", "zsh", "bash.exe", "cmd.exe", "powershell.exe", "pwsh.exe"];

/// One flagged result. A later one in the same session takes its file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    path: PathBuf,
    /// Names the tool whose result it was.
    pub(crate) source: String,
    at: Option<Timestamp>,
}

impl Mark {
    /// A damaged one holds all the same.
    fn read(path: PathBuf) -> Self {
        let kept = files::read(&path).ok().flatten().and_then(|text| serde_json::from_str::<Self>(&text).ok());
        kept.filter(|kept| kept.path == path).unwrap_or(Self { path, source: "a tool".into(), at: None })
    }

    /// A result that was flagged since stays so.
    pub(crate) fn clear(&self) -> Result<(), Problem> {
        if self.path.exists() && Self::read(self.path.clone()) == *self {
            fs::remove_file(&self.path).map_err(|error| Problem::of_writing(&self.path, error))?;
        }
        Ok(())
    }

    pub(crate) fn is_in(&self, folder: &Path) -> bool {
        self.path.parent().and_then(Path::parent) == Some(folder)
    }
}

pub struct Session {
    /// In the log.
    pub(crate) id: String,
    own: PathBuf,
    guards: PathBuf,
    /// A guard's mark counts for as long as this is locked.
    held: Option<File>,
}

impl Session {
    pub fn of_hook(id: &str, machine: &Machine) -> Self {
        let id = sha256_hex(id)[..16].to_owned();
        let own = crate::folder(machine, "sessions").join(&id);
        Self { id, own, guards: crate::folder(machine, "guards"), held: None }
    }

    pub fn of_guard(machine: &Machine) -> Self {
        let (harness, guards) = (ancestors().next().unwrap_or_default(), crate::folder(machine, "guards"));
        let id = format!("{OF_A_GUARD}{harness}");
        Self { own: guards.join(format!("{id}-{}", std::process::id())), id, guards, held: None }
    }

    /// `source` names the tool whose result it was.
    pub(crate) fn mark(&mut self, source: &str) -> Result<(), Problem> {
        // Others take a guard's mark that nobody holds for a dead one's.
        let _lock = files::lock(&self.guards)?;
        let mark = Mark { path: self.own.clone(), source: source.into(), at: Some(Timestamp::now()) };
        files::overwrite(&self.own, &serde_json::to_string(&mark).unwrap_or_default())?;
        if self.id.starts_with(OF_A_GUARD) {
            let held = File::open(&self.own).and_then(|file| file.lock_shared().map(|()| file));
            self.held = Some(held.map_err(|error| Problem::of_writing(&self.own, error))?);
        } else {
            crate::keep_newest(&self.own.with_file_name(""), MOST_SESSIONS);
        }
        Ok(())
    }

    /// Those that hold here.
    pub(crate) fn marks(&self) -> Vec<Mark> {
        let mut marks = files::children(&self.guards);
        marks.retain(|mark| *mark != self.own && harness_of(mark).is_some());
        if !marks.is_empty() {
            let (_lock, ours) = (files::lock(&self.guards), Vec::from_iter(ancestors()));
            marks.retain(|mark| is_held(mark) && harness_of(mark).is_some_and(|harness| ours.contains(&harness)));
        }
        let may_have_own = self.held.is_some() || !self.id.starts_with(OF_A_GUARD);
        marks.extend((may_have_own && self.own.exists()).then(|| self.own.clone()));
        marks.into_iter().map(Mark::read).collect()
    }
}

fn harness_of(mark: &Path) -> Option<u32> {
    mark.file_name()?.to_str()?.strip_prefix(OF_A_GUARD)?.split('-').next()?.parse().ok()
}

/// One that is not is removed.
fn is_held(mark: &Path) -> bool {
    let is_held = File::open(mark).is_ok_and(|file| file.try_lock().is_err());
    if !is_held {
        let _ = fs::remove_file(mark);
    }
    is_held
}

/// The nearest first, without shells, and without the system's first process, which is everybody's.
pub(crate) fn ancestors() -> impl Iterator<Item = u32> {
    let (mut system, mut next) = (System::new().ok(), sysinfo::get_current_pid().ok());
    let line = std::iter::from_fn(move || {
        let (system, id) = (system.as_mut()?, next?);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, ProcessRefreshKind::nothing());
        let process = system.process(id);
        next = process.and_then(sysinfo::Process::parent);
        Some((id.as_u32(), process.is_some_and(|process| SHELLS.iter().any(|shell| process.name() == *shell))))
    });
    line.skip(1).take(MOST_ANCESTORS).filter(|(id, is_a_shell)| *id > 1 && !is_a_shell).map(|(id, _)| id)
}
