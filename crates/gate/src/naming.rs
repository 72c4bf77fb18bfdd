//! Which server a person means by a name.

use std::path::Path;

use doorman_harness::{Inventory, Machine, Server};
use doorman_safety::text::quoted;

use crate::{Entry, tool_prefix};

/// The name fits no server, or several.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unclear(pub String);

/// The server in a name that may be a tool's, and that tool. Where it is unclear, the server's is the longest name that
/// is declared, or else the longest of all.
pub fn split_tool_name<'a>(name: &'a str, inventory: &Inventory) -> (&'a str, Option<&'a str>) {
    let is_declared = |name: &str| inventory.servers.iter().any(|server| tool_prefix(&server.name) == name);
    let Some(rest) = name.strip_prefix("mcp__").filter(|_| !is_declared(name)) else { return (name, None) };
    let mut readings = rest.rmatch_indices("__").map(|(at, mark)| (&rest[..at], &rest[at + mark.len()..]));
    let reading = readings.clone().find(|(server, _)| is_declared(server)).or_else(|| readings.next());
    match reading.filter(|_| !is_declared(rest)) {
        Some((server, "" | "*" | ".*")) => (server, None),
        Some((server, tool)) => (server, Some(tool)),
        None => (rest, None),
    }
}

/// The declarations of the name that are in use.
pub fn find_all<'a>(
    inventory: &'a Inventory,
    machine: &Machine,
    name: &str,
    file: Option<&Path>,
) -> Result<Vec<&'a Server>, Unclear> {
    // A path that was copied from our own output may come in quotes, where the shell leaves `~` alone.
    let real =
        |file: &Path| file.strip_prefix("~").map_or(file.into(), |rest| machine.home.join(rest)).canonicalize().ok();
    let file = file.map(real);
    let is_there = |server: &&Server| file.as_ref().is_none_or(|file| server.path.canonicalize().ok() == *file);
    let rank = |server: &Server| (server.name != name, server.is_off, server.is_shadowed);
    let named: Vec<_> = inventory
        .servers
        .iter()
        .filter(|server| server.name == name || tool_prefix(&server.name) == name)
        .filter(is_there)
        .collect();
    let best = named.iter().map(|server| rank(server)).min();
    let found: Vec<_> = named.into_iter().filter(|server| Some(rank(server)) == best).collect();
    if found.is_empty() && file.is_some() {
        return Err(Unclear(format!("that file declares no server `{name}`")));
    }
    Ok(found)
}

/// Several different servers under one name are an error, which `file` settles.
pub fn find<'a>(
    inventory: &'a Inventory,
    machine: &Machine,
    name: &str,
    file: Option<&Path>,
) -> Result<Option<&'a Server>, Unclear> {
    let found = find_all(inventory, machine, name, file)?;
    if found.iter().any(|server| server.identity != found[0].identity) {
        let places =
            found.iter().map(|server| format!("{} in {}", server.identity.label, quoted(&machine.shown(&server.path))));
        return Err(Unclear(format!(
            "`{name}` names several servers: {}; choose one with --file",
            places.collect::<Vec<_>>().join(", ")
        )));
    }
    // Where the user and a project declare the same command, the user's own entry covers both.
    Ok(found.into_iter().min_by_key(|server| server.project.is_some()))
}

/// Whether `revoke` means this entry by the name.
pub fn has_name(entry: &Entry, name: &str, tool: Option<&str>) -> bool {
    let is_of_server = [&entry.key, &entry.name].iter().any(|own| *own == name || tool_prefix(own) == name)
        || entry.key == tool_prefix(name);
    is_of_server && tool.is_none_or(|tool| entry.terms.tool.as_deref() == Some(tool))
}

/// Whether an allow in the user's list was made in another repository, and lets nothing in here.
pub fn is_of_another_project(entry: &Entry, inventory: &Inventory, machine: &Machine) -> bool {
    if let Some(project) = entry.binding.project() {
        return project != machine.project() && (machine.repository().is_some() || !machine.start.starts_with(project));
    }
    let is_elsewhere = |file: &Path| {
        file.exists()
            && file != machine.project()
            && !machine.is_in_project(file)
            && !inventory.files.iter().any(|own| own == file)
    };
    let is_declared_here = |server: &Server| {
        entry.binding.has_identity(&server.identity) || Some(&server.path) == entry.declared_in.as_ref()
    };
    entry.declared_in.as_deref().is_some_and(is_elsewhere) && !inventory.servers.iter().any(is_declared_here)
}
