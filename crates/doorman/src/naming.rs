//! Which server a person means by a name.

use std::path::Path;

use doorman_gate::{quoted, tool_prefix};
use doorman_harness::{Inventory, Machine, Server};
use doorman_process::Refusal;

/// A tool's name stands for its server's. Where that is unclear, it is the longest, as it is for the gate.
pub fn server_in(name: &str) -> &str {
    name.strip_prefix("mcp__").map_or(name, |rest| rest.rsplit_once("__").map_or(rest, |(server, _)| server))
}

/// The declarations of the name that are in use.
pub fn find_all<'a>(
    inventory: &'a Inventory,
    machine: &Machine,
    name: &str,
    file: Option<&Path>,
) -> anyhow::Result<Vec<&'a Server>> {
    // A path that was copied from our own output may come in quotes, where the shell leaves `~` alone.
    let real =
        |file: &Path| file.strip_prefix("~").map_or(file.into(), |rest| machine.home.join(rest)).canonicalize().ok();
    let (name, file) = (server_in(name), file.map(real));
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
        return Err(Refusal::usage(format!("that file declares no server `{name}`")));
    }
    Ok(found)
}

/// Several different servers under one name are an error, which `file` settles.
pub fn find<'a>(
    inventory: &'a Inventory,
    machine: &Machine,
    name: &str,
    file: Option<&Path>,
) -> anyhow::Result<Option<&'a Server>> {
    let found = find_all(inventory, machine, name, file)?;
    if found.iter().any(|server| server.identity != found[0].identity) {
        let places =
            found.iter().map(|server| format!("{} in {}", server.identity.label, quoted(&machine.shown(&server.path))));
        return Err(Refusal::usage(format!(
            "`{name}` names several servers: {}; choose one with --file",
            places.collect::<Vec<_>>().join(", ")
        )));
    }
    // Where the user and a project declare the same command, the user's own entry covers both.
    Ok(found.into_iter().min_by_key(|server| server.project.is_some()))
}

/// The command that allows this server and no namesake.
pub fn allow_command(server: &Server, inventory: &Inventory, machine: &Machine) -> String {
    let has_a_namesake = inventory.in_use().any(|other| other.name == server.name && other.identity != server.identity);
    let file = if has_a_namesake { format!(" --file {}", quoted(&machine.shown(&server.path))) } else { String::new() };
    format!("doorman allow {}{file}", quoted(&server.name))
}
