//! The `doorman` command.

pub mod arguments;
mod commands;
mod config;
mod connection;
mod console;
mod directories;
mod edits;
mod feed;
mod guard;
mod naming;
mod needs;
mod posture;
mod progress;
pub mod render;
mod sources;
mod verification;
mod vetting;
mod watching;
mod wiring;

use std::path::Path;

use arguments::Command;
use clap::CommandFactory;
use console::{confirm, print_json, print_plain, print_styled, warn};
use doorman_files::Problem;
use doorman_harness::Machine;
use doorman_process::{Exit, Refusal};
use doorman_safety::text::printable;

pub async fn run(command: Command) -> Exit {
    let outcome = async {
        let stop = doorman_process::stop_requested()?;
        // Dropping the command ends any server that it started.
        tokio::select! {
            outcome = dispatch(command) => outcome,
            () = stop => Ok(Exit::Interrupted),
        }
    };
    outcome.await.unwrap_or_else(|error| {
        let style = render::terminal::BAD;
        anstream::eprintln!("{style}error{style:#}: {}", printable(&format!("{error:#}")));
        let otherwise = if error.downcast_ref::<Problem>().is_some_and(|problem| !problem.is_of_writing) {
            Exit::Usage
        } else {
            Exit::OwnFailure
        };
        error.downcast_ref::<Refusal>().map_or(otherwise, |refusal| refusal.0)
    })
}

async fn dispatch(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Report(arguments) => commands::report::run(*arguments).await,
        Command::Verify(arguments) => commands::verify::run(arguments).await,
        Command::Diff(arguments) => commands::diff::run(arguments).await,
        Command::Doctor(arguments) => commands::doctor::run(&arguments),
        Command::Install(arguments) => commands::install::install(arguments).await,
        Command::Uninstall(arguments) => commands::install::uninstall(&arguments),
        Command::Gate => doorman_gate::hook::run(),
        Command::Guard(arguments) => commands::guard::run(arguments).await,
        Command::Allow(arguments) => commands::allow::run(arguments).await,
        Command::Deny(arguments) => commands::lists::deny(&arguments),
        Command::Revoke(arguments) => commands::lists::revoke(&arguments),
        Command::List(arguments) => commands::lists::list(&arguments),
        Command::Approve(arguments) => commands::approve::run(arguments).await,
        Command::Sync(arguments) => commands::sync::run(arguments).await,
        Command::Needs(arguments) => commands::needs::run(arguments).await,
        Command::Watch(arguments) => commands::watch::run(arguments).await,
        Command::Notify(command) => commands::notify::run(command).await,
        Command::Audit(arguments) => commands::audit::run(arguments).await,
        Command::Discover(arguments) => commands::discover::run(arguments).await,
        Command::Vet(arguments) => commands::vet::run(*arguments).await,
        Command::Eval(arguments) => commands::eval::run(*arguments).await,
        #[cfg(unix)]
        Command::Link { command } => std::process::exit(doorman_eval::agents::link::run(&command).await),
        Command::Explain { rule } => commands::explain::run(rule.as_deref()),
        Command::Schema => print_plain(&render::schema::of_report_line()).map(|()| Exit::Fine),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "doorman", &mut script);
            print_plain(&String::from_utf8(script)?).map(|()| Exit::Fine)
        }
    }
}

/// `DOORMAN_INVENTORY_ROOT` stands in for the current folder.
fn project_at(path: &Path) -> anyhow::Result<Machine> {
    let Some(root) = doorman_harness::path_in("DOORMAN_INVENTORY_ROOT").filter(|_| path == ".") else {
        return Ok(Machine::at(path)?);
    };
    let mut machine = Machine::at(&root)?;
    machine.root.clone_from(&machine.start);
    Ok(machine)
}
