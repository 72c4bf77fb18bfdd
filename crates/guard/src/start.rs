//! Starting a guarded server: is it denied, which pin is its own, and how is it reached?

use anyhow::Context;
use doorman_audit::handshake;
use doorman_gate::{Decision, Subject, Trust};
use doorman_harness::{Harness, Identity, Inventory, Launch, Machine, Server, guard_line::GuardLine};
use doorman_mcp::{Endpoint, Reach, Target, login, relay};
use doorman_process::{Exit, Refusal};
use doorman_rules::read_catalog;
use doorman_safety::text::{printable, quoted};
use doorman_tape::fingerprint;
use reqwest::header::AUTHORIZATION;

use crate::{
    Pin, PinFile,
    filter::Filter,
    screen::Screen,
    succession::Starting,
    traffic::{self, say},
    volatile::Surroundings,
};

/// Returns the exit code, which for a stdio server is the server's.
pub async fn run(line: GuardLine) -> anyhow::Result<i32> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let (machine, launch) = (Machine::at(".".as_ref())?, line.server(variables));
    let endpoint = launch
        .url()
        .map(|url| Endpoint::with_headers(url, &launch.headers, Reach::Named))
        .transpose()
        .map_err(Refusal::usage)?;
    let pin = prepare_pin(&machine, &launch, line.name.as_deref(), endpoint.as_ref()).await?;
    let name = line.name.as_deref().filter(|name| !name.starts_with('-') && printable(name) == *name);
    let handle = name.map_or_else(|| pin.key(), |name| quoted(name).into());
    let surroundings = Surroundings::here(&machine, &launch.words);
    let (filter, signal) = (Filter::new(Screen::new(pin, surroundings)?, handle), doorman_process::stop_requested()?);
    let Some(endpoint) = endpoint else {
        // It gets this process's environment and stderr, as it would have without the guard.
        let mut server = std::process::Command::new(&launch.words[0]);
        server.args(&launch.words[1..]);
        return traffic::run(filter, signal, async |link| relay::over_stdio(server, link).await)
            .await
            .context("the server's command failed");
    };
    let has_own_token = endpoint.headers.contains_key(AUTHORIZATION);
    let log_in = async |endpoint: &Endpoint, challenge: &str| {
        if has_own_token {
            return None;
        }
        let outcome = login::log_in(endpoint, challenge, &login::Client::default()).await;
        outcome.inspect_err(|error| say(&printable(&format!("the login failed: {error:#}")))).ok()
    };
    let outcome =
        traffic::run(filter, signal, async |link| relay::over_http(endpoint, line.sse, log_in, link).await).await;
    outcome.map(|()| 0).map_err(Refusal::not_measured)
}

/// A server that was allowed on a grade starts from the catalog of that grade, one that has moved from the pin that it
/// had, and any other from what it shows first.
async fn prepare_pin(
    machine: &Machine,
    launch: &Launch,
    name: Option<&str>,
    endpoint: Option<&Endpoint>,
) -> anyhow::Result<PinFile> {
    let (file, identity) = (PinFile::of(launch, name, machine), Identity::of(launch));
    let inventory =
        Inventory::read_some(machine, Harness::ALL, None, &|declared| name.is_none_or(|name| name == declared));
    let declared = inventory.in_use().find(|server| server.is_guarded() && PinFile::of_server(server, machine) == file);
    let graded = graded_fingerprint(machine, name, &identity, declared)?;
    let starting = Starting { launch, name, declared, machine };
    let first = match (file.read()?, graded.zip(endpoint)) {
        (Some(_), _) => None,
        (None, None) => starting.predecessor()?.map(|earlier| Pin::succeeding(&earlier)),
        (None, Some((graded, endpoint))) => {
            let tape = handshake::collect(&Target::Http(endpoint.clone()), handshake::DEFAULT_TIMEOUT).await;
            let live = Some(read_catalog(&tape).map_err(Refusal::not_measured)?)
                .filter(|live| fingerprint::of_catalog(live) == graded);
            let mut pin = Pin::default();
            pin.accept_only(&live.unwrap_or_default());
            pin.fingerprint = Some(graded);
            Some(pin)
        }
    };
    let noted = file.change(|pin| {
        if let Some(first) = first.as_ref().filter(|_| *pin == Pin::default()) {
            pin.clone_from(first);
        }
        (pin.name, pin.target) = (name.map(Into::into).or(pin.name.take()), identity.label.clone());
        pin.uses.insert(starting.usage());
    });
    match noted {
        Err(problem) if !(problem.is_of_writing && file.read()?.is_some()) => Err(problem.into()),
        _ => Ok(file),
    }
}

/// A server that is denied is an error, by its own arguments or with its entry's variables.
fn graded_fingerprint(
    machine: &Machine,
    name: Option<&str>,
    identity: &Identity,
    declared: Option<&Server>,
) -> anyhow::Result<Option<String>> {
    let trust = Trust::read(machine)?;
    let own = Subject { name: name.unwrap_or_default().into(), identity: Some(identity.clone()), ..Subject::default() };
    let ruling = trust.rule_on(&own);
    for ruling in declared.map(|server| trust.rule_on(&server.into())).into_iter().chain([ruling]) {
        if let (Decision::Denied, Some((list, _))) = (ruling.decision, ruling.by) {
            return Err(Refusal(Exit::No, format!("{} is denied in {}", identity.label, list.path.display())).into());
        }
    }
    Ok(ruling
        .entry()
        .filter(|_| ruling.decision == Decision::Allowed)
        .and_then(|entry| entry.grounds.audit.fingerprint.clone()))
}
