//! Wiring the gate into a harness's hooks, and having the harness ask a person before an agent changes what is trusted.

use std::path::{Path, PathBuf};

use doorman_safety::Members;
use serde_json::{Value, json};

use crate::{
    Harness, Machine, Scope,
    call::{Callee, RESOURCE_READER},
    document::{self, elements},
    edit::{entry, push, retain},
    hook_command::{Reach, runs_the_gate},
};

/// The commands with which an agent could let a server in.
pub(crate) const TRUSTING: [&str; 6] = ["allow", "approve", "revoke", "sync", "install", "uninstall"];
pub(crate) const TIMEOUT_SECONDS: u32 = 10;
/// After a call has returned, and after it has failed.
pub(crate) const AFTER_EVENTS: [&str; 2] = ["PostToolUse", "PostToolUseFailure"];

/// How a harness's hooks work.
pub struct Hooks {
    pub(crate) event: &'static str,
    /// The gate is also shown what a tool returns.
    pub reads_results: bool,
    /// The modes in which a hook can have it ask its user.
    pub(crate) asks_in: &'static [&'static str],
    /// The file that holds them for the user, the project, or this user in this project.
    pub file: fn(Scope, &Machine) -> PathBuf,
    /// Files that may hold some too.
    pub(crate) other_files: fn(&Machine) -> Vec<PathBuf>,
    /// The hook that runs the gate.
    pub(crate) hook: fn(&Reach) -> Value,
    pub(crate) add_asking: fn(&mut Value) -> Result<(), String>,
    pub(crate) remove_asking: fn(&mut Value),
    pub(crate) asking_file: fn(Scope, &Machine) -> Option<(PathBuf, String)>,
    /// A tool's name is `mcp`, its server's and its own, with this between them.
    pub tool_separator: &'static str,
    /// Why the harness would not run this hook.
    pub dormancy: fn(&Handler, &Machine) -> Option<Dormancy>,
    /// The server that a hook's input is about. `None` if this harness did not send it.
    pub(crate) callee: fn(&Members<'_>) -> serde_json::Result<Option<Callee>>,
    /// It does not set `CLAUDE_PROJECT_DIR`, so any value there is left from another harness.
    pub(crate) has_own_cwd: bool,
    /// What to print, given the reason for a refusal or none.
    pub(crate) answer: fn(Option<&str>) -> Option<Value>,
}

/// Claude Code's form, which others have copied.
pub(crate) const PLAIN_HOOKS: Hooks = Hooks {
    event: "PreToolUse",
    reads_results: false,
    asks_in: &[],
    file: |_, _| PathBuf::new(),
    other_files: |_| Vec::new(),
    hook: |_| Value::Null,
    add_asking: |_| Ok(()),
    remove_asking: |_| {},
    asking_file: |_, _| None,
    tool_separator: "__",
    dormancy: |_, _| None,
    callee: |_| Ok(None),
    has_own_cwd: false,
    answer: |_| None,
};

pub(crate) fn before_mcp_calls(mut handler: Value) -> Value {
    (handler["timeout"], handler["onFailure"]) = (TIMEOUT_SECONDS.into(), "block".into());
    json!({"matcher": "mcp__.*", "hooks": [handler]})
}

/// A hook that is meant to run the gate.
pub struct Handler {
    pub file: PathBuf,
    /// What this system's shell is given.
    pub command: String,
    pub matcher: String,
    pub(crate) fields: Value,
    /// Its group's place in the file, and its own in the group.
    pub(crate) place: (usize, usize),
}

impl Handler {
    pub fn is_async(&self) -> bool {
        self.fields["async"] == true || self.fields["asyncRewake"] == true
    }
}

pub enum Dormancy {
    /// By this switch.
    Off(String),
    /// It waits for this step, which only a person can take in the harness.
    Untrusted(&'static str),
}

impl Harness {
    /// `None` if it has no hook that the gate speaks.
    pub fn hooks(self) -> Option<&'static Hooks> {
        self.profile().hooks.as_ref()
    }

    pub fn with_hooks() -> impl Iterator<Item = (Self, &'static Hooks)> {
        Self::ALL.iter().filter_map(|harness| Some((*harness, harness.hooks()?)))
    }
}

impl Hooks {
    /// A file of our own that makes the harness ask, where its hooks file cannot.
    pub fn asking_file(&self, scope: Scope, machine: &Machine) -> Option<(PathBuf, String)> {
        let (path, rule) = (self.asking_file)(scope, machine)?;
        Some((path, format!("# Written by `doorman install`, and removed by `doorman uninstall`.\n{rule}")))
    }

    pub fn installed(&self, machine: &Machine) -> Vec<Handler> {
        let mut files = (self.other_files)(machine);
        for file in [Scope::Project, Scope::User].map(|scope| (self.file)(scope, machine)) {
            if !files.contains(&file) {
                files.push(file);
            }
        }
        files.iter().flat_map(|file| self.handlers(file, &document::read(file).unwrap_or_default())).collect()
    }

    pub fn handlers(&self, file: &Path, settings: &Value) -> Vec<Handler> {
        let mut handlers = Vec::new();
        for (group_place, group) in elements(&settings["hooks"][self.event]).iter().enumerate() {
            let matcher = group["matcher"].as_str().unwrap_or_default();
            for (place, fields) in elements(&group["hooks"]).iter().chain([group]).enumerate() {
                let Some(command) = gate_command(fields) else { continue };
                let (file, matcher, fields) = (file.into(), matcher.into(), fields.clone());
                handlers.push(Handler { file, command, matcher, fields, place: (group_place, place) });
            }
        }
        handlers
    }

    /// Wiring again replaces what an earlier run wrote.
    pub fn wire(&self, settings: &mut Value, reach: &Reach) -> Result<(), String> {
        // Codex trusts a hook by its place, so ours keeps its own and moves no other.
        let place = self.handlers("".as_ref(), settings).first().map(|earlier| earlier.place.0);
        self.unwire(settings);
        if let Value::Array(groups) = entry(settings, &["hooks", self.event], json!([]))? {
            groups.insert(place.map_or(groups.len(), |place| place.min(groups.len())), (self.hook)(reach));
        }
        for event in AFTER_EVENTS.into_iter().filter(|_| self.reads_results) {
            // By then there is no call left to block.
            let mut handler = (self.hook)(reach)["hooks"][0].take();
            handler.as_object_mut().and_then(|fields| fields.shift_remove("onFailure"));
            push(
                settings,
                &["hooks", event],
                json!({"matcher": format!("mcp__.*|{RESOURCE_READER}"), "hooks": [handler]}),
            )?;
        }
        (self.add_asking)(settings)
    }

    pub fn unwire(&self, settings: &mut Value) {
        let mut is_foreign = |handler: &mut Value| gate_command(handler).is_none();
        for event in [self.event].into_iter().chain(AFTER_EVENTS.into_iter().filter(|_| self.reads_results)) {
            retain(settings, &["hooks", event], &mut |group| {
                let had_handlers = group.get("hooks").is_some();
                retain(group, &["hooks"], &mut is_foreign);
                is_foreign(group) && had_handlers == group.get("hooks").is_some()
            });
        }
        (self.remove_asking)(settings);
    }
}

fn gate_command(handler: &Value) -> Option<String> {
    let command = handler.get("commandWindows").filter(|_| cfg!(windows)).unwrap_or(&handler["command"]).as_str()?;
    let command = if handler["args"] == json!(["gate"]) { Reach::At(command.into()).native() } else { command.into() };
    runs_the_gate(&command).then_some(command)
}
