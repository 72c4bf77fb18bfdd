//! Changing one scope's trust lists: under a lock, each file in one step, and with a line in the ledger.

use std::path::{Path, PathBuf};

use doorman_files::{self as files, Log, Problem, Staged};
use doorman_harness::{Machine, document::members, edit};
use serde_json::{Map, Value, json};

use crate::{
    Binding, Effect, Entry, Grounds, List, Subject, Terms, Trust,
    approvals::Approvals,
    entry::LIMIT,
    lists::{ALLOWLIST, DENYLIST, servers_key, user_folder},
    subject::UNDECLARED,
    tool_prefix,
};

const LEDGER: &str = "ledger.jsonl";
const OWN_FIELDS: [&str; 21] = [
    "ask",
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
    "read_only",
    "score",
    "source",
    "static_pct",
    "target",
    "transcripts",
    "url",
    "withhold",
];

pub struct Registry<'a> {
    machine: &'a Machine,
    folder: PathBuf,
    is_of_project: bool,
}

impl<'a> Registry<'a> {
    pub fn of_user(machine: &'a Machine) -> Self {
        Self { machine, folder: user_folder(machine), is_of_project: false }
    }

    /// `registry` is where clembot-doorman keeps a project's lists.
    pub fn of_project(machine: &'a Machine) -> Self {
        let older = machine.root.join("registry");
        let has_older = [ALLOWLIST, DENYLIST].iter().any(|name| older.join(name).is_file());
        let folder = if has_older { older } else { machine.root.join(".doorman/registry") };
        Self { machine, is_of_project: folder != user_folder(machine), folder }
    }

    pub fn list_for(&self, effect: Effect) -> PathBuf {
        self.folder.join(if effect == Effect::Allow { ALLOWLIST } else { DENYLIST })
    }

    /// Each replaces an entry for its target or its declaration, or an unbound one. All are written or none.
    pub fn put(&self, effect: Effect, terms: &Terms, subjects: &[Subject], grounds: &Grounds) -> Result<(), Problem> {
        let (path, is_shared_allowlist) = (self.list_for(effect), self.is_of_project && effect == Effect::Allow);
        let entries: Vec<_> = subjects
            .iter()
            .map(|subject| (terms.name_for(&subject.name), self.fields_of(effect, terms, subject, grounds)))
            .collect();
        let event = |(name, entry): &(String, Value)| {
            let event = if effect == Effect::Allow { "allowlisted" } else { "denied" };
            json!({"event": event, "server": name, "target": entry["target"], "source": entry["basis"],
                "grade": entry["grade"], "score": entry["score"], "audit_id": entry["audit_id"]})
        };
        self.change(&path, self.is_of_project, |before, servers| {
            if is_shared_allowlist && before.iter().any(Entry::awaits_approval) {
                return Err("it has entries that you have not reviewed: run `doorman approve` first".into());
            }
            let events = entries.iter().map(event).collect();
            for (name, entry) in entries {
                insert(servers, &name, entry, is_shared_allowlist);
            }
            Ok(events)
        })
    }

    /// Removes the entries with these keys, and says in the ledger on whose word.
    pub fn remove(&self, list: &List, keys: &[&str], source: &str) -> Result<(), Problem> {
        self.change(&list.path, list.is_of_project, |_, servers| {
            // Another command may have come first.
            let removed: Vec<_> = keys.iter().copied().filter(|key| servers.shift_remove(*key).is_some()).collect();
            Ok(if removed.is_empty() {
                Vec::new()
            } else {
                vec![json!({"event": "revoked", "server": removed.join(", "), "source": source})]
            })
        })
    }

    /// Lets each entry of a repository's allowlist count, as it was read, for as long as it stays so.
    pub fn approve(&self, list: &List) -> Result<(), Problem> {
        let own = user_folder(self.machine);
        let _lock = files::lock(&own)?;
        let approvals = Approvals::read(&own)?.stage(&list.path, list.entries.iter())?;
        let names: Vec<_> =
            list.entries.iter().filter(|entry| entry.awaits_approval()).map(|entry| &entry.name).collect();
        commit(
            &own.join(LEDGER),
            vec![json!({"event": "approved", "file": list.path, "servers": names})],
            vec![approvals],
        )
    }

    /// Turns the first release's approval of a whole file into one of each entry, which outlives a change to the others.
    pub fn itemise_approvals(&self, trust: &Trust) -> Result<(), Problem> {
        let own = user_folder(self.machine);
        for list in trust.lists.iter().filter(|list| list.is_of_project && !list.awaits_approval()) {
            if Approvals::read(&own)?.is_of_whole(&list.path) {
                let _lock = files::lock(&own)?;
                Approvals::read(&own)?.stage(&list.path, list.entries.iter())?.commit()?;
            }
        }
        Ok(())
    }

    fn fields_of(&self, effect: Effect, terms: &Terms, subject: &Subject, grounds: &Grounds) -> Value {
        // clembot-doorman's gate finds the decision only if it comes first.
        let mut entry = json!({"decision": if terms.limits_calls() { json!(LIMIT) } else { json!(effect) }});
        if terms.tool.is_some() {
            entry["server"] = subject.name.as_str().into();
        }
        for (key, value) in members(&json!(terms)).filter(|(_, value)| !value.is_null() && **value != false) {
            entry[key] = value.clone();
        }
        let identity = subject.identity.as_ref();
        // A project's list is shared, and the paths of this machine mean nothing to others.
        let path = |path: Option<&PathBuf>| {
            json!(path.filter(|_| !self.is_of_project && effect == Effect::Allow).map(|path| path.to_string_lossy()))
        };
        // Every project's local servers are declared in one file, so the project stands for it.
        let is_local = subject.source.as_deref() == Some("local");
        let place = if is_local { Some(self.machine.project().into()) } else { subject.declared_in.clone() };
        let mut given = json!({
            "target": identity.map(|identity| &identity.label),
            "identity": identity.map(|identity| &identity.sha256),
            "url": identity.and_then(|identity| identity.url.as_ref().filter(|url| **url == identity.label)),
            "source": identity.is_none().then(|| subject.source.as_deref().unwrap_or(UNDECLARED)),
            "declared_in": path(place.as_ref()),
            "project": path(subject.project.as_ref()),
        });
        given["basis"] = if grounds.is_graded { "graded" } else { "operator" }.into();
        given["why"] = json!(grounds.why);
        for (key, value) in members(&given).chain(members(&json!(grounds.audit))) {
            if !value.is_null() || ["grade", "score", "audit_id"].contains(&key.as_str()) {
                entry[key] = value.clone();
            }
        }
        entry["added_at"] = now();
        entry
    }

    /// `change` is given the entries as they stand, and the same as JSON to edit. It returns what the ledger should say.
    fn change(
        &self,
        path: &Path,
        is_of_project: bool,
        change: impl FnOnce(&[Entry], &mut Map<String, Value>) -> Result<Vec<Value>, String>,
    ) -> Result<(), Problem> {
        let (own, ledger) = (user_folder(self.machine), path.with_file_name(LEDGER));
        if is_of_project {
            self.machine.require_no_link(path)?;
            self.machine.require_no_link(&ledger)?;
        }
        // One lock serves every scope, since a project's list and its approval change together.
        let _lock = files::lock(&own)?;
        let (old_text, approvals_in) = (files::read(path)?, is_of_project.then_some(&*own));
        let before = List::parse(path, old_text.as_deref().unwrap_or("{}"), approvals_in)?.entries;
        let mut events = Vec::new();
        let text = edit::edited(path, old_text.as_deref().unwrap_or_default(), |root| {
            if old_text.is_none() {
                root["version"] = 1.into();
            }
            root["updated_at"] = now();
            let key = servers_key(members(root).map(|(key, _)| key.as_str())).to_owned();
            if let Value::Object(servers) = edit::entry(root, &[&key], json!({}))? {
                events = change(&before, servers)?;
            }
            Ok(())
        })?;
        if events.is_empty() {
            return Ok(());
        }
        let mut staged = Vec::new();
        if is_of_project && path.ends_with(ALLOWLIST) {
            // The user's own change is approved by making it, and approves nothing that others wrote.
            let after = List::parse(path, &text, None)?.entries;
            let is_approved = |entry: &&Entry| !before.iter().any(|old| old.key == entry.key && old.awaits_approval());
            staged.push(Approvals::read(&own)?.stage(path, after.iter().filter(is_approved))?);
        }
        staged.push(Staged::replacing(path, &text)?);
        commit(&ledger, events, staged)
    }
}

/// The ledger is written when only renames are left, so that no change goes unlogged and none that failed is logged.
fn commit(ledger: &Path, events: Vec<Value>, staged: Vec<Staged>) -> Result<(), Problem> {
    let line = |mut event: Value| {
        if let Some(fields) = event.as_object_mut() {
            fields.shift_insert(0, "ts".into(), now());
        }
        event.to_string()
    };
    let lines: Vec<_> = events.into_iter().map(line).collect();
    let mut log = Log::open(ledger).map_err(|error| Problem::of_writing(ledger, error))?;
    log.append(&lines.join("\n")).map_err(|error| Problem::of_writing(ledger, error))?;
    staged.into_iter().try_for_each(Staged::commit).inspect_err(|_| log.undo())
}

/// In a project's allowlist, one name is one server.
fn insert(servers: &mut Map<String, Value>, name: &str, mut fields: Value, is_one_for_each_name: bool) {
    let (new, prefix) = (Entry::of_value(name.into(), &fields, false), tool_prefix(name));
    let is_outdated = |old: &Entry| {
        let has_url = new.binding.url().is_some() && old.binding.url() == new.binding.url();
        let has_file = new.declared_in.is_some() && old.declared_in == new.declared_in;
        is_one_for_each_name
            || matches!(old.binding, Binding::Name | Binding::Unreadable)
            || old.binding == new.binding
            || has_url
            || has_file
    };
    let namesakes = servers
        .iter()
        .filter(|(key, old)| *key == name || **key == prefix || (key.contains('#') && old["name"] == name));
    let outdated: Vec<_> = namesakes
        .map(|(key, old)| Entry::of_value(key.clone(), old, false))
        .filter(|old| old.terms.tool == new.terms.tool && is_outdated(old))
        .map(|old| old.key)
        .collect();
    let key = outdated.first().cloned().unwrap_or_else(|| {
        let mut keys = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}#{number}")));
        keys.find(|key| !servers.contains_key(key)).unwrap_or_default()
    });
    if key.contains('#') {
        fields["name"] = name.into();
    }
    // What people and other programs noted stays. What bound or graded the old entry goes.
    for (field, value) in servers.get(&key).into_iter().flat_map(members) {
        if !OWN_FIELDS.contains(&field.to_lowercase().as_str()) && fields.get(field).is_none() {
            fields[field] = value.clone();
        }
    }
    for other in outdated.iter().skip(1) {
        servers.shift_remove(other);
    }
    servers.insert(key, fields);
}

fn now() -> Value {
    format!("{:.3}", jiff::Timestamp::now()).into()
}
