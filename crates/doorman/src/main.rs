//! The `doorman` command: arguments and rendering.

mod commands;
mod connection;
mod console;
mod options;
mod packages;
mod progress;
mod render;
mod scanning;
mod sources;

use std::process::ExitCode;

use doorman_files::Problem;
use doorman_gate::naming::Unclear;
use doorman_harness::guard_line::GuardLine;
use doorman_process::{Exit, Refusal};
use doorman_safety::{plain::in_plain_words, text::printable};

use self::commands::Command;

fn main() -> std::io::Result<ExitCode> {
    doorman_process::confine::take_over_if_asked();
    let mut words = std::env::args_os();
    let program = words.next().unwrap_or_default();
    let command = match GuardLine::of_stand_in(program.as_ref(), words.map(|word| word.to_string_lossy().into())) {
        Some(line) => Command::Guard(line),
        // The gate runs before every tool call, and needs neither the parser nor a runtime.
        None if std::env::args_os().skip(1).eq(["gate"]) => doorman_calls::hook::run(),
        None => Command::from_arguments(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit = runtime.block_on(run(command)).unwrap_or_else(|error| {
        let style = render::terminal::BAD;
        anstream::eprintln!("{style}error{style:#}: {}", printable(&in_plain_words(format_args!("{error:#}"))));
        exit_for(&error)
    });
    // An interrupted read of stdin must not hold up the exit.
    runtime.shutdown_background();
    Ok(exit.into())
}

async fn run(command: Command) -> anyhow::Result<Exit> {
    // The guard passes a signal on to its server.
    if matches!(command, Command::Guard(_)) {
        return commands::run(command).await;
    }
    let stop = doorman_process::stop_requested()?;
    // Dropping the command ends any server that it started.
    tokio::select! {
        outcome = commands::run(command) => outcome,
        _ = stop => Ok(Exit::Interrupted),
    }
}

fn exit_for(error: &anyhow::Error) -> Exit {
    if let Some(Refusal(exit, _)) = error.downcast_ref() {
        *exit
    } else if error.is::<Unclear>() || error.downcast_ref::<Problem>().is_some_and(|problem| !problem.is_of_writing) {
        Exit::Usage
    } else {
        Exit::OwnFailure
    }
}
