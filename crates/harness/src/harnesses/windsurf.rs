//! Windsurf, which is now Devin Desktop.

use crate::{
    loaded::{Kind, Loader},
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
    load,
    ..USUAL
};

fn load(find: &mut Loader<'_>) {
    let (newer, older) = (find.machine.xdg_config().join("devin"), find.machine.home.join(".codeium/windsurf"));
    for (in_project, own) in [(".devin", newer), (".windsurf", older)] {
        find.both(in_project, &own, Kind::Skill, "skills");
        find.both(in_project, &own, Kind::Agent, "agents");
        find.both(in_project, &own, Kind::Command, "workflows global_workflows");
        find.both(in_project, &own, Kind::Instructions, "rules AGENTS.md global_rules.md memories/global_rules.md");
        find.both(in_project, &own, Kind::Settings, "hooks.json config.json config.local.json");
    }
    find.project(Kind::Instructions, ".windsurfrules");
}
