//! `doorman gate`. A harness lets a call through on any exit code but 2, so every way out of here but one is a 2.

use std::{
    io::{self, Write},
    process, thread,
    time::Duration,
};

use doorman_files as files;
use doorman_harness::Machine;
use doorman_safety::text::printable;

use crate::{Trust, Verdict, call::Call, explain_block};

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
    if !call.is_built_in() {
        decide(&call).unwrap_or_else(|reason| fail(&reason));
    }
    // Told to fail closed, Cursor takes silence for a failure.
    if call.is_from_cursor() {
        println!(r#"{{"permission":"allow"}}"#);
    }
    process::exit(0)
}

fn decide(call: &Call) -> Result<(), String> {
    let machine = Machine::at(&call.folder()).map_err(|problem| problem.to_string())?;
    let trust = Trust::read(&machine).map_err(|problem| problem.to_string())?;
    for subject in call.subjects(&machine)? {
        let ruling = trust.rule_on(&subject);
        if ruling.verdict != Verdict::Allowed {
            let reason = explain_block(&subject, ruling, &machine);
            if call.is_from_cursor() {
                println!(
                    "{}",
                    serde_json::json!({"permission": "deny", "user_message": reason, "agent_message": reason})
                );
            }
            block(&reason);
        }
    }
    // Freeing a thousand entries would take longer than deciding did.
    std::mem::forget(trust);
    Ok(())
}

fn fail(reason: &str) -> ! {
    block(&format!("an MCP server, as it could not decide: {}", printable(&reason[..reason.floor_char_boundary(600)])))
}

fn block(reason: &str) -> ! {
    let _ = writeln!(io::stderr(), "{BLOCKED} {reason}");
    process::exit(2)
}
