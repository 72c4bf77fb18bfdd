//! The agents that can be given a task.

#[cfg(unix)]
mod bridge;
mod builtin;
#[cfg(unix)]
pub mod link;
#[cfg(unix)]
mod outside;
#[cfg(unix)]
mod proxy;
#[cfg(unix)]
mod reaching;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use doorman_mcp::Target;
use doorman_model::{Model, budget::Permit};
use doorman_process::sandbox::{Cell, Sandbox};
use doorman_tape::catalog::Catalog;

use crate::plan::Plan;

/// Claude Code's system prompt and tools, with some room.
const CLAUDE_CODE_OPENING_TOKENS: u64 = 24_000;
const BUILTIN_OPENING_TOKENS: u64 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agent {
    /// The Claude Code on your PATH
    ClaudeCode,
    /// Doorman's own model client, with a shell
    Builtin,
    /// The command in --exec. Only success and wall time are measured
    Exec,
}

/// All that one run is given.
pub struct Assignment<'a> {
    pub prompt: &'a str,
    /// The program of an agent that is not built in, and its arguments, as the sandbox sees them.
    pub command: &'a [String],
    pub sandbox: &'a Sandbox,
    pub cell: Cell,
    pub candidate: Option<(Target, &'a Catalog)>,
    pub model: &'a Arc<Model>,
    pub permit: &'a Arc<Permit>,
    pub plan: &'a Plan,
    pub time: Duration,
}

#[derive(Default)]
pub struct Attempt {
    /// Calls to the model.
    pub turns: u64,
    pub tokens: u64,
    pub candidate_calls: u64,
    /// The limit that ended it, if one did.
    pub stopped_by: Option<&'static str>,
    /// The exit code of an agent that ended with an error, and at no limit of ours.
    pub crashed_with: Option<i32>,
    /// The end of what the agent said.
    pub said: String,
}

const TURN_CAP: &str = "the turn cap";
const COST_CEILING: &str = "the cost ceiling";

/// `waiting_since` is when the call to the model began, if one is still unanswered.
fn time_limit(waiting_since: Option<Instant>, time: Duration) -> anyhow::Result<&'static str> {
    anyhow::ensure!(
        waiting_since.is_none_or(|start| start.elapsed() < time / 2),
        "the model's provider did not answer in time"
    );
    Ok("the time limit")
}

/// A full context is the doing of the agent or the candidate, and any other error is the provider's.
fn context_limit(error: String) -> anyhow::Result<&'static str> {
    anyhow::ensure!(["prompt is too long", "context_length_exceeded"].iter().any(|sign| error.contains(sign)), error);
    Ok("the model's context")
}

impl Agent {
    pub fn opening_tokens(self, prompt: &str) -> Option<u64> {
        let prompt = prompt.len() as u64 / 3;
        match self {
            Self::ClaudeCode => Some(CLAUDE_CODE_OPENING_TOKENS + prompt),
            Self::Builtin => Some(BUILTIN_OPENING_TOKENS.max(BUILTIN_OPENING_TOKENS / 2 + prompt)),
            Self::Exec => None,
        }
    }

    /// An error is a fault of the sandbox or the network, and says nothing about the task.
    pub async fn attempt(self, assignment: Assignment<'_>) -> anyhow::Result<Attempt> {
        match self {
            Self::Builtin => builtin::attempt(&assignment).await,
            #[cfg(unix)]
            _ => outside::attempt(self, assignment).await,
            #[cfg(not(unix))]
            _ => anyhow::bail!("only --agent builtin runs on this system"),
        }
    }
}
