//! Wiring the gate into a harness's hooks, and having the harness ask a person before an agent changes what is trusted.

use std::path::{Path, PathBuf};

use doorman_safety::Members;
use serde_json::{Value, json};

use crate::{
    Harness, Machine, Scope,
    call::{Callee, RESOURCE_READER},
    document::{self, elements},
    edit::{entry, push, retain},
};

/// The commands with which an agent could let a server in.
pub(crate) const TRUSTING: [&str; 6] = ["allow", "approve", "revoke", "sync", "install", "uninstall"];
pub(crate) const TIMEOUT_SECONDS: u32 = 10;
/// After a call has returned, and after it has failed.
pub(crate) const AFTER_EVENTS: [&str; 2] = ["PostToolUse", "PostToolUseFailure"];
/// Older harnesses have no option to block on a failure, and let a call through if the program is missing.
const OR_BLOCK: &str = " || exit 2";
/// Where a shared hook looks for the program of a user who does not have it on `PATH`.
pub const SPARE_FOLDER: &str = ".doorman/bin";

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
    /// The hook that runs this command.
    pub(crate) hook: fn(&str) -> Value,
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
    hook: |command| {
        let handler = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS, "onFailure": "block"});
        json!({"matcher": "mcp__.*", "hooks": [handler]})
    },
    add_asking: |_| Ok(()),
    remove_asking: |_| {},
    asking_file: |_, _| None,
    tool_separator: "__",
    dormancy: |_, _| None,
    callee: |_| Ok(None),
    has_own_cwd: false,
    answer: |_| None,
};

/// A hook that is meant to run the gate.
pub struct Handler {
    pub file: PathBuf,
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
    pub fn wire(&self, settings: &mut Value, command: &str) -> Result<(), String> {
        // Codex trusts a hook by its place, so ours keeps its own and moves no other.
        let place = self.handlers("".as_ref(), settings).first().map(|earlier| earlier.place.0);
        self.unwire(settings);
        if let Value::Array(groups) = entry(settings, &["hooks", self.event], json!([]))? {
            groups.insert(place.map_or(groups.len(), |place| place.min(groups.len())), (self.hook)(command));
        }
        for event in AFTER_EVENTS.into_iter().filter(|_| self.reads_results) {
            let handler = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS});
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

pub fn command_for(program: &str) -> String {
    if program == "doorman" {
        return format!("doorman gate{OR_BLOCK}");
    }
    format!("'{}' gate{OR_BLOCK}", program.replace('\'', r"'\''"))
}

/// It names no path of this machine, and finds the program on `PATH` or in the spare folder.
pub fn command_with_spare_folder() -> String {
    format!("PATH=\"$PATH:$HOME/{SPARE_FOLDER}\" {}", command_for("doorman"))
}

/// The program of a command that runs the gate and nothing else. `None` if a shell would make more of it.
pub fn program_of(command: &str) -> Option<String> {
    if command == command_with_spare_folder() {
        return Some("doorman".into());
    }
    let call = command.strip_suffix(OR_BLOCK).unwrap_or(command);
    let [program, _] = <[String; 2]>::try_from(shlex::split(call)?).ok()?;
    let is_inert = command_for(&program).starts_with(call) || !call.contains(|c: char| "$`;&|<>()*?[\n".contains(c));
    is_inert.then_some(program)
}

fn gate_command(handler: &Value) -> Option<String> {
    let command = handler["command"].as_str()?;
    let command = if handler["args"] == json!(["gate"]) { command_for(command) } else { command.into() };
    let program = command.trim_end_matches(OR_BLOCK).strip_suffix(" gate")?.trim_end_matches(['\'', '"']);
    let name = Path::new(program.rsplit([' ', '\'', '"']).next()?).file_stem()?;
    (name == "doorman").then(|| command.clone())
}
