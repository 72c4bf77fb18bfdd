//! Reading the trust lists of every scope.

use std::path::{Path, PathBuf};

use doorman_files::{self as files, Problem};
use doorman_harness::{Machine, document, path_in, system_folder};
use doorman_safety::Members;

use crate::{Effect, Entry, Subject, Terms, approvals::Approvals, concern::Concern, entry::named_by};

pub const ALLOWLIST: &str = "allowlist.json";
pub const DENYLIST: &str = "denylist.json";
const SYSTEM_FOLDERS: [&str; 3] = ["/etc/doorman", "/Library/Application Support/Doorman", r"C:\Program Files\Doorman"];

pub struct Trust {
    pub lists: Vec<List>,
}

pub struct List {
    pub path: PathBuf,
    pub is_of_project: bool,
    /// It is an administrator's, and can only tighten.
    pub is_of_system: bool,
    pub entries: Vec<Entry>,
}

pub fn user_folder(machine: &Machine) -> PathBuf {
    machine.doorman_folder().join("registry")
}

impl Trust {
    /// Any list that could hold a deny and cannot be read is an error.
    pub fn read(machine: &Machine) -> Result<Self, Problem> {
        Self::read_for(&Concern::Everything, machine)
    }

    /// At least the entries that bear on these servers.
    pub fn read_about(subjects: &[Subject], machine: &Machine) -> Result<Self, Problem> {
        Self::read_for(&Concern::of(subjects), machine)
    }

    fn read_for(concern: &Concern, machine: &Machine) -> Result<Self, Problem> {
        machine.require_own_home()?;
        let mut own = vec![user_folder(machine)];
        let mut shared: Vec<_> = machine
            .project_folders()
            .flat_map(|folder| [folder.join(".doorman/registry"), folder.join("registry")])
            .collect();
        if let Some(named) = path_in("DOORMAN_REGISTRY_DIR") {
            // A relative path means another folder in each repository, so it is the repository's.
            let (folders, named) =
                if named.is_relative() { (&mut shared, machine.start.join(named)) } else { (&mut own, named) };
            if !folders.contains(&named) {
                folders.push(named.components().collect());
            }
        }
        let mut lists = Vec::new();
        // The variable adds a folder and replaces none, so whoever sets it can only tighten.
        for folder in [system_folder(SYSTEM_FOLDERS)].into_iter().chain(path_in("DOORMAN_SYSTEM_DIR")) {
            for name in [DENYLIST, ALLOWLIST] {
                let list = List::read(&Concern::Everything, &folder.join(name), None)?;
                lists.extend(list.map(List::of_system).transpose()?);
            }
        }
        for folder in &own {
            for name in [DENYLIST, ALLOWLIST] {
                lists.extend(List::read(concern, &folder.join(name), None)?);
            }
        }
        for folder in shared.iter().filter(|folder| !own.contains(folder) && folder.exists()) {
            for name in [DENYLIST, ALLOWLIST] {
                match List::read(concern, &folder.join(name), Some(&own[0])) {
                    Ok(list) => lists.extend(list),
                    // It may be some other program's file of the same name.
                    Err(_) if name == ALLOWLIST && !Approvals::read(&own[0])?.knows(&folder.join(name)) => {}
                    Err(problem) => return Err(problem),
                }
            }
        }
        Ok(Self { lists })
    }

    pub fn entries(&self) -> impl Iterator<Item = (&List, &Entry)> {
        self.lists.iter().flat_map(|list| list.entries.iter().map(move |entry| (list, entry)))
    }
}

impl List {
    /// A project's list is read with the user's folder, which holds its approvals.
    fn read(concern: &Concern, path: &Path, approvals_in: Option<&Path>) -> Result<Option<Self>, Problem> {
        files::read(path)?.map(|text| Self::parse_for(concern, path, &text, approvals_in)).transpose()
    }

    pub fn parse(path: &Path, text: &str, approvals_in: Option<&Path>) -> Result<Self, Problem> {
        Self::parse_for(&Concern::Everything, path, text, approvals_in)
    }

    pub(crate) fn parse_for(
        concern: &Concern,
        path: &Path,
        text: &str,
        approvals_in: Option<&Path>,
    ) -> Result<Self, Problem> {
        let is_denylist = path.ends_with(DENYLIST);
        let found = match entries_in(text, is_denylist, concern) {
            Ok(found) => found,
            // It may have comments, or a key twice.
            Err(_) => entries_in(&document::parse(path, text)?.to_string(), is_denylist, concern).unwrap_or_default(),
        };
        let mut entries = found.ok_or_else(|| {
            if text.trim().is_empty() {
                Problem::new(path, "it is empty; restore it, or delete it")
            } else {
                Problem::new(path, "it is not a trust list, whose `servers` is an object")
            }
        })?;
        if let Some(folder) = approvals_in.filter(|_| !is_denylist) {
            Approvals::read(folder)?.mark(path, text, &mut entries);
        }
        Ok(Self { path: path.into(), is_of_project: approvals_in.is_some(), is_of_system: false, entries })
    }

    /// An administrator writes by hand, so a key such as `mcp__files__write_*` is enough to name tools.
    fn of_system(mut self) -> Result<Self, Problem> {
        for entry in &mut self.entries {
            entry.grounds.is_graded = false;
            // A slip must not leave everything allowed.
            if entry.effect.is_none() && entry.terms == Terms::default() {
                let fix = "give it the decision `deny`, or `limit` with `read_only`, `ask` or `withhold`";
                return Err(Problem::new(&self.path, format_args!("`{}` decides nothing; {fix}", entry.key)));
            }
            entry.effect.get_or_insert(Effect::Allow);
            if let (Some((server, tool)), None) = (named_by(&entry.key), &entry.terms.tool) {
                (entry.name, entry.terms.tool) = (server.into(), tool.map(Into::into));
            }
        }
        Ok(Self { is_of_system: true, ..self })
    }

    pub fn awaits_approval(&self) -> bool {
        self.entries.iter().any(Entry::awaits_approval)
    }
}

/// `None` if it is some other kind of file. No tree is built, since the gate reads every list before every call.
fn entries_in(json: &str, is_denylist: bool, concern: &Concern) -> serde_json::Result<Option<Vec<Entry>>> {
    let root = Members::parse(json)?;
    let key = servers_key(root.iter().map(|(key, _)| key));
    let Some((_, servers)) = root.iter().find(|(name, _)| *name == key) else {
        return Ok(root.iter().all(|(_, value)| !value.get().starts_with(['{', '['])).then(Vec::new));
    };
    let servers = Members::parse(servers.get())?;
    let mut entries = Vec::new();
    for (key, fields) in servers.iter().filter(|(key, fields)| is_denylist || concern.may_cover(key, fields.get())) {
        let fields = if fields.get().starts_with('{') { Members::parse(fields.get())? } else { Members::default() };
        entries.push(Entry::read(key.into(), &fields, is_denylist));
    }
    Ok(Some(entries))
}

/// Of a list's keys, that of the servers, in the case in which it is spelt there.
pub fn servers_key<'a>(keys: impl Iterator<Item = &'a str>) -> &'a str {
    keys.filter(|key| key.eq_ignore_ascii_case("servers")).max().unwrap_or("servers")
}
