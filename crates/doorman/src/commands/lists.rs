//! `deny`, `revoke` and `list`, and the options of every command that changes a list.

use std::{fmt::Write, path::PathBuf};

use clap::{Args, ValueEnum};
use doorman_api::Summary;
use doorman_gate::{Entry, Registry, Subject, Trust, tool_prefix};
use doorman_harness::{Inventory, Machine};
use doorman_process::{Exit, Refusal};
use doorman_safety::text::printable;
use serde_json::json;

use crate::{
    naming, print_json, print_plain, print_styled,
    render::terminal::{BAD, BOLD, DIM, GOOD},
    warn,
};

#[derive(Args)]
pub struct Change {
    /// Your own lists, or the project's, which can be committed
    #[arg(long, default_value = "user", ignore_case = true)]
    scope: Scope,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scope {
    User,
    Project,
}

#[derive(Args)]
pub struct Deny {
    /// The server's name, or the name of one of its tools. Its present target is denied too, under any name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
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
    /// The name that `doorman list` shows
    name: String,
    #[command(flatten)]
    change: Change,
}

#[derive(Args)]
pub struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Change {
    pub fn registry(&self, machine: &Machine) -> Registry {
        match self.scope {
            Scope::User => Registry::of_user(machine),
            Scope::Project => Registry::of_project(machine),
        }
    }

    pub fn report(&self, verb: &str, done: &str, subject: &Subject, file: &str) -> anyhow::Result<Exit> {
        let target = subject.identity.as_ref().map(|identity| identity.label.as_str());
        if self.json {
            print_json(
                &json!({"action": verb, "name": subject.name, "target": target, "file": file, "written": !self.dry_run}),
            )?;
        } else {
            let done = if self.dry_run { format!("Would {verb}") } else { done.into() };
            let target = target.or(subject.source.as_deref()).map(|target| format!(" ({target})")).unwrap_or_default();
            print_plain(&format!("{}\n", printable(&format!("{done} {}{target} in {file}", subject.name))))?;
        }
        Ok(Exit::Fine)
    }
}

pub fn deny(arguments: &Deny) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let (inventory, registry) = (Inventory::read(&machine), arguments.change.registry(&machine));
    let mut declared = naming::find_all(&inventory, &machine, &arguments.name, arguments.file.as_deref())?;
    declared.dedup_by_key(|server| &server.identity);
    let mut subjects: Vec<_> = declared.into_iter().map(Subject::from).collect();
    subjects.extend(subjects.is_empty().then(|| Subject::named(naming::server_in(&arguments.name), None)));
    // A list that cannot be read is not written over.
    Trust::read(&machine)?;
    for subject in subjects.iter().filter(|_| !arguments.change.dry_run) {
        registry.deny(subject, &json!({"basis": "operator", "why": arguments.why}))?;
    }
    for subject in &subjects {
        arguments.change.report("deny", "Denied", subject, &machine.shown(&registry.denylist()))?;
    }
    Ok(Exit::Fine)
}

pub fn revoke(arguments: &Revoke) -> anyhow::Result<Exit> {
    let (machine, name) = (Machine::at(".".as_ref())?, naming::server_in(&arguments.name));
    let (trust, registry) = (Trust::read(&machine)?, arguments.change.registry(&machine));
    let is_named = |entry: &Entry<'_>| {
        [entry.key, entry.name()].contains(&name) || entry.key == tool_prefix(name) || tool_prefix(entry.key) == name
    };
    let is_in_scope = |entry: &Entry<'_>| entry.list.is_of_project == matches!(arguments.change.scope, Scope::Project);
    let (here, elsewhere): (Vec<_>, Vec<_>) = trust.entries().filter(is_named).partition(is_in_scope);
    for entry in &elsewhere {
        warn(format_args!("{} also lists it, in the other --scope", machine.shown(&entry.list.path)));
    }
    if here.is_empty() {
        return Err(Refusal::usage(format!("`{name}` is not in that scope's lists; `doorman list` shows them")));
    }
    let mut files = Vec::new();
    for entries in here.chunk_by(|one, next| one.list.path == next.list.path) {
        if !arguments.change.dry_run {
            registry.remove(
                &entries[0].list.path,
                &entries.iter().map(|entry| entry.key).collect::<Vec<_>>(),
                "operator",
            )?;
        }
        files.push(machine.shown(&entries[0].list.path));
    }
    arguments.change.report(
        "revoke",
        "Revoked",
        &Subject { name: name.into(), ..Subject::default() },
        &files.join(" and "),
    )
}

pub fn list(arguments: &List) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let trust = Trust::read(&machine)?;
    let decision = |entry: &Entry<'_>| entry.denies().then_some("deny").or(entry.allows().then_some("allow"));
    if arguments.json {
        let row = |entry: Entry<'_>| {
            let mut row = json!({"name": entry.name(), "decision": decision(&entry), "target": entry.target(), "graded": entry.is_graded()});
            ["grade", "score", "model", "audit_id", "evidence_sha256", "why"]
                .into_iter()
                .for_each(|key| row[key] = entry.fields()[key].clone());
            (row["file"], row["counts"]) =
                (json!(entry.list.path), json!(entry.denies() || (entry.allows() && entry.list.counts)));
            row
        };
        return print_json(&json!({"entries": trust.entries().map(row).collect::<Vec<_>>()})).map(|()| Exit::Fine);
    }
    let mut text = String::new();
    for list in trust.lists.iter().filter(|list| list.entries().next().is_some()) {
        let caveat = if list.counts { "" } else { "  (its allows do not count until you run `doorman approve`)" };
        writeln!(text, "{BOLD}{}{BOLD:#}{caveat}", printable(&machine.shown(&list.path)))?;
        list.entries().for_each(|entry| text += &line(&entry));
    }
    print_styled(if text.is_empty() { "Nothing is allowed or denied yet.\n" } else { &text }).map(|()| Exit::Fine)
}

pub fn line(entry: &Entry<'_>) -> String {
    let (style, word) = if entry.denies() {
        (BAD, "deny ")
    } else if entry.allows() {
        (GOOD, "allow")
    } else {
        (DIM, "none ")
    };
    let target = entry.target().unwrap_or_else(|| "(any target)".into());
    format!(
        "  {style}{word}{style:#} {}  {}  {DIM}{}{DIM:#}\n",
        printable(entry.name()),
        printable(&target),
        printable(&basis(entry))
    )
}

/// What an entry rests on.
pub fn basis(entry: &Entry<'_>) -> String {
    match (entry.is_graded(), entry.text("grade")) {
        (true, Some(grade)) => {
            format!("graded {grade} {} ({})", entry.fields()["score"], Summary::basis_of(entry.text("model")))
        }
        _ => "not graded".into(),
    }
}
