//! What agent harnesses keep on disk: their servers, hooks, plugins, agents and skills. It starts nothing, and has no
//! network client.

pub mod document;
pub mod edit;
mod entry;
pub mod front_matter;
pub mod history;
pub mod hooks;
mod identity;
mod inventory;
mod locations;
mod machine;
pub mod plugins;
pub mod prompts;
mod variables;
pub mod wrapping;

use std::{fmt, str::FromStr};

use serde::Serialize;

pub use self::{
    entry::{Launch, Transport},
    identity::Identity,
    inventory::{Inventory, Server},
    machine::{Machine, path_in},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harness {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Windsurf,
    Vscode,
    Copilot,
    Gemini,
    Codex,
    Zcode,
    Opencode,
    Cline,
    Roo,
}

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

impl Harness {
    pub const ALL: [Self; 12] = [
        Self::ClaudeCode,
        Self::ClaudeDesktop,
        Self::Cursor,
        Self::Windsurf,
        Self::Vscode,
        Self::Copilot,
        Self::Gemini,
        Self::Codex,
        Self::Zcode,
        Self::Opencode,
        Self::Cline,
        Self::Roo,
    ];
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
        let found = Self::ALL.into_iter().find(|harness| harness.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("the harnesses are {}", Self::ALL.map(|harness| harness.to_string()).join(", ")))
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
