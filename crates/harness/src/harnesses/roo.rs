//! Roo Code.

use super::vscode::editor_folders;
use crate::{
    locations::SERVERS,
    profile::{Profile, USUAL},
};

pub static PROFILE: Profile = Profile {
    locate: |find| {
        find.project(&[".roo/mcp.json"], SERVERS);
        for user in editor_folders(find.machine) {
            find.user(user.join("globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"), SERVERS);
        }
    },
    http_type: "streamable-http",
    ..USUAL
};
