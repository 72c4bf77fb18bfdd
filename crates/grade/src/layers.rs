use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Measurements, Probe, Score};

pub const STATIC_WEIGHT: u64 = 30;
pub const BEHAVIORAL_WEIGHT: u64 = 50;
pub const GUIDANCE_WEIGHT: u64 = 20;

/// Points off the static layer for each finding. The limit keeps uncertain findings alone from making an F.
struct Deduction {
    each: u32,
    limit: u32,
}

const SUSPECT: Deduction = Deduction { each: 8, limit: 16 };
const STEERING: Deduction = Deduction { each: 2, limit: 4 };

/// The three layers, weighing 30, 50 and up to 20. One that was not measured is null, and the others rescale.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Layers {
    /// Passed weight over applicable weight, less the points for suspect and steering text.
    pub static_pct: Option<Score>,
    /// The mean of the model probes that ran.
    pub behavioral_pct: Option<Score>,
    /// How much of the cold run's headroom the recipe recovered.
    pub guidance_pct: Option<Score>,
    /// The cold task's score without the recipe.
    pub cold_pct: Option<Score>,
    /// The cold task's score with the recipe.
    pub guided_pct: Option<Score>,
    pub unmeasured: UnmeasuredLayers,
}

/// Why each null layer is null.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UnmeasuredLayers {
    pub static_pct: Option<Unmeasured>,
    pub behavioral_pct: Option<Unmeasured>,
    pub guidance_pct: Option<Unmeasured>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unmeasured {
    NoRuleApplied,
    NoModelProbeRan,
    NoColdBaseline,
    NoHeadroom,
    NoRecipe,
}

impl Layers {
    pub(crate) fn of(measurements: &Measurements) -> Self {
        let static_layer = static_layer(measurements).ok_or(Unmeasured::NoRuleApplied);
        // Every probe has as many runs as the next, so the mean of the runs is the mean of the probes.
        let runs = measurements.probes.iter().flat_map(|outcome| outcome.runs.iter().copied());
        let behavioral = Score::mean(runs).ok_or(Unmeasured::NoModelProbeRan);
        let cold_open = measurements.probes.iter().find(|outcome| outcome.probe == Probe::ColdOpen);
        let cold_pct = cold_open.and_then(|outcome| Score::mean(outcome.runs.iter().copied()));
        let guided_pct = Score::mean(measurements.guided_runs.iter().copied());
        let guidance = behavioral.and_then(|_| recovered_headroom(cold_pct, guided_pct));
        Self {
            static_pct: static_layer.ok(),
            behavioral_pct: behavioral.ok(),
            guidance_pct: guidance.ok(),
            cold_pct,
            guided_pct,
            unmeasured: UnmeasuredLayers {
                static_pct: static_layer.err(),
                behavioral_pct: behavioral.err(),
                guidance_pct: guidance.err(),
            },
        }
    }

    /// Each layer's name, and its score or why it has none.
    pub fn described(&self) -> [(&'static str, String); 3] {
        let describe = |score: Option<Score>, reason: Option<Unmeasured>| {
            score
                .map(|score| score.to_string())
                .or(reason.map(|reason| format!("not measured: {reason}")))
                .unwrap_or_default()
        };
        let both = self.cold_pct.zip(self.guided_pct).map(|(cold, guided)| format!(" (cold {cold}, guided {guided})"));
        [
            ("Static", describe(self.static_pct, self.unmeasured.static_pct)),
            ("Behavioural", describe(self.behavioral_pct, self.unmeasured.behavioral_pct)),
            ("Guidance", describe(self.guidance_pct, self.unmeasured.guidance_pct) + &both.unwrap_or_default()),
        ]
    }

    /// In hundredths. Guidance weighs only as much as there was to recover, so a better cold run is never a loss.
    pub fn weights(&self) -> [u64; 3] {
        let headroom = Score::FULL.saturating_sub(self.cold_pct.unwrap_or(Score::ZERO)).hundredths();
        [STATIC_WEIGHT * 100, BEHAVIORAL_WEIGHT * 100, GUIDANCE_WEIGHT * headroom / 100]
    }

    pub(crate) fn weighted_mean(&self) -> Option<Score> {
        let layers = [self.static_pct, self.behavioral_pct, self.guidance_pct].into_iter().zip(self.weights());
        Score::weighted_mean(layers.filter_map(|(score, weight)| Some((score?, weight))))
    }
}

/// What each kind of fault takes off the static score. These are for showing, and no grade is computed from them.
impl Measurements {
    pub fn points_for_rule(&self, rule: &str) -> f64 {
        let applicable: f64 = self.rules.iter().map(|outcome| f64::from(outcome.applicable)).sum();
        let outcome = self.rules.iter().find(|outcome| outcome.rule == rule);
        outcome.map_or(0.0, |outcome| 100.0 * f64::from(outcome.applicable - outcome.passed) / applicable.max(1.0))
    }

    pub fn points_for_suspect_text(&self) -> f64 {
        SUSPECT.for_findings(self.suspect_findings).points()
    }

    pub fn points_for_steering(&self) -> f64 {
        STEERING.for_findings(self.steering_findings).points()
    }
}

fn static_layer(measurements: &Measurements) -> Option<Score> {
    let passed = measurements.rules.iter().map(|outcome| u64::from(outcome.passed)).sum();
    let applicable = measurements.rules.iter().map(|outcome| u64::from(outcome.applicable)).sum();
    Some(
        Score::percent(passed, applicable)?
            .saturating_sub(SUSPECT.for_findings(measurements.suspect_findings))
            .saturating_sub(STEERING.for_findings(measurements.steering_findings)),
    )
}

fn recovered_headroom(cold: Option<Score>, guided: Option<Score>) -> Result<Score, Unmeasured> {
    let cold = cold.ok_or(Unmeasured::NoColdBaseline)?;
    if cold == Score::FULL {
        return Err(Unmeasured::NoHeadroom);
    }
    let gain = guided.ok_or(Unmeasured::NoRecipe)?.saturating_sub(cold);
    Score::percent(gain.hundredths(), Score::FULL.saturating_sub(cold).hundredths()).ok_or(Unmeasured::NoHeadroom)
}

impl Deduction {
    fn for_findings(&self, count: u32) -> Score {
        Score::whole(count.saturating_mul(self.each).min(self.limit) as u16)
    }
}

impl fmt::Display for Unmeasured {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoRuleApplied => "no rule applied",
            Self::NoModelProbeRan => "no model probe ran",
            Self::NoColdBaseline => "there is no cold run to compare with",
            Self::NoHeadroom => "the cold run scored 100",
            Self::NoRecipe => "the recipe has no rules",
        })
    }
}
