//! Cline, as a command and as an editor's extension.

use super::vscode::editor_folders;
use crate::{
    locations::SERVERS,
    path_in,
    profile::{Profile, USUAL},
};

pub static PROFILE: Profile = Profile {
    locate: |find| {
        let own = path_in("CLINE_DIR").unwrap_or_else(|| find.machine.home.join(".cline"));
        let data = path_in("CLINE_DATA_DIR").unwrap_or_else(|| own.join("data"));
        let in_editors = editor_folders(find.machine).map(|user| user.join("globalStorage/saoudrizwan.claude-dev"));
        for folder in [data].into_iter().chain(in_editors) {
            find.user(folder.join("settings/cline_mcp_settings.json"), SERVERS);
        }
    },
    http_type: "streamableHttp",
    ..USUAL
};
