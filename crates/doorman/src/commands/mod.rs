//! One file for each command: its arguments, a call to the crate that does the work, and what is printed.

mod allow;
mod approve;
mod audit;
mod diff;
mod discover;
mod doctor;
mod eval;
mod explain;
mod help;
mod install;
mod lists;
mod lock;
mod log;
mod login;
mod needs;
mod notify;
mod report;
mod scan;
mod status;
mod sync;
mod verify;
mod vet;
mod watch;

use std::ffi::OsString;

use clap::{
    FromArgMatches, Subcommand,
    error::{ContextKind, ErrorKind},
};
use doorman_harness::guard_line::GuardLine;
use doorman_process::Exit;
use doorman_safety::plain::in_plain_words;

use crate::{console::print_plain, render};

const EXIT_CODES: &str = "Exit codes: 0 fine, 1 our own failure, 2 usage, 3 could not measure, 4 the answer is no.";
const SCAN_EXIT_CODES: &str =
    "Exit codes: 4 for an F or a difference from the lock, else 3 if something could not be measured, else 0.";
const REPORT_EXAMPLES: &str = "Examples:
  doorman report https://mcp.example.com/mcp
  doorman report npm:some-mcp-server pip:another==1.2.0
  doorman report --env GITHUB_TOKEN -- node server.js
  doorman report tools.json SKILL.md --json

Exit codes: 0 fine, 1 our own failure, 2 usage, 3 could not measure, 4 an F or a score below --fail-under.";

#[derive(Subcommand)]
pub enum Command {
    /// What `doorman` alone does
    #[command(skip)]
    Status,
    /// Audit all that your harnesses would load here, and say what to do first
    #[command(after_help = SCAN_EXIT_CODES)]
    Scan(scan::Arguments),
    /// Write doorman.lock, the record of what this project's team has reviewed
    Lock(lock::Arguments),
    /// Grade one URL, package, command, saved catalog or skill. Without --model, no tool is called
    #[command(after_help = REPORT_EXAMPLES)]
    Report(Box<report::Arguments>),
    /// Derive a grade again from its audit's recording, and check every figure
    #[command(after_help = EXIT_CODES)]
    Verify(verify::Arguments),
    /// Show what changed between two catalogs. Exits 4 if anything did
    Diff(diff::Arguments),
    /// Show the harnesses and servers here, what the gate would decide, and whether it works
    Doctor(doctor::Arguments),
    /// Have your harnesses block the servers that you have not allowed
    Install(install::Install),
    /// Undo `install`. The trust lists stay
    Uninstall(install::Place),
    /// The hook: reads a tool call on stdin, and exits 0 to let it through or 2 to block it
    #[command(hide = true)]
    Gate,
    /// Stand between a harness and a server, and withhold hostile or changed text
    Guard(GuardLine),
    /// Trust a server, or some of its tools, as it is configured now
    Allow(allow::Arguments),
    /// Block a server or some tools, whatever else allows it
    Deny(lists::Deny),
    /// Remove a server from the allowlist and the denylist
    Revoke(lists::Revoke),
    /// List what is allowed and denied
    List(lists::List),
    /// Review what the guard withholds of a server, or without a name, this repository's allowlist and lock
    Approve(approve::Arguments),
    /// Show what was called, blocked, withheld and marked, and why
    Log(log::Arguments),
    /// Log in to a server in the browser, and keep the login for the guard, `report` and `scan`
    Login(login::Login),
    /// Forget a server's login
    Logout(login::Server),
    /// Show what the service's grades would change in your lists
    Sync(sync::Arguments),
    /// Find what this project's prompts keep asking for, and which graded servers offer it
    Needs(needs::Arguments),
    /// Show new grades, and raise the alarm on an installed server that got worse or changed
    Watch(watch::Arguments),
    /// The digest of `watch` for the plugin's start-up hook
    #[command(subcommand, hide = true)]
    Notify(notify::Command),
    /// Show doctor, needs and watch on one page
    #[command(alias = "recommend")]
    Audit(audit::Arguments),
    /// Sweep the public directories for servers. It queues nothing and spends nothing
    Discover(discover::Arguments),
    /// Decide on a candidate: whether it adds to what you have, and its grade, bought if need be
    Vet(Box<vet::Arguments>),
    /// Run your agent on your task with a server and without it, and say whether it helps
    Eval(Box<eval::Arguments>),
    /// The end of `eval` that runs inside an agent's sandbox
    #[cfg(unix)]
    #[command(hide = true)]
    Link { command: Vec<String> },
    /// Ends a guarded server's processes if the guard is killed
    #[command(name = doorman_process::WATCHER, hide = true)]
    WatchOver { root: u32, marker: String },
    /// Explain a rule, or list them all
    Explain { rule: Option<String> },
    /// Print the JSON Schema of one line of `report --json`, or of `scan --json`
    Schema {
        #[arg(default_value = "report")]
        of: render::schema::Output,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// It exits for help, and for bad arguments.
    pub fn from_arguments() -> Self {
        let mut matches = parser().try_get_matches().unwrap_or_else(|error| {
            if error.kind() != ErrorKind::ValueValidation {
                error.exit()
            }
            anstream::eprint!("{}", in_plain_words(error.render().ansi()));
            if let Some(name) = variable_behind(&error) {
                eprintln!("That value is from the variable {}.", name.display());
            }
            std::process::exit(error.exit_code())
        });
        if matches.subcommand().is_none() {
            return Self::Status;
        }
        Self::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit())
    }
}

/// The parser names an option even where it took the value from that option's variable.
fn variable_behind(error: &clap::Error) -> Option<OsString> {
    let (option, value) = (error.get(ContextKind::InvalidArg)?.to_string(), error.get(ContextKind::InvalidValue)?);
    let (parser, long) = (parser(), option.strip_prefix("--")?.split(' ').next()?);
    let options = parser.get_subcommands().flat_map(clap::Command::get_arguments);
    let mut names = options.filter(|option| option.get_long() == Some(long)).filter_map(clap::Arg::get_env);
    names.find(|name| std::env::var(name).is_ok_and(|set| set == value.to_string())).map(Into::into)
}

fn parser() -> clap::Command {
    let parser = Command::augment_subcommands(clap::Command::new("doorman"))
        .version(env!("CARGO_PKG_VERSION"))
        .about("Should this MCP server be let in? Grades servers and skills, and keeps the unapproved out.")
        .after_help(EXIT_CODES);
    help::grouped(parser)
}

pub async fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Status => status::run(),
        Command::Scan(arguments) => scan::run(arguments).await,
        Command::Lock(arguments) => lock::run(arguments).await,
        Command::Report(arguments) => report::run(*arguments).await,
        Command::Verify(arguments) => verify::run(arguments).await,
        Command::Diff(arguments) => diff::run(arguments).await,
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Install(arguments) => install::install(arguments).await,
        Command::Uninstall(arguments) => install::uninstall(&arguments),
        Command::Gate => doorman_calls::hook::run(),
        // To the harness, this process is the server.
        Command::Guard(line) => std::process::exit(doorman_guard::run(line).await?),
        Command::WatchOver { root, marker } => {
            doorman_process::watch_over(root, &marker).await;
            Ok(Exit::Fine)
        }
        Command::Allow(arguments) => allow::run(arguments).await,
        Command::Deny(arguments) => lists::deny(&arguments),
        Command::Revoke(arguments) => lists::revoke(&arguments),
        Command::List(arguments) => lists::list(&arguments),
        Command::Approve(arguments) => approve::run(arguments).await,
        Command::Log(arguments) => log::run(&arguments),
        Command::Login(arguments) => login::log_in(arguments).await,
        Command::Logout(server) => login::log_out(&server).await,
        Command::Sync(arguments) => sync::run(arguments).await,
        Command::Needs(arguments) => needs::run(arguments).await,
        Command::Watch(arguments) => watch::run(arguments).await,
        Command::Notify(command) => notify::run(command).await,
        Command::Audit(arguments) => audit::run(arguments).await,
        Command::Discover(arguments) => discover::run(arguments).await,
        Command::Vet(arguments) => vet::run(*arguments).await,
        Command::Eval(arguments) => eval::run(*arguments).await,
        #[cfg(unix)]
        Command::Link { command } => std::process::exit(doorman_eval::agents::link::run(&command).await),
        Command::Explain { rule } => explain::run(rule.as_deref()),
        Command::Schema { of } => print_plain(&of.schema()).map(|()| Exit::Fine),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut parser(), "doorman", &mut script);
            print_plain(&String::from_utf8(script)?).map(|()| Exit::Fine)
        }
    }
}
