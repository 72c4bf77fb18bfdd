use std::{collections::HashSet, path::PathBuf};

use clap::Args;
use doorman_gate::{Decision, Effect, Grounds, Registry, Subject, Trust, allow_command};
use doorman_harness::{Harness, Inventory, Machine, Scope};
use doorman_inventory::{
    edits::Plan,
    installing::{self, Installation},
    memory::{Measured, Memory, key_of},
    wiring,
};
use doorman_process::Exit;
use doorman_safety::text::quoted;

use crate::{
    console::{confirm, print_line, print_plain, print_styled, warn},
    render,
};

#[derive(Args)]
pub struct Place {
    /// A folder in the project
    #[arg(default_value = ".")]
    path: PathBuf,
    /// `project` is shared, `local` is you in this project, and `user` is you everywhere
    #[arg(long, default_value = "project", value_parser = ["project", "local", "user"])]
    scope: String,
    /// Only this harness. May be repeated [default: Claude Code, and each other that is in use]
    #[arg(long = "harness", value_name = "NAME")]
    harnesses: Vec<Harness>,
    /// Show the diff, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args)]
pub struct Install {
    #[command(flatten)]
    place: Place,
    /// Also put `doorman guard` in front of the servers of that scope
    #[arg(long)]
    guard: bool,
    /// Allow every server that is configured now and has not failed a scan, without being asked about each
    #[arg(long)]
    adopt: bool,
}

pub async fn install(Install { place, guard, adopt }: Install) -> anyhow::Result<Exit> {
    let machine = Machine::at(&place.path)?;
    let Installation { plan, hooked, warnings } = place.on(&machine).install(guard)?;
    warnings.iter().for_each(warn);
    place.finish(plan)?;
    // The settings are read afresh.
    let machine = Machine::at(&machine.root)?;
    offer(&machine, &hooked, adopt, place.dry_run).await?;
    if place.dry_run {
        return Ok(Exit::Fine);
    }
    let mut found = wiring::check(&machine);
    let is_ours = |harness: Harness, file: &PathBuf| {
        harness.hooks().is_some_and(|hooks| (hooks.file)(place.on(&machine).scope, &machine) == *file)
    };
    found.retain(|hook| hooked.contains(&hook.harness) && is_ours(hook.harness, &hook.file));
    for hook in &found {
        print_styled(&format!("{}\n", render::doctor::hook(hook, &machine).trim_start()))?;
    }
    let works = found.len() == hooked.len() && found.iter().all(|hook| hook.fault.is_none() || hook.awaits_trust);
    anyhow::ensure!(works, "the gate is installed, and does not work yet");
    Ok(Exit::Fine)
}

pub fn uninstall(place: &Place) -> anyhow::Result<Exit> {
    place.finish(place.on(&Machine::at(&place.path)?).uninstall()?).map(|()| Exit::Fine)
}

/// The servers that the gate would now block are the person's to let in.
async fn offer(machine: &Machine, hooked: &[Harness], adopt: bool, dry_run: bool) -> anyhow::Result<()> {
    let (inventory, trust) = (Inventory::read(machine), Trust::read(machine)?);
    let is_here = Machine::at(".".as_ref()).is_ok_and(|here| here.root == machine.root);
    let go_there = if is_here { String::new() } else { format!("cd {} && ", quoted(&machine.root.to_string_lossy())) };
    if !dry_run {
        Registry::of_user(machine).itemise_approvals(&trust)?;
    }
    let memory = Memory::of(machine);
    let (mut asked, mut adopted, mut news) = (HashSet::new(), Vec::new(), Vec::new());
    for server in inventory.in_use().filter(|server| hooked.contains(&server.harness) && server.doubt.is_none()) {
        let subject = Subject::from(server);
        let decision = trust.rule_on(&subject).decision;
        if decision < Decision::Repointed || !asked.insert((&server.name, &server.identity.sha256, &server.project)) {
            continue;
        }
        let about = format!("{} ({}), from {}", server.name, server.described(machine), machine.shown(&server.path));
        // A trusted name that now points elsewhere is what the gate is there to stop.
        let is_new = decision == Decision::Unknown;
        if let Some(failed) = memory.result(&key_of(server)).filter(Measured::has_failed) {
            news.push(format!("Left blocked, since it got {}: {about}", failed.described()));
            continue;
        }
        if is_new && (adopt || (!dry_run && confirm(&format!("Allow {about}?")).await? == Some(true))) {
            news.push(format!("{} {about}", if dry_run { "Would allow" } else { "Allowed" }));
            adopted.push(subject);
        } else {
            let other = if is_new { ", or add --adopt" } else { ", since its name is allowed for another target" };
            news.push(format!(
                "Blocked until you run `{go_there}{}`{other}: {about}",
                allow_command(&subject, &inventory, machine)
            ));
        }
    }
    if !dry_run && !adopted.is_empty() {
        Registry::of_user(machine).put(
            Effect::Allow,
            &Default::default(),
            &adopted,
            &Grounds::of_operator(Some("adopted by doorman install".into())),
        )?;
    }
    news.iter().try_for_each(|line| print_line(line))
}

impl Place {
    fn on<'a>(&'a self, machine: &'a Machine) -> installing::Place<'a> {
        installing::Place {
            machine,
            scope: Scope::of_source(&self.scope).unwrap_or(Scope::Project),
            harnesses: &self.harnesses,
        }
    }

    fn finish(&self, plan: Plan<'_>) -> anyhow::Result<()> {
        let news = if self.dry_run { plan.preview() } else { plan.carry_out() }?;
        print_plain(if news.is_empty() { "There is nothing to change.\n" } else { &news })
    }
}
