//! Starting a guarded server: is it denied, which pin is its own, and how is it reached?

use anyhow::Context;
use doorman_audit::handshake;
use doorman_calls::{
    Checkpoint, Session,
    log::{Event, Watcher},
};
use doorman_gate::{Decision, Subject, Trust};
use doorman_harness::{Harness, Identity, Inventory, Launch, Machine, guard_line::GuardLine};
use doorman_mcp::{Endpoint, Reach, Target, relay, relay::Challenge};
use doorman_process::{Exit, Refusal};
use doorman_rules::read_catalog;
use doorman_safety::text::{printable, quoted};
use doorman_tape::fingerprint;

use crate::{
    Pin, PinFile, filter::Filter, login::Login, oversight::OnThisMachine, recipe, screen::Screen, succession::Starting,
    traffic, volatile::Surroundings,
};

/// Returns the exit code, which for a stdio server is the server's.
pub async fn run(line: GuardLine) -> anyhow::Result<i32> {
    let variables =
        || std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let (machine, launch, name) = (Machine::at(".".as_ref())?, line.server(variables()), line.name.as_deref());
    let endpoint = launch.url().map(|url| Endpoint::with_headers(url, &launch.headers, Reach::Named));
    let mut endpoint = endpoint.transpose().map_err(Refusal::usage)?;
    let pin = PinFile::of(&launch, name, &machine);
    let inventory = Inventory::read_some(&machine, Harness::ALL, None, &|other| name.is_none_or(|name| name == other));
    let declared = inventory.in_use().find(|server| server.is_guarded() && PinFile::of_server(server, &machine) == pin);
    let own =
        Subject { name: name.unwrap_or_default().into(), identity: Some(Identity::of(&launch)), ..Subject::default() };
    let subject = declared.map_or_else(|| own.clone(), Subject::from);
    let mut checkpoint = Checkpoint::new(Watcher::Guard, Session::of_guard(&machine), &subject, &machine);
    // A harness may add all of its own variables to the entry's.
    let env = if declared.is_some() || endpoint.is_some() { Default::default() } else { variables().collect() };
    checkpoint.launch = Some(Launch { env, ..launch.clone() });
    let graded = graded_fingerprint(&Trust::read(&machine)?, [&subject, &own], &checkpoint)?;

    let shown_name = name.filter(|name| !name.starts_with('-') && printable(name) == *name);
    let handle = shown_name.map_or_else(|| pin.key(), |name| quoted(name).into());
    let login = Login::of(endpoint.as_mut(), shown_name.filter(|_| declared.is_some()), &machine).await;
    let starting = Starting { launch: &launch, name, declared, machine: &machine };
    prepare_pin(&pin, &starting, graded.as_deref().zip(endpoint.as_ref())).await?;
    let recipe = match graded.zip(endpoint.as_ref()) {
        Some((graded, endpoint)) => recipe::for_server(&pin.read()?.unwrap_or_default(), &graded, endpoint).await,
        None => None,
    };
    let screen = Screen::new(pin, Surroundings::here(&machine, &launch.words))?;
    let mut filter = Filter::new(screen, OnThisMachine { checkpoint, machine: &machine }, handle);
    filter.recipe = recipe;
    let signal = doorman_process::stop_requested()?;
    let Some(endpoint) = endpoint else {
        // It gets this process's environment and stderr, as it would have without the guard.
        let mut server = doorman_process::process_of(&launch.words[0], None);
        server.args(&launch.words[1..]);
        return traffic::run(filter, signal, async |link| relay::over_stdio(server, link).await)
            .await
            .context("the server's command failed");
    };
    let log_in = async |endpoint: &Endpoint, challenge: &Challenge| login.as_ref()?.answer(endpoint, challenge).await;
    let outcome =
        traffic::run(filter, signal, async |link| relay::over_http(endpoint, line.sse, log_in, link).await).await;
    outcome.map(|()| 0).map_err(Refusal::not_measured)
}

/// A server that was allowed on a grade starts from the catalog of that grade, one that has moved from the pin that it
/// had, and any other from what it shows first.
async fn prepare_pin(file: &PinFile, starting: &Starting<'_>, graded: Option<(&str, &Endpoint)>) -> anyhow::Result<()> {
    let (name, identity) = (starting.name, Identity::of(starting.launch));
    let first = match (file.read()?, graded) {
        (Some(_), _) => None,
        (None, None) => starting.predecessor()?.map(|earlier| Pin::succeeding(&earlier)),
        (None, Some((graded, endpoint))) => {
            let tape = handshake::collect(&Target::Http(endpoint.clone()), handshake::DEFAULT_TIMEOUT).await;
            let live = Some(read_catalog(&tape).map_err(Refusal::not_measured)?)
                .filter(|live| fingerprint::of_catalog(live) == graded);
            let mut pin = Pin::default();
            pin.accept_only(&live.unwrap_or_default());
            pin.fingerprint = Some(graded.into());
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
        _ => Ok(()),
    }
}

/// A server that is denied is an error, by its own arguments or with its entry's variables.
fn graded_fingerprint(
    trust: &Trust,
    subjects: [&Subject; 2],
    checkpoint: &Checkpoint<'_>,
) -> anyhow::Result<Option<String>> {
    let rulings = subjects.map(|subject| trust.rule_on(subject));
    for ruling in rulings {
        if let (Decision::Denied, Some((list, _))) = (ruling.decision, ruling.by) {
            checkpoint.log(Event::Blocked, None, Some(ruling.decision.reason()));
            let label = subjects[1].identity.as_ref().map_or("", |identity| &identity.label);
            return Err(Refusal(Exit::No, format!("{label} is denied in {}", list.path.display())).into());
        }
    }
    let allowed = rulings[1].entry().filter(|_| rulings[1].decision == Decision::Allowed);
    Ok(allowed.and_then(|entry| entry.grounds.audit.fingerprint.clone()))
}
