//! Claude Desktop.

use crate::{
    locations::SERVERS,
    profile::{Profile, USUAL},
    variables::Syntax,
};

pub static PROFILE: Profile = Profile {
    locate: |find| find.user(find.machine.application_data().join("Claude/claude_desktop_config.json"), SERVERS),
    syntax: Syntax::None,
    passes_proxy_on: false,
    ..USUAL
};
