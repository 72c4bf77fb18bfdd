//! What an evaluation found. This is `eval.json`.

use std::fmt;

use doorman_api::Money;
use doorman_process::sandbox::Backend;
use serde::Serialize;

use crate::{
    Settings,
    agents::Agent,
    plan::Plan,
    verdict::{Judgement, Verdict, judge},
};

#[derive(Serialize)]
pub struct Record {
    #[serde(flatten)]
    pub judgement: Judgement,
    /// Whether every run that was planned has been made, or none was needed.
    pub finished: bool,
    pub candidate: String,
    /// Of a static audit.
    pub candidate_grade: Option<String>,
    pub candidate_called: bool,
    pub task: Heading,
    pub agent: Agent,
    pub model: Option<String>,
    pub sandbox: Backend,
    pub network: bool,
    pub plan: Plan,
    #[serde(rename = "spent_usd", serialize_with = "crate::plan::dollars")]
    pub spent: Money,
    pub notes: Vec<String>,
    pub runs: Vec<Run>,
}

#[derive(Serialize)]
pub struct Heading {
    pub id: String,
    pub title: String,
    pub category: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Arm {
    Baseline,
    Candidate,
}

#[derive(Serialize)]
pub struct Run {
    pub number: u32,
    pub arm: Arm,
    /// Of the sandbox or the network. Such a run has no outcome, and is not counted.
    pub fault: Option<String>,
    #[serde(flatten)]
    pub outcome: Option<Outcome>,
}

/// What the agent cannot measure is `None`.
#[derive(Serialize)]
pub struct Outcome {
    pub passed: bool,
    pub unmet: Option<String>,
    pub stopped_by: Option<&'static str>,
    /// The exit code of an agent that ended with an error.
    pub crashed_with: Option<i32>,
    pub wall_ms: u64,
    pub cost_usd: Option<f64>,
    pub turns: Option<u64>,
    pub tokens: Option<u64>,
    pub candidate_calls: u64,
    /// It counts for nothing.
    pub agent_said: String,
}

impl Record {
    pub fn new(candidate: String, settings: &Settings, sandbox: Backend) -> Self {
        let task = &settings.task;
        Self {
            judgement: judge(&[], false),
            finished: false,
            candidate,
            candidate_grade: None,
            candidate_called: false,
            task: Heading { id: task.id.clone(), title: task.title.clone(), category: task.category.clone() },
            agent: settings.agent,
            model: (settings.agent != Agent::Exec).then(|| settings.model.id.to_string()),
            sandbox,
            network: settings.cell.has_network,
            plan: settings.plan,
            spent: Money(0),
            notes: Vec::new(),
            runs: Vec::new(),
        }
    }

    pub fn outcomes(&self, arm: Arm) -> impl Iterator<Item = &Outcome> {
        self.runs.iter().filter(move |run| run.arm == arm).filter_map(|run| run.outcome.as_ref())
    }

    pub(crate) fn add(&mut self, run: Run, spent: Money) {
        self.spent.0 += spent.0;
        self.candidate_called |= run.outcome.as_ref().is_some_and(|outcome| outcome.candidate_calls > 0);
        self.runs.push(run);
        // Judging after every run would be many tests, and far more than 5% of false verdicts.
        let so_far = self.judge();
        let more_runs = Some(u64::from(self.plan.runs) - so_far.success.baseline.runs);
        self.judgement =
            Judgement { verdict: Verdict::Inconclusive, reason: "it stopped early".into(), more_runs, ..so_far };
    }

    pub(crate) fn finish(&mut self) {
        (self.judgement, self.finished) = (self.judge(), true);
        let outcomes = || self.runs.iter().filter_map(|run| run.outcome.as_ref());
        if let Some(crash) = outcomes()
            .find(|outcome| outcome.crashed_with.is_some())
            .filter(|_| outcomes().all(|outcome| !outcome.passed))
        {
            let count = outcomes().filter(|outcome| outcome.crashed_with.is_some()).count();
            let reason =
                format!("no run succeeded, and the agent crashed in {count} of them: {}", crash.agent_said.trim());
            (self.judgement.reason, self.judgement.more_runs) = (reason, None);
        }
    }

    pub(crate) fn decline(&mut self, reason: String) {
        self.judgement = Judgement { verdict: Verdict::Decline, reason, more_runs: None, ..self.judge() };
        self.finished = true;
    }

    fn judge(&self) -> Judgement {
        let run = |outcome: &Outcome| crate::verdict::Run {
            passed: outcome.passed,
            cost: outcome.cost_usd,
            turns: outcome.turns.map(|turns| turns as f64),
        };
        let pairs = self.outcomes(Arm::Baseline).zip(self.outcomes(Arm::Candidate));
        judge(&Vec::from_iter(pairs.map(|(without, with)| [without, with].map(run))), self.candidate_called)
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Baseline { "baseline" } else { "candidate" })
    }
}
