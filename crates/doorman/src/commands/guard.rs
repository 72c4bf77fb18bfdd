use std::io::Write;

use anyhow::Context;
use clap::Args;
use doorman_audit::handshake;
use doorman_gate::{Subject, Trust, Verdict, quoted};
use doorman_harness::{Identity, Launch, Machine, wrapping};
use doorman_mcp::{Endpoint, Target, login, relay, relay::Channels};
use doorman_process::{Exit, Refusal};
use doorman_rules::read_catalog;
use doorman_safety::text::printable;
use doorman_tape::fingerprint;
use reqwest::header::AUTHORIZATION;
use tokio::sync::mpsc;

use crate::{
    guard::{
        filter::{Filter, Out},
        pins::PinFile,
    },
    sources,
};

#[derive(Args)]
#[command(after_help = "Headers come from variables such as DOORMAN_HEADER_1='Authorization: Bearer ...'.")]
pub struct Arguments {
    /// An HTTP server
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    url: Option<String>,
    /// A stdio server's command and arguments
    #[arg(last = true)]
    command: Vec<String>,
    /// What to call the server in messages and in `doorman approve`
    #[arg(long)]
    name: Option<String>,
    /// The server speaks the older HTTP+SSE, which is otherwise found out by trying
    #[arg(long, requires = "url")]
    sse: bool,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let mut launch =
        arguments.url.as_deref().map_or_else(|| Launch::of_words(arguments.command.clone()), Launch::of_url);
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    launch.headers = variables
        .filter(|(name, _)| name.starts_with(wrapping::HEADER_VARIABLE))
        .filter_map(|(_, line)| wrapping::header(&line))
        .collect();
    let target = sources::target_of(&launch, &machine)?;
    let pin = prepare_pin(&machine, &launch, &target, arguments.name.as_deref()).await?;
    let handle = arguments.name.map_or_else(|| pin.key(), |name| printable(&quoted(&name)).into());

    let (to_server, from_client) = mpsc::unbounded_channel();
    let (to_client, from_server) = mpsc::channel(16);
    let channels = Channels { from_client, to_client };
    let carry = async {
        match target {
            Target::Stdio(_) => {
                // It gets this process's environment and stderr, as it would have without the guard.
                let mut server = std::process::Command::new(&launch.words[0]);
                server.args(&launch.words[1..]);
                relay::over_stdio(server, channels).await.context("the server's command failed")
            }
            Target::Http(endpoint) => {
                let has_own_token = endpoint.headers.contains_key(AUTHORIZATION);
                let log_in = async |endpoint: &Endpoint, challenge: &str| {
                    if has_own_token { None } else { log_in(endpoint, challenge).await }
                };
                relay::over_http(endpoint, arguments.sse, log_in, channels)
                    .await
                    .map(|()| 0)
                    .map_err(Refusal::not_measured)
            }
        }
    };
    let (code, ()) = tokio::join!(carry, filter_traffic(Filter::new(pin, handle), to_server, from_server));
    // To the harness, this is the server.
    std::process::exit(code?)
}

/// A server that was allowed on a grade starts from the catalog of that grade, and any other from what it shows first.
async fn prepare_pin(
    machine: &Machine,
    launch: &Launch,
    target: &Target,
    name: Option<&str>,
) -> anyhow::Result<PinFile> {
    let (identity, trust) = (Identity::of(launch), Trust::read(machine)?);
    let (file, label) = (PinFile::of(machine, &Identity::pin_key(launch, name, machine)), identity.label.clone());
    let ruling = trust.rule_on(&Subject {
        name: name.unwrap_or_default().into(),
        identity: Some(identity),
        ..Subject::default()
    });
    let graded = match (ruling.verdict, ruling.entry) {
        (Verdict::Denied, Some(entry)) => {
            return Err(Refusal(Exit::No, format!("{label} is denied in {}", entry.list.path.display())).into());
        }
        (Verdict::Allowed, Some(entry)) => entry.text("fingerprint"),
        _ => None,
    };
    let mut catalog = None;
    if let Some(graded) = graded.filter(|_| file.read().is_ok_and(|pin| pin.is_none())) {
        let live = read_catalog(&handshake::collect(target, handshake::DEFAULT_TIMEOUT).await)
            .map_err(Refusal::not_measured)?;
        catalog = Some(Some(live).filter(|live| fingerprint::of_catalog(live) == graded).unwrap_or_default());
    }
    file.update(|pin| {
        (pin.name, pin.target) = (name.map(Into::into).or(pin.name.take()), label);
        if let Some(catalog) = &catalog {
            pin.accept_only(catalog);
            pin.fingerprint = graded.map(Into::into);
        }
    })?;
    Ok(file)
}

async fn filter_traffic(
    mut filter: Filter,
    to_server: mpsc::UnboundedSender<String>,
    mut from_server: mpsc::Receiver<String>,
) {
    let (lines, mut from_client) = mpsc::unbounded_channel();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| lines.send(line)));
    let (mut to_server, mut is_client_there, mut out) = (Some(to_server), true, Vec::new());
    loop {
        tokio::select! {
            line = from_client.recv(), if is_client_there => match line {
                Some(line) => filter.on_client(line, &mut out),
                None => is_client_there = false,
            },
            line = from_server.recv() => match line {
                Some(line) => filter.on_server(line, &mut out),
                None => return,
            },
            () = tokio::time::sleep(handshake::DEFAULT_TIMEOUT), if filter.is_holding() => filter.stop_holding(&mut out),
        }
        for message in out.drain(..) {
            match message {
                Out::ToServer(text) => drop(to_server.as_ref().map(|server| server.send(text))),
                Out::ToClient(text) => drop(std::io::stdout().write_all((text + "\n").as_bytes())),
                Out::Note(text) => drop(writeln!(std::io::stderr(), "doorman guard: {text}")),
            }
        }
        to_server.take_if(|_| !is_client_there && !filter.is_holding());
    }
}

async fn log_in(endpoint: &Endpoint, challenge: &str) -> Option<Endpoint> {
    let outcome = login::log_in(endpoint, challenge, &login::Client::default()).await;
    outcome.inspect_err(|error| crate::warn(format_args!("the login failed: {error:#}"))).ok()
}
