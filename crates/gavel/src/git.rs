//! Which commit a folder is at, and whether it has changes.

use std::{path::Path, process::Stdio, time::Duration};

use tokio::process::Command;

const TIMEOUT: Duration = Duration::from_secs(10);

/// What git cannot tell is `None`.
#[derive(Default)]
pub struct State {
    pub commit: Option<String>,
    pub is_dirty: Option<bool>,
}

impl State {
    pub async fn of(folder: &Path) -> Self {
        if !folder.ancestors().any(|folder| folder.join(".git").exists()) {
            return Self::default();
        }
        let mut git = Command::new("git");
        git.args(["--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-ahead-behind"]);
        // A setting of the user's could otherwise hide new files.
        git.arg("--untracked-files=normal").current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
        match tokio::time::timeout(TIMEOUT, git.output()).await {
            Ok(Ok(output)) if output.status.success() => Self::parse(&String::from_utf8_lossy(&output.stdout)),
            _ => Self::default(),
        }
    }

    fn parse(status: &str) -> Self {
        let commit = status.lines().find_map(|line| line.strip_prefix("# branch.oid "));
        Self {
            commit: commit.filter(|commit| *commit != "(initial)").map(Into::into),
            is_dirty: Some(status.lines().any(|line| !line.starts_with('#'))),
        }
    }
}
