//! The pure half of the model probes: what to ask, and how to judge what was recorded. The runner does the asking.

pub mod control;
mod offer;
mod outcomes;
mod plan;
pub mod prompts;
pub mod record;
mod sample_values;

use doorman_api::{Advice, Behaviour, ProbeSummary};
use doorman_grade::{Measurements, Probe, ProbeOutcome, RUNS_PER_PROBE, Score};
use doorman_tape::{Failure, Tape};

pub use self::{
    offer::{MAX_OFFER_BYTES, Offer},
    plan::{MAX_OFFERED_BYTES, Plan, Trial},
};
use self::{outcomes::RunScore, record::Run};

/// What the probes on a tape come to.
pub struct Assessment {
    pub behaviour: Behaviour,
    probes: Vec<ProbeOutcome>,
    /// `None` until the guided runs are on the tape.
    guided_runs: Option<Vec<Score>>,
}

impl Assessment {
    /// Judges every run that the plan calls for. A tape cannot leave out the ones that went badly.
    pub fn of(tape: &Tape, plan: &Plan) -> Result<Self, Failure> {
        if plan.has_trials() {
            control::check(tape)?;
        }
        let mut assessment = Self { behaviour: Behaviour::default(), probes: Vec::new(), guided_runs: None };
        for (probe, trials) in &plan.probes {
            let verdicts = match trials {
                Ok(trials) => verdicts(tape, (*probe).into(), trials, plan)
                    .ok_or_else(|| Failure::new(format!("the tape lacks a run of {probe}")))?,
                Err(_) => Vec::new(),
            };
            assessment.add(*probe, verdicts, trials.as_ref().err().copied());
        }
        let cold_trials = plan.trials(Probe::ColdOpen);
        assessment.guided_runs = verdicts(tape, doorman_tape::Probe::Guidance, cold_trials, plan)
            .map(|guided| guided.iter().map(|verdict| verdict.score).collect());
        (assessment.behaviour.input_tokens, assessment.behaviour.output_tokens) = record::tokens_used(tape);
        Ok(assessment)
    }

    /// Guidance is measured only where there is something to recover, and rules to recover it with.
    pub fn wants_guidance(&self) -> bool {
        let cold = self.probes.iter().find(|outcome| outcome.probe == Probe::ColdOpen);
        let has_headroom = cold.is_some_and(|cold| cold.runs.iter().any(|&run| run < Score::FULL));
        has_headroom && !self.behaviour.recipe.is_empty()
    }

    pub(crate) fn measure(&self, measurements: &mut Measurements) -> Result<(), Failure> {
        measurements.probes.clone_from(&self.probes);
        if self.wants_guidance() {
            measurements.guided_runs =
                self.guided_runs.clone().ok_or_else(|| Failure::new("the tape lacks a guided run"))?;
        }
        Ok(())
    }

    fn add(&mut self, probe: Probe, verdicts: Vec<RunScore>, left_out: Option<&str>) {
        let runs: Vec<_> = verdicts.iter().map(|verdict| verdict.score).collect();
        let worst = verdicts.iter().filter(|verdict| verdict.score < Score::FULL).min_by_key(|verdict| verdict.score);
        self.behaviour.probes.push(ProbeSummary {
            probe,
            mean: Score::mean(runs.iter().copied()),
            spread: runs.iter().max().zip(runs.iter().min()).map(|(best, worst)| best.saturating_sub(*worst)),
            runs: runs.clone(),
            failure_mode: worst.map(|verdict| verdict.why.into()),
            left_out: left_out.map(Into::into),
        });
        for (verdict, run) in verdicts.into_iter().zip(1..) {
            let rule = verdict.rule.filter(|rule| self.behaviour.recipe.iter().all(|advice| advice.rule != *rule));
            self.behaviour.recipe.extend(rule.map(|rule| Advice {
                rule,
                why: verdict.why.into(),
                probe,
                run,
                line: verdict.line,
            }));
        }
        if runs.len() == RUNS_PER_PROBE {
            self.probes.push(ProbeOutcome { probe, runs });
        }
    }
}

fn verdicts(tape: &Tape, probe: doorman_tape::Probe, trials: &[Trial], plan: &Plan) -> Option<Vec<RunScore>> {
    trials.iter().zip(1..).map(|(trial, run)| outcomes::judge(trial, &Run::read(tape, probe, run), plan)).collect()
}
