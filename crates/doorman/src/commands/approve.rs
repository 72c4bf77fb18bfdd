//! What waits for a person: a call, what the guard withholds, and a repository's allowlist and lock.

use clap::Args;
use doorman_api::Power;
use doorman_calls::Question;
use doorman_gate::{Decision, Registry, Trust};
use doorman_guard::PinFile;
use doorman_harness::{Inventory, Machine};
use doorman_inventory::{
    lock::{self, Lock, adopting, adopting::Waiting},
    memory::key_of,
    scan::Scanner,
};
use doorman_process::{Exit, Refusal};
use doorman_safety::text::{plural, printable};

use crate::{
    console::{confirm, print_line, print_plain, print_styled},
    render,
    render::terminal::BOLD,
    scanning::{self, ScanOptions},
};

#[derive(Args)]
pub struct Arguments {
    /// A guarded server's name, or the key that the guard printed
    #[arg(group = "server")]
    name: Option<String>,
    /// The same, for a name that starts with a hyphen
    #[arg(long = "name", group = "server", hide = true)]
    exact: Option<String>,
    /// Say yes to a call that was refused because nobody could be asked
    #[arg(long, value_name = "ID", conflicts_with = "server")]
    call: Option<String>,
    /// Approve what is shown without being asked
    #[arg(long)]
    yes: bool,
    /// Also let in text that the scanner takes for a hostile order
    #[arg(long, requires = "server")]
    even_hostile: bool,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let outcomes = match (arguments.name.as_ref().or(arguments.exact.as_ref()), &arguments.call) {
        (Some(name), _) => withheld(name, &arguments, &machine).await?,
        (None, Some(id)) => vec![call(id, &arguments, &machine).await?],
        (None, None) => [allowlists(&arguments, &machine).await?, lock(&arguments, &machine).await?].concat(),
    };
    if outcomes.is_empty() {
        print_plain("Nothing is waiting for approval.\n")?;
    }
    Ok(if outcomes.contains(&false) { Exit::No } else { Exit::Fine })
}

async fn call(id: &str, arguments: &Arguments, machine: &Machine) -> anyhow::Result<bool> {
    let missing = || Refusal::usage(format!("no call `{id}` is waiting; have the agent try it again"));
    let question = Question::find(id, machine).ok_or_else(missing)?;
    print_line(&format!("`{}` of `{}` waits, because {}.", question.tool, question.server, question.reason))?;
    let more = if question.marks.is_empty() { "" } else { ", and stop asking on account of that result" };
    let is_agreed = agrees(arguments, &format!("Let that very call through once{more}?")).await?;
    if is_agreed {
        question.grant(machine)?;
        print_plain("The agent can now try it again.\n")?;
    }
    Ok(is_agreed)
}

async fn allowlists(arguments: &Arguments, machine: &Machine) -> anyhow::Result<Vec<bool>> {
    let (trust, inventory, mut outcomes) = (Trust::read(machine)?, Inventory::read(machine), Vec::new());
    Registry::of_user(machine).itemise_approvals(&trust)?;
    for list in trust.lists.iter().filter(|list| list.awaits_approval()) {
        let entries: String = list.entries.iter().map(render::trust::entry).collect();
        print_styled(&format!("{BOLD}{}{BOLD:#}\n{entries}", printable(&machine.shown(&list.path))))?;
        // The labels are the repository's own words, so what they would let in here is shown too.
        for server in
            inventory.in_use().filter(|server| trust.rule_on(&(*server).into()).decision == Decision::Unapproved)
        {
            print_line(&format!("It would let in {}: {}", server.name, server.described(machine)))?;
        }
        let is_agreed = agrees(arguments, "Let the marked entries count, until they change?").await?;
        if is_agreed {
            Registry::of_user(machine).approve(list)?;
        }
        outcomes.push(is_agreed);
    }
    Ok(outcomes)
}

/// The lock is the repository's own word, so each server is audited before it is let in.
async fn lock(arguments: &Arguments, machine: &Machine) -> anyhow::Result<Vec<bool>> {
    let Some(lock) = Lock::read(machine)? else { return Ok(Vec::new()) };
    let scene = ScanOptions::default().at(&machine.root)?;
    let machine = &scene.machine;
    let (ready, blocked): (Vec<_>, Vec<_>) = adopting::waiting(&lock, &scene.inventory, machine)?
        .into_iter()
        .partition(|waiting| waiting.obstacle.is_none());
    for waiting in &blocked {
        print_line(&format!(
            "The lock does not let in `{}`: {}.",
            waiting.server.name,
            waiting.obstacle.unwrap_or_default()
        ))?;
    }
    let mut outcomes = vec![false; blocked.len()];
    if ready.is_empty() {
        return Ok(outcomes);
    }
    print_styled(&format!("{BOLD}{}{BOLD:#}\n", lock::FILE))?;
    for Waiting { server, entry, .. } in &ready {
        let grade = entry.contents.grade.map_or("-".into(), |grade| grade.to_string());
        let powers = Power::describe(entry.contents.grade.map(|_| &entry.contents.powers[..]));
        print_line(&format!("  {grade} {}: {}", server.name, server.described(machine)))?;
        print_line(&format!("    powers: {powers}"))?;
    }
    let question = format!("Audit and allow {}, and hold each to what the lock says?", plural(ready.len(), "server"));
    if !agrees(arguments, &question).await? {
        return Ok(vec![false]);
    }
    let (names, agreed): (Vec<_>, _) =
        ready.iter().map(|waiting| (waiting.server.name.clone(), key_of(waiting.server))).unzip();
    let scan =
        scanning::run(Scanner { is_for_a_lock: true, is_shared_only: true, agreed, ..scene.scanner(&names) }).await;
    for waiting in &ready {
        let audited =
            scan.items.iter().find(|item| item.name == waiting.server.name && item.path == waiting.server.path);
        let (objection, name) = (waiting.adopt(audited, machine)?, &waiting.server.name);
        if let Some(objection) = &objection {
            print_line(&format!("`{name}` is not let in after all: {objection}."))?;
        } else if !waiting.server.is_guarded() {
            print_line(&format!("Nothing holds `{name}` to the lock until you run `doorman install --guard`."))?;
        }
        outcomes.push(objection.is_none());
    }
    Ok(outcomes)
}

async fn withheld(name: &str, arguments: &Arguments, machine: &Machine) -> anyhow::Result<Vec<bool>> {
    let inventory = Inventory::read(machine);
    let declared: Vec<_> = inventory
        .servers
        .iter()
        .filter(|server| server.name == name || doorman_gate::tool_prefix(&server.name) == name)
        .map(|server| PinFile::of_server(server, machine))
        .collect();
    let (mut outcomes, mut is_known) = (Vec::new(), false);
    for file in PinFile::all(machine) {
        let is_meant = file.key() == name || declared.contains(&file);
        let pin = if is_meant {
            file.read()?
        } else {
            file.read().ok().flatten().filter(|pin| pin.name.as_deref() == Some(name))
        };
        is_known |= pin.is_some();
        let Some(pin) = pin.filter(|pin| !pin.withheld.is_empty()) else { continue };
        print_styled(&render::trust::withheld(&pin))?;
        let (chosen, left): (Vec<_>, Vec<_>) =
            pin.withheld.iter().partition(|item| item.order.is_none() || arguments.even_hostile);
        let is_agreed =
            !chosen.is_empty() && agrees(arguments, &format!("Let {} through?", plural(chosen.len(), "item"))).await?;
        if is_agreed {
            // Only what was shown is approved, whatever the server has sent since.
            file.change(|pin| chosen.iter().for_each(|item| pin.approve(item)))?;
            print_plain("The agent sees them once its harness lists them again, or reconnects.\n")?;
        }
        if !left.is_empty() {
            print_plain("Hostile items stay withheld. If the scanner is wrong about them, add --even-hostile.\n")?;
        }
        outcomes.push(is_agreed && left.is_empty());
    }
    if is_known { Ok(outcomes) } else { Err(Refusal::usage(format!("the guard has not seen a server `{name}`"))) }
}

async fn agrees(arguments: &Arguments, question: &str) -> anyhow::Result<bool> {
    let answer = if arguments.yes { Some(true) } else { confirm(question).await? };
    print_plain(match answer {
        Some(true) => "Approved.\n",
        Some(false) => "Not approved.\n",
        None => "Not approved: there is no terminal to ask on. If a person has read the above, add --yes.\n",
    })?;
    Ok(answer == Some(true))
}
