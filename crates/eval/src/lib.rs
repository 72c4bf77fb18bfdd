//! Runs an agent on a task in sandboxes that differ only in the candidate.

pub mod agents;
pub mod candidate;
pub mod plan;
pub mod record;
pub mod report;
mod server;
pub mod task;
pub mod verdict;
mod workspace;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use axum::http::HeaderMap;
use doorman_api::Money;
use doorman_model::{
    Model,
    budget::{Ledger, Permit},
};
use doorman_process::sandbox::{Cell, Sandbox};

use self::{
    agents::{Agent, Assignment},
    candidate::Candidate,
    plan::Plan,
    record::{Arm, Outcome, Record, Run},
    server::{Prepared, Server},
    task::Task,
    workspace::Workspace,
};

/// This many faults in a row end the evaluation. Each run before that is tried again.
const MOST_FAULTS: usize = 3;

pub struct Settings {
    pub task: Task,
    pub candidate: Candidate,
    pub candidate_env: Vec<(String, String)>,
    pub candidate_headers: HeaderMap,
    pub agent: Agent,
    pub agent_command: Vec<String>,
    pub agent_cell: Cell,
    /// What every sandbox is shown, and whether it has a network.
    pub cell: Cell,
    pub model: Arc<Model>,
    pub ledger: Ledger,
    pub plan: Plan,
    /// For the agent, and again for the acceptance command.
    pub time: Duration,
}

/// Told what is going on.
pub trait Observer {
    fn during<T>(&self, step: &str, work: impl Future<Output = T>) -> impl Future<Output = T>;
    fn after_run(&self, record: &Record) -> anyhow::Result<()>;
}

/// Fills in the record. An error leaves it with the runs that were made.
pub async fn evaluate(
    settings: &Settings,
    sandbox: &Sandbox,
    record: &mut Record,
    observer: &impl Observer,
) -> anyhow::Result<()> {
    let seed = Workspace::seed(&settings.task)?;
    let server = match observer.during("preparing the candidate", Server::prepare(settings, sandbox, &seed)).await? {
        Prepared::Ready(server) => server,
        Prepared::Unfit(reason) => {
            record.decline(settings.without_secrets(&reason));
            return Ok(());
        }
    };
    record.candidate_grade = Some(server.grade.clone());
    let untouched = seed.copy()?;
    let rejection = rejection(settings, sandbox, &untouched).await?;
    if let Some(reason) = rejection.as_ref().filter(|reason| reason.ends_with("command not found")) {
        bail!("the sandbox lacks a program that the task needs; --mount or --image can supply it: {reason}");
    }
    if rejection.is_none() && untouched.unmet(&settings.task.success).is_none() {
        record
            .notes
            .push("The task's checks pass before the agent has done anything, so doing nothing succeeds.".into());
    }
    let (plan, mut faults) = (&settings.plan, 0);
    for (number, arm) in (1..=plan.runs).flat_map(|number| [(number, Arm::Baseline), (number, Arm::Candidate)]) {
        loop {
            let left = Money(plan.ceiling.0.saturating_sub(record.spent.0));
            ensure!(plan.share <= left, "faults used up the ceiling of {}", plan.ceiling);
            let permit = Arc::new(settings.ledger.reserve(plan.share)?);
            let run = run_once(settings, sandbox, &seed, (arm == Arm::Candidate).then_some(&server), &permit);
            let outcome = observer.during(&format!("run {number} of {}, {arm}", plan.runs), run).await;
            sandbox.end_containers();
            let fault = outcome.as_ref().err().map(|error| settings.model.without_key(&format!("{error:#}")));
            record.add(Run { number, arm, fault: fault.clone(), outcome: outcome.ok() }, permit.spent());
            observer.after_run(record)?;
            let Some(fault) = fault else { break };
            faults += 1;
            ensure!(faults < MOST_FAULTS, "{faults} faults in a row: {fault}");
        }
        faults = 0;
    }
    record.finish();
    Ok(())
}

async fn run_once(
    settings: &Settings,
    sandbox: &Sandbox,
    seed: &Workspace,
    server: Option<&Server>,
    permit: &Arc<Permit>,
) -> anyhow::Result<Outcome> {
    let (workspace, started) = (seed.copy()?, Instant::now());
    let assignment = Assignment {
        prompt: &settings.task.prompt,
        command: &settings.agent_command,
        sandbox,
        cell: Cell { workspace: workspace.path(), scratch: Some(workspace.scratch()), ..settings.agent_cell.clone() },
        candidate: server.map(|server| (server.target(sandbox, &workspace), &server.catalog)),
        model: &settings.model,
        permit,
        plan: &settings.plan,
        time: settings.time,
    };
    let attempt = settings.agent.attempt(assignment).await?;
    let wall_ms = started.elapsed().as_millis() as u64;
    let unmet = match workspace.unmet(&settings.task.success) {
        None => rejection(settings, sandbox, &workspace).await?,
        unmet => unmet,
    };
    if let Some(server) = server.filter(|_| unmet.is_some()) {
        server.check_reach().await?;
    }
    let is_metered = settings.agent != Agent::Exec;
    Ok(Outcome {
        passed: unmet.is_none(),
        unmet: unmet.map(|reason| settings.without_secrets(&reason)),
        stopped_by: attempt.stopped_by,
        crashed_with: attempt.crashed_with,
        wall_ms,
        cost_usd: is_metered.then(|| permit.spent().dollars()),
        turns: is_metered.then_some(attempt.turns),
        tokens: is_metered.then_some(attempt.tokens),
        candidate_calls: attempt.candidate_calls,
        agent_said: last_words(&settings.without_secrets(&attempt.said)),
    })
}

/// Why the acceptance command fails, if it does.
async fn rejection(settings: &Settings, sandbox: &Sandbox, workspace: &Workspace) -> anyhow::Result<Option<String>> {
    let Some(command) = &settings.task.acceptance else { return Ok(None) };
    let cell = Cell { workspace: workspace.path(), ..settings.cell.clone() };
    let ended = sandbox.run(&cell, &gavel::posix_words("bash", command), settings.time).await?;
    Ok((ended.exit_code != 0).then(|| format!("acceptance exited {}. {}", ended.exit_code, last_words(&ended.output))))
}

impl Settings {
    fn without_secrets(&self, text: &str) -> String {
        let variables = self.candidate_env.iter().chain(&self.agent_cell.env).map(|(name, value)| (name, value));
        doorman_safety::credentials::Credentials::of_command(&[], variables).redact(&self.model.without_key(text))
    }
}

/// The end of a program's output, on one line.
fn last_words(output: &str) -> String {
    doorman_audit::package::last_words(output).split_whitespace().collect::<Vec<_>>().join(" ")
}
