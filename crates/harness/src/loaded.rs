//! What the harnesses load beside servers: skills, agents, commands, plugins, instructions and settings.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
};

use doorman_files::{self as files, Problem};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::{Harness, Machine, machine::resolved};

const DEEPEST_IN_FOLDER: usize = 4;
const DEEPEST_IN_PROJECT: usize = 6;
/// They hold what was installed or built, and no instructions of the project's own.
const NOT_SOURCE: [&str; 7] = ["node_modules", "target", "vendor", "venv", "dist", "build", "__pycache__"];
/// Instructions that a harness reads once its agent works in their folder.
const NESTED_INSTRUCTIONS: [&str; 4] = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md"];
const NESTED_SKILLS: &str = ".claude/skills";
const TEXT_ENDINGS: [&str; 6] = ["md", "mdc", "txt", "toml", "yml", "yaml"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Server,
    Plugin,
    Skill,
    Agent,
    Command,
    /// The commands that one file has a harness run by itself.
    Hook,
    Instructions,
    Settings,
}

#[derive(Debug, Clone)]
pub struct Loaded {
    pub kind: Kind,
    pub name: String,
    /// The first that was found to load it.
    pub harness: Harness,
    /// A folder for a skill or a plugin, and otherwise a file. `None` for a plugin that is not installed.
    pub path: Option<PathBuf>,
    /// The same, but for a plugin that a project's settings enable.
    pub source: PathBuf,
}

#[derive(Default)]
pub struct Everything {
    pub loaded: Vec<Loaded>,
    pub problems: Vec<Problem>,
}

/// Collects what one harness after another would load. Each list of names has a space between them.
pub struct Loader<'a> {
    pub machine: &'a Machine,
    harness: Harness,
    found: Everything,
    /// Harnesses share folders, and people link them to each other. With its place in `found`.
    seen: HashMap<(Kind, PathBuf), usize>,
}

pub fn everything(machine: &Machine) -> Everything {
    let mut loader = Loader { machine, harness: Harness::Codex, found: Everything::default(), seen: HashMap::new() };
    for &harness in Harness::ALL {
        loader.harness = harness;
        (harness.profile().load)(&mut loader);
    }
    loader.in_subfolders();
    loader.found
}

impl Loader<'_> {
    pub fn project(&mut self, kind: Kind, names: &str) {
        for folder in self.machine.project_folders() {
            self.under(folder, kind, names);
        }
    }

    /// In the project's folder of this name, and in the user's own.
    pub fn both(&mut self, in_project: &str, own: &Path, kind: Kind, names: &str) {
        for folder in self.machine.project_folders() {
            self.under(&folder.join(in_project), kind, names);
        }
        self.under(own, kind, names);
    }

    /// Each name is a file, or a folder of such things.
    pub fn under(&mut self, folder: &Path, kind: Kind, names: &str) {
        for name in names.split(' ') {
            self.at(&folder.join(name), kind);
        }
    }

    pub fn at(&mut self, place: &Path, kind: Kind) {
        if !place.is_dir() {
            if place.symlink_metadata().is_ok() && kind != Kind::Skill {
                self.add(kind, name_of(place, kind), place);
            }
            return;
        }
        let walk = WalkDir::new(place).min_depth(1).max_depth(DEEPEST_IN_FOLDER).follow_links(true);
        let mut entries = walk.sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != ".git");
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                // A harness passes over a link that leads nowhere, or in a circle.
                Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
                Err(error) => {
                    let path = error.path().unwrap_or(place).to_owned();
                    let cause = error.into_io_error().map_or(std::io::ErrorKind::Other, |error| error.kind());
                    self.found.problems.push(Problem::new(&path, format_args!("cannot read it: {cause}")));
                    continue;
                }
            };
            if is_one(&entry, kind) {
                self.add(kind, name_of(entry.path(), kind), entry.path());
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
            }
        }
    }

    /// `folder` is `None` if it is not installed.
    pub fn plugin(&mut self, name: &str, folder: Option<&Path>, enabled_in: &Path) {
        let source = folder.filter(|_| !self.machine.is_in_project(enabled_in)).unwrap_or(enabled_in).into();
        let (kind, harness, path) = (Kind::Plugin, self.harness, folder.map(Into::into));
        self.found.loaded.push(Loaded { kind, name: name.into(), harness, path, source });
    }

    pub fn problem(&mut self, problem: Problem) {
        self.found.problems.push(problem);
    }

    fn add(&mut self, kind: Kind, name: String, path: &Path) {
        let (real, all) = (resolved(path).unwrap_or_else(|| path.into()), &mut self.found.loaded);
        let loaded = Loaded { kind, name, harness: self.harness, path: Some(path.into()), source: path.into() };
        let place = *self.seen.entry((kind, real)).or_insert(all.len());
        match all.get_mut(place) {
            None => all.push(loaded),
            // A user's link to the project's own must not take it out of the lock.
            Some(first) if !self.machine.is_in_project(&first.source) && self.machine.is_in_project(path) => {
                *first = loaded
            }
            Some(_) => {}
        }
    }

    fn in_subfolders(&mut self) {
        let root = &self.machine.root;
        if !self.machine.is_in_project(root) {
            return;
        }
        let is_source = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || NOT_SOURCE.contains(&&*name))
        };
        let walk = WalkDir::new(root).max_depth(DEEPEST_IN_PROJECT).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(is_source).flatten() {
            if entry.file_type().is_dir() {
                self.at(&entry.path().join(NESTED_SKILLS), Kind::Skill);
            } else if NESTED_INSTRUCTIONS.iter().any(|name| entry.file_name() == *name) && entry.path().is_file() {
                self.add(Kind::Instructions, name_of(entry.path(), Kind::Instructions), entry.path());
            }
        }
    }
}

fn is_one(entry: &DirEntry, kind: Kind) -> bool {
    let has_ending = |endings: &[&str]| {
        let ending = entry.path().extension().unwrap_or_default();
        entry.file_type().is_file() && endings.iter().any(|known| ending.eq_ignore_ascii_case(known))
    };
    match kind {
        Kind::Skill => {
            let is_skill_file =
                |path: &PathBuf| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
            entry.file_type().is_dir() && files::children(entry.path()).iter().any(is_skill_file)
        }
        Kind::Plugin => entry.file_type().is_dir(),
        Kind::Hook => entry.file_type().is_file(),
        Kind::Settings => has_ending(&["json"]),
        _ => has_ending(&TEXT_ENDINGS),
    }
}

fn name_of(path: &Path, kind: Kind) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match kind {
        Kind::Agent | Kind::Command => name.split('.').find(|part| !part.is_empty()).unwrap_or_default().into(),
        _ => name.into(),
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
