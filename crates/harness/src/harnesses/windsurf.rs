//! Windsurf, which is now Devin Desktop.

use crate::{
    locations::SERVERS,
    profile::{Profile, USUAL},
};

pub static PROFILE: Profile = Profile {
    locate: |find| {
        let machine = find.machine;
        find.project(&[".devin/mcp_config.local.json", ".devin/mcp_config.json"], SERVERS);
        let devin = if cfg!(windows) { machine.application_data() } else { machine.xdg_config() }.join("devin");
        for folder in [devin, machine.home.join(".codeium/windsurf"), machine.home.join(".codeium")] {
            find.user(folder.join("mcp_config.json"), SERVERS);
        }
    },
    unset_variable_is_empty: true,
    ..USUAL
};
