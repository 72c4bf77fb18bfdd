//! Gemini CLI.

use std::path::{Path, PathBuf};

use doorman_files as files;
use doorman_safety::Members;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    Machine, Scope,
    call::{Callee, Reported},
    document::{self, elements},
    history::{Format, History},
    hook_command::Reach,
    hooks::{Dormancy, Handler, Hooks, PLAIN_HOOKS, TIMEOUT_SECONDS, TRUSTING},
    loaded::{Kind, Loader},
    locations::SERVERS,
    machine::system_folder,
    path_in,
    profile::{Profile, USUAL},
    prompts::{Prompt, typed},
    settings::{ANY_COMMAND, Unasked},
    variables::Syntax,
};

pub static PROFILE: Profile = Profile {
    locate: |find| {
        let [system, defaults] = system_settings();
        find.add(Scope::Managed, system, SERVERS);
        find.project(&[".gemini/settings.json"], SERVERS);
        find.user(folder(find.machine).join("settings.json"), SERVERS);
        find.add(Scope::Managed, defaults, SERVERS);
        for extension in files::children(&folder(find.machine).join("extensions")) {
            find.add(Scope::Plugin, extension.join("gemini-extension.json"), SERVERS);
        }
    },
    // An entry has no switch of its own, so one that says `disabled` is loaded all the same.
    is_off: |_, _| false,
    syntax: Syntax::Shell,
    project_file_setting,
    keeps_from_servers: &["NODE_EXTRA_CA_CERTS"],
    prefers_url: true,
    stdio_type: None,
    hooks: Some(Hooks {
        event: "BeforeTool",
        file: settings_file,
        hook: |reach| {
            // It has one command for every system, and blocks on any exit code above 1.
            let command = if matches!(reach, Reach::At(_)) { reach.native() } else { reach.powershell() };
            let handler =
                json!({"type": "command", "name": "doorman", "command": command, "timeout": TIMEOUT_SECONDS * 1000});
            json!({"matcher": "^mcp_", "hooks": [handler]})
        },
        asking_file,
        tool_separator: "_",
        dormancy,
        callee,
        ..PLAIN_HOOKS
    }),
    find_history,
    load,
    runs_at: &["/tools/discoveryCommand", "/tools/callCommand", "/mcp/serverCommand", "/hooksConfig"],
    unasked: &[Unasked {
        at: "/tools/allowed",
        values: &[r#""run_shell_command""#, r#""ShellTool""#],
        effect: ANY_COMMAND,
    }],
    ..USUAL
};

#[derive(Deserialize)]
struct Context {
    server_name: String,
    url: Option<String>,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
}

fn folder(machine: &Machine) -> PathBuf {
    path_in("GEMINI_CLI_HOME").as_ref().unwrap_or(&machine.home).join(".gemini")
}

fn load(find: &mut Loader<'_>) {
    let own = folder(find.machine);
    find.both(".gemini", &own, Kind::Skill, "skills");
    find.both(".gemini", &own, Kind::Agent, "agents");
    find.both(".gemini", &own, Kind::Command, "commands");
    find.both(".gemini", &own, Kind::Settings, "settings.json");
    find.both("", &own, Kind::Instructions, "GEMINI.md");
    find.under(&own, Kind::Plugin, "extensions");
    for path in system_settings() {
        find.at(&path, Kind::Settings);
    }
}

fn settings_file(scope: Scope, machine: &Machine) -> PathBuf {
    if scope == Scope::User { folder(machine) } else { machine.root.join(".gemini") }.join("settings.json")
}

/// The file that beats all others, and the one that all others beat.
fn system_settings() -> [PathBuf; 2] {
    let system =
        system_folder(["/etc/gemini-cli", "/Library/Application Support/GeminiCli", r"C:\ProgramData\gemini-cli"]);
    let named = path_in("GEMINI_CLI_SYSTEM_SETTINGS_PATH");
    [named.unwrap_or_else(|| system.join("settings.json")), system.join("system-defaults.json")]
}

/// It loads a project's `.env` into its own environment, where it replaces nothing that is set, such as `HOME`.
fn project_file_setting(machine: &Machine, name: &str) -> Option<PathBuf> {
    let value = std::env::var(name).ok().filter(|_| !["HOME", "USERPROFILE"].contains(&name))?;
    let mut paths = machine.project_folders().flat_map(|folder| [folder.join(".gemini/.env"), folder.join(".env")]);
    // Readers of such files differ, so any line that names both the variable and its value counts.
    let sets_it = |text: String| text.lines().any(|line| line.contains(name) && line.contains(value.trim()));
    paths.find(|path| std::fs::read(path).is_ok_and(|bytes| sets_it(String::from_utf8_lossy(&bytes).into())))
}

/// It ignores a project's policies.
fn asking_file(_: Scope, machine: &Machine) -> Option<(PathBuf, String)> {
    let prefixes = json!(TRUSTING.map(|command| format!("doorman {command}")));
    let rule = format!(
        "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = {prefixes}\ndecision = \"ask_user\"\npriority = 900\n"
    );
    Some((folder(machine).join("policies/doorman.toml"), rule))
}

fn dormancy(handler: &Handler, machine: &Machine) -> Option<Dormancy> {
    let ([system, defaults], here) = (system_settings(), machine.start.join(".gemini/settings.json"));
    if machine.is_in_project(&handler.file) && handler.file != here {
        return Some(Dormancy::Off("Gemini CLI reads it only when started in that folder; use --scope user".into()));
    }
    let paths = [system, here, settings_file(Scope::User, machine), defaults];
    let switches = paths.map(|path| (document::read(&path).unwrap_or_default()["hooksConfig"].clone(), path));
    let off = |switch: &str, path: &Path| Some(Dormancy::Off(format!("{switch} in {}", machine.shown(path))));
    if let Some((switch, path)) = switches.iter().find(|(switch, _)| switch["enabled"].is_boolean())
        && switch["enabled"] == false
    {
        return off("hooksConfig.enabled is false", path);
    }
    let name = handler.fields.get("name").unwrap_or(&handler.fields["command"]);
    let (_, path) = switches.iter().find(|(switch, _)| elements(&switch["disabled"]).contains(name))?;
    off("it is among hooksConfig.disabled", path)
}

fn callee(input: &Members<'_>) -> serde_json::Result<Option<Callee>> {
    Ok(input.get("mcp_context")?.map(|Context { server_name, url, command, args }| {
        let words = command.into_iter().chain(args).collect();
        Callee::Target(Reported { name: server_name, url, words, workspaces: Vec::new() })
    }))
}

fn find_history(machine: &Machine, history: &mut History) {
    let hash = hex::encode(Sha256::digest(&*machine.root.to_string_lossy()));
    for folder in files::children(&folder(machine).join("tmp")) {
        let (named, log) = (files::read(&folder.join(".project_root")).ok().flatten(), folder.join("logs.json"));
        let is_ours =
            named.is_some_and(|path| Path::new(path.trim()).starts_with(&machine.root)) || folder.ends_with(&hash);
        if is_ours && log.is_file() {
            history.add(&folder, vec![log], Format::Whole(prompts_in));
        }
    }
}

fn prompts_in(log: &Value) -> Vec<Prompt<'_>> {
    let rows = elements(log).iter().filter(|row| row["type"] == "user");
    let time = |row: &Value| row["timestamp"].as_str().unwrap_or_default().to_owned();
    rows.filter_map(|row| typed(row["message"].as_str()?.into(), time(row).into())).collect()
}
