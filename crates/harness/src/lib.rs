//! What agent harnesses keep on disk: their servers, hooks, plugins, agents and skills. It starts nothing, and has no
//! network client.

pub mod call;
pub mod document;
pub mod edit;
mod entry;
pub mod front_matter;
pub mod guard_line;
mod harnesses;
pub mod history;
pub mod hook_command;
pub mod hooks;
mod identity;
mod inventory;
pub mod loaded;
mod locations;
mod machine;
pub mod oauth;
mod plugins;
mod profile;
pub mod prompts;
pub mod settings;
mod start;
mod state;
mod variables;
pub mod wrapping;

use std::{fmt, str::FromStr};

use serde::Serialize;

pub use self::{
    entry::{Launch, Transport},
    harnesses::Harness,
    identity::Identity,
    inventory::{Inventory, Server},
    machine::{Machine, is_this_program, path_in, require_no_link, system_folder},
};

/// Where a server is declared, in Claude Code's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Managed,
    Local,
    Project,
    User,
    Plugin,
    Agent,
}

impl Scope {
    /// `None` for a source that no file declares, such as an account's connector.
    pub fn of_source(source: &str) -> Option<Self> {
        let all = [Self::Managed, Self::Local, Self::Project, Self::User, Self::Plugin, Self::Agent];
        all.into_iter().find(|scope| scope.to_string() == source).or((source == "enterprise").then_some(Self::Managed))
    }
}

impl FromStr for Harness {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().copied().find(|harness| harness.to_string().eq_ignore_ascii_case(name));
        let names: Vec<_> = Self::ALL.iter().map(Self::to_string).collect();
        found.ok_or_else(|| format!("the harnesses are {}", names.join(", ")))
    }
}

impl fmt::Display for Harness {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
