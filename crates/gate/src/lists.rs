//! Reading the trust lists of every scope.

use std::path::{Path, PathBuf};

use doorman_files as files;
use doorman_files::Problem;
use doorman_harness::{
    Machine, document,
    document::{member, members},
};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub const ALLOWLIST: &str = "allowlist.json";
pub const DENYLIST: &str = "denylist.json";
pub const APPROVALS: &str = "approved.json";
/// A repository that set one of these could choose which files pass for the user's own.
const LOCATING_VARIABLES: [&str; 5] =
    ["HOME", "USERPROFILE", "DOORMAN_HOME", "DOORMAN_REGISTRY_DIR", "CLAUDE_CONFIG_DIR"];

pub struct Trust {
    pub lists: Vec<List>,
}

pub struct List {
    pub path: PathBuf,
    pub is_of_project: bool,
    /// False for a repository's allowlist that the user has not approved as it now stands.
    pub counts: bool,
    pub sha256: Option<String>,
    is_denylist: bool,
    servers: Value,
}

/// An entry keeps whatever fields its writer gave it.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub list: &'a List,
    pub key: &'a str,
    fields: &'a Value,
}

pub fn user_folder(machine: &Machine) -> PathBuf {
    machine.doorman_folder().join("registry")
}

pub fn hash_of(text: &str) -> String {
    // A checkout on another system may change the line ends, and nothing else.
    hex::encode(Sha256::digest(text.replace("\r\n", "\n")))
}

impl Trust {
    /// Any list that could hold a deny and cannot be read is an error.
    pub fn read(machine: &Machine) -> Result<Self, Problem> {
        refuse_redirection(machine)?;
        let (user, mut lists) = (user_folder(machine), Vec::new());
        let named = doorman_harness::path_in("DOORMAN_REGISTRY_DIR");
        let own: Vec<_> = [user.clone()].into_iter().chain(named.filter(|named| *named != user)).collect();
        for folder in &own {
            for name in [DENYLIST, ALLOWLIST] {
                lists.extend(List::read(&folder.join(name), false)?);
            }
        }
        let of_project =
            machine.project_folders().flat_map(|folder| [folder.join(".doorman/registry"), folder.join("registry")]);
        for folder in of_project.filter(|folder| !own.contains(folder) && folder.exists()) {
            lists.extend(List::read(&folder.join(DENYLIST), true)?);
            let (path, approvals) = (folder.join(ALLOWLIST), document::read(&user.join(APPROVALS))?);
            let approved = approvals["files"][&*path.to_string_lossy()].as_str();
            match List::read(&path, true) {
                Ok(list) => lists.extend(list.map(|list| List { counts: list.sha256.as_deref() == approved, ..list })),
                // It may be some other program's file of the same name.
                Err(_) if approved.is_none() => {}
                Err(problem) => return Err(problem),
            }
        }
        Ok(Self { lists })
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.lists.iter().flat_map(List::entries)
    }
}

fn refuse_redirection(machine: &Machine) -> Result<(), Problem> {
    let is_shared =
        |path: &Path| machine.project_folders().any(|folder| path.parent() == Some(&folder.join(".claude")));
    for (path, settings) in machine.claude_settings() {
        if let Some(name) =
            LOCATING_VARIABLES.iter().find(|name| !member(&settings["env"], name).is_null()).filter(|_| is_shared(path))
        {
            return Err(Problem::new(
                path,
                format_args!("a project may not set {name}, which says where the user's trust lists are"),
            ));
        }
    }
    Ok(())
}

impl List {
    fn read(path: &Path, is_of_project: bool) -> Result<Option<Self>, Problem> {
        let Some(text) = files::read(path)? else { return Ok(None) };
        let mut root = document::parse(path, &text)?;
        let key = servers_key(&root).to_owned();
        let servers = match root.as_object_mut().map(|members| members.remove(&key)) {
            Some(Some(servers)) if servers.is_object() => servers,
            Some(None) if members(&root).all(|(_, value)| !value.is_object() && !value.is_array()) => Value::Null,
            _ if text.trim().is_empty() => return Err(Problem::new(path, "it is empty; restore it, or delete it")),
            _ => return Err(Problem::new(path, "it is not a trust list, whose `servers` is an object")),
        };
        let sha256 = is_of_project.then(|| hash_of(&text));
        Ok(Some(Self {
            path: path.into(),
            is_of_project,
            counts: true,
            sha256,
            is_denylist: path.ends_with(DENYLIST),
            servers,
        }))
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        members(&self.servers).map(|(key, fields)| Entry { list: self, key, fields })
    }
}

/// The key of the servers, in the case in which this file spells it.
pub fn servers_key(root: &Value) -> &str {
    members(root)
        .map(|(key, _)| key.as_str())
        .filter(|key| key.eq_ignore_ascii_case("servers"))
        .max()
        .unwrap_or("servers")
}

impl<'a> Entry<'a> {
    /// One name can be allowed at several targets, and the later entries then have another key.
    pub fn name(&self) -> &'a str {
        self.key.rsplit_once('#').and_then(|_| self.text("name")).unwrap_or(self.key)
    }

    pub fn text(&self, field: &str) -> Option<&'a str> {
        member(self.fields, field).as_str().filter(|text| !text.is_empty())
    }

    pub fn fields(&self) -> &'a Value {
        self.fields
    }

    pub fn denies(&self) -> bool {
        self.list.is_denylist || self.decides("deny")
    }

    pub fn allows(&self) -> bool {
        !self.list.is_denylist && self.decides("allow")
    }

    /// It rests on an audit, and not on somebody's say-so.
    pub fn is_graded(&self) -> bool {
        self.text("audit_id").is_some() && self.text("grade").is_some() && self.text("basis") != Some("operator")
    }

    /// An old entry may name no target.
    pub fn is_bound(&self) -> bool {
        ["identity", "url", "source"].iter().any(|field| self.text(field).is_some())
    }

    /// What it is bound to, for people.
    pub fn target(&self) -> Option<String> {
        let source = || self.text("source").map(|source| format!("(source: {source})"));
        let url =
            || self.text("url").map(|url| doorman_harness::Identity::of(&doorman_harness::Launch::of_url(url)).label);
        self.text("target").map(Into::into).or_else(url).or_else(source)
    }

    fn decides(&self, decision: &str) -> bool {
        self.text("decision").is_some_and(|text| text.trim().eq_ignore_ascii_case(decision))
    }
}
