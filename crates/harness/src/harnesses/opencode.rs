//! opencode.

use crate::{
    loaded::{Kind, Loader},
    path_in,
    profile::{Profile, USUAL},
    settings::{ANY_COMMAND, ANYTHING, Unasked},
    variables::Syntax,
};

pub static PROFILE: Profile = Profile {
    locate: |find| {
        find.project(
            &[".opencode/opencode.jsonc", ".opencode/opencode.json", "opencode.jsonc", "opencode.json"],
            "mcp",
        );
        let usual =
            ["opencode.jsonc", "opencode.json"].map(|name| find.machine.xdg_config().join("opencode").join(name));
        for path in path_in("OPENCODE_CONFIG").into_iter().chain(usual) {
            find.user(path, "mcp");
        }
    },
    merges_layers: true,
    syntax: Syntax::BracesAlone,
    unset_variable_is_empty: true,
    command_is_list: true,
    env_key: "environment",
    stdio_type: Some("local"),
    http_type: "remote",
    sse_type: "remote",
    load,
    unasked: &[
        Unasked { at: "/permission", values: &[r#""allow""#], effect: ANYTHING },
        Unasked { at: "/permission/bash", values: &[r#""allow""#], effect: ANY_COMMAND },
        Unasked { at: "/permission/*", values: &[r#""allow""#], effect: ANYTHING },
    ],
    ..USUAL
};

fn load(find: &mut Loader<'_>) {
    let own = find.machine.xdg_config().join("opencode");
    find.both(".opencode", &own, Kind::Skill, "skill skills");
    find.both(".opencode", &own, Kind::Agent, "agent agents mode");
    find.both(".opencode", &own, Kind::Command, "command commands");
    find.both(".opencode", &own, Kind::Hook, "plugin plugins");
    find.both(".opencode", &own, Kind::Settings, "opencode.json opencode.jsonc");
    find.project(Kind::Settings, "opencode.json opencode.jsonc");
    find.under(&own, Kind::Instructions, "AGENTS.md");
}
