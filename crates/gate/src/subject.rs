//! The server that a decision is about.

use std::path::PathBuf;

use doorman_files::Problem;
use doorman_harness::{Identity, Launch, Server};

/// Claude Code's source for a connector of the user's account.
pub const CONNECTOR: &str = "claudeai";
/// In an entry, any source that no file declares.
pub const UNDECLARED: &str = "undeclared";

#[derive(Debug, Clone, Default)]
pub struct Subject {
    /// Empty where the harness gives only the target.
    pub name: String,
    /// Where the harness says that it comes from.
    pub source: Option<String>,
    pub identity: Option<Identity>,
    pub declared_in: Option<PathBuf>,
    /// The project, for a command that one declares.
    pub project: Option<PathBuf>,
    /// A file that may declare it, and could not be read.
    pub doubt: Option<Problem>,
    /// The target as the harness gave it, where no file spells it so.
    pub reported: Option<Launch>,
}

impl Subject {
    /// A server whose target is not known.
    pub fn named(name: &str, source: Option<&str>) -> Self {
        let inferred = tool_prefix(name).starts_with("claude_ai_").then_some(CONNECTOR);
        Self { name: name.into(), source: source.or(inferred).map(Into::into), ..Self::default() }
    }
}

impl From<&Server> for Subject {
    fn from(server: &Server) -> Self {
        Self {
            name: server.name.clone(),
            source: Some(server.scope.to_string()),
            identity: Some(server.identity.clone()),
            declared_in: Some(server.path.clone()),
            project: server.project.clone(),
            doubt: server.doubt.clone(),
            reported: None,
        }
    }
}

/// A server's name as Claude Code spells it inside a tool's, which is also how old lists key their entries.
pub fn tool_prefix(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-', "_")
}
