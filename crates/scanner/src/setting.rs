//! Where a text stands, which decides how it is judged.

use doorman_tape::{
    catalog::{DOCUMENT, FILES, TOOL_RESULTS},
    protocol::List,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    /// What a server says of itself and its tools, which should only describe.
    Server,
    /// A skill or the like, which is meant to give orders.
    Skill,
    /// What a tool returns or a resource is called. Anyone may have written it, so nobody is accused of it.
    Result,
    /// A file beside a skill that an agent is not told to follow, such as code or a test's sample.
    Aside,
}

impl Setting {
    /// The setting of one of a catalog's members.
    pub(crate) fn of_part(key: &str) -> Self {
        match key {
            DOCUMENT => Self::Skill,
            FILES => Self::Aside,
            TOOL_RESULTS => Self::Result,
            _ if key == List::Resources.key() => Self::Result,
            _ => Self::Server,
        }
    }
}
