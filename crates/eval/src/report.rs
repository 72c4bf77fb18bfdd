//! An evaluation in words. This is `eval.md`, and what the terminal shows.

use clap::ValueEnum;
use doorman_safety::text::{code, plural};

use crate::{
    agents::Agent,
    plan::Plan,
    record::{Arm, Record, Run},
    task::MOST_RUNS,
    verdict::{Effort, Median, Rate},
};

const NOT_MEASURED: &str = "not measured";

pub fn name_of(choice: &impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

pub fn estimate(plan: &Plan) -> String {
    let turns = plan.turn_cap.map_or("with no cap on turns".into(), |turns| format!("of up to {turns} turns"));
    let (runs, share, worst) = (plural(plan.runs as usize, "run"), plan.share, plan.worst_case());
    format!("{runs} an arm, {turns} and {share} each: at most {worst}")
}

/// Outside text is passed through `quote`.
pub fn line_of(run: &Run, quote: impl Fn(&str) -> String) -> String {
    let result = match &run.outcome {
        None => format!("fault, not counted: {}", quote(run.fault.as_deref().unwrap_or_default())),
        Some(outcome) => {
            let mut parts = vec![format!("{:.1} s", outcome.wall_ms as f64 / 1000.0)];
            parts.extend(outcome.turns.map(|turns| plural(turns as usize, "turn")));
            parts.extend(outcome.cost_usd.map(|cost| format!("${cost:.4}")));
            if run.arm == Arm::Candidate {
                parts.push(plural(outcome.candidate_calls as usize, "call"));
            }
            parts.extend(outcome.stopped_by.map(|limit| format!("stopped by {limit}")));
            if let Some(code) = outcome.crashed_with {
                parts.push(format!("the agent exited with {code}: {}", quote(outcome.agent_said.trim())));
            }
            let result =
                outcome.unmet.as_deref().map_or("passed".into(), |reason| format!("failed: {}", quote(reason.trim())));
            format!("{result} ({})", parts.join(", "))
        }
    };
    format!("run {}, {}: {result}", run.number, run.arm)
}

/// What follows the verdict: a table with a heading row, then sentences.
pub fn findings(record: &Record) -> (Vec<[String; 4]>, Vec<String>) {
    let judgement = &record.judgement;
    let rate = |Rate { passes, runs, interval: [low, high] }: &Rate| {
        format!("{passes} of {runs} ({:.0}% to {:.0}%)", low * 100.0, high * 100.0)
    };
    let effort = |title: &str, effort: &Option<Effort>, digits: usize| match effort {
        Some(Effort { baseline, candidate, change, p }) => {
            let median = |Median { median, interval: [low, high], confidence }: &Median| {
                format!("{median:.digits$} ({low:.digits$} to {high:.digits$}, {:.0}% sure)", confidence * 100.0)
            };
            [title.into(), median(baseline), median(candidate), format!("{:+.0}%, p = {p:.3}", change * 100.0)]
        }
        None if record.agent == Agent::Exec => [title, NOT_MEASURED, NOT_MEASURED, ""].map(String::from),
        None => [title, "", "", "needs a pass in each arm"].map(String::from),
    };
    let seconds = |arm| {
        let times: Vec<_> = record.outcomes(arm).map(|outcome| outcome.wall_ms as f64 / 1000.0).collect();
        format!("{:.1}", times.iter().sum::<f64>() / times.len() as f64)
    };
    let success = &judgement.success;
    let mut sentences = record.notes.clone();
    if success.baseline.runs == 0 {
        return (Vec::new(), sentences);
    }
    let calls: u64 = record.outcomes(Arm::Candidate).map(|outcome| outcome.candidate_calls).sum();
    sentences.push(match calls {
        0 => "The agent never called the candidate.".into(),
        calls => format!("The agent made {} to the candidate.", plural(calls as usize, "call")),
    });
    sentences.extend(judgement.more_runs.map(|more| {
        let is_too_many = success.baseline.runs + more > MOST_RUNS.into();
        let advice = if is_too_many {
            ", which is past the limit of --runs; a task that leans on it more would be cheaper"
        } else {
            ""
        };
        format!("About {} an arm might settle it{advice}.", plural(more as usize, "more run"))
    }));
    sentences.extend(
        (record.agent != Agent::Exec).then(|| format!("It spent {} of {}.", record.spent, record.plan.ceiling)),
    );
    let rows = vec![
        ["", "baseline", "candidate", "difference"].map(String::from),
        ["passed".into(), rate(&success.baseline), rate(&success.candidate), format!("p = {:.3}", success.p)],
        effort("median cost, $", &judgement.cost_usd, 4),
        effort("median turns", &judgement.turns, 0),
        ["mean seconds".into(), seconds(Arm::Baseline), seconds(Arm::Candidate), String::new()],
    ];
    (rows, sentences)
}

pub fn markdown(record: &Record) -> String {
    let (rows, sentences) = findings(record);
    let mut table: Vec<_> = rows.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
    if !table.is_empty() {
        table.insert(1, "|---|---|---|---|\n".into());
    }
    let runs: String = record.runs.iter().map(|run| format!("- {}\n", line_of(run, code))).collect();
    let parts = [
        format!("# {}: {}", record.judgement.verdict, code(&record.candidate)),
        code(&record.judgement.reason),
        format!(
            "- Task: {}\n- Agent: {}, on {}\n- Sandbox: {}, {} a network\n- Static grade: {}\n- Plan: {}",
            code(&record.task.title),
            name_of(&record.agent),
            record.model.as_deref().map_or("its own model".into(), code),
            name_of(&record.sandbox),
            if record.network { "with" } else { "without" },
            record.candidate_grade.as_deref().unwrap_or(NOT_MEASURED),
            estimate(&record.plan),
        ),
        table.concat(),
        sentences.join(" "),
        runs,
    ];
    parts.iter().filter(|part| !part.is_empty()).map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n") + "\n"
}
