//! Changing one scope's trust lists: under a lock, each file in one step, and with a line in the ledger.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use doorman_files as files;
use doorman_files::Problem;
use doorman_harness::{Machine, document, document::member, edit};
use serde_json::{Map, Value, json};

use crate::{
    Subject, UNDECLARED,
    lists::{ALLOWLIST, APPROVALS, DENYLIST, hash_of, servers_key, user_folder},
    tool_prefix,
};

const LEDGER: &str = "ledger.jsonl";

pub struct Registry {
    folder: PathBuf,
    user_folder: PathBuf,
}

impl Registry {
    pub fn of_user(machine: &Machine) -> Self {
        Self { folder: user_folder(machine), user_folder: user_folder(machine) }
    }

    /// `registry` is where clembot-doorman keeps a project's lists.
    pub fn of_project(machine: &Machine) -> Self {
        let older = Some(machine.root.join("registry"))
            .filter(|older| [ALLOWLIST, DENYLIST].iter().any(|name| older.join(name).is_file()));
        Self { folder: older.unwrap_or_else(|| machine.root.join(".doorman/registry")), ..Self::of_user(machine) }
    }

    pub fn allowlist(&self) -> PathBuf {
        self.folder.join(ALLOWLIST)
    }

    pub fn denylist(&self) -> PathBuf {
        self.folder.join(DENYLIST)
    }

    /// `basis` holds the fields that say why. It replaces an entry for this target or declaration, or an unbound one.
    pub fn allow(&self, subject: &Subject, basis: &Value) -> Result<(), Problem> {
        self.put(ALLOWLIST, "allow", "allowlisted", subject, basis)
    }

    pub fn deny(&self, subject: &Subject, basis: &Value) -> Result<(), Problem> {
        self.put(DENYLIST, "deny", "denied", subject, basis)
    }

    /// Removes the entries with these keys, and says in the ledger on whose word.
    pub fn remove(&self, list: &Path, keys: &[&str], source: &str) -> Result<(), Problem> {
        let event = json!({"event": "revoked", "server": keys.join(", "), "source": source});
        self.change(list, event, |servers| servers.retain(|key, _| !keys.contains(&key.as_str())))
    }

    /// Lets a repository's allowlist count for as long as it has this hash.
    pub fn approve(&self, list: &Path, sha256: &str) -> Result<(), Problem> {
        let _lock = files::lock(&self.user_folder)?;
        log(&self.user_folder, json!({"event": "approved", "file": list, "sha256": sha256}))?;
        self.record_approval(list, sha256)
    }

    fn put(&self, list: &str, decision: &str, event: &str, subject: &Subject, basis: &Value) -> Result<(), Problem> {
        // clembot-doorman's gate finds the decision only if it comes first.
        let mut entry = json!({"decision": decision});
        if let Some(identity) = &subject.identity {
            (entry["target"], entry["identity"]) = (json!(identity.label), json!(identity.sha256));
            identity.url.iter().filter(|url| **url == identity.label).for_each(|url| entry["url"] = json!(url));
        } else {
            entry["source"] = subject.source.as_deref().unwrap_or(UNDECLARED).into();
        }
        // A project's list is shared, and the paths of this machine mean nothing to others.
        if self.folder == self.user_folder && list == ALLOWLIST {
            // Every project's local servers are declared in one file.
            let file = subject.declared_in.as_ref().filter(|_| subject.source.as_deref() != Some("local"));
            for (field, path) in [("declared_in", file), ("project", subject.project.as_ref())] {
                path.into_iter().for_each(|path| entry[field] = json!(path.to_string_lossy()));
            }
        }
        document::members(basis).for_each(|(key, value)| entry[key] = value.clone());
        entry["added_at"] = now();
        let mut line =
            json!({"event": event, "server": subject.name, "target": entry["target"], "source": entry["basis"]});
        ["grade", "score", "audit_id"].into_iter().for_each(|key| line[key] = entry[key].clone());
        self.change(&self.folder.join(list), line, |servers| {
            insert(servers, &subject.name, entry, self.folder != self.user_folder && list == ALLOWLIST)
        })
    }

    fn change(&self, path: &Path, event: Value, change: impl FnOnce(&mut Map<String, Value>)) -> Result<(), Problem> {
        // One lock serves every scope, since a project's list and its approval change together.
        let _lock = files::lock(&self.user_folder)?;
        let before = files::read(path)?;
        let text = edit::edited(path, before.as_deref().unwrap_or_default(), |root| {
            if before.is_none() {
                root["version"] = 1.into();
            }
            root["updated_at"] = now();
            let key = servers_key(root).to_owned();
            edit::entry(root, &[&key], json!({})).map(|servers| servers.as_object_mut().map(change).unwrap_or_default())
        })?;
        // The user's own change keeps an approval, and never gives one to what others wrote.
        let approvals = document::read(&self.user_folder.join(APPROVALS))?;
        let stays_approved =
            before.as_deref().is_none_or(|before| approvals["files"][&*path.to_string_lossy()] == hash_of(before));
        // The ledger comes first, so that no change goes unlogged.
        log(path.parent().unwrap_or(&self.folder), event)?;
        files::replace(path, &text)?;
        if stays_approved && path.ends_with(ALLOWLIST) && !path.starts_with(&self.user_folder) {
            self.record_approval(path, &hash_of(&text))?;
        }
        Ok(())
    }

    fn record_approval(&self, list: &Path, sha256: &str) -> Result<(), Problem> {
        let path = self.user_folder.join(APPROVALS);
        let approve = |root: &mut Value| {
            edit::entry(root, &["files"], json!({})).map(|files| files[&*list.to_string_lossy()] = sha256.into())
        };
        files::replace(&path, &edit::edited(&path, &files::read(&path)?.unwrap_or_default(), approve)?)
    }
}

/// In a project's allowlist, one name is one server.
fn insert(servers: &mut Map<String, Value>, name: &str, mut entry: Value, is_of_project: bool) {
    let has_name =
        |key: &str, old: &Value| key == name || key == tool_prefix(name) || (key.contains('#') && old["name"] == name);
    let is_same = |old: &Value, field| !entry[field].is_null() && *member(old, field) == entry[field];
    let is_outdated = |old: &Value| {
        let is_unbound = ["identity", "url", "source"].iter().all(|field| member(old, field).is_null());
        let has_target = ["identity", "url", "source"].into_iter().any(|field| is_same(old, field))
            && old["project"] == entry["project"];
        is_of_project || is_unbound || has_target || is_same(old, "declared_in")
    };
    let outdated: Vec<_> = servers
        .iter()
        .filter(|(key, old)| has_name(key, old) && is_outdated(old))
        .map(|(key, _)| key.clone())
        .collect();
    let key = outdated.first().cloned().unwrap_or_else(|| {
        let mut keys = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}#{number}")));
        keys.find(|key| !servers.contains_key(key)).unwrap_or_default()
    });
    if key.contains('#') {
        entry["name"] = name.into();
    }
    // What people and other programs noted stays. What bound or graded the old entry goes.
    let notes = servers
        .get(&key)
        .into_iter()
        .flat_map(document::members)
        .filter(|(field, _)| !OWN_FIELDS.contains(&field.to_lowercase().as_str()));
    for (field, value) in notes.filter(|(field, _)| entry.get(field).is_none()).collect::<Vec<_>>() {
        entry[field] = value.clone();
    }
    servers.retain(|other, _| *other == key || !outdated.contains(other));
    servers.insert(key, entry);
}

const OWN_FIELDS: [&str; 18] = [
    "audit_id",
    "basis",
    "decision",
    "declared_in",
    "evidence_sha256",
    "fingerprint",
    "grade",
    "graded_at",
    "hard_fail",
    "identity",
    "model",
    "project",
    "score",
    "source",
    "static_pct",
    "target",
    "transcripts",
    "url",
];

fn log(folder: &Path, event: Value) -> Result<(), Problem> {
    let mut line = json!({"ts": now()});
    document::members(&event).for_each(|(key, value)| line[key] = value.clone());
    let path = folder.join(LEDGER);
    let append = || {
        std::fs::create_dir_all(folder)?;
        let (mut file, mut last) = (File::options().create(true).read(true).append(true).open(&path)?, [b'\n']);
        // A line that a full disk cut short must not swallow this one.
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        file.write_all(format!("{}{line}\n", if last == [b'\n'] { "" } else { "\n" }).as_bytes())
    };
    append().map_err(|error| Problem::of_writing(&path, error))
}

fn now() -> Value {
    format!("{:.3}", jiff::Timestamp::now()).into()
}
