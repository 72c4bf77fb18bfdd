//! `doorman gate`. A harness lets a call through on any exit code but 2, so every way out of here but one is a 2.

use std::{
    io::{self, Write},
    mem::ManuallyDrop,
    process, thread,
    time::Duration,
};

use doorman_files as files;
use doorman_harness::{
    Machine,
    call::{Call, Callee},
};
use doorman_safety::text::printable;

use crate::{Decision, Subject, Trust, callee, explain_block};

pub const BLOCKED: &str = "Doorman blocked this call to";
/// Under the five seconds of the shortest hook timeout in use, after which most harnesses let the call through.
const DEADLINE: Duration = Duration::from_secs(3);
const MAX_INPUT_BYTES: usize = 256 << 20;

pub fn run() -> ! {
    std::panic::set_hook(Box::new(|panic| fail(&panic.to_string())));
    thread::spawn(|| {
        thread::sleep(DEADLINE);
        fail("no decision was reached in three seconds; the hook's input may not have ended");
    });
    let input = files::read_limited(io::stdin().lock(), 8192, MAX_INPUT_BYTES);
    let call =
        input.map_err(|error| format!("cannot read the hook's input: {error}")).and_then(|input| Call::parse(&input));
    let call = call.unwrap_or_else(|reason| fail(&reason));
    if let Some(call) = call {
        let refusal = refusal(&call).unwrap_or_else(|reason| fail(&reason));
        if let Some(answer) = call.answer(refusal.as_deref()) {
            println!("{answer}");
        }
        if let Some(reason) = refusal {
            block(&reason);
        }
    }
    process::exit(0)
}

/// Why the call may not go ahead, if it may not.
fn refusal(call: &Call) -> Result<Option<String>, String> {
    let folders = match &call.callee {
        Callee::Target(reported) if reported.workspaces.len() > 1 => &reported.workspaces[..],
        _ => std::slice::from_ref(&call.folder),
    };
    let mut places = Vec::new();
    for folder in folders {
        let machine = Machine::at(folder).map_err(|problem| problem.to_string())?;
        places.push((callee::subjects(call, &machine)?, machine));
    }
    // Of several folders that are open together, any that declares the server, or may, could have started it.
    let is_declared_there = |subjects: &[Subject]| {
        subjects.iter().any(|subject| subject.doubt.is_some() || subject.source.as_deref() == Some("project"))
    };
    if places.iter().any(|(subjects, _)| is_declared_there(subjects)) {
        places.retain(|(subjects, _)| is_declared_there(subjects));
    }
    for (subjects, machine) in &places {
        // Freeing a thousand entries would take longer than deciding does.
        let trust = ManuallyDrop::new(Trust::read(machine).map_err(|problem| problem.to_string())?);
        for subject in subjects {
            let ruling = trust.rule_on(subject);
            if ruling.decision != Decision::Allowed {
                return Ok(Some(explain_block(subject, ruling, machine)));
            }
        }
    }
    Ok(None)
}

fn fail(reason: &str) -> ! {
    block(&format!("an MCP server, as it could not decide: {}", printable(&reason[..reason.floor_char_boundary(600)])))
}

fn block(reason: &str) -> ! {
    let _ = writeln!(io::stderr(), "{BLOCKED} {reason}");
    process::exit(2)
}
