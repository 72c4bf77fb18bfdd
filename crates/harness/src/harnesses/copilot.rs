//! GitHub Copilot CLI.

use std::path::PathBuf;

use crate::{
    Machine,
    loaded::{Kind, Loader},
    locations::SERVERS,
    path_in,
    profile::{Profile, USUAL},
    start::expand_home,
    variables::Syntax,
};

pub static PROFILE: Profile = Profile {
    locate: |find| {
        find.project(&[".github/mcp.json"], SERVERS);
        find.user(folder(find.machine).join("mcp-config.json"), SERVERS);
    },
    syntax: Syntax::Shell,
    before_start: |launch, _, machine| {
        expand_home(&mut launch.folder, machine);
        Ok(())
    },
    load,
    runs_at: &["/statusLine"],
    ..USUAL
};

fn folder(machine: &Machine) -> PathBuf {
    path_in("COPILOT_HOME").unwrap_or_else(|| machine.home.join(".copilot"))
}

/// In a project it reads what VS Code does, too.
fn load(find: &mut Loader<'_>) {
    let own = folder(find.machine);
    find.under(&own, Kind::Skill, "skills");
    find.under(&own, Kind::Agent, "agents");
    find.under(&own, Kind::Instructions, "copilot-instructions.md instructions");
    find.under(&own, Kind::Settings, "hooks");
    find.both(".github/copilot", &own, Kind::Settings, "settings.json settings.local.json");
}
