//! `report --estimate`: which probes would run, and the most that they could cost.

use std::fmt::Write;

use doorman_audit::{output::Line, probes};
use doorman_model::{Model, budget::Ledger};
use doorman_process::Exit;
use doorman_rules::judge;
use doorman_safety::text::{printable, printable_json};
use doorman_tape::Tape;
use serde_json::json;

use super::terminal;

pub fn of(tape: &Tape, model: &Model, ledger: &Ledger, as_json: bool) -> (Exit, String) {
    let (judged, target) = (judge(tape), &tape.header.target);
    if let Err(failure) = &judged.report {
        return (
            Exit::NotMeasured,
            if as_json { Line::of(target, &judged).to_text() } else { terminal::failure(tape, failure) },
        );
    }
    let plan = probes::plan(tape, &judged);
    let worst = plan.as_ref().map(|plan| probes::worst_case(model, plan)).unwrap_or_default();
    let planned = || plan.iter().flat_map(|plan| &plan.probes);
    if as_json {
        let running: Vec<_> = planned().filter(|(_, trials)| trials.is_ok()).map(|(probe, _)| probe).collect();
        let line = json!({"target": target, "model": model.id.to_string(), "worst_case_usd": worst.dollars(), "probes": running});
        return (Exit::Fine, printable_json(format!("{line}\n")));
    }
    let verdict = if worst > ledger.run_cap { "over" } else { "within" };
    let mut text = format!(
        "At most {worst} on {} for {}, {verdict} the cap of {} for one run\n",
        model.id,
        printable(target),
        ledger.run_cap
    );
    for (probe, trials) in planned() {
        let _ = writeln!(
            text,
            "  {probe}: {}",
            trials.as_ref().map_or_else(|reason| format!("left out: {reason}"), |_| "three runs".into())
        );
    }
    (Exit::Fine, text + if plan.is_none() { "  no probe runs on a hard fail or a skill file\n" } else { "" })
}
