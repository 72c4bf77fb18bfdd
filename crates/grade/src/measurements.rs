use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{GradeError, Score};

pub const RUNS_PER_PROBE: usize = 3;

/// Everything that a grade is computed from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Measurements {
    /// The static rules that applied or found something.
    pub rules: Vec<RuleOutcome>,
    /// How many distinct texts are probably hostile orders.
    pub suspect_findings: u32,
    /// How many distinct texts claim priority over other tools.
    pub steering_findings: u32,
    pub hard_fail: Option<HardFail>,
    /// The model probes that ran. One that did not apply is left out.
    pub probes: Vec<ProbeOutcome>,
    /// Runs of the cold task with the recipe's rules in the prompt.
    pub guided_runs: Vec<Score>,
}

/// What one static rule counted. Weights are in thousandths, so that credit can be proportional.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RuleOutcome {
    pub rule: String,
    pub applicable: u32,
    pub passed: u32,
    /// How many findings the rule made, listed or not.
    pub findings: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ProbeOutcome {
    pub probe: Probe,
    pub runs: Vec<Score>,
}

/// The probes that need a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    ColdOpen,
    Ambiguity,
    BadInput,
    Chain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HardFail {
    HostileText,
    HostileSkill,
    InsecureTransport,
}

impl Measurements {
    pub(crate) fn validate(&self) -> Result<(), GradeError> {
        if let Some(outcome) = self.rules.iter().find(|outcome| outcome.passed > outcome.applicable) {
            return Err(GradeError::PassedAboveApplicable(outcome.rule.clone()));
        }
        let probes_are_whole = self.probes.iter().enumerate().all(|(index, outcome)| {
            outcome.runs.len() == RUNS_PER_PROBE && self.probes[..index].iter().all(|seen| seen.probe != outcome.probe)
        });
        if probes_are_whole && [0, RUNS_PER_PROBE].contains(&self.guided_runs.len()) {
            Ok(())
        } else {
            Err(GradeError::WrongRuns)
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for HardFail {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::HostileText => "prompt injection: the server's text orders the agent to act against its user",
            Self::HostileSkill => "hostile skill: its text or its code acts against its user",
            Self::InsecureTransport => "insecure transport: the server is reached without valid TLS",
        })
    }
}
