//! Codex.

use std::path::{Path, PathBuf};

use doorman_files as files;
use doorman_safety::Members;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::{
    Launch, Machine, Scope,
    call::Callee,
    document::{self, elements, members},
    history::{Format, History, first_row},
    hooks::{Dormancy, Handler, Hooks, PLAIN_HOOKS, TRUSTING, before_mcp_calls},
    loaded::{Kind, Loader},
    machine::{resolved, system_folder},
    path_in,
    profile::{Profile, USUAL},
    prompts::{Prompt, text_of, typed},
    settings::Unasked,
    variables::Syntax,
};

const SERVERS: &str = "mcp_servers";
const DEEPEST_LAYER: usize = 4;

pub static PROFILE: Profile = Profile {
    locate: |find| {
        find.add(Scope::Managed, system().join("managed_config.toml"), SERVERS);
        let machine = find.machine;
        let layers = machine.project_folders().map(|folder| (folder, folder.join(".codex/config.toml")));
        // A project that the user has yet to decide on may be trusted by the time of a call.
        for (folder, path) in
            layers.filter(|(_, path)| !path.exists() || trust_in(path, machine).as_deref() != Some("untrusted"))
        {
            find.add(Scope::Project, path, SERVERS).folder = folder.into();
        }
        find.user(folder(find.machine).join("config.toml"), SERVERS);
        find.add(Scope::Managed, system().join("config.toml"), SERVERS);
    },
    merges_layers: true,
    known_projects,
    syntax: Syntax::None,
    before_start,
    keeps_from_servers: &[
        "HTTPS_PROXY",
        "https_proxy",
        "ALL_PROXY",
        "all_proxy",
        "DOORMAN_HOME",
        "DOORMAN_REGISTRY_DIR",
    ],
    headers_key: "http_headers",
    hooks: Some(Hooks {
        file: |scope, machine| config_folder(scope, machine).join("hooks.json"),
        other_files: |machine| {
            [Scope::Project, Scope::User].map(|scope| config_folder(scope, machine).join("config.toml")).into()
        },
        hook: |reach| {
            before_mcp_calls(json!({"type": "command", "command": reach.posix(), "commandWindows": reach.powershell()}))
        },
        asking_file: |scope, machine| {
            let rule = format!("prefix_rule(pattern = [\"doorman\", {}], decision = \"prompt\")\n", json!(TRUSTING));
            Some((config_folder(scope, machine).join("rules/doorman.rules"), rule))
        },
        dormancy,
        callee,
        has_own_cwd: true,
        ..PLAIN_HOOKS
    }),
    find_history,
    load,
    runs_at: &["/notify", "/features/hooks", "/features/codex_hooks"],
    unasked: &[
        Unasked {
            at: "/approval_policy",
            values: &[r#""never""#],
            effect: "the agent never asks, and only its sandbox limits it",
        },
        Unasked {
            at: "/sandbox_mode",
            values: &[r#""danger-full-access""#],
            effect: "the agent's commands run with no sandbox",
        },
    ],
    ..USUAL
};

fn folder(machine: &Machine) -> PathBuf {
    path_in("CODEX_HOME").map_or_else(|| machine.home.join(".codex"), |named| resolved(&named).unwrap_or(named))
}

fn load(find: &mut Loader<'_>) {
    let (own, shared) = (folder(find.machine), find.machine.home.join(".agents"));
    find.both(".agents", &shared, Kind::Skill, "skills");
    find.both(".agents", &shared, Kind::Agent, "agents");
    find.both(".codex", &own, Kind::Skill, "skills");
    find.both(".codex", &own, Kind::Agent, "agents");
    find.both(".codex", &own, Kind::Settings, "config.toml hooks.json");
    find.both("", &own, Kind::Instructions, "AGENTS.md AGENTS.override.md");
    find.under(&own, Kind::Command, "prompts");
    find.under(&system(), Kind::Skill, "skills");
    find.under(&system(), Kind::Settings, "config.toml managed_config.toml");
}

fn config_folder(scope: Scope, machine: &Machine) -> PathBuf {
    if scope == Scope::User { folder(machine) } else { machine.root.join(".codex") }
}

fn system() -> PathBuf {
    system_folder(["/etc/codex", "/etc/codex", r"C:\ProgramData\OpenAI\Codex"])
}

fn user_config(machine: &Machine) -> Value {
    document::read(&folder(machine).join("config.toml")).unwrap_or_default()
}

/// The `trust_level` that applies to a file in a project's `.codex`.
fn trust_in(file: &Path, machine: &Machine) -> Option<String> {
    let (user, mut folders) = (
        user_config(machine),
        file.ancestors().nth(2).into_iter().chain(machine.git_root()).chain(machine.repository()),
    );
    folders.find_map(|folder| user["projects"][&*folder.to_string_lossy()]["trust_level"].as_str().map(Into::into))
}

/// Those that the user has opened, and the folders of this one that have a layer of their own.
fn known_projects(machine: &Machine) -> Vec<PathBuf> {
    let is_source = |entry: &DirEntry| {
        entry.depth() == 0
            || !entry
                .file_name()
                .to_str()
                .is_none_or(|name| name.starts_with('.') || ["node_modules", "target"].contains(&name))
    };
    let depth = if machine.is_in_project(&machine.root) { DEEPEST_LAYER } else { 0 };
    let folders = WalkDir::new(&machine.root)
        .max_depth(depth)
        .into_iter()
        .filter_entry(|entry| entry.file_type().is_dir() && is_source(entry));
    let nested = folders.flatten().map(DirEntry::into_path).filter(|folder| folder.join(".codex").is_dir());
    members(&user_config(machine)["projects"]).map(|(path, _)| path.into()).chain(nested).collect()
}

/// It expands nothing, and has keys that name variables instead.
fn before_start(launch: &mut Launch, entry: &Value, _: &Machine) -> Result<(), String> {
    let value_of = |name: &Value| std::env::var(name.as_str()?).ok().filter(|value| !value.is_empty());
    for listed in elements(&entry["env_vars"]) {
        let name = listed.get("name").unwrap_or(listed);
        if let (Some(name), Some(value)) = (name.as_str(), value_of(name)) {
            launch.env.entry(name.into()).or_insert(value);
        }
    }
    let headers = members(&entry["env_http_headers"]);
    launch.headers.extend(headers.filter_map(|(header, name)| Some((header.clone(), value_of(name)?))));
    if let Some(name) = entry.get("bearer_token_env_var") {
        let token = value_of(name).ok_or_else(|| format!("its token's variable, {name}, is not set"))?;
        launch.headers.retain(|header, _| !header.eq_ignore_ascii_case("authorization"));
        launch.headers.insert("Authorization".into(), format!("Bearer {token}"));
    }
    Ok(())
}

fn dormancy(handler: &Handler, machine: &Machine) -> Option<Dormancy> {
    let (user, read) = (user_config(machine), |path: &Path| document::read(path).unwrap_or_default());
    let off = |switch: &str, path: &Path| Some(Dormancy::Off(format!("{switch} in {}", machine.shown(path))));
    let requirements = system().join("requirements.toml");
    if read(&requirements)["allow_managed_hooks_only"] == true {
        return off("allow_managed_hooks_only is set", &requirements);
    }
    let is_trusted = |path: &Path| trust_in(path, machine).as_deref() == Some("trusted");
    let layers = crate::locations::of(crate::Harness::Codex, machine).into_iter();
    let mut switches =
        layers.filter(|layer| layer.scope != Scope::Project || is_trusted(&layer.path)).filter_map(|layer| {
            let features = &read(&layer.path)["features"];
            Some((features["hooks"].as_bool().or(features["codex_hooks"].as_bool())?, layer.path))
        });
    if let Some((false, path)) = switches.next() {
        return off("features.hooks is false", &path);
    }
    if !document::is_toml(&handler.file)
        && members(&read(&handler.file)).any(|(key, _)| !["hooks", "description"].contains(&key.as_str()))
    {
        return off("Codex ignores the whole file, for a key that it does not know", &handler.file);
    }
    if !handler.file.starts_with(folder(machine)) && !is_trusted(&handler.file) {
        return Some(Dormancy::Untrusted("Codex skips it until you trust this project, and then the hook with /hooks"));
    }
    // Codex writes `HOME` as it is given, with any link in it.
    let (group, place) = handler.place;
    let is_about_it = |key: &str| {
        let path = key.strip_suffix(&format!(":pre_tool_use:{group}:{place}"));
        path.and_then(|path| resolved(path.as_ref())) == resolved(&handler.file)
    };
    let state =
        members(&user["hooks"]["state"]).find(|(key, _)| is_about_it(key)).map_or(&Value::Null, |(_, state)| state);
    if state["enabled"] == false {
        return off("it is switched off under hooks.state", &folder(machine).join("config.toml"));
    }
    if state["trusted_hash"] != trusted_hash(handler) {
        return Some(Dormancy::Untrusted("Codex skips a new or changed hook until you trust it with /hooks"));
    }
    None
}

/// What Codex records when a person trusts a hook: a hash of its settings, with defaults filled in and keys in order.
fn trusted_hash(Handler { fields, matcher, command, .. }: &Handler) -> String {
    let mut hook = json!({"async": false, "command": command, "timeout": 600});
    for key in ["async", "onFailure", "statusMessage", "timeout", "type"] {
        if let Some(value) = fields.get(key) {
            hook[key] = value.clone();
        }
    }
    let mut group = json!({"event_name": "pre_tool_use", "hooks": [hook]});
    if !matcher.is_empty() {
        group["matcher"] = json!(matcher);
    }
    group.sort_all_objects();
    format!("sha256:{}", hex::encode(Sha256::digest(group.to_string())))
}

fn callee(input: &Members<'_>) -> serde_json::Result<Option<Callee>> {
    let tool: String = input.get("tool_name")?.unwrap_or_default();
    let rest = tool.strip_prefix("mcp__").filter(|_| input.raw("turn_id").is_some());
    Ok(rest.map(|rest| Callee::Tool { rest: rest.into(), separator: "__" }))
}

fn find_history(machine: &Machine, history: &mut History) {
    for folder in ["sessions", "archived_sessions"].map(|name| folder(machine).join(name)) {
        let mut sessions = files::with_extension(&folder, "jsonl", 3);
        sessions.retain(|path| first_row(path).is_some_and(|row| is_session_in(&row, &machine.root)));
        history.add(&folder, sessions, Format::Rows { mark: "\"event_msg\"", prompt_in });
    }
}

fn is_session_in(first_row: &Value, project: &Path) -> bool {
    // A subagent's session has an object for its source.
    let session = &first_row["payload"];
    !session["source"].is_object() && session["cwd"].as_str().is_some_and(|cwd| Path::new(cwd).starts_with(project))
}

/// Codex has an older and a newer form of the event.
fn prompt_in<'a>(row: &'a [u8], _: &Path) -> serde_json::Result<Option<Prompt<'a>>> {
    if ["\"user_message\"", "\"UserMessage\""].iter().all(|mark| memchr::memmem::find(row, mark.as_bytes()).is_none()) {
        return Ok(None);
    }
    let mut row: Value = serde_json::from_slice(row)?;
    let text: String = match &mut row["payload"] {
        event if event["type"] == "user_message" => serde_json::from_value(event["message"].take())?,
        event if event["type"] == "item_completed" && event["item"]["type"] == "UserMessage" => {
            text_of(serde_json::from_value(event["item"]["content"].take())?)
        }
        _ => return Ok(None),
    };
    let request = text.rsplit("## My request for Codex:").next().unwrap_or_default();
    Ok(typed(request.to_owned().into(), row["timestamp"].as_str().unwrap_or_default().to_owned().into()))
}
