//! Cline, as a command and as an editor's extension.

use std::path::PathBuf;

use super::vscode::editor_folders;
use crate::{
    Machine,
    loaded::{Kind, Loader},
    locations::SERVERS,
    path_in,
    profile::{Profile, USUAL},
};

pub static PROFILE: Profile = Profile {
    locate: |find| {
        let data = path_in("CLINE_DATA_DIR").unwrap_or_else(|| folder(find.machine).join("data"));
        let in_editors = editor_folders(find.machine).map(|user| user.join("globalStorage/saoudrizwan.claude-dev"));
        for folder in [data].into_iter().chain(in_editors) {
            find.user(folder.join("settings/cline_mcp_settings.json"), SERVERS);
        }
    },
    http_type: "streamableHttp",
    load,
    ..USUAL
};

fn folder(machine: &Machine) -> PathBuf {
    path_in("CLINE_DIR").unwrap_or_else(|| machine.home.join(".cline"))
}

fn load(find: &mut Loader<'_>) {
    let own = folder(find.machine);
    find.both(".cline", &own, Kind::Skill, "skills");
    find.both(".cline", &own, Kind::Agent, "agents");
    find.both(".clinerules", &own, Kind::Hook, "hooks");
    find.project(Kind::Instructions, ".clinerules");
    find.under(&own, Kind::Instructions, "rules");
    find.under(&find.machine.home, Kind::Instructions, "Documents/Cline/Rules .agents/AGENTS.md");
}
