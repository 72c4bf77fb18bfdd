//! What the model probes found.

use doorman_grade::{Probe, Score};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Behaviour {
    pub probes: Vec<ProbeSummary>,
    /// Rules for an agent, each derived from a failure that was observed.
    pub recipe: Vec<Advice>,
    /// What the whole audit sent to the model.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProbeSummary {
    pub probe: Probe,
    pub runs: Vec<Score>,
    pub mean: Option<Score>,
    /// The best run less the worst.
    pub spread: Option<Score>,
    /// What went wrong in the worst run.
    pub failure_mode: Option<String>,
    /// Why the probe did not apply.
    pub left_out: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Advice {
    /// Markdown, with the server's own text in code spans.
    pub rule: String,
    pub why: String,
    pub probe: Probe,
    pub run: u32,
    /// The line of the tape that shows the failure, from 1.
    pub line: u32,
}

impl ProbeSummary {
    /// The score with its runs, or why there is none.
    pub fn describe(&self) -> String {
        let Some((mean, spread)) = self.mean.zip(self.spread) else {
            return format!("left out: {}", self.left_out.as_deref().unwrap_or_default());
        };
        let runs: Vec<_> = self.runs.iter().map(Score::to_string).collect();
        let failure = self.failure_mode.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        format!("{mean} (runs {}; spread {spread}){failure}", runs.join(", "))
    }
}
