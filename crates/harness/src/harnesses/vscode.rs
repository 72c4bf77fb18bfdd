//! Visual Studio Code.

use std::path::PathBuf;

use doorman_files::children;
use serde_json::Value;

use crate::{
    Launch, Machine,
    loaded::{Kind, Loader},
    profile::{Profile, USUAL},
    settings::{ANY_COMMAND, ANYTHING, Unasked},
    start::expand_home,
};

pub static PROFILE: Profile = Profile {
    locate: |find| {
        find.project(&[".vscode/mcp.json"], "servers");
        find.project(&[".vscode/settings.json"], "mcp.servers");
        for user in &editor_folders(find.machine)[..3] {
            for profile in [user.clone()].into_iter().chain(children(&user.join("profiles"))) {
                find.user(profile.join("mcp.json"), "servers");
                find.user(profile.join("settings.json"), "mcp.servers");
            }
        }
    },
    unset_variable_is_empty: true,
    before_start,
    load,
    unasked: &[
        Unasked { at: "/chat.tools.global.autoApprove", values: &["true"], effect: ANYTHING },
        Unasked { at: "/chat.tools.autoApprove", values: &["true"], effect: ANYTHING },
        Unasked { at: "/chat.permissions.default", values: &[r#""autoApprove""#, r#""autopilot""#], effect: ANYTHING },
        Unasked { at: "/chat.tools.terminal.autoApprove/~1.*~1", values: &["true"], effect: ANY_COMMAND },
        Unasked { at: "/claudeCode.initialPermissionMode", values: &[r#""bypassPermissions""#], effect: ANYTHING },
        Unasked { at: "/roo-cline.allowedCommands", values: &[r#""*""#], effect: ANY_COMMAND },
    ],
    ..USUAL
};

fn load(find: &mut Loader<'_>) {
    find.project(Kind::Skill, ".github/skills");
    find.project(Kind::Agent, ".github/agents .github/chatmodes");
    find.project(Kind::Command, ".github/prompts");
    find.project(Kind::Instructions, ".github/copilot-instructions.md .github/instructions");
    find.project(Kind::Settings, ".vscode/settings.json .github/hooks");
    for user in &editor_folders(find.machine)[..3] {
        find.under(user, Kind::Command, "prompts");
        find.under(user, Kind::Settings, "settings.json");
    }
}

/// The user's folder in each of its three builds, and then in the forks that take its extensions.
pub fn editor_folders(machine: &Machine) -> [PathBuf; 5] {
    let applications = machine.application_data();
    ["Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf"].map(|editor| applications.join(editor).join("User"))
}

fn before_start(launch: &mut Launch, _: &Value, machine: &Machine) -> Result<(), String> {
    expand_home(launch.words.iter_mut().chain(&mut launch.folder), machine);
    if let (Some(own), Ok(inherited)) = (launch.env.get_mut("PATH"), std::env::var("PATH")) {
        *own = format!("{inherited}{}{own}", if cfg!(windows) { ';' } else { ':' });
    }
    Ok(())
}
