//! What `doorman` alone prints: where this machine stands, and the one thing to do next.

use std::collections::BTreeSet;

use doorman_gate::{Decision, name_argument};
use doorman_inventory::posture::{Posture, Standing};
use doorman_safety::text::{plural, printable};

use super::terminal::{BAD, BOLD, DIM, GOOD};

pub fn terminal(posture: &Posture) -> String {
    let servers: Vec<_> = posture.servers.iter().filter(|server| server.state == "in-use").collect();
    let count = |counts: fn(&Standing) -> bool| servers.iter().filter(|server| counts(server)).count();
    let harnesses: Vec<_> =
        BTreeSet::from_iter(servers.iter().map(|server| server.harness)).iter().map(ToString::to_string).collect();
    let mut lines = Vec::new();
    if servers.is_empty() {
        lines.push("Servers  none is configured here".to_owned());
    } else {
        let (allowed, guarded) = (count(|server| server.decision == "allow"), count(|server| server.guarded));
        lines.push(format!(
            "Servers  {} in {}: {allowed} allowed, {guarded} guarded",
            servers.len(),
            harnesses.join(", ")
        ));
        lines.push(match count(|server| server.last_scan.is_some()) {
            0 => "Scanned  none yet".into(),
            scanned => format!("Scanned  {scanned}, of which {} got an F", count(Standing::has_failed)),
        });
    }
    lines.push(match posture.gate.status {
        "proven" => format!("Gate     {GOOD}blocks what you have not allowed{GOOD:#}"),
        _ if posture.gate.hooks.is_empty() => {
            format!("Gate     {BAD}not installed{BAD:#}, so any server can be called")
        }
        _ => format!("Gate     {BAD}installed, and not working{BAD:#}"),
    });
    let (command, reason) = next_step(posture, &servers);
    lines.push(format!("\nNext: {BOLD}{}{BOLD:#}\n      {}", printable(&command), printable(&reason)));
    lines.push(format!("\n{DIM}`doorman --help` lists the commands.{DIM:#}\n"));
    lines.join("\n")
}

fn next_step(posture: &Posture, servers: &[&Standing]) -> (String, String) {
    let undenied = || servers.iter().filter(|server| server.verdict != Some(Decision::Denied));
    if !posture.problems.is_empty() {
        (
            "doorman doctor".into(),
            format!("It names {} that could not be read.", plural(posture.problems.len(), "file")),
        )
    } else if let Some(failed) = undenied().find(|server| server.has_failed()) {
        let name = name_argument(&failed.name);
        (format!("doorman deny {name}"), format!("It got an F. `doorman scan --verbose --only {name}` shows why."))
    } else if servers.iter().all(|server| server.last_scan.is_none()) {
        ("doorman scan".into(), "It audits the servers, skills and hooks that your agents load here.".into())
    } else if posture.gate.hooks.is_empty() {
        ("doorman install --guard".into(), "It blocks the servers that you have not allowed, and hostile text.".into())
    } else if posture.gate.status != "proven" {
        ("doorman doctor".into(), "It says what keeps the gate from working.".into())
    } else if let Some(held) = undenied().find(|server| server.withheld > 0) {
        let reason = format!("The guard withholds {} until you review them.", plural(held.withheld, "item"));
        (format!("doorman approve {}", name_argument(&held.name)), reason)
    } else if let Some(blocked) = undenied().find(|server| server.decision == "block") {
        (blocked.allow_command.clone(), "It is blocked until you allow it. To keep it out, deny it.".into())
    } else {
        (
            "doorman scan".into(),
            "Nothing waits for you. Scan again when a server or a skill is added or updated.".into(),
        )
    }
}
