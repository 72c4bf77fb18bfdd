//! `doorman doctor` for a terminal.

use doorman_gate::Decision;
use doorman_harness::{Harness, Machine};
use doorman_inventory::{
    posture::{Posture, Standing},
    wiring::Hook,
};
use doorman_safety::text::{plural, printable};

use super::terminal::{BAD, BOLD, DIM, GOOD, WARNING};

pub fn terminal(posture: &Posture, machine: &Machine) -> String {
    let mut lines = vec![match posture.gate.status {
        "proven" => format!("{BOLD}Gate{BOLD:#}: {GOOD}proven to block{GOOD:#}"),
        _ if posture.gate.hooks.is_empty() => {
            format!("{BOLD}Gate{BOLD:#}: {BAD}absent{BAD:#}, so nothing below is enforced. Run `doorman install`.")
        }
        _ => format!(
            "{BOLD}Gate{BOLD:#}: {BAD}present but not wired{BAD:#}, so nothing below is enforced. Run `doorman install`."
        ),
    }];
    lines.extend(posture.gate.hooks.iter().map(|found| hook(found, machine)));
    for &harness in &posture.harnesses {
        let servers = posture.servers.iter().filter(|server| server.harness == harness);
        lines.push(format!(
            "\n{BOLD}{harness}{BOLD:#}: {}{}",
            plural(servers.clone().count(), "server"),
            caveat(posture, harness)
        ));
        lines.extend(servers.flat_map(server));
    }
    let counts = &posture.counts;
    lines.push(if posture.servers.is_empty() {
        "\nNo MCP server is configured here.".into()
    } else {
        format!(
            "\n{} allowed on a grade, {} allowed without one, {} blocked.",
            counts.graded, counts.only_allowed, counts.blocked
        )
    });
    let holders = posture.agents.iter().filter(|agent| agent.mcp_tools.as_ref().is_none_or(|tools| !tools.is_empty()));
    if !posture.agents.is_empty() {
        lines.push(format!(
            "\n{BOLD}Subagents{BOLD:#}: {} of {} hold MCP tools",
            holders.clone().count(),
            posture.agents.len()
        ));
    }
    lines.extend(holders.map(|agent| {
        let tools = agent.mcp_tools.as_ref().map_or("inherits them all".into(), |tools| tools.join(", "));
        format!("  {}", printable(&format!("{}: {tools}", agent.name)))
    }));
    let problems = posture
        .problems
        .iter()
        .map(|problem| printable(&format!("{}: {}", machine.shown(&problem.path), problem.message)).into_owned());
    lines.extend(problems.map(|problem| format!("\n{WARNING}not read{WARNING:#}: {problem}")));
    lines.join("\n") + "\n"
}

pub fn hook(hook: &Hook, machine: &Machine) -> String {
    let outcome = hook
        .fault
        .as_ref()
        .map_or("ran, and blocked an unknown server".into(), |fault| format!("{BAD}{}{BAD:#}", printable(fault)));
    format!("  {} hook in {}: {outcome}", hook.harness, printable(&machine.shown(&hook.file)))
}

fn caveat(posture: &Posture, harness: Harness) -> String {
    if posture.gate.hooks.iter().any(|hook| hook.harness == harness && hook.fault.is_none()) {
        return String::new();
    }
    let is_all_guarded = posture.servers.iter().all(|server| server.harness != harness || server.guarded);
    let advice = if harness.hooks().is_some() || is_all_guarded {
        String::new()
    } else {
        format!(" (`doorman install --guard --harness {harness}` can guard them)")
    };
    format!(", {WARNING}not gated{WARNING:#}, so `block` is not enforced{advice}")
}

fn server(server: &Standing) -> Vec<String> {
    let (name, list) = (printable(&server.name), printable(server.decided_by.as_deref().unwrap_or_default()));
    let (word, basis) = (
        printable(&doorman_gate::name_argument(&server.name)).into_owned(),
        printable(server.basis.as_deref().unwrap_or_default()),
    );
    let allow = printable(&server.allow_command);
    let reason = match server.verdict {
        Some(Decision::Allowed) if server.unbound => {
            format!("by its name alone, in {list}; `{allow}` binds it to this target")
        }
        Some(Decision::Allowed) if !server.graded && server.last_scan.is_some() => {
            format!("on a person's word, in {list}")
        }
        Some(Decision::Allowed) => format!("{basis}, in {list}"),
        Some(Decision::Denied) => format!("denied in {list}"),
        _ if server.doubt.is_some() => "a file that would win over this one cannot be read".into(),
        Some(Decision::Unapproved) => format!("only {list} allows it; review that with `doorman approve`"),
        Some(Decision::Repointed) => {
            format!("{list} allows this name for another target, or with other variables; `{allow}` lets this one in")
        }
        Some(Decision::Unknown) => format!("on no list; `{allow}` lets it in"),
        None => "a trust list cannot be read".into(),
    };
    let style = if server.decision == "allow" { GOOD } else { BAD };
    let marks = [(server.guarded, "guarded"), (server.state != "in-use", server.state)];
    let marks: String = marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| format!(", {mark}")).collect();
    let mut lines = vec![
        format!("  {style}{}{style:#} {BOLD}{name}{BOLD:#}  {}", server.decision, printable(&server.target)),
        format!(
            "        {DIM}{}, {} scope, in {}{marks}{DIM:#}",
            server.transport,
            server.scope,
            printable(&server.source)
        ),
        format!("        {reason}"),
    ];
    if let Some(last) = &server.last_scan {
        let style = if server.has_failed() { BAD } else { DIM };
        lines.push(format!("        {style}scanned: {}{style:#}", last.described));
    }
    if let Some(package) = &server.package {
        let version =
            if server.floats { "whose version is not pinned, so a grade may be of another" } else { "pinned" };
        lines.push(format!("        a package, {version}; `doorman report {package}` audits it in a sandbox"));
    }
    if !server.tool_rules.is_empty() {
        lines.push(format!("        {}", printable(&server.tool_rules.join("; "))));
    }
    if server.withheld > 0 {
        lines.push(format!(
            "        {WARNING}the guard withholds {}{WARNING:#}; review with `doorman approve {word}`",
            plural(server.withheld, "item")
        ));
    }
    lines
}
