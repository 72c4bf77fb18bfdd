//! opencode.

use crate::{
    path_in,
    profile::{Profile, USUAL},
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
    ..USUAL
};
