//! Claude Desktop.

use crate::{
    locations::SERVERS,
    profile::{Profile, USUAL},
    variables::Syntax,
};

pub static PROFILE: Profile = Profile {
    locate: |find| find.user(find.machine.application_data().join("Claude/claude_desktop_config.json"), SERVERS),
    syntax: Syntax::None,
    keeps_from_servers: &["HTTPS_PROXY", "https_proxy", "NODE_EXTRA_CA_CERTS", "DOORMAN_HOME", "DOORMAN_REGISTRY_DIR"],
    ..USUAL
};
