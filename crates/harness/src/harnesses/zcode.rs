//! ZCode, in which the user's entry beats the project's.

use crate::{
    locations::SERVERS,
    profile::{Profile, USUAL},
};

pub static PROFILE: Profile = Profile {
    locate: |find| {
        find.user(find.machine.home.join(".zcode/cli/config.json"), "mcp.servers");
        find.user(find.machine.home.join(".agents/mcp.json"), SERVERS);
        find.project(&[".zcode/config.json", "zcode.json"], "mcp.servers");
        find.project(&[".agents/mcp.json"], SERVERS);
    },
    ..USUAL
};
