//! Cursor.

use doorman_safety::Members;
use serde_json::{Value, json};

use crate::{
    Scope,
    call::{Callee, Reported},
    edit::{push, retain},
    hooks::{Hooks, PLAIN_HOOKS, TIMEOUT_SECONDS, TRUSTING},
    loaded::{Kind, Loader},
    locations::SERVERS,
    profile::{Profile, USUAL},
    settings::{ANY_COMMAND, ANYTHING, Unasked},
    start::expand_home,
};

const EVENT: &str = "beforeMCPExecution";
const ASK: &str = r#"echo '{"permission":"ask","user_message":"This changes which MCP servers Doorman lets in."}'"#;

pub static PROFILE: Profile = Profile {
    locate: |find| {
        find.project(&[".cursor/mcp.json"], SERVERS);
        find.user(find.machine.home.join(".cursor/mcp.json"), SERVERS);
    },
    before_start: |launch, _, machine| {
        expand_home(launch.words.iter_mut().chain(&mut launch.folder), machine);
        Ok(())
    },
    hooks: Some(Hooks {
        event: EVENT,
        file: |scope, machine| {
            if scope == Scope::User { &machine.home } else { &machine.root }.join(".cursor/hooks.json")
        },
        hook: |reach| {
            let command = if cfg!(windows) { reach.powershell_for_a_pipe() } else { reach.posix() };
            json!({"command": command, "timeout": TIMEOUT_SECONDS, "failClosed": true})
        },
        add_asking,
        remove_asking,
        callee,
        // Told to fail closed, it takes silence for a failure.
        answer: |refusal| match refusal {
            None => Some(json!({"permission": "allow"})),
            Some(reason) => Some(json!({"permission": "deny", "user_message": reason, "agent_message": reason})),
        },
        ..PLAIN_HOOKS
    }),
    load,
    unasked: &[
        Unasked { at: "/approvalMode", values: &[r#""unrestricted""#], effect: ANYTHING },
        Unasked { at: "/permissions/allow", values: &[r#""Shell(*)""#], effect: ANY_COMMAND },
    ],
    ..USUAL
};

fn load(find: &mut Loader<'_>) {
    let own = find.machine.home.join(".cursor");
    find.both(".cursor", &own, Kind::Skill, "skills");
    find.both(".cursor", &own, Kind::Agent, "agents");
    find.both(".cursor", &own, Kind::Command, "commands");
    find.both(".cursor", &own, Kind::Settings, "hooks.json cli.json cli-config.json");
    find.project(Kind::Instructions, ".cursor/rules .cursorrules");
    find.under(&own, Kind::Plugin, "plugins/local");
}

fn add_asking(settings: &mut Value) -> Result<(), String> {
    if settings.get("version").is_none() {
        settings["version"] = 1.into();
    }
    let matcher = format!("doorman.* ({})", TRUSTING.join("|"));
    push(settings, &["hooks", "beforeShellExecution"], json!({"command": ASK, "matcher": matcher}))
}

fn remove_asking(settings: &mut Value) {
    retain(settings, &["hooks", "beforeShellExecution"], &mut |handler| handler["command"] != ASK);
    if *settings == json!({"version": 1}) {
        *settings = json!({});
    }
}

fn callee(input: &Members<'_>) -> serde_json::Result<Option<Callee>> {
    if input.get::<String>("hook_event_name")?.as_deref() != Some(EVENT) {
        return Ok(None);
    }
    let line: Option<String> = input.get("command")?;
    let roots: Vec<String> = input.get("workspace_roots")?.unwrap_or_default();
    Ok(Some(Callee::Target(Reported {
        name: input.get("mcp_server_name")?.unwrap_or_default(),
        url: input.get("url")?,
        words: line.iter().flat_map(|line| line.split_terminator(' ')).map(Into::into).collect(),
        workspaces: roots.iter().map(|root| if cfg!(windows) { from_its_drive(root) } else { root }.into()).collect(),
    })))
}

/// On Windows it is reported to give a root as a URL's path, such as `/c:/Users`.
fn from_its_drive(root: &str) -> &str {
    if matches!(root.as_bytes(), [b'/', drive, b':', ..] if drive.is_ascii_alphabetic()) { &root[1..] } else { root }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_slash_before_a_drive_is_dropped() {
        let roots = ["/c:/Users/a", r"C:\Users", "//host/share", "/c"];
        assert_eq!(roots.map(super::from_its_drive), ["c:/Users/a", roots[1], roots[2], roots[3]]);
    }
}
