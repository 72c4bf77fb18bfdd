//! What a server can do to its user. It is shown, and never scored.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The gravest first. They are read from a tool's hints, name, schema and text, so one can be missed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Power {
    RunsCommands,
    SpendsMoney,
    /// It writes or deletes.
    Writes,
    SendsOutward,
    ReadsPrivate,
    ReadsUntrusted,
    /// Nothing shows what the tool does, so it may do anything.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ToolPowers {
    pub tool: String,
    pub powers: Vec<Power>,
}

impl Power {
    pub const ALL: [Self; 7] = [
        Self::RunsCommands,
        Self::SpendsMoney,
        Self::Writes,
        Self::SendsOutward,
        Self::ReadsPrivate,
        Self::ReadsUntrusted,
        Self::Unknown,
    ];

    /// Whether a grade alone is too little to let such a server in.
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::RunsCommands | Self::SpendsMoney)
    }

    /// Whether a tool with these changes nothing. Fetching a page counts as reading, though its address goes out.
    pub fn only_read(powers: &[Self]) -> bool {
        let fetches = powers.contains(&Self::ReadsUntrusted);
        powers.iter().all(|power| !power.acts() || (*power == Self::SendsOutward && fetches))
    }

    /// Whether a misled agent could do harm with it.
    pub fn acts(self) -> bool {
        !matches!(self, Self::ReadsPrivate | Self::ReadsUntrusted)
    }

    /// In a phrase. `None` is an audit that was made before powers were read.
    pub fn describe(powers: Option<&[Self]>) -> String {
        match powers {
            None => "not known".into(),
            Some([]) => "none found".into(),
            Some(powers) => powers.iter().map(Self::to_string).collect::<Vec<_>>().join(", "),
        }
    }
}

impl fmt::Display for Power {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::RunsCommands => "runs commands",
            Self::SpendsMoney => "spends money",
            Self::Writes => "writes or deletes",
            Self::SendsOutward => "sends outward",
            Self::ReadsPrivate => "reads private data",
            Self::ReadsUntrusted => "reads untrusted content",
            Self::Unknown => "has tools of unknown effect",
        })
    }
}
