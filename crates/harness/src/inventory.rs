//! Every server that the harnesses are configured with.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use doorman_files::Problem;
use serde_json::Value;

use crate::{
    Harness, Identity, Launch, Machine, Scope, document,
    document::{elements, member, members},
    entry::{is_entry, is_switched_off},
    front_matter, locations,
    locations::Location,
    plugins,
    variables::Variables,
    wrapping,
};

#[derive(Debug, Clone)]
pub struct Server {
    pub name: String,
    pub harness: Harness,
    pub scope: Scope,
    pub path: PathBuf,
    /// The keys that lead to its entry in that file.
    pub keys: Vec<String>,
    /// As the harness starts it: secrets filled in, and with the guard if it has one.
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
}

#[derive(Default)]
pub struct Inventory {
    /// For each harness, the declaration that wins comes first.
    pub servers: Vec<Server>,
    pub problems: Vec<Problem>,
    /// The harnesses that have any file of servers here.
    pub harnesses: Vec<Harness>,
}

/// An entry before it is read, or a file that could not be.
type Found = Result<Declared, Problem>;

struct Declared {
    name: String,
    entry: Value,
    location: Location,
    plugin: PathBuf,
    is_off: bool,
}

impl Server {
    pub fn is_guarded(&self) -> bool {
        self.launch != self.inner
    }

    pub fn pin_key(&self, machine: &Machine) -> String {
        let name = if self.is_guarded() { wrapping::guard_name(&self.launch) } else { Some(self.name.as_str()) };
        Identity::pin_key(&self.inner, name, machine)
    }

    pub fn is_in_use(&self) -> bool {
        !self.is_off && !self.is_shadowed
    }
}

impl Inventory {
    pub fn read(machine: &Machine) -> Self {
        Self::read_some(machine, &Harness::ALL, None, &|_| true)
    }

    /// Reads only the files of that scope, and the entries with those names, since the gate has little time.
    pub fn read_some(
        machine: &Machine,
        harnesses: &[Harness],
        scope: Option<Scope>,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Self {
        let mut inventory = Self::default();
        let includes = |other: Scope| scope.is_none_or(|scope| scope == other);
        for &harness in harnesses {
            let locations: Vec<_> =
                locations::of(harness, machine).into_iter().filter(|location| includes(location.scope)).collect();
            inventory.harnesses.extend(locations.iter().any(|location| location.path.is_file()).then_some(harness));
            let mut found = in_files(harness, machine, locations, is_wanted);
            if harness == Harness::ClaudeCode && includes(Scope::Plugin) {
                found.extend(in_plugins(machine));
            }
            if harness == Harness::ClaudeCode && includes(Scope::Agent) {
                found.extend(in_agents(machine));
            }
            found.retain(|found| found.as_ref().map_or(true, |declared| is_wanted(&declared.name)));
            if matches!(harness, Harness::Codex | Harness::Opencode) {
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
            let Declared { name, entry, location, plugin, is_off } = match found {
                Ok(declared) => declared,
                Err(problem) => {
                    self.problems.push(problem.clone());
                    broken.push((None, problem));
                    continue;
                }
            };
            let read = |with_secrets| {
                let variables =
                    Variables { harness, machine, workspace: &location.folder, plugin: &plugin, with_secrets };
                Launch::read(&entry, &|text| variables.expand(text))
            };
            match read(true).and_then(|launch| Ok((launch, read(false)?))) {
                Ok((launch, public)) => {
                    let inner = wrapping::unwrapped(&launch);
                    let is_of_project =
                        inner.url().is_none() && matches!(location.scope, Scope::Local | Scope::Project | Scope::Agent);
                    let competes = |problem: &&Problem| match (harness, location.scope) {
                        (_, Scope::Plugin) => problem.path.starts_with(&plugin),
                        // Claude Code tells its hook the scope, so the others cannot be mistaken for it.
                        (Harness::ClaudeCode, _) => problem.path.file_name() == location.path.file_name(),
                        _ => true,
                    };
                    let earlier = broken.iter().filter(|(entry, _)| entry.as_ref().is_none_or(|entry| *entry == name));
                    self.servers.push(Server {
                        identity: Identity::of(&wrapping::unwrapped(&public)),
                        project: is_of_project.then(|| machine.repository().unwrap_or(&location.folder).into()),
                        // An agent's own server runs beside any other of its name.
                        is_shadowed: !is_off && location.scope != Scope::Agent && !taken.insert(name.clone()),
                        doubt: earlier.map(|(_, problem)| problem).find(competes).cloned(),
                        keys: [location.keys, vec![name.clone()]].concat(),
                        scope: location.scope,
                        path: location.path,
                        name,
                        harness,
                        launch,
                        inner,
                        is_off,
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
) -> Vec<Found> {
    // Claude Code's state file serves several locations, and is large.
    let mut documents = HashMap::new();
    for Location { path, .. } in &locations {
        documents.entry(path.clone()).or_insert_with(|| {
            let keys = locations.iter().filter(|location| location.path == *path).map(|location| &location.keys);
            let keys: Vec<Vec<_>> = keys.map(|keys| keys.iter().map(String::as_str).collect()).collect();
            match path.ends_with(".claude.json") {
                true => document::read_only(path, &keys.iter().map(Vec::as_slice).collect::<Vec<_>>()),
                false => document::read(path),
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
    let is_off = |name: &String, entry: &Value| match harness {
        // Claude Code has no switch in the entry, and takes no other key for its own.
        Harness::ClaudeCode => {
            let rejected = || {
                machine.claude_settings().iter().flat_map(|(_, settings)| elements(&settings["disabledMcpjsonServers"]))
            };
            exact.is_null() || (location.scope == Scope::Project && rejected().any(|rejected| rejected == name))
        }
        _ => is_switched_off(entry),
    };
    let plugin = location.path.parent().unwrap_or(Path::new(""));
    members(servers)
        .filter(|(name, _)| is_wanted(name))
        .map(|(name, entry)| declared(name.clone(), entry, &location, plugin, is_off(name, entry)))
        .collect()
}

fn in_plugins(machine: &Machine) -> Vec<Found> {
    let mut found = Vec::new();
    for plugin in plugins::installed(machine).unwrap_or_else(|problem| {
        found.push(Err(problem));
        Vec::new()
    }) {
        for (path, document) in plugin.server_documents() {
            let location = Location { scope: Scope::Plugin, path, keys: Vec::new(), folder: machine.root.clone() };
            match document {
                Ok(root) => found.extend(members(root.get("mcpServers").unwrap_or(&root)).map(|(name, entry)| {
                    declared(
                        format!("plugin:{}:{name}", plugin.name),
                        entry,
                        &location,
                        &plugin.folder,
                        !plugin.is_enabled,
                    )
                })),
                Err(problem) => found.push(Err(problem)),
            }
        }
    }
    found
}

fn in_agents(machine: &Machine) -> Vec<Found> {
    let mut found = Vec::new();
    for agent in front_matter::agents(machine) {
        let location =
            Location { scope: Scope::Agent, path: agent.path, keys: Vec::new(), folder: machine.root.clone() };
        let listed = &agent.fields["mcpServers"];
        let entries = elements(listed).iter().chain([listed]).flat_map(members);
        found.extend(entries.map(|(name, entry)| declared(name.clone(), entry, &location, &machine.root, false)));
    }
    found
}

fn declared(name: String, entry: &Value, location: &Location, plugin: &Path, is_off: bool) -> Found {
    Ok(Declared { name, entry: entry.clone(), location: location.clone(), plugin: plugin.into(), is_off })
}

/// In these harnesses a nearer file changes single keys of a wider file's entry.
fn merge_layers(found: &mut [Found]) {
    fn fill(nearer: &mut Value, wider: &Value) {
        if let Value::Object(own) = nearer {
            members(wider).for_each(|(key, value)| fill(own.entry(key).or_insert_with(|| value.clone()), value));
        }
    }
    let mut wider: HashMap<String, Value> = HashMap::new();
    for declared in found.iter_mut().rev().flatten() {
        wider.get(&declared.name).inspect(|wider| fill(&mut declared.entry, wider));
        declared.is_off = is_switched_off(&declared.entry);
        wider.insert(declared.name.clone(), declared.entry.clone());
    }
}
