use std::collections::HashSet;

use clap::Args;
use doorman_inventory::{
    edits::Plan,
    lock::{Entry, FILE, Lock, Review, pinning},
    memory::Memory,
    scan::{self, Item, Outcome, Scanner},
};
use doorman_process::{Exit, Refusal};
use doorman_safety::text::{plural, printable, quoted};
use doorman_tape::diff;

use crate::{
    console::{confirm, print_line, print_plain, print_styled, warn},
    progress, render,
    render::terminal::BOLD,
    scanning::{self, ScanOptions, Scene},
};

#[derive(Args)]
pub struct Arguments {
    /// Review what has changed since it was locked, and lock that: all of it, or what has these names
    #[arg(long, value_name = "NAME", num_args = 0..)]
    update: Option<Vec<String>>,
    /// Write whole versions into the project's configs, without being asked
    #[arg(long)]
    pin: bool,
    /// Agree to start the repository's own commands, and to lock what is shown
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    options: ScanOptions,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let (names, here) =
        (arguments.update.as_deref().unwrap_or_default(), || arguments.options.at_root_of(".".as_ref()));
    let scene = here()?;
    if !scene.machine.is_in_project(&scene.machine.root) {
        return Err(Refusal::usage("a lock is for a project; run this in one"));
    }
    let old = Lock::read(&scene.machine)?;
    let mut lock = old.clone().unwrap_or_default();
    offer_to_pin(&arguments, &lock, &scene).await?;
    // The configs are read afresh.
    let scene = here()?;
    let (machine, mut agreed) = (&scene.machine, HashSet::new());
    for (key, question) in scan::questions(&scene.inventory, machine, names) {
        if arguments.yes || confirm(&question).await? == Some(true) {
            agreed.insert(key);
        }
    }
    let scan =
        scanning::run(Scanner { is_for_a_lock: true, is_shared_only: true, agreed, ..scene.scanner(names) }).await;
    let is_known = |name: &String| {
        scan.items.iter().any(|item| item.name == *name) || lock.entries.iter().any(|entry| entry.name == *name)
    };
    if let Some(name) = names.iter().find(|name| !is_known(name)) {
        return Err(Refusal::usage(format!("this project shares nothing that is called `{name}`")));
    }

    let mut exit = Exit::Fine;
    for item in &scan.items {
        exit = exit.max(take(item, &mut lock, &arguments, &scene).await?);
    }
    let mut gone = lock.gone(&scan.items, machine);
    gone.retain(|entry| names.is_empty() || names.contains(&entry.name));
    for entry in gone {
        if entry.protects() && arguments.update.is_none() {
            print_line(&format!(
                "The hooks or denials in {} are gone. `doorman lock --update` accepts that.",
                entry.source
            ))?;
            exit = Exit::No;
        } else {
            print_line(&format!(
                "Dropped the {} `{}`, which is no longer in {}.",
                entry.kind, entry.name, entry.source
            ))?;
            lock.entries.retain(|other| *other != entry);
        }
    }
    let is_same = old.is_some_and(|old| {
        old.entries.len() == lock.entries.len() && lock.entries.iter().all(|entry| old.find(entry) == Some(entry))
    });
    if !is_same {
        lock.write(machine)?;
        print_line(&format!(
            "Wrote {FILE}, with {}. Commit it.",
            render::scan::census(lock.entries.iter().map(|entry| entry.kind))
        ))?;
        print_plain("Each teammate accepts it with `doorman approve`, and `doorman scan --locked` checks it in CI.\n")?;
    } else if exit == Exit::Fine {
        print_line(&format!("{FILE} is up to date."))?;
    }
    Ok(exit)
}

/// Puts one item in the lock, unless it is hostile, or has changed and nobody has asked for that.
async fn take(item: &Item, lock: &mut Lock, arguments: &Arguments, scene: &Scene) -> anyhow::Result<Exit> {
    let about = format!("the {} `{}` in {}", item.kind, item.name, item.source);
    let mut exit = Exit::Fine;
    let unmeasured = match &item.outcome {
        Outcome::Failed { reason, .. } => Some(reason.as_str()),
        Outcome::Denied { .. } => Some("it is denied"),
        _ if item.server.is_some() && item.seen.is_none() => {
            Some("it was not started; agree at a terminal, or add --yes")
        }
        _ => None,
    };
    if let Some(reason) = unmeasured {
        warn(format_args!("{about} was not measured: {reason}"));
        exit = Exit::NotMeasured;
    }
    let entry = Entry::of(item, &scene.machine);
    let old = entry.as_ref().and_then(|entry| lock.find(entry));
    let differences = old.zip(entry.as_ref()).map(|(old, new)| old.differences(new)).unwrap_or_default();
    let is_reviewed = arguments.update.is_some() && (old.is_none() || !differences.is_empty());
    if let Some(entry) = entry.as_ref().filter(|_| is_reviewed) {
        print_styled(&format!(
            "{BOLD}{}{BOLD:#}\n{}",
            printable(&about),
            render::trust::review(&Review::of_entry(old, entry))
        ))?;
        print_styled(&changes(item, old, scene).await)?;
    }
    if item.has_a_hard_fail() {
        let show = format!("doorman scan --verbose --only={}", quoted(&item.name));
        print_line(&format!("Not locked: {about} has an F. `{show}` shows why."))?;
        return Ok(Exit::No);
    }
    let Some(entry) = entry else { return Ok(exit) };
    if !differences.is_empty() && arguments.update.is_none() {
        print_line(&format!(
            "Left as it was locked: {about} ({}). `doorman lock --update` reviews that.",
            differences.join("; ")
        ))?;
        return Ok(Exit::No);
    }
    // Without a terminal, asking for the update is the yes, and the pull request is the review.
    if is_reviewed && !arguments.yes && confirm("Lock this?").await? == Some(false) {
        return Ok(Exit::No);
    }
    if let Some(seen) = &item.seen {
        Memory::of(&scene.machine).keep_catalog(&entry.contents.items, &seen.catalog);
    }
    lock.put(entry);
    Ok(exit)
}

/// A lock holds only hashes, so the earlier text is what this machine saw, or what the locked release shows.
async fn changes(item: &Item, old: Option<&Entry>, scene: &Scene) -> String {
    let Some((seen, old)) = item.seen.as_ref().zip(old) else { return "\n".into() };
    let before = match Memory::of(&scene.machine).catalog(&old.contents.items) {
        Some(catalog) => Some(catalog),
        None => progress::show("Reading the locked release", scene.scanner(&[]).catalog_of(old)).await,
    };
    let (is_known, before) = (before.is_some(), before.unwrap_or_default());
    let (mut changes, now) =
        (diff::between(&before, &seen.catalog), doorman_guard::hashes_of(&seen.catalog, &seen.surroundings));
    if is_known {
        return format!("\n{}\n", render::changes::terminal(&changes));
    }
    changes.retain(|change| {
        let name =
            if change.kind == "server" { "instructions".into() } else { format!("{} {}", change.kind, change.name) };
        now.get(&name) != old.contents.items.get(&name)
    });
    format!(
        "\nThis machine never saw the locked text, so each item is shown whole.\n{}\n",
        render::changes::terminal(&changes)
    )
}

async fn offer_to_pin(arguments: &Arguments, lock: &Lock, scene: &Scene) -> anyhow::Result<()> {
    let (mut floating, mut plan) =
        (pinning::floating(&scene.inventory, lock, &scene.machine), Plan::new(&scene.machine));
    floating.retain(|found| {
        arguments.update.as_ref().is_none_or(|names| names.is_empty() || names.contains(&found.server.name))
    });
    if floating.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = floating.iter().map(|found| found.server.name.as_str()).collect();
    let news = format!("{} may run a new release at any start: {}.", plural(names.len(), "server"), names.join(", "));
    if !arguments.pin && confirm(&format!("{news} Write today's versions into the configs?")).await? != Some(true) {
        return print_line(&format!("{news} `doorman lock --pin` pins the versions."));
    }
    for found in &floating {
        let release = match found.locked.clone().filter(|_| arguments.update.is_none()) {
            Some(release) => Ok(release),
            None => {
                progress::show(&format!("Looking up {}", found.package), scene.sandboxed.resolve(&found.package)).await
            }
        };
        match release {
            Ok(release) => {
                found.pin(&release, &mut plan)?;
                print_line(&format!("Pinning `{}` to {}.", found.server.name, release.requirement()))?;
            }
            Err(trouble) => warn(format_args!("`{}` is not pinned: {}", found.server.name, trouble.reason())),
        }
    }
    print_plain(&plan.carry_out()?)
}
