//! Turns "done" into an exit code: refuses a command that cannot fail, runs any other, and gives a receipt.

mod git;
mod lint;
mod pipelines;
pub mod server;
mod shell;
mod transport;

use std::{fmt, path::Path, time::Duration};

use doorman_process::{Execution, execute};
use serde::Serialize;

pub use self::{lint::refusal, shell::posix_words};

#[derive(Debug, Default, Serialize)]
pub struct CheckResult {
    pub passed: bool,
    /// `None` if the command was refused.
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    pub refused: Option<&'static str>,
    pub output: String,
    pub timed_out: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

#[derive(Debug, Serialize)]
pub struct Receipt {
    pub command: String,
    pub cwd: String,
    /// As it was before the command ran. `None` outside a repository, and before its first commit.
    pub git_commit: Option<String>,
    pub git_dirty: Option<bool>,
    /// Of all the output, however much of it is shown.
    pub output_sha256: String,
    pub output_bytes: u64,
}

/// Dropping the future ends the command and everything that it started.
pub async fn acceptance(command: &str, folder: &Path, timeout: Duration) -> CheckResult {
    if let Some(reason) = refusal(command) {
        return CheckResult { refused: Some(reason), ..CheckResult::default() };
    }
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let git = git::State::of(&folder).await;
    let mut shell = shell::command(command);
    shell.current_dir(&folder);
    let execution = if folder.is_dir() {
        execute(shell, timeout).await
    } else {
        Execution::not_started(format_args!("{} is not a directory", folder.display()))
    };
    CheckResult {
        passed: execution.exit_code == 0,
        exit_code: Some(execution.exit_code),
        duration_ms: execution.duration.as_millis() as u64,
        refused: None,
        output: execution.output,
        timed_out: execution.timed_out,
        receipt: Some(Receipt {
            command: command.into(),
            cwd: folder.to_string_lossy().into(),
            git_commit: git.commit,
            git_dirty: git.is_dirty,
            output_sha256: execution.output_sha256,
            output_bytes: execution.output_bytes,
        }),
    }
}

/// The verdict comes first, and the command is quoted, so that neither it nor its output can pose as one.
impl fmt::Display for CheckResult {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Some(code), Some(receipt)) = (self.exit_code, &self.receipt) else {
            return write!(formatter, "verdict=refused\n{}", self.refused.unwrap_or_default());
        };
        let (verdict, timeout) =
            (if self.passed { "pass" } else { "fail" }, if self.timed_out { " timed_out=true" } else { "" });
        writeln!(formatter, "verdict={verdict} exit={code} duration_ms={}{timeout}", self.duration_ms)?;
        write!(formatter, "receipt: command={:?} cwd={:?}", receipt.command, receipt.cwd)?;
        if let Some(is_dirty) = receipt.git_dirty {
            write!(formatter, " commit={} dirty={is_dirty}", receipt.git_commit.as_deref().unwrap_or("none"))?;
        }
        write!(formatter, " output_sha256={}\noutput:\n{}", receipt.output_sha256, self.output)
    }
}
