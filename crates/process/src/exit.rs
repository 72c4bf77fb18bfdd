//! How Doorman's own programs end.

use std::fmt::Display;

/// Exit codes, the same for every command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Fine = 0,
    OwnFailure = 1,
    Usage = 2,
    NotMeasured = 3,
    /// An F, a score that is too low, or a tape that does not verify.
    No = 4,
    Interrupted = 130,
}

/// An error with an exit code of its own.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Refusal(pub Exit, pub String);

impl Refusal {
    pub fn usage(message: impl Display) -> anyhow::Error {
        Self(Exit::Usage, message.to_string()).into()
    }

    pub fn not_measured(message: impl Display) -> anyhow::Error {
        Self(Exit::NotMeasured, message.to_string()).into()
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        (exit as u8).into()
    }
}
