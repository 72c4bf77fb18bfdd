//! What to do about a scan, the most pressing first.

use doorman_api::Level;
use doorman_gate::name_argument;
use doorman_harness::{Machine, Scope, Server, loaded::Kind};
use doorman_safety::text::quoted;

use super::{
    CHECKS, Check, Item, Outcome, Scan,
    checks::{APPROVALS_OFF, BROAD_ACCESS, PLAIN_TEXT_KEY, UNPINNED_PACKAGE},
};
use crate::lock;

const NAMED: usize = 3;

#[derive(PartialEq)]
pub struct Step {
    pub text: String,
    pub command: String,
}

impl Scan {
    pub fn steps(&self, machine: &Machine) -> Vec<Step> {
        let those = |is_one: &dyn Fn(&Item) -> bool| Vec::from_iter(self.items.iter().filter(|item| is_one(item)));
        let mut steps: Vec<_> =
            those(&Item::has_a_hard_fail).into_iter().map(|item| get_rid_of(item, machine)).collect();
        if self.drift.as_ref().is_some_and(|drift| !drift.is_empty()) {
            steps.push(step("Review what differs from the lock.", "doorman lock --update"));
        }
        for item in those(&|item| matches!(item.outcome, Outcome::Denied { is_enforced: false })) {
            steps.extend(
                item.server.as_ref().map(|server| {
                    step(format!("`{}` is denied, but nothing enforces that.", item.name), install(server))
                }),
            );
        }
        let has_suspect = |item: &Item| {
            !item.has_a_hard_fail()
                && item
                    .concerns()
                    .iter()
                    .any(|finding| finding.level <= Level::Suspect || Check::find(&finding.rule).is_none())
        };
        if let suspects @ [_, ..] = &those(&has_suspect)[..] {
            steps.push(step(
                format!("Read what was flagged in {}, and decide whether you want it.", names(suspects)),
                show(suspects),
            ));
        }
        for check in CHECKS {
            let found = those(&|item| {
                !item.has_a_hard_fail() && item.concerns().iter().any(|finding| finding.rule == check.id)
            });
            steps.extend((!found.is_empty()).then(|| mend(check, &found, machine)));
        }
        if let poor @ [_, ..] = &those(&|item| item.has_failed() && !item.has_a_hard_fail())[..] {
            steps.push(step(
                format!("Agents will struggle with {}, though nothing hostile was found.", names(poor)),
                show(poor),
            ));
        }
        steps.dedup();
        steps
    }
}

fn get_rid_of(item: &Item, machine: &Machine) -> Step {
    let Some(server) = &item.server else {
        let what = match item.kind {
            Kind::Skill | Kind::Agent | Kind::Command => format!("Delete {}", item.source),
            Kind::Plugin => format!("Uninstall the plugin `{}`", item.name),
            _ => format!("Take what was flagged out of {}", item.source),
        };
        return step(format!("{what}. This shows why it failed:"), show(&[item]));
    };
    let deny = format!("doorman deny {}", name_argument(&server.name));
    let command = if server.is_guarded() { deny } else { format!("{deny} && {}", install(server)) };
    step(format!("Remove `{}` from {}, or block it:", item.name, machine.shown(&server.path)), command)
}

fn mend(check: &Check, found: &[&Item], machine: &Machine) -> Step {
    let (first, file) = (found[0], &found[0].source);
    let in_file: Vec<_> = found.iter().copied().filter(|item| item.source == *file).collect();
    let findings = in_file.iter().flat_map(|item| &item.setup).filter(|finding| finding.rule == check.id);
    let what = listed(findings.clone().filter_map(|finding| finding.item.clone()).collect());
    let edit = format!(
        "$EDITOR {}",
        file.strip_prefix("~/").map_or_else(|| quoted(file).into(), |rest| format!("~/{}", quoted(rest)))
    );
    let is_shared = |item: &Item| item.server.as_ref().is_some_and(|server| lock::is_shared_server(server, machine));
    match check.id {
        id if id == PLAIN_TEXT_KEY.id && lock::is_shared(&first.path, machine) => step(
            format!("Replace the key in {what}, since this file is shared, and put the new one in a variable."),
            edit,
        ),
        id if id == PLAIN_TEXT_KEY.id => {
            step(format!("Move the key in {what} to a variable, where an agent cannot read it from a file."), edit)
        }
        id if id == APPROVALS_OFF.id => step(
            format!("Turn approvals back on: {}.", findings.map(|finding| &*finding.reason).next().unwrap_or_default()),
            edit,
        ),
        id if id == BROAD_ACCESS.id => step(
            format!(
                "Give {} only the folders that are needed, in place of {}.",
                names(&in_file),
                findings.clone().find_map(|finding| finding.item.as_deref()).unwrap_or_default()
            ),
            edit,
        ),
        id if id == UNPINNED_PACKAGE.id && found.iter().any(|item| is_shared(item)) => {
            let shared: Vec<_> = found.iter().copied().filter(|item| is_shared(item)).collect();
            step(format!("Pin {}, so that no new release runs unseen.", names(&shared)), "doorman lock --pin")
        }
        id if id == UNPINNED_PACKAGE.id => step(
            format!("Give {} a version, as in name@1.2.3, so that no new release runs unseen.", names(&in_file)),
            edit,
        ),
        _ => step(
            format!("Check `{}`: {}.", first.name, findings.map(|finding| &*finding.reason).next().unwrap_or_default()),
            show(&[first]),
        ),
    }
}

fn install(server: &Server) -> String {
    let scope = if matches!(server.scope, Scope::Project | Scope::Local) { "" } else { " --scope user" };
    format!("doorman install --guard{scope}")
}

fn show(items: &[&Item]) -> String {
    let mut only: Vec<_> = items.iter().take(NAMED).map(|item| format!(" --only={}", quoted(&item.name))).collect();
    only.dedup();
    format!("doorman scan --verbose{}", only.concat())
}

fn names(items: &[&Item]) -> String {
    listed(items.iter().map(|item| format!("`{}`", item.name)).collect())
}

fn listed(mut names: Vec<String>) -> String {
    names.dedup();
    match names.len() {
        count @ 2..=NAMED => format!("{} and {}", names[..count - 1].join(", "), names[count - 1]),
        0 | 1 => names.concat(),
        count => format!("{} and {} more", names[..NAMED - 1].join(", "), count + 1 - NAMED),
    }
}

fn step(text: impl Into<String>, command: impl Into<String>) -> Step {
    Step { text: text.into(), command: command.into() }
}
