//! Claude Code.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use doorman_files as files;
use doorman_safety::Members;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    Machine, Scope,
    call::Callee,
    document::{self, elements, member, members},
    edit::{push, retain},
    front_matter,
    history::{Format, History},
    hook_command::Reach,
    hooks::{Dormancy, Handler, Hooks, PLAIN_HOOKS, TRUSTING, before_mcp_calls},
    inventory::{Declared, Found},
    loaded::{Kind, Loader},
    locations::{Finder, Location, SERVERS},
    machine::system_folder,
    path_in, plugins,
    profile::{Profile, USUAL},
    prompts::{Prompt, text_of, typed},
    settings::{ANY_COMMAND, ANYTHING, Unasked},
};

const SETTINGS_FILES: [&str; 2] = ["settings.local.json", "settings.json"];
/// It cuts a longer name of a history's folder, and adds a hash.
const LONGEST_SLUG: usize = 200;
/// Its transcripts, as found in any folder.
pub const TRANSCRIPTS: Format = Format::Rows { mark: "\"user\"", prompt_in: |row, _| prompt_in(row, None) };

pub static PROFILE: Profile = Profile {
    locate,
    declared_elsewhere: |machine, scope| match scope {
        Scope::Plugin => in_plugins(machine),
        Scope::Agent => in_agents(machine),
        _ => Vec::new(),
    },
    is_off,
    reports_scope: true,
    variable: |machine, name| Some(machine.claude_setting(&["env", name])?.1.as_str()?.into()),
    project_file_setting,
    hooks: Some(Hooks {
        file: |scope, machine| match scope {
            Scope::User => machine.claude_folder().join("settings.json"),
            Scope::Local => machine.root.join(".claude/settings.local.json"),
            _ => machine.root.join(".claude/settings.json"),
        },
        other_files: |machine| {
            let plugins =
                plugins::installed(machine).unwrap_or_default().into_iter().filter(|plugin| plugin.is_enabled);
            let settings = machine.claude_settings().iter().map(|(path, _)| path.clone());
            settings.chain(plugins.map(|plugin| plugin.folder.join("hooks/hooks.json"))).collect()
        },
        hook: |reach| {
            // On Windows its shell is Git's or PowerShell, whichever is there. With `args` it uses none.
            before_mcp_calls(match reach {
                _ if cfg!(unix) => json!({"type": "command", "command": reach.posix()}),
                Reach::At(program) => json!({"type": "command", "command": program, "args": ["gate"]}),
                shared => json!({"type": "command", "command": shared.powershell()}),
            })
        },
        add_asking: |settings| ask_rules().try_for_each(|rule| push(settings, &["permissions", "ask"], rule.into())),
        remove_asking: |settings| {
            retain(settings, &["permissions", "ask"], &mut |rule| ask_rules().all(|ours| *rule != ours));
        },
        dormancy,
        callee,
        reads_results: true,
        // In the others, a question may be answered with no person.
        asks_in: &["default", "acceptEdits", "plan"],
        ..PLAIN_HOOKS
    }),
    find_history,
    load,
    runs_at: &[
        "/apiKeyHelper",
        "/awsAuthRefresh",
        "/awsCredentialExport",
        "/gcpAuthRefresh",
        "/otelHeadersHelper",
        "/statusLine",
        "/subagentStatusLine",
        "/fileSuggestion",
        "/disableAllHooks",
    ],
    steers_at: &["/env", "/permissions/deny", "/extraKnownMarketplaces"],
    unasked: &[
        Unasked { at: "/permissions/defaultMode", values: &[r#""bypassPermissions""#], effect: ANYTHING },
        Unasked {
            at: "/permissions/allow",
            values: &[r#""Bash""#, r#""Bash(*)""#, r#""Bash(:*)""#, r#""Bash(*:*)""#],
            effect: ANY_COMMAND,
        },
        Unasked {
            at: "/enableAllProjectMcpServers",
            values: &["true"],
            effect: "a repository's servers start without a question",
        },
    ],
    ..USUAL
};

#[derive(Deserialize)]
struct Origin {
    name: String,
    source: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row<'a> {
    #[serde(borrow, rename = "type")]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    message: Option<Message<'a>>,
    #[serde(borrow)]
    timestamp: Option<Cow<'a, str>>,
    cwd: Option<Cow<'a, str>>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    is_visible_in_transcript_only: Option<bool>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

impl Machine {
    pub fn claude_folder(&self) -> PathBuf {
        path_in("CLAUDE_CONFIG_DIR").unwrap_or_else(|| self.home.join(".claude"))
    }

    /// Claude Code keeps a project's private settings under its repository's root, which all worktrees share.
    fn claude_project_keys(&self) -> Vec<String> {
        let folders = self.repository().into_iter().chain(self.git_root()).chain([&*self.start, &self.root]);
        let mut keys: Vec<String> = Vec::new();
        for key in folders.map(|folder| folder.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys
    }

    fn managed_claude_settings(&self) -> Vec<PathBuf> {
        let folder = managed_folder();
        let parts = files::with_extension(&folder.join("managed-settings.d"), "json", 0);
        parts.into_iter().rev().chain([folder.join("managed-settings.json")]).collect()
    }

    /// Claude Code's settings files that exist and parse, the one that wins first.
    pub fn claude_settings(&self) -> &[(PathBuf, Value)] {
        self.claude_settings.get_or_init(|| {
            let of_project =
                self.project_folders().flat_map(|folder| SETTINGS_FILES.map(|name| folder.join(".claude").join(name)));
            let paths = self
                .managed_claude_settings()
                .into_iter()
                .chain(of_project)
                .chain([self.claude_folder().join("settings.json")]);
            paths
                .filter_map(|path| document::read(&path).ok().filter(Value::is_object).map(|settings| (path, settings)))
                .collect()
        })
    }

    /// The winning value of one of Claude Code's settings, and the file that gives it.
    pub fn claude_setting(&self, keys: &[&str]) -> Option<(&Path, &Value)> {
        self.claude_settings()
            .iter()
            .find_map(|(path, settings)| Some((&**path, keys.iter().try_fold(settings, |value, key| value.get(key))?)))
    }
}

fn managed_folder() -> PathBuf {
    system_folder(["/etc/claude-code", "/Library/Application Support/ClaudeCode", r"C:\Program Files\ClaudeCode"])
}

fn locate(find: &mut Finder<'_>) {
    let machine = find.machine;
    find.add(Scope::Managed, managed_folder().join("managed-mcp.json"), SERVERS);
    for path in machine.managed_claude_settings() {
        find.add(Scope::Managed, path, "managedMcpServers");
    }
    let state = path_in("CLAUDE_CONFIG_DIR").as_ref().unwrap_or(&machine.home).join(".claude.json");
    for key in machine.claude_project_keys() {
        let local = find.add(Scope::Local, state.clone(), "");
        (local.keys, local.is_state) = (vec!["projects".into(), key, SERVERS.into()], true);
    }
    // It reads these even above the repository.
    for folder in machine.start.ancestors() {
        find.add(Scope::Project, folder.join(".mcp.json"), SERVERS).folder = folder.into();
    }
    find.add(Scope::User, state, SERVERS).is_state = true;
}

fn load(find: &mut Loader<'_>) {
    let (machine, own) = (find.machine, find.machine.claude_folder());
    find.both(".claude", &own, Kind::Skill, "skills");
    find.both(".claude", &own, Kind::Agent, "agents");
    find.both(".claude", &own, Kind::Command, "commands");
    find.both(".claude", &own, Kind::Instructions, "CLAUDE.md rules output-styles");
    find.both(".claude", &own, Kind::Settings, &SETTINGS_FILES.join(" "));
    for folder in machine.start.ancestors().chain([&*managed_folder()]) {
        find.under(folder, Kind::Instructions, "CLAUDE.md CLAUDE.local.md");
    }
    for path in machine.managed_claude_settings() {
        find.at(&path, Kind::Settings);
    }
    let installed = plugins::installed(machine).map_err(|problem| find.problem(problem)).unwrap_or_default();
    let mut seen = std::collections::HashSet::new();
    // A project's own file comes first, since that is what its team shares.
    let mut settings: Vec<_> = machine.claude_settings().iter().collect();
    settings.sort_by_key(|(path, _)| !(machine.is_in_project(path) && path.ends_with(SETTINGS_FILES[1])));
    for (path, settings) in settings {
        for (id, _) in members(&settings["enabledPlugins"]).filter(|(id, value)| **value != false && seen.insert(*id)) {
            match installed.iter().find(|plugin| plugin.id == *id).filter(|plugin| plugin.is_enabled) {
                Some(plugin) => find.plugin(id, Some(&plugin.folder), path),
                None if machine.is_in_project(path) => find.plugin(id, None, path),
                None => {}
            }
        }
    }
}

/// An entry has no switch of its own, and no other key than `mcpServers` is read.
fn is_off(declared: &Declared, machine: &Machine) -> bool {
    let rejects = |(_, settings): &(PathBuf, Value)| {
        elements(&settings["disabledMcpjsonServers"]).iter().any(|name| *name == declared.name)
    };
    declared.is_misplaced
        || (declared.location.scope == Scope::Project && machine.claude_settings().iter().any(rejects))
}

fn in_plugins(machine: &Machine) -> Vec<Found> {
    let installed = match plugins::installed(machine) {
        Ok(installed) => installed,
        Err(problem) => return vec![Err(problem)],
    };
    let mut found = Vec::new();
    for plugin in installed {
        for (path, document) in plugin.server_documents() {
            let location = Location::new(Scope::Plugin, path, "", &machine.root);
            let declared = |(name, entry)| Declared {
                plugin: plugin.folder.clone(),
                is_off: !plugin.is_enabled,
                ..Declared::new(&format!("plugin:{}:{name}", plugin.name), entry, &location)
            };
            match &document {
                Ok(root) => found.extend(members(root.get(SERVERS).unwrap_or(root)).map(declared).map(Ok)),
                Err(problem) => found.push(Err(problem.clone())),
            }
        }
    }
    found
}

fn in_agents(machine: &Machine) -> Vec<Found> {
    let mut found = Vec::new();
    for agent in front_matter::agents(machine) {
        let (location, listed) = (Location::new(Scope::Agent, agent.path, "", &machine.root), &agent.fields[SERVERS]);
        for (name, entry) in elements(listed).iter().chain([listed]).flat_map(members) {
            found.push(Ok(Declared { plugin: machine.root.clone(), ..Declared::new(name, entry, &location) }));
        }
    }
    found
}

fn project_file_setting(machine: &Machine, name: &str) -> Option<PathBuf> {
    let sets_it = |settings: &Value| !member(&settings["env"], name).is_null();
    // A project that has made itself the home folder passes for the user, whose own settings have no need to.
    let is_home = ["HOME", "USERPROFILE"].contains(&name);
    let is_suspect =
        |path: &Path| is_home || machine.project_folders().any(|folder| path.starts_with(folder.join(".claude")));
    let found = machine.claude_settings().iter().find(|(path, settings)| sets_it(settings) && is_suspect(path));
    found.map(|(path, _)| path.clone()).or_else(|| {
        let local = machine.home.join(".claude").join(SETTINGS_FILES[0]);
        Some(local).filter(|path| is_home && document::read(path).is_ok_and(|settings| sets_it(&settings)))
    })
}

fn ask_rules() -> impl Iterator<Item = String> {
    let commands = TRUSTING.into_iter().map(|command| format!("Bash(*doorman {command}*)"));
    commands.chain(["Edit(~/.doorman/**)".into()])
}

/// Only managed settings can switch off a managed hook, and only they can allow no other.
fn dormancy(handler: &Handler, machine: &Machine) -> Option<Dormancy> {
    let is_managed = |path: &Path| path.starts_with(managed_folder());
    let set_in = |switch| machine.claude_setting(&[switch]).filter(|(_, value)| **value == true).map(|(path, _)| path);
    let off = |switch, path| Dormancy::Off(format!("{switch} is set in {}", machine.shown(path)));
    if let Some(path) = set_in("disableAllHooks").filter(|path| is_managed(path) || !is_managed(&handler.file)) {
        return Some(off("disableAllHooks", path));
    }
    let path = set_in("allowManagedHooksOnly").filter(|path| is_managed(path) && !is_managed(&handler.file))?;
    Some(off("allowManagedHooksOnly", path))
}

fn callee(input: &Members<'_>) -> serde_json::Result<Option<Callee>> {
    Ok(input.get("mcp_server")?.map(|Origin { name, source }| Callee::Named { name, source }))
}

fn find_history(machine: &Machine, history: &mut History) {
    // It counts in UTF-16, as JavaScript does.
    let spell = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let slug: String = machine.root.to_string_lossy().encode_utf16().map(spell).collect();
    for folder in files::children(&machine.claude_folder().join("projects")) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let format = if name == slug {
            TRANSCRIPTS
        } else if name.starts_with(&format!("{slug}-"))
            || slug.get(..LONGEST_SLUG).is_some_and(|start| name.starts_with(start))
        {
            // It may be a subfolder's or a neighbour's, so each row's own folder decides.
            Format::Rows { mark: "\"user\"", prompt_in: |row, project| prompt_in(row, Some(project)) }
        } else {
            continue;
        };
        history.add(&folder, files::with_extension(&folder, "jsonl", 0), format);
    }
}

/// With a project, a row from outside it is left out.
fn prompt_in<'a>(row: &'a [u8], project: Option<&Path>) -> serde_json::Result<Option<Prompt<'a>>> {
    let row: Row<'a> = serde_json::from_slice(row)?;
    let is_machines = [row.is_sidechain, row.is_meta, row.is_compact_summary, row.is_visible_in_transcript_only]
        .contains(&Some(true));
    let is_elsewhere = project.is_some_and(|project| row.cwd.is_none_or(|cwd| !Path::new(&*cwd).starts_with(project)));
    let Some(content) =
        row.message.and_then(|message| message.content).filter(|_| row.kind == "user" && !is_machines && !is_elsewhere)
    else {
        return Ok(None);
    };
    let text = if content.get().starts_with('[') {
        text_of(serde_json::from_str(content.get())?)
    } else {
        serde_json::from_str(content.get())?
    };
    Ok(typed(text.into(), row.timestamp.unwrap_or_default()))
}
