//! `install` and `uninstall`. Every change is worked out first, so one file that cannot be edited changes none.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::Context;
use clap::Args;
use doorman_gate::{Registry, Subject, Trust, Verdict};
use doorman_harness::{Harness, Inventory, Machine, Scope, Server, hooks, wrapping};
use doorman_process::{Exit, Refusal};
use doorman_safety::text::printable;
use serde_json::json;

use crate::{confirm, edits::Plan, naming, print_plain, print_styled, render, warn, wiring};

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
    /// Allow every server that is configured now, without being asked about each
    #[arg(long)]
    adopt: bool,
}

pub async fn install(Install { place, guard, adopt }: Install) -> anyhow::Result<Exit> {
    let (machine, mut plan) = (Machine::at(&place.path)?, Plan::default());
    let program =
        std::env::current_exe()?.into_os_string().into_string().ok().context("this program's path is not UTF-8")?;
    let is_in_use = |harness: Harness| {
        harness == Harness::ClaudeCode
            || hooks::file(harness, place.scope(), &machine).parent().is_some_and(Path::is_dir)
    };
    let mut hooked: Vec<_> = hooks::HARNESSES
        .into_iter()
        .filter(|&harness| place.names(harness) || (place.harnesses.is_empty() && is_in_use(harness)))
        .collect();
    // Their only file in a project is the shared one, which must not get this machine's path unasked.
    let is_shared = |harness: &mut Harness| {
        place.scope() == Scope::Local && *harness != Harness::ClaudeCode && !place.names(*harness)
    };
    for harness in hooked.extract_if(.., is_shared) {
        warn(format_args!("{harness} has no local settings, so it was left out; use --scope user"));
    }
    if hooked.is_empty() && !guard {
        return Err(Refusal::usage("that harness has no hook that the gate speaks; --guard works with any"));
    }
    for &harness in &hooked {
        plan.edit(&hooks::file(harness, place.scope(), &machine), |settings| hooks::wire(harness, settings, &program))?;
        if let Some((path, text)) = hooks::asking_file(harness, place.scope(), &machine) {
            plan.file(&path)?.get_or_insert(text);
        }
    }
    let inventory = Inventory::read(&machine);
    let unguarded = |server: &&Server| guard && place.covers(server.harness) && !server.is_guarded() && !server.is_off;
    let (own, others): (Vec<_>, Vec<_>) =
        inventory.servers.iter().filter(unguarded).partition(|server| place.owns(server, &machine));
    let leave = |server: &Server, why: &str| {
        warn(format_args!("`{}` in {} is not guarded: {why}", server.name, machine.shown(&server.path)));
    };
    for server in others {
        let is_writable = matches!(server.scope, Scope::User | Scope::Project | Scope::Local);
        leave(server, if is_writable { "it is in another --scope" } else { "its file is not yours" });
    }
    plan.edit_entries(&own, |server, entry| {
        let Some(entry) = entry else { return leave(server, "its entry is not where its harness looks") };
        wrapping::unwrap(entry, server.harness);
        wrapping::wrap(entry, server, &program).unwrap_or_else(|why| leave(server, why));
    })?;
    plan.carry_out(place.dry_run, &machine)?;
    if guard && place.scope() == Scope::Project {
        warn(
            "the project's servers now start through this machine's path to doorman; if you share those files, others need their own",
        );
    }
    offer(&machine, &hooked, adopt, place.dry_run).await?;
    if place.dry_run { Ok(Exit::Fine) } else { check(&machine, &place, &hooked) }
}

pub fn uninstall(place: &Place) -> anyhow::Result<Exit> {
    let (machine, mut plan) = (Machine::at(&place.path)?, Plan::default());
    for harness in hooks::HARNESSES.into_iter().filter(|&harness| place.covers(harness)) {
        plan.edit(&hooks::file(harness, place.scope(), &machine), |settings| {
            hooks::unwire(harness, settings);
            Ok(())
        })?;
        if let Some((path, text)) = hooks::asking_file(harness, place.scope(), &machine) {
            // Other projects may rely on one in the user's folder.
            plan.file(&path)?.take_if(|written| {
                *written == text && (place.scope() == Scope::User || path.starts_with(&machine.root))
            });
        }
    }
    let inventory = Inventory::read(&machine);
    let own = inventory.servers.iter().filter(|server| place.covers(server.harness) && place.owns(server, &machine));
    let guarded: Vec<_> = own.filter(|server| server.launch.words.get(1).is_some_and(|word| word == "guard")).collect();
    plan.edit_entries(&guarded, |server, entry| {
        entry.into_iter().for_each(|entry| wrapping::unwrap(entry, server.harness))
    })?;
    plan.carry_out(place.dry_run, &machine).map(|()| Exit::Fine)
}

/// The servers that the gate would now block are the person's to let in.
async fn offer(machine: &Machine, hooked: &[Harness], adopt: bool, dry_run: bool) -> anyhow::Result<()> {
    let (inventory, trust) = (Inventory::read(machine), Trust::read(machine)?);
    let mut asked = HashSet::new();
    for server in inventory.in_use().filter(|server| hooked.contains(&server.harness) && server.doubt.is_none()) {
        let subject = Subject::from(server);
        let verdict = trust.rule_on(&subject).verdict;
        if verdict < Verdict::Repointed || !asked.insert((&server.name, &server.identity.sha256, &server.project)) {
            continue;
        }
        let about = format!("{} ({}), from {}", server.name, server.identity.label, machine.shown(&server.path));
        // A trusted name that now points elsewhere is what the gate is there to stop.
        let is_new = verdict == Verdict::Unknown;
        let is_adopted = is_new && (adopt || (!dry_run && confirm(&format!("Allow {about}?")).await? == Some(true)));
        if is_adopted && !dry_run {
            Registry::of_user(machine)
                .allow(&subject, &json!({"basis": "operator", "why": "adopted by doorman install"}))?;
        }
        let news = match (is_adopted, dry_run) {
            (true, false) => format!("Allowed {about}"),
            (true, true) => format!("Would allow {about}"),
            _ => {
                let other = if is_new { ", or add --adopt" } else { ", since its name is allowed for another target" };
                format!(
                    "Blocked until you run `{}`{other}: {about}",
                    naming::allow_command(server, &inventory, machine)
                )
            }
        };
        print_plain(&format!("{}\n", printable(&news)))?;
    }
    Ok(())
}

fn check(machine: &Machine, place: &Place, hooked: &[Harness]) -> anyhow::Result<Exit> {
    // The settings are read afresh.
    let machine = Machine::at(&machine.start)?;
    let mut found = wiring::check(&machine);
    found.retain(|hook| {
        hooked.contains(&hook.harness) && hook.file == hooks::file(hook.harness, place.scope(), &machine)
    });
    found
        .iter()
        .try_for_each(|hook| print_styled(&format!("{}\n", render::doctor::hook(hook, &machine).trim_start())))?;
    if hooked.contains(&Harness::Codex) {
        print_plain("Codex skips a new hook until you trust it with /hooks.\n")?;
    }
    anyhow::ensure!(
        found.len() == hooked.len() && found.iter().all(|hook| hook.fault.is_none()),
        "the gate is installed, and does not work yet"
    );
    Ok(Exit::Fine)
}

impl Place {
    fn scope(&self) -> Scope {
        Scope::of_source(&self.scope).unwrap_or(Scope::Project)
    }

    fn names(&self, harness: Harness) -> bool {
        self.harnesses.contains(&harness)
    }

    fn covers(&self, harness: Harness) -> bool {
        self.harnesses.is_empty() || self.names(harness)
    }

    /// Claude Code's local servers belong to the project, and are kept in the user's file.
    fn owns(&self, server: &Server, machine: &Machine) -> bool {
        match (server.scope, self.scope()) {
            (Scope::Project, Scope::Project) => machine.project_folders().any(|folder| server.path.starts_with(folder)),
            (Scope::Local, Scope::Project) => true,
            (declared, chosen) => declared == chosen,
        }
    }
}
