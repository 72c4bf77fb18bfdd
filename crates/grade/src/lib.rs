//! The arithmetic of a grade. It does no I/O and uses only integers, so the Worker and the runner always agree.

mod layers;
mod measurements;
mod score;

pub use layers::{BEHAVIORAL_WEIGHT, GUIDANCE_WEIGHT, Layers, STATIC_WEIGHT, Unmeasured, UnmeasuredLayers};
pub use measurements::{HardFail, Measurements, Probe, ProbeOutcome, RUNS_PER_PROBE, RuleOutcome};
pub use score::{Band, Score};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Changes whenever the same tape could get another grade or other findings.
pub const RUBRIC: &str = "2";

/// The most that a server with a hard fail can score.
pub const HARD_FAIL_CAP: Score = Score::whole(49);

/// A band, and the figures behind it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Grade {
    /// A from 85, B from 70, C from 50, otherwise F.
    pub grade: Band,
    /// The weighted mean of the measured layers, at most 49 after a hard fail.
    pub score: Score,
    /// Why the score is capped. It never quotes the server.
    pub hard_fail: Option<String>,
    pub layers: Layers,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum GradeError {
    #[error("no rule applied, so there is nothing to grade")]
    NothingMeasured,
    #[error("rule `{0}` passed more weight than was applicable")]
    PassedAboveApplicable(String),
    #[error("a probe must appear once, with {RUNS_PER_PROBE} runs")]
    WrongRuns,
}

impl Grade {
    /// What an F is for: "hostile", "insecure" or "poor quality".
    pub fn cause(&self) -> Option<&'static str> {
        self.grade.cause(self.hard_fail.as_deref())
    }

    /// Grades what was measured.
    pub fn of(measurements: &Measurements) -> Result<Self, GradeError> {
        measurements.validate()?;
        let layers = Layers::of(measurements);
        let mean = layers.weighted_mean();
        let score = match measurements.hard_fail {
            // A hard fail stands even where too little was read to score anything else.
            Some(_) => mean.unwrap_or(Score::ZERO).min(HARD_FAIL_CAP),
            None => mean.ok_or(GradeError::NothingMeasured)?,
        };
        let hard_fail = measurements.hard_fail.map(|hard_fail| hard_fail.to_string());
        Ok(Self { grade: score.band(), score, hard_fail, layers })
    }
}
