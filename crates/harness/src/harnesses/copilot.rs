//! GitHub Copilot CLI.

use crate::{
    locations::SERVERS,
    path_in,
    profile::{Profile, USUAL},
    start::expand_home,
    variables::Syntax,
};

pub static PROFILE: Profile = Profile {
    locate: |find| {
        find.project(&[".github/mcp.json"], SERVERS);
        let folder = path_in("COPILOT_HOME").unwrap_or_else(|| find.machine.home.join(".copilot"));
        find.user(folder.join("mcp-config.json"), SERVERS);
    },
    syntax: Syntax::Shell,
    before_start: |launch, _, machine| {
        expand_home(&mut launch.folder, machine);
        Ok(())
    },
    ..USUAL
};
