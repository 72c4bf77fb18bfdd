//! Holds a command and all that it starts to limits. This program is started twice more for it: once to watch, and
//! once to give up rights and become the command.

#[cfg(target_os = "linux")]
mod entry;
#[cfg(target_os = "linux")]
mod filters;
#[cfg(target_os = "linux")]
mod usage;
#[cfg(target_os = "linux")]
mod warden;

use std::{fmt, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

/// The hidden first arguments of the two stages.
const WATCH: &str = "confine";
#[cfg(target_os = "linux")]
const ENTER: &str = "confine-enter";
/// It still names this program after an upgrade has replaced its file.
const THIS_PROGRAM: &str = "/proc/self/exe";

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub time: Duration,
    pub memory_bytes: u64,
    /// Processes and threads together.
    pub tasks: u64,
    /// How much it may add to its folders.
    pub disk_bytes: u64,
}

/// The limit that ended a command.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Excess {
    Time,
    Memory,
    Tasks,
    Disk,
}

#[derive(Serialize, Deserialize)]
pub struct Confinement {
    pub limits: Limits,
    /// Their growth counts against the limit on disk.
    pub writable: Vec<PathBuf>,
    /// The variables that the command keeps. `None` is all of them.
    pub variables: Option<Vec<String>>,
    pub walls: Walls,
}

#[derive(Serialize, Deserialize)]
pub enum Walls {
    /// For a package manager. It has the user's rights, but can start no other program, so nothing that it fetches runs.
    NoOtherProgram,
    /// The command is `bwrap`, and is handed a filter on system calls.
    Bubblewrap,
    Landlock {
        readable: Vec<PathBuf>,
        folder: PathBuf,
    },
}

impl Confinement {
    /// The command line that runs these words confined. It must lead a process group, as a [`crate::Tree`] does.
    pub fn around(&self, words: &[String]) -> Vec<String> {
        let plan = serde_json::to_string(self).unwrap_or_default();
        [&[THIS_PROGRAM.into(), WATCH.into(), plan], words].concat()
    }
}

/// A program that confines commands calls this first. It returns unless the program was started as one of the stages.
pub fn take_over_if_asked() {
    #[cfg(target_os = "linux")]
    if let Some(stage) = std::env::args_os().nth(1).filter(|stage| stage == WATCH || stage == ENTER) {
        let words: Vec<_> = std::env::args().skip(2).collect();
        let run = || {
            let (plan, command) = words.split_first().ok_or_else(|| anyhow::anyhow!("there is no plan"))?;
            let confinement = serde_json::from_str(plan)?;
            if stage == WATCH { warden::watch(&confinement, &words) } else { entry::enter(&confinement, command) }
        };
        std::process::exit(run().unwrap_or_else(|error| {
            eprintln!("{error:#}");
            crate::NOT_STARTED
        }));
    }
}

impl Excess {
    /// The limit that the end of a confined command's output names.
    pub fn named_in(output: &str) -> Option<Self> {
        [Self::Time, Self::Memory, Self::Tasks, Self::Disk]
            .into_iter()
            .find(|limit| output.contains(&limit.to_string()))
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = match self {
            Self::Time => "time",
            Self::Memory => "memory",
            Self::Tasks => "processes",
            Self::Disk => "disk",
        };
        write!(formatter, "it was stopped at the sandbox's limit on {limit}")
    }
}
