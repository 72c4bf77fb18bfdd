//! Every server that the harnesses are configured with.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use doorman_files::Problem;
use serde_json::Value;

use crate::{
    Harness, Identity, Launch, Machine, Scope, document,
    document::{member, members},
    entry::is_entry,
    guard_line, locations,
    locations::Location,
    state,
    variables::{Filling, Variables},
};

#[derive(Debug, Clone)]
pub struct Server {
    pub name: String,
    pub harness: Harness,
    pub scope: Scope,
    pub path: PathBuf,
    /// The keys that lead to its entry in that file.
    pub keys: Vec<String>,
    /// With secrets filled in, and with the guard if it has one.
    pub launch: Launch,
    /// The same, without the guard.
    pub inner: Launch,
    pub identity: Identity,
    /// For a command that a project declares. `npm run mcp` is another program in each.
    pub project: Option<PathBuf>,
    /// The harness does not load it.
    pub is_off: bool,
    /// Another declaration of the name wins.
    pub is_shadowed: bool,
    /// A file or entry that would win over this one, and could not be read.
    pub doubt: Option<Problem>,
    /// With what it takes from wider files, in a harness that merges them.
    pub(crate) entry: Value,
    /// What its relative paths start from.
    pub workspace: PathBuf,
    plugin: PathBuf,
}

#[derive(Default)]
pub struct Inventory {
    /// For each harness, the declaration that wins comes first.
    pub servers: Vec<Server>,
    pub problems: Vec<Problem>,
    /// The harnesses that have any file of servers here.
    pub harnesses: Vec<Harness>,
    /// Every such file that was looked for.
    pub files: Vec<PathBuf>,
}

/// An entry before it is read, or a file that could not be.
pub(crate) type Found = Result<Declared, Problem>;

pub(crate) struct Declared {
    pub name: String,
    pub entry: Value,
    pub location: Location,
    pub plugin: PathBuf,
    pub is_off: bool,
    /// It is under another key than its harness documents.
    pub is_misplaced: bool,
}

impl Declared {
    pub fn new(name: &str, entry: &Value, location: &Location) -> Self {
        let (plugin, location) = (location.path.with_file_name(""), location.clone());
        Self { name: name.into(), entry: entry.clone(), location, plugin, is_off: false, is_misplaced: false }
    }
}

impl Server {
    pub fn is_guarded(&self) -> bool {
        self.launch != self.inner
    }

    /// Whether a repository wrote its entry.
    pub fn is_from_project(&self, machine: &Machine) -> bool {
        match self.scope {
            Scope::Project => self.workspace != machine.home,
            Scope::Agent => !self.path.starts_with(machine.claude_folder()),
            _ => false,
        }
    }

    /// The same declaration, where the harness fills in its URL or its words otherwise than can be seen from here.
    pub fn with_target(&self, target: &Launch, machine: &Machine) -> Self {
        let with_it = |launch: Launch| {
            let urls = target.urls.iter().chain(launch.urls.iter().skip(target.urls.len())).cloned().collect();
            let words = if target.words.is_empty() { launch.words.clone() } else { target.words.clone() };
            guard_line::unguarded(Launch { transport: target.transport, urls, words, ..launch })
        };
        let public = self.read(&self.entry, Filling::Public, machine).unwrap_or_default();
        Self { identity: Identity::of(&with_it(public)), inner: with_it(self.launch.clone()), ..self.clone() }
    }

    /// Reads an entry as if it stood in this one's place.
    pub(crate) fn read(&self, entry: &Value, filling: Filling, machine: &Machine) -> Result<Launch, &'static str> {
        Variables { harness: self.harness, machine, workspace: &self.workspace, plugin: &self.plugin, filling }
            .read(entry)
    }

    pub fn is_in_use(&self) -> bool {
        !self.is_off && !self.is_shadowed
    }
}

impl Inventory {
    pub fn read(machine: &Machine) -> Self {
        Self::gather(machine, Harness::ALL, None, &|_| true, None)
    }

    /// Reads only the files of that scope, and the entries with those names, since the gate has little time.
    pub fn read_some(
        machine: &Machine,
        harnesses: &[Harness],
        scope: Option<Scope>,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Self {
        Self::gather(machine, harnesses, scope, is_wanted, Some(&machine.doorman_folder().join("offsets")))
    }

    fn gather(
        machine: &Machine,
        harnesses: &[Harness],
        scope: Option<Scope>,
        is_wanted: &dyn Fn(&str) -> bool,
        notes: Option<&Path>,
    ) -> Self {
        let mut inventory = Self::default();
        let includes = |other: Scope| scope.is_none_or(|scope| scope == other);
        for &harness in harnesses {
            let locations: Vec<_> =
                locations::of(harness, machine).into_iter().filter(|location| includes(location.scope)).collect();
            if locations.iter().any(|location| location.path.is_file()) {
                inventory.harnesses.push(harness);
            }
            inventory.files.extend(locations.iter().map(|location| location.path.clone()));
            let mut found = in_files(harness, machine, locations, is_wanted, notes);
            for scope in [Scope::Plugin, Scope::Agent].into_iter().filter(|scope| includes(*scope)) {
                found.extend((harness.profile().declared_elsewhere)(machine, scope));
            }
            found.retain(|found| found.as_ref().map_or(true, |declared| is_wanted(&declared.name)));
            if harness.profile().merges_layers {
                merge_layers(&mut found);
            }
            inventory.add(harness, machine, found);
        }
        inventory
    }

    pub fn in_use(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(|server| server.is_in_use())
    }

    fn add(&mut self, harness: Harness, machine: &Machine, found: Vec<Found>) {
        // Each problem, with the entry that it is in unless it is the whole file's.
        let (mut broken, mut taken) = (Vec::<(Option<String>, Problem)>::new(), HashSet::new());
        for found in found {
            let Declared { name, entry, location, plugin, is_off, .. } = match found {
                Ok(declared) => declared,
                Err(problem) => {
                    self.problems.push(problem.clone());
                    broken.push((None, problem));
                    continue;
                }
            };
            let read = |filling| {
                let variables = Variables { harness, machine, workspace: &location.folder, plugin: &plugin, filling };
                variables.read(&entry)
            };
            match read(Filling::WithSecrets).and_then(|launch| Ok((launch, read(Filling::Public)?))) {
                Ok((launch, public)) => {
                    let inner = guard_line::unguarded(launch.clone());
                    let is_of_project =
                        inner.url().is_none() && matches!(location.scope, Scope::Local | Scope::Project | Scope::Agent);
                    let competes = |problem: &&Problem| match location.scope {
                        Scope::Plugin if harness.profile().reports_scope => problem.path.starts_with(&plugin),
                        _ if harness.profile().reports_scope => problem.path.file_name() == location.path.file_name(),
                        _ => true,
                    };
                    let earlier = broken.iter().filter(|(entry, _)| entry.as_ref().is_none_or(|entry| *entry == name));
                    self.servers.push(Server {
                        identity: Identity::of(&guard_line::unguarded(public)),
                        project: is_of_project.then(|| machine.repository().unwrap_or(&location.folder).into()),
                        // An agent's own server runs beside any other of its name.
                        is_shadowed: (!is_off || harness.profile().merges_layers)
                            && location.scope != Scope::Agent
                            && !taken.insert(name.clone()),
                        doubt: earlier.map(|(_, problem)| problem).find(competes).cloned(),
                        keys: [location.keys, vec![name.clone()]].concat(),
                        scope: location.scope,
                        path: location.path,
                        name,
                        harness,
                        launch,
                        inner,
                        is_off,
                        entry,
                        workspace: location.folder,
                        plugin,
                    });
                }
                Err(_) if is_off => {}
                Err(message) => {
                    let problem = Problem::new(&location.path, format_args!("the server `{name}`: {message}"));
                    self.problems.push(problem.clone());
                    broken.push((Some(name), problem));
                }
            }
        }
    }
}

fn in_files(
    harness: Harness,
    machine: &Machine,
    locations: Vec<Location>,
    is_wanted: &dyn Fn(&str) -> bool,
    notes: Option<&Path>,
) -> Vec<Found> {
    // Claude Code's state file serves several locations, and is large.
    let mut documents = HashMap::new();
    for Location { path, is_state, .. } in &locations {
        documents.entry(path.clone()).or_insert_with(|| {
            let keys = locations.iter().filter(|location| location.path == *path).map(|location| &location.keys);
            let keys: Vec<Vec<_>> = keys.map(|keys| keys.iter().map(String::as_str).collect()).collect();
            if *is_state {
                state::read(path, &keys.iter().map(Vec::as_slice).collect::<Vec<_>>(), is_wanted, notes)
            } else {
                document::read(path)
            }
        });
    }
    let mut found = Vec::new();
    for location in locations {
        match documents.get_mut(&location.path) {
            Some(Ok(root)) => found.extend(in_document(harness, machine, root, location, is_wanted)),
            Some(broken) => found.extend(std::mem::replace(broken, Ok(Value::Null)).err().map(Err)),
            None => {}
        }
    }
    found
}

fn in_document(
    harness: Harness,
    machine: &Machine,
    root: &Value,
    mut location: Location,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Vec<Found> {
    let exact = location.keys.iter().fold(root, |value, key| &value[key]);
    let mut servers = exact;
    if exact.is_null() {
        // People copy entries between harnesses with the wrong key around them, or none.
        let lookup = |keys: &[&str]| keys.iter().fold(root, |value, key| member(value, key));
        let own: Vec<_> = location.keys.iter().map(String::as_str).collect();
        let is_for_servers_alone =
            location.path.file_name().is_some_and(|name| name.to_string_lossy().ends_with("mcp.json"));
        let others: &[&[&str]] =
            if is_for_servers_alone { &[&["mcpServers"], &["servers"], &[]] } else { &[&["mcp.servers"]] };
        let Some(keys) = [&own[..]]
            .iter()
            .chain(others)
            .copied()
            .find(|keys| members(lookup(keys)).any(|(_, entry)| is_entry(entry)))
        else {
            return Vec::new();
        };
        servers = lookup(keys);
        location.keys = keys.iter().map(|key| (*key).to_owned()).collect();
    } else if !exact.is_object() {
        return vec![Err(Problem::new(
            &location.path,
            format_args!("`{}` must be an object", location.keys.join(".")),
        ))];
    }
    let declared = |(name, entry): (&String, &Value)| {
        let declared = Declared { is_misplaced: exact.is_null(), ..Declared::new(name, entry, &location) };
        Ok(Declared { is_off: (harness.profile().is_off)(&declared, machine), ..declared })
    };
    members(servers).filter(|(name, _)| is_wanted(name)).map(declared).collect()
}

/// In these harnesses a nearer file changes single keys of a wider file's entry.
fn merge_layers(found: &mut [Found]) {
    fn fill(nearer: &mut Value, wider: &Value) {
        if let Value::Object(own) = nearer {
            for (key, value) in members(wider) {
                fill(own.entry(key).or_insert_with(|| value.clone()), value);
            }
        }
    }
    let mut wider: HashMap<String, Value> = HashMap::new();
    for declared in found.iter_mut().rev().flatten() {
        if let Some(wider) = wider.get(&declared.name) {
            fill(&mut declared.entry, wider);
        }
        declared.is_off = declared.entry["enabled"] == false;
        wider.insert(declared.name.clone(), declared.entry.clone());
    }
}
