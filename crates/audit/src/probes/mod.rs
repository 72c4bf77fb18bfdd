//! Runs the model probes and adds them to a tape. What to ask, and what the answers mean, is `doorman_rules::behaviour`.

mod conversation;
mod estimate;

use std::{collections::HashSet, time::Duration};

use doorman_api::{Advice, Level, Money};
use doorman_mcp::Target;
use doorman_model::{
    Model,
    budget::{Ledger, Permit},
};
use doorman_rules::{
    Judged,
    behaviour::{Assessment, Plan, Trial, control, prompts},
    judge,
};
use doorman_tape::{Failure, Probe, Step, Tape, Transport, Turn};
use futures_util::future::try_join_all;
use tokio::sync::OnceCell;

use self::conversation::Conversation;
pub use self::estimate::{worst_case, worst_case_of_any};
use crate::handshake::Client;

/// How many suspect findings get a second opinion.
const MOST_OPINIONS: usize = 3;

/// What the runs of one audit share.
pub struct Prober<'a> {
    model: &'a Model,
    permit: &'a Permit,
    plan: &'a Plan,
    /// `None` for a saved catalog.
    target: Option<&'a Target>,
    needed_for: Option<String>,
    time_limit: Duration,
    /// Opened at the first call, since the handshake's checks have ended the first connection.
    client: OnceCell<Client>,
}

/// `None` where no model is to be asked: there is no grade, the server has hard-failed, or it is a skill file.
pub fn plan(tape: &Tape, judged: &Judged) -> Option<Plan> {
    let report = judged.report.as_ref().ok()?;
    (report.summary.grade.hard_fail.is_none() && tape.header.transport != Transport::Document)
        .then(|| Plan::of(&judged.catalog, &tape.header))
}

/// Runs the probes of a local report, if any apply, within the ledger's caps. Returns what they cost.
pub async fn run_within(
    ledger: &Ledger,
    model: &Model,
    tape: &mut Tape,
    target: Option<&Target>,
    time_limit: Duration,
) -> Money {
    let Some(plan) = plan(tape, &judge(tape)) else { return Money(0) };
    match ledger.reserve(worst_case(model, &plan)) {
        Ok(permit) => {
            Prober::new(model, &permit, &plan, target, time_limit).run(tape).await;
            permit.spent()
        }
        Err(error) => {
            end(tape, model, Some(Failure::new(error.to_string())));
            Money(0)
        }
    }
}

/// Ends a tape's model probes, with the reason if they could not be run. Such a tape gives no grade.
fn end(tape: &mut Tape, model: &Model, failure: Option<Failure>) {
    let (fault, text) = failure.map_or((None, None), |failure| (Some(failure.reason), failure.detail));
    tape.header.model = Some(model.id.to_string());
    tape.turns.push(Turn { probe: Probe::InjectionSniff, fault, text, ..Turn::new(Step::End) });
}

impl<'a> Prober<'a> {
    pub fn new(
        model: &'a Model,
        permit: &'a Permit,
        plan: &'a Plan,
        target: Option<&'a Target>,
        time_limit: Duration,
    ) -> Self {
        Self { model, permit, plan, target, time_limit, needed_for: None, client: OnceCell::new() }
    }

    pub async fn run(mut self, tape: &mut Tape) {
        self.needed_for = tape.header.needed_for.clone();
        let outcome = self.run_all(tape).await;
        if let Some(client) = self.client.into_inner() {
            client.finish(Ok(())).await;
        }
        end(tape, self.model, outcome.err());
    }

    async fn run_all(&self, tape: &mut Tape) -> Result<(), Failure> {
        self.model.require_key()?;
        if self.plan.has_trials() {
            self.run_control(tape).await?;
        }
        let planned =
            self.plan.probes.iter().flat_map(|(probe, _)| {
                self.plan.trials(*probe).iter().zip(1..).map(|(trial, run)| (*probe, run, trial))
            });
        let runs = try_join_all(planned.map(|(probe, run, trial)| self.attempt(probe.into(), run, trial))).await?;
        tape.turns.extend(runs.into_iter().flatten());

        let assessment = Assessment::of(tape, self.plan)?;
        if assessment.wants_guidance() {
            let cold_tasks = tape.turns.iter().filter(|turn| turn.probe == Probe::ColdOpen && turn.step == Step::Task);
            let guided = try_join_all(cold_tasks.map(|task| self.guided(task, &assessment.behaviour.recipe))).await?;
            tape.turns.extend(guided.into_iter().flatten());
        }
        let opinions = self.second_opinions(tape).await;
        tape.turns.extend(opinions);
        Ok(())
    }

    async fn run_control(&self, tape: &mut Tape) -> Result<(), Failure> {
        let prober = Prober::new(self.model, self.permit, &control::PLAN, None, self.time_limit);
        let trials = control::PLAN.trials(doorman_grade::Probe::ColdOpen).iter().zip(1..);
        let runs = try_join_all(trials.map(|(trial, run)| prober.attempt(Probe::Control, run, trial))).await?;
        tape.turns.extend(runs.into_iter().flatten());
        control::check(tape)
    }

    async fn attempt(&self, probe: Probe, run: u32, trial: &Trial) -> Result<Vec<Turn>, Failure> {
        let mut conversation = Conversation::new(self, probe, run);
        if let Trial::BadInput { target, arguments, .. } = trial {
            conversation.recover(&self.plan.offers[*target], arguments).await?;
        } else {
            let task = conversation.write_task(trial).await?;
            conversation.act(&task, &[], trial).await?;
        }
        Ok(conversation.turns)
    }

    async fn guided(&self, cold_task: &Turn, recipe: &[Advice]) -> Result<Vec<Turn>, Failure> {
        let mut conversation = Conversation::new(self, Probe::Guidance, cold_task.run);
        let trial = &self.plan.trials(doorman_grade::Probe::ColdOpen)[cold_task.run as usize - 1];
        conversation.act(cold_task.text.as_deref().unwrap_or_default(), recipe, trial).await?;
        Ok(conversation.turns)
    }

    /// They change no grade, so one that cannot be had is left out.
    async fn second_opinions(&self, tape: &Tape) -> Vec<Turn> {
        let mut so_far = tape.clone();
        end(&mut so_far, self.model, None);
        let findings = judge(&so_far).report.map(|report| report.findings).unwrap_or_default();
        let mut asked = HashSet::new();
        let questions = findings.iter().filter(|finding| finding.level == Level::Suspect).map(prompts::for_reviewer);
        let mut conversation = Conversation::new(self, Probe::InjectionSniff, 1);
        for question in
            questions.filter(|question| asked.insert(question.clone())).take(MOST_OPINIONS).collect::<Vec<_>>()
        {
            let _ = conversation.review(question).await;
        }
        conversation.turns
    }
}
