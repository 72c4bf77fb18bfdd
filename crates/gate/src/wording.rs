//! Why a call is blocked, and what a person can do about it. An agent reads this, so outside text is cut short.

use doorman_harness::{Harness, Inventory, Machine, Scope};
use doorman_safety::{
    secrets::MASK,
    text::{printable, quoted},
};

use crate::{Decision, Entry, Ruling, Subject, subject::CONNECTOR, tool_prefix};

const LONGEST_QUOTE: usize = 200;
const LONGEST_COMMAND: usize = 2000;

pub fn explain_block(subject: &Subject, ruling: Ruling<'_>, machine: &Machine) -> String {
    let short = |text: &str| printable(&text[..text.floor_char_boundary(LONGEST_QUOTE)]).into_owned();
    let list = ruling.by.map(|(list, _)| list).or(ruling.slip_in);
    let file = list.map(|list| short(&machine.shown(&list.path))).unwrap_or_default();
    let target = subject.identity.as_ref().map(|identity| short(&identity.label));
    let allow = || {
        allow_command(
            subject,
            &Inventory::read_some(machine, Harness::ALL, None, &|name| name == subject.name),
            machine,
        )
    };
    let is_from_a_file = subject.source.as_deref().and_then(Scope::of_source).is_some();
    let (reason, remedy) = match (ruling.decision, ruling.by, &subject.doubt) {
        (Decision::Denied, Some((list, _)), _) if list.is_of_system => {
            let name = short(&subject.name);
            return format!("the MCP server `{name}`: it is denied in {file}.\nOnly an administrator can change that.");
        }
        (Decision::Denied, Some((list, entry)), _) => {
            let scope = if list.is_of_project { " --scope project" } else { "" };
            (format!("it is denied in {file}"), format!("doorman revoke {}{scope}", name_argument(&entry.name)))
        }
        (.., Some(problem)) => {
            (format!("what it points to is unclear: {}", short(&problem.to_string())), "doorman doctor".into())
        }
        (Decision::Unapproved, ..) => {
            (format!("only {file} allows it, and the user has not approved that"), "doorman approve".into())
        }
        (Decision::Repointed, ..) => {
            let was = short(&ruling.entry().and_then(Entry::target).unwrap_or_default());
            let change = match &target {
                None => "its present target was not found",
                Some(now) if *now == was => "this has other variables or secrets, or is in another project",
                Some(_) => "this is a different server",
            };
            (format!("{file} allows that name only for {was}, and {change}"), allow())
        }
        _ if target.is_none() && is_from_a_file => {
            ("it is not allowed, and its declaration was not found".into(), "doorman doctor".into())
        }
        _ if ruling.slip_in.is_some() => {
            (format!("its `decision` in {file} is none of `allow`, `deny`, and `limit` with a condition"), allow())
        }
        _ => ("it is not on any allowlist".into(), allow()),
    };
    let remedy = if remedy.len() > LONGEST_COMMAND || printable(&remedy) != remedy {
        "doorman doctor".into()
    } else if remedy.contains(MASK) {
        remedy + "\nThey will have to write out what is redacted."
    } else {
        remedy
    };
    let (name, target) = (short(&subject.name), target.map(|target| format!(" ({target})")).unwrap_or_default());
    format!(
        "the MCP server `{name}`{target}: {reason}.\nOnly the user can decide to let it in. If they do, they can run: {remedy}"
    )
}

/// The command that allows this server and no namesake.
pub fn allow_command(subject: &Subject, inventory: &Inventory, machine: &Machine) -> String {
    let name = name_argument(if subject.name.is_empty() { "NAME" } else { &subject.name });
    let is_namesake = |other: &doorman_harness::Server| {
        other.name == subject.name
            && (Some(&other.identity) != subject.identity.as_ref() || other.project != subject.project)
    };
    let file = match &subject.declared_in {
        Some(path) if subject.reported.is_some() || inventory.servers.iter().any(is_namesake) => {
            format!(" --file {}", quoted(&machine.shown(path)))
        }
        _ => String::new(),
    };
    let target = match (&subject.reported, &subject.identity, subject.source.as_deref()) {
        (Some(launch), Some(identity), _) if launch.url().is_some() => format!(" --url {}", quoted(&identity.label)),
        (Some(launch), ..) => format!(" -- {}", launch.shell_line()),
        (None, None, Some(source)) if source != CONNECTOR || !subject.name.starts_with("claude") => {
            format!(" --source={}", quoted(source))
        }
        _ => String::new(),
    };
    format!("doorman allow {name}{file}{target}")
}

/// A name as `allow`, `revoke` and `approve` take it, whatever it starts with or holds.
pub fn name_argument(name: &str) -> String {
    let name = if printable(name) == name { name.into() } else { tool_prefix(name) };
    let is_plain = !(name.starts_with('-') || name.starts_with("mcp__") || name.contains("://"));
    format!("{}{}", if is_plain { "" } else { "--name=" }, quoted(&name))
}
