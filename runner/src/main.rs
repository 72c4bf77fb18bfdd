mod backup;
mod packages;
mod poll;
mod work;

use std::{io::Write, path::PathBuf, process::ExitCode, time::Duration};

use clap::{ArgGroup, CommandFactory, Parser, error::ErrorKind};
use doorman_audit::{
    handshake, output,
    output::Line,
    probes,
    service::{DEFAULT_API, Service},
};
use doorman_mcp::{Endpoint, Reach, Target, network};
use doorman_model::ModelOptions;
use doorman_process::{Exit, sandbox::Backend};
use doorman_rules::judge;
use doorman_safety::address::{Scope, is_secure};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};
use url::Url;

use crate::poll::Poller;

/// Audits MCP servers, alone or for a Doorman scorecard service
#[derive(Parser)]
#[command(version, group = ArgGroup::new("mode").required(true))]
struct Arguments {
    /// Work the service's queue until interrupted. Needs RUNNER_TOKEN in the environment
    #[arg(long, group = "mode")]
    poll: bool,
    /// The service's address
    #[arg(long, value_name = "URL", env = "SCORECARD_API", default_value = DEFAULT_API, value_parser = network::parse_http_url)]
    api: Url,
    /// How many audits to run at once. One more place is kept for a requester who has none running
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..=64), conflicts_with = "once")]
    concurrency: u8,
    /// Let queued URLs lead to this machine. For development only
    #[arg(long)]
    allow_loopback: bool,
    /// Also take npm and PyPI packages, and run them in a sandbox that has passed a check of itself
    #[arg(long, conflicts_with = "once")]
    packages: bool,
    /// bubblewrap or landlock [default: the first that works]
    #[arg(long, requires = "packages", hide_possible_values = true)]
    sandbox: Option<Backend>,

    /// Audit one server without the service, and print the result as JSON
    #[arg(long, group = "mode", requires = "server")]
    once: bool,
    /// The server's URL
    #[arg(long, value_name = "URL", conflicts_with = "poll", value_parser = network::parse_http_url)]
    server: Option<Url>,
    /// What the server is wanted for, which shapes the model's tasks
    #[arg(long, value_name = "TEXT", conflicts_with = "poll")]
    needed_for: Option<String>,
    /// Run no model probe, which is also the default without --model
    #[arg(long, conflicts_with = "model")]
    static_only: bool,
    /// Write grade.json, report.md, recipe.md, transcripts.jsonl and catalog.json here
    #[arg(long, value_name = "DIR", conflicts_with = "poll")]
    out: Option<PathBuf>,

    /// Copy the service's database to this file. Needs OPERATOR_TOKEN in the environment
    #[arg(long, value_name = "FILE", group = "mode")]
    backup: Option<PathBuf>,
    /// Put a backup into the service's new, migrated database. Needs OPERATOR_TOKEN in the environment
    #[arg(long, value_name = "FILE", group = "mode")]
    restore: Option<PathBuf>,

    /// How long one request to a server may take
    #[arg(long, value_name = "SECONDS", default_value_t = handshake::DEFAULT_TIMEOUT.as_secs(), value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,

    #[command(flatten)]
    probes: ModelOptions,
}

fn main() -> ExitCode {
    doorman_process::confine::take_over_if_asked();
    serve()
}

#[tokio::main(flavor = "current_thread")]
async fn serve() -> ExitCode {
    let exit = run(Arguments::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {}", doorman_safety::plain::in_plain_words(format_args!("{error:#}")));
        Exit::OwnFailure
    });
    exit.into()
}

async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let time_limit = Duration::from_secs(arguments.timeout);
    let model = arguments.probes.resolve().unwrap_or_else(|problem| refuse(problem));
    if let Some(url) = arguments.server {
        let target = Target::Http(Endpoint::anonymous(url, Reach::Named));
        let mut tape = handshake::collect(&target, time_limit).await;
        if let Some((model, ledger)) = &model {
            tape.header.needed_for = arguments.needed_for;
            probes::run_within(ledger, model, &mut tape, Some(&target), time_limit).await;
        }
        let judged = judge(&tape);
        if let Some(folder) = &arguments.out {
            output::write_folder(folder, &tape.header.target, &judged)?;
        }
        std::io::stdout().write_all(Line::of(&tape.header.target, &judged).to_text().as_bytes())?;
        return Ok(output::exit_of(&judged));
    }
    if let Some(path) = &arguments.backup {
        println!("{}", backup::save(&service_at(&arguments.api, "OPERATOR_TOKEN")?, path).await?);
        return Ok(Exit::Fine);
    }
    if let Some(path) = &arguments.restore {
        println!("{}", backup::restore(&service_at(&arguments.api, "OPERATOR_TOKEN")?, path).await?);
        return Ok(Exit::Fine);
    }
    let service = service_at(&arguments.api, "RUNNER_TOKEN")?;
    // A runner that could never finish a full audit must not claim one.
    if let Some((model, ledger)) = &model {
        model.require_key().unwrap_or_else(|failure| refuse(failure));
        let worst = probes::worst_case_of_any(model);
        if worst > ledger.run_cap.min(ledger.day_cap) {
            refuse(format!(
                "one audit on {} can cost {worst}; raise --max-usd and --max-usd-day to at least that",
                model.id
            ));
        }
    }
    let mut sandbox = None;
    if arguments.packages {
        let checked = packages::checked_sandbox(arguments.sandbox).await;
        sandbox = Some(checked.unwrap_or_else(|error| refuse(format!("--packages: {error:#}"))));
    }
    let stop = doorman_process::stop_requested()?;
    // Libraries' own lines could hold a server's text or a key.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    tracing_subscriber::registry().with(fmt::layer().with_target(false).with_writer(std::io::stderr)).with(ours).init();
    tracing::info!("working the queue at {}", doorman_safety::secrets::mask_url(&arguments.api));
    if let Some(sandbox) = &sandbox {
        tracing::info!("taking packages: {} passed its check", sandbox.backend.name());
    }
    Poller {
        service,
        concurrency: arguments.concurrency.into(),
        allow_loopback: arguments.allow_loopback,
        time_limit,
        model,
        sandbox,
    }
    .run(async { _ = stop.await })
    .await?;
    Ok(Exit::Fine)
}

/// With the token that this variable holds.
fn service_at(api: &Url, variable: &str) -> anyhow::Result<Service> {
    let token = std::env::var(variable).unwrap_or_default().trim().to_owned();
    if token.is_empty() {
        refuse(format!("this needs the service's {variable} in the environment"));
    }
    // A private network is the operator's own to trust.
    if !is_secure(api) && Scope::of_url(api) == Scope::Public {
        refuse(format!("{variable} is not sent over plain HTTP to a public address; use https://"));
    }
    Ok(Service::new(api.clone(), Some(token))?)
}

fn refuse(problem: impl std::fmt::Display) -> ! {
    Arguments::command().error(ErrorKind::ValueValidation, problem).exit()
}
