//! `doorman gate`. A harness lets a call through on any exit code but 2, so every way out of here but one is a 2.

use std::{
    io::{self, Write},
    process,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use doorman_files as files;
use doorman_gate::{Decision, Subject, Trust, callee, explain_block};
use doorman_harness::{
    Machine,
    call::{Call, Callee, Input, Returned},
};
use doorman_safety::{plain::in_plain_words, text::printable};

use crate::{
    Checkpoint, Outcome, Session,
    log::{Event, Watcher},
};

pub const BLOCKED: &str = "Doorman blocked this call to";
/// The name and the source of the server with which a hook is tried. It is made up, so it stays out of the log.
pub const SELF_CHECK: &str = "doorman-self-check";
/// Under the five seconds of the shortest hook timeout in use, after which most harnesses let the call through.
const DEADLINE: Duration = Duration::from_secs(3);
const MAX_INPUT_BYTES: usize = 256 << 20;

/// Whether the call has been made already.
static IS_AFTER: AtomicBool = AtomicBool::new(false);

pub fn run() -> ! {
    std::panic::set_hook(Box::new(|panic| fail(&panic.to_string())));
    thread::spawn(|| {
        thread::sleep(DEADLINE);
        // Reading a result keeps its own time.
        if !IS_AFTER.load(Ordering::Relaxed) {
            fail("no decision was reached in three seconds; the hook's input may not have ended");
        }
    });
    let input = files::read_limited(io::stdin().lock(), 8192, MAX_INPUT_BYTES);
    let input = input.unwrap_or_else(|error| fail(&format!("cannot read the hook's input: {error}")));
    let answered = Input::parse(&input).and_then(|input| match input {
        Input::Before(call) => before(&call),
        Input::After(returned) => after(&returned),
        Input::BuiltIn => Ok(()),
    });
    answered.unwrap_or_else(|reason| fail(&reason));
    process::exit(0)
}

fn before(call: &Call<'_>) -> Result<(), String> {
    let (places, mut question) = (places(call)?, None);
    let refuse = |reason: &str| -> ! {
        say(call.answer(Some(reason)));
        block(reason)
    };
    let mut passed = None;
    for (subjects, machine) in &places {
        let trust = Trust::read_about(subjects, machine).map_err(|problem| problem.to_string())?;
        for subject in subjects {
            let (checkpoint, tool) = (checkpoint(&call.session, subject, machine), call.tool_of(&subject.name));
            let ruling = trust.rule_on(subject);
            if ruling.decision != Decision::Allowed {
                if subject.source.as_deref() != Some(SELF_CHECK) {
                    checkpoint.log(Event::Blocked, Some(tool), Some(ruling.decision.reason()));
                }
                refuse(&explain_block(subject, ruling, machine));
            }
            match checkpoint.before(&trust, tool, call.arguments) {
                Outcome::Go => passed = Some((checkpoint, tool)),
                Outcome::Ask(asked) => question = Some((checkpoint, asked)),
                Outcome::Refuse(reason) => refuse(&reason),
            }
        }
    }
    if let Some((checkpoint, question)) = question {
        let answer = call.question(&question.asked());
        checkpoint.note_question(&question, answer.is_some());
        say(Some(answer.unwrap_or_else(|| refuse(&question.unasked()))));
    } else if let Some((checkpoint, tool)) = passed {
        checkpoint.log(Event::Called, Some(tool), None);
        say(call.answer(None));
    }
    Ok(())
}

fn after(returned: &Returned<'_>) -> Result<(), String> {
    IS_AFTER.store(true, Ordering::Relaxed);
    let call = &returned.call;
    let (subjects, machine) = places(call)?.swap_remove(0);
    let (subject, tool) = (&subjects[0], call.tool_of(&subjects[0].name));
    let notice = checkpoint(&call.session, subject, &machine).after(tool, returned.result, returned.can_be_withheld());
    say(notice.map(|notice| returned.answer(&notice.text, notice.withholds)));
    Ok(())
}

fn checkpoint<'a>(session: &str, subject: &'a Subject, machine: &'a Machine) -> Checkpoint<'a> {
    Checkpoint::new(Watcher::Hook, Session::of_hook(session, machine), subject, machine)
}

fn say(answer: Option<serde_json::Value>) {
    if let Some(answer) = answer {
        println!("{answer}");
    }
}

/// The servers that the call could be for, in each folder that could have started them.
fn places(call: &Call<'_>) -> Result<Vec<(Vec<Subject>, Machine)>, String> {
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
    Ok(places)
}

fn fail(reason: &str) -> ! {
    let reason = in_plain_words(printable(&reason[..reason.floor_char_boundary(600)]));
    if IS_AFTER.load(Ordering::Relaxed) {
        let _ = writeln!(io::stderr(), "Doorman could not read this result, which is a third party's text: {reason}");
        process::exit(2)
    }
    block(&format!("an MCP server, as it could not decide: {reason}"))
}

fn block(reason: &str) -> ! {
    let _ = writeln!(io::stderr(), "{BLOCKED} {reason}");
    process::exit(2)
}
