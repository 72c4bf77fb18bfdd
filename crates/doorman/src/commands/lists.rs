//! `deny`, `revoke` and `list`.

use std::path::PathBuf;

use clap::Args;
use doorman_gate::{Binding, Effect, Entry, Grounds, Subject, Terms, Trust, naming};
use doorman_harness::{Inventory, Machine};
use doorman_inventory::{
    memory::{Memory, key_at},
    posture::LastScan,
};
use doorman_process::{Exit, Refusal};
use doorman_safety::text::{plural, printable};
use serde_json::{Value, json};

use crate::{
    console::{print_json, print_line, print_styled, warn},
    options::{Change, Name, Scope},
    render::{self, terminal::BOLD},
};

#[derive(Args)]
pub struct Deny {
    #[command(flatten)]
    name: Name,
    /// The file that declares it, where several do
    #[arg(long)]
    file: Option<PathBuf>,
    /// A note for the list
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
    #[command(flatten)]
    change: Change,
}

#[derive(Args)]
pub struct Revoke {
    #[command(flatten)]
    name: Name,
    /// Also remove what you allowed under this name in other repositories
    #[arg(long)]
    everywhere: bool,
    #[command(flatten)]
    change: Change,
}

#[derive(Args)]
pub struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Writes the entries, unless it is a dry run, and says so.
pub fn put(
    effect: Effect,
    terms: &Terms,
    subjects: &[Subject],
    grounds: &Grounds,
    change: &Change,
    machine: &Machine,
) -> anyhow::Result<Exit> {
    let registry = change.registry(machine);
    if !change.dry_run {
        registry.put(effect, terms, subjects, grounds)?;
    }
    let (file, [verb, done]) = (
        machine.shown(&registry.list_for(effect)),
        if effect == Effect::Allow { ["allow", "Allowed"] } else { ["deny", "Denied"] },
    );
    for subject in subjects {
        let target = subject.identity.as_ref().map(|identity| identity.label.as_str());
        if change.json {
            print_json(
                &json!({"action": verb, "name": subject.name, "tool": terms.tool, "target": target, "file": file, "written": !change.dry_run}),
            )?;
        } else {
            let done = if change.dry_run { format!("Would {verb}") } else { done.into() };
            let target = target.or(subject.source.as_deref()).map(|target| format!(" ({target})")).unwrap_or_default();
            print_line(&format!("{done} {}{target} in {file}{terms}", terms.name_for(&subject.name)))?;
        }
    }
    Ok(Exit::Fine)
}

pub fn deny(arguments: &Deny) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let inventory = Inventory::read(&machine);
    let (name, tool) = arguments.name.split(&inventory);
    let mut declared = naming::find_all(&inventory, &machine, name, arguments.file.as_deref())?;
    declared.dedup_by_key(|server| &server.identity);
    let mut subjects: Vec<_> = declared.into_iter().map(Subject::from).collect();
    if subjects.is_empty() {
        subjects.push(Subject::named(name, None));
    }
    if name.contains('*') && tool.is_none() && subjects[0].identity.is_none() {
        return Err(Refusal::usage("a pattern names tools, as mcp__*__delete_* does; give a server's whole name"));
    }
    // A list that cannot be read is not written over.
    Trust::read(&machine)?;
    let (terms, grounds) = (Terms { tool, ..Terms::default() }, Grounds::of_operator(arguments.why.clone()));
    put(Effect::Deny, &terms, &subjects, &grounds, &arguments.change, &machine)
}

pub fn revoke(Revoke { name, everywhere, change }: &Revoke) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let (trust, inventory) = (Trust::read(&machine)?, Inventory::read(&machine));
    let ((name, tool), mut chosen) = (name.split(&inventory), Vec::new());
    for list in trust.lists.iter().filter(|list| !list.is_of_system) {
        let named = list.entries.iter().filter(|entry| naming::has_name(entry, name, tool.as_deref()));
        let (foreign, own): (Vec<_>, Vec<_>) =
            named.partition(|entry| !everywhere && naming::is_of_another_project(entry, &inventory, &machine));
        if list.is_of_project != (change.scope == Scope::Project) {
            if !own.is_empty() {
                warn(format_args!("{} also lists it, in the other --scope", machine.shown(&list.path)));
            }
            continue;
        }
        if !foreign.is_empty() {
            warn(format_args!(
                "{} of that name in other repositories stay, unless you add --everywhere",
                plural(foreign.len(), "allow")
            ));
        }
        if !own.is_empty() {
            chosen.push((list, own));
        }
    }
    let name = Terms { tool, ..Terms::default() }.name_for(name);
    if chosen.is_empty() {
        return Err(Refusal::usage(format!(
            "`{name}` is not in that scope's lists for this repository; `doorman list` shows them"
        )));
    }
    for (list, entries) in &chosen {
        if !change.dry_run {
            change.registry(&machine).remove(
                list,
                &entries.iter().map(|entry| entry.key.as_str()).collect::<Vec<_>>(),
                "operator",
            )?;
        }
        if !change.json {
            print_line(&format!(
                "{} {name} in {}",
                if change.dry_run { "Would revoke" } else { "Revoked" },
                machine.shown(&list.path)
            ))?;
            print_styled(&entries.iter().copied().map(render::trust::entry).collect::<String>())?;
        }
    }
    if change.json {
        let file = chosen.iter().map(|(list, _)| machine.shown(&list.path)).collect::<Vec<_>>().join(" and ");
        let removed: Vec<_> =
            chosen.iter().flat_map(|(list, entries)| entries.iter().map(|entry| row(list, entry, None))).collect();
        print_json(
            &json!({"action": "revoke", "name": name, "target": null, "file": file, "written": !change.dry_run, "removed": removed}),
        )?;
    }
    Ok(Exit::Fine)
}

pub fn list(arguments: &List) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let (trust, memory) = (Trust::read(&machine)?, Memory::of(&machine));
    let last_scan = |entry: &Entry| {
        let Binding::Target { sha256, project, .. } = &entry.binding else { return None };
        let mut projects = [project.as_deref(), Some(machine.project())].into_iter();
        projects.find_map(|project| LastScan::of(&key_at(sha256, project), &memory))
    };
    if arguments.json {
        let rows: Vec<_> = trust.entries().map(|(list, entry)| row(list, entry, last_scan(entry))).collect();
        return print_json(&json!({"entries": rows})).map(|()| Exit::Fine);
    }
    let mut text = String::new();
    for list in trust.lists.iter().filter(|list| !list.entries.is_empty()) {
        let caveat = if list.awaits_approval() {
            "  (what is marked does not count until you run `doorman approve`)"
        } else if list.is_of_system {
            "  (an administrator's, which lets nothing in)"
        } else {
            ""
        };
        text += &format!("{BOLD}{}{BOLD:#}{caveat}\n", printable(&machine.shown(&list.path)));
        for entry in &list.entries {
            text += &render::trust::entry(entry);
            text.extend(last_scan(entry).map(|last| format!("        scanned: {}\n", last.described)));
        }
    }
    print_styled(if text.is_empty() { "Nothing is allowed or denied yet.\n" } else { &text }).map(|()| Exit::Fine)
}

fn row(list: &doorman_gate::List, entry: &Entry, last_scan: Option<LastScan>) -> Value {
    let (grounds, audit) = (&entry.grounds, &entry.grounds.audit);
    json!({
        "name": entry.name, "decision": entry.effect, "target": entry.target(), "graded": grounds.is_graded,
        "grade": audit.grade, "score": audit.score, "model": audit.model, "audit_id": audit.audit_id,
        "evidence_sha256": audit.evidence_sha256, "why": grounds.why, "last_scan": last_scan,
        "tool": entry.terms.tool, "read_only": entry.terms.read_only, "ask": entry.terms.ask, "withhold": entry.terms.withhold,
        "file": list.path.to_string_lossy(), "counts": entry.effect.is_some() && !entry.awaits_approval(),
    })
}
