//! The options and the set-up that `scan`, `lock` and `approve` share.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use doorman_audit::package::Sandboxed;
use doorman_harness::{Inventory, Machine};
use doorman_inventory::{
    scan::{Scan, Scanner},
    waivers::Config,
};
use doorman_process::sandbox::{Backend, DEFAULT_IMAGE};

use crate::{console::warn, progress};

/// Many servers start at once, and a launcher may have to download one first.
const DEFAULT_SECONDS: u64 = 30;

#[derive(Args)]
pub struct ScanOptions {
    /// Read waivers from this file [default: doorman.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How long one request to a server may take
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_SECONDS, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
    /// For a repository's packages [default: the first that works]
    #[arg(long)]
    sandbox: Option<Backend>,
}

pub struct Scene {
    pub machine: Machine,
    pub inventory: Inventory,
    pub sandboxed: Sandboxed,
    config: Config,
    time_limit: Duration,
}

impl Default for ScanOptions {
    fn default() -> Self {
        Self { config: None, timeout: DEFAULT_SECONDS, sandbox: None }
    }
}

impl ScanOptions {
    pub fn at(&self, folder: &Path) -> anyhow::Result<Scene> {
        let machine = Machine::at(folder)?;
        Ok(Scene {
            inventory: Inventory::read(&machine),
            sandboxed: Sandboxed::new(self.sandbox, DEFAULT_IMAGE),
            config: Config::load(self.config.as_ref(), &machine.root)?,
            time_limit: Duration::from_secs(self.timeout),
            machine,
        })
    }

    /// A lock is of the whole project, from whichever of its folders it is asked about.
    pub fn at_root_of(&self, folder: &Path) -> anyhow::Result<Scene> {
        self.at(&Machine::at(folder)?.root)
    }
}

impl Scene {
    /// Of everything, or of what has these names.
    pub fn scanner<'a>(&'a self, names: &'a [String]) -> Scanner<'a> {
        Scanner {
            machine: &self.machine,
            inventory: &self.inventory,
            config: &self.config,
            sandboxed: &self.sandboxed,
            time_limit: self.time_limit,
            may_start: true,
            is_for_a_lock: false,
            is_shared_only: false,
            names,
            agreed: Default::default(),
            progress: Default::default(),
        }
    }
}

pub async fn run(scanner: Scanner<'_>) -> Scan {
    let message = || {
        let [ended, all] = scanner.progress.get();
        format!("Audited {ended} of {all}")
    };
    let scan = progress::show_changing(message, scanner.run()).await;
    scan.unsaved.iter().for_each(|problem| warn(format_args!("the results are not remembered: {problem}")));
    scan
}
