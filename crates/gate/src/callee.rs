//! Which declared servers a call could be for. Every one of them must be trusted.

use doorman_harness::{
    Harness, Identity, Inventory, Launch, Machine, Scope, Server,
    call::{Call, Callee, Reported},
};

use crate::{Subject, tool_prefix};

/// There is always at least one.
pub fn subjects(call: &Call<'_>, machine: &Machine) -> Result<Vec<Subject>, String> {
    match &call.callee {
        Callee::Named { name, source } => Ok(by_source(machine, &call.harnesses, name, source.as_deref())),
        Callee::Target(reported) => by_target(machine, &call.harnesses, reported),
        Callee::Tool { rest, separator } => by_tool_name(machine, &call.harnesses, rest, separator),
    }
}

fn by_source(machine: &Machine, harnesses: &[Harness], name: &str, source: Option<&str>) -> Vec<Subject> {
    let scope = source.and_then(Scope::of_source);
    if source.is_some() && scope.is_none() {
        return vec![Subject::named(name, source)];
    }
    let inventory = Inventory::read_some(machine, harnesses, scope, &|declared| declared == name);
    let declared = declared(&inventory);
    if declared.is_empty() { vec![undeclared(&inventory, name, source)] } else { declared }
}

/// The harness says what it really runs. The declaration adds its variables and its project, which also decide that.
fn by_target(machine: &Machine, harnesses: &[Harness], reported: &Reported) -> Result<Vec<Subject>, String> {
    let (name, line) = (reported.name.as_str(), reported.words.join(" "));
    let target = reported.url.as_deref().map_or_else(|| Launch::of_words(reported.words.clone()), Launch::of_url);
    let inventory = Inventory::read_some(machine, harnesses, None, &|declared| name.is_empty() || declared == name);
    let is_it = |server: &Server| match &reported.url {
        Some(url) => {
            server.launch.urls.iter().any(|declared| Identity::normal_url(declared) == Identity::normal_url(url))
        }
        // Older versions of Cursor send the server's name as its command.
        None => server.launch.words.join(" ") == line || (name.is_empty() && server.name == line),
    };
    let may_be_it = |server: &Server| {
        let has_variable = server.launch.words.iter().chain(&server.launch.urls).any(|word| word.contains('$'));
        !name.is_empty() || (has_variable && server.is_from_project(machine))
    };
    let has_no_target = reported.url.is_none() && line.is_empty();
    if has_no_target && name.is_empty() {
        return Err("the harness named neither the server nor its target".into());
    }
    let mut subjects = Vec::new();
    // One that seems to be off counts if it fits, since the harness may not know that switch.
    for server in inventory
        .servers
        .iter()
        .filter(|server| server.is_in_use() || (server.is_off && server.is_from_project(machine)))
    {
        if has_no_target || is_it(server) {
            subjects.push(server.into());
        } else if !server.is_off && may_be_it(server) {
            let server = server.with_target(&target, machine);
            subjects.push(Subject { reported: Some(server.inner.clone()), ..Subject::from(&server) });
        }
    }
    if subjects.is_empty() && has_no_target {
        subjects.push(undeclared(&inventory, name, None));
    } else if subjects.is_empty() {
        subjects.push(Subject {
            identity: Some(Identity::of(&target)),
            project: Some(machine.project().into()),
            reported: Some(target),
            ..undeclared(&inventory, name, None)
        });
    } else if name.is_empty() {
        // Without a name, any entry that could not be read may be the one.
        subjects[0].doubt = inventory.problems.first().cloned();
    }
    Ok(subjects)
}

/// A server's name may hold the separator too, so `a__b__c` may be of `a` or of `a__b`.
fn by_tool_name(machine: &Machine, harnesses: &[Harness], rest: &str, separator: &str) -> Result<Vec<Subject>, String> {
    if !rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte)) {
        return Err("the tool's name has characters that no harness puts in one".into());
    }
    let readings: Vec<_> =
        (1..rest.len()).filter(|&at| rest[at..].starts_with(separator)).map(|at| &rest[..at]).collect();
    let is_claude = harnesses.contains(&Harness::ClaudeCode);
    let spelt = |name: &str| {
        if is_claude {
            tool_prefix(name)
        } else {
            tool_prefix(name).replace('-', "_").trim_end_matches('_').to_lowercase()
        }
    };
    let inventory = Inventory::read_some(machine, harnesses, None, &|name| {
        readings.iter().any(|reading| spelt(reading) == spelt(name))
    });
    let mut subjects = declared(&inventory);
    // Claude Code also has servers that no file declares, so the longest reading cannot be ruled out.
    let reading = if separator == "__" { readings.last() } else { readings.first() }.copied().unwrap_or(rest);
    if subjects.is_empty() || (is_claude && subjects.iter().all(|subject| tool_prefix(&subject.name) != reading)) {
        subjects.push(undeclared(&inventory, reading, None));
    }
    if reading.is_empty() { Err("the tool's name holds no server's".into()) } else { Ok(subjects) }
}

/// The harness is calling it, so if all of its declarations seem to be off, one of them is not.
fn declared(inventory: &Inventory) -> Vec<Subject> {
    let any_is_in_use = inventory.in_use().next().is_some();
    inventory.servers.iter().filter(|server| server.is_in_use() || !any_is_in_use).map(Into::into).collect()
}

fn undeclared(inventory: &Inventory, name: &str, source: Option<&str>) -> Subject {
    Subject { doubt: inventory.problems.first().cloned(), ..Subject::named(name, source) }
}
