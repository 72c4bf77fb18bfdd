//! Collects the places where a harness declares its servers.

use std::path::{Path, PathBuf};

use crate::{Harness, Machine, Scope};

/// The key under which most harnesses keep them.
pub const SERVERS: &str = "mcpServers";

#[derive(Clone)]
pub struct Location {
    pub scope: Scope,
    pub path: PathBuf,
    /// The keys that lead to the servers.
    pub keys: Vec<String>,
    /// What `${workspaceFolder}` and its like stand for.
    pub folder: PathBuf,
    /// The harness keeps its own state there too, so it may be large.
    pub is_state: bool,
}

pub struct Finder<'a> {
    pub machine: &'a Machine,
    found: Vec<Location>,
}

/// The one that wins comes first.
pub fn of(harness: Harness, machine: &Machine) -> Vec<Location> {
    let mut finder = Finder { machine, found: Vec::new() };
    (harness.profile().locate)(&mut finder);
    finder.found
}

impl Location {
    /// `keys` has a dot between each key and the next.
    pub fn new(scope: Scope, path: PathBuf, keys: &str, folder: &Path) -> Self {
        let keys = keys.split_terminator('.').map(Into::into).collect();
        Self { scope, path, keys, folder: folder.into(), is_state: false }
    }
}

impl Finder<'_> {
    pub fn project(&mut self, names: &[&str], keys: &str) {
        for folder in self.machine.project_folders() {
            self.found.extend(names.iter().map(|name| Location::new(Scope::Project, folder.join(name), keys, folder)));
        }
    }

    pub fn user(&mut self, path: PathBuf, keys: &str) {
        self.add(Scope::User, path, keys);
    }

    pub fn add(&mut self, scope: Scope, path: PathBuf, keys: &str) -> &mut Location {
        self.found.push_mut(Location::new(scope, path, keys, &self.machine.root))
    }
}
