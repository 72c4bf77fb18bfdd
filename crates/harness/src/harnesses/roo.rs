//! Roo Code.

use super::vscode::editor_folders;
use crate::{
    loaded::{Kind, Loader},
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
    load,
    ..USUAL
};

fn load(find: &mut Loader<'_>) {
    let own = find.machine.home.join(".roo");
    find.both(".roo", &own, Kind::Skill, "skills");
    find.both(".roo", &own, Kind::Command, "commands");
    find.both(".roo", &own, Kind::Instructions, "rules");
    find.project(Kind::Agent, ".roomodes");
    find.project(Kind::Instructions, ".roorules");
}
