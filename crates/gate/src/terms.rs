//! Which of a server's tools an entry is about, and on what conditions it allows them.

use std::fmt;

use serde::Serialize;
use wildmatch::WildMatch;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Terms {
    /// A name, in which `*` stands for any text. `None` is the whole server.
    pub tool: Option<String>,
    pub read_only: bool,
    /// With `read_only`, a person is asked only about what does more than read.
    pub ask: bool,
    /// A flagged result is kept from the agent.
    pub withhold: bool,
}

impl Terms {
    pub fn covers(&self, tool: &str) -> bool {
        self.tool.as_ref().is_none_or(|pattern| fits(pattern, tool))
    }

    /// The higher, the fewer tools it names.
    pub(crate) fn narrowness(&self) -> Option<(bool, usize)> {
        self.tool.as_ref().map(|tool| (!tool.contains('*'), tool.replace('*', "").len()))
    }

    pub(crate) fn limits_calls(&self) -> bool {
        self.read_only || self.ask
    }

    /// What an entry on these terms is called, in a list and on the command line.
    pub fn name_for(&self, server: &str) -> String {
        let prefix = || server.split('*').map(crate::tool_prefix).collect::<Vec<_>>().join("*");
        self.tool.as_ref().map_or_else(|| server.into(), |tool| format!("mcp__{}__{tool}", prefix()))
    }
}

/// The conditions, each with a comma before it.
impl fmt::Display for Terms {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match (self.read_only, self.ask) {
            (true, true) => ", asks before all but reads",
            (true, false) => ", read-only",
            (false, true) => ", asks first",
            (false, false) => "",
        })?;
        formatter.write_str(if self.withhold { ", withholds flagged results" } else { "" })
    }
}

/// A name without what harnesses change in it: its case and its punctuation.
pub fn loosely(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_")
}

pub(crate) fn fits(pattern: &str, name: &str) -> bool {
    WildMatch::new(&pattern.split('*').map(loosely).collect::<Vec<_>>().join("*")).matches(&loosely(name))
}
