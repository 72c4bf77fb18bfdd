//! Brings the user's lists into line with the service's grades, for the servers that the user has.

use std::collections::HashMap;

use clap::Args;
use doorman_gate::{Entry, Registry, Subject, Trust, Verdict};
use doorman_harness::{Identity, Inventory, Launch, Machine};
use doorman_process::{Exit, Refusal};
use doorman_safety::text::printable;
use serde::Serialize;
use serde_json::json;

use super::allow;
use crate::{arguments::Api, feed, feed::Row, print_json, print_plain, warn};

#[derive(Args)]
pub struct Arguments {
    /// Make the changes that are shown
    #[arg(long)]
    write: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    api: Api,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Allow,
    /// A newer audit of a server that is allowed on a grade.
    Update,
    Deny,
    Revoke,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let (trust, registry) = (Trust::read(&machine)?, Registry::of_user(&machine));
    let subjects = subjects(&trust, &machine);
    let url_of =
        |subject: &Subject| subject.identity.as_ref().and_then(|identity| identity.url.clone()).unwrap_or_default();
    let mut rows: HashMap<_, _> = subjects.iter().map(|subject| (url_of(subject), None)).collect();
    let keep = |row: Row| rows.get_mut(&row.server_url).into_iter().for_each(|slot| *slot = Some(row.clone()));
    feed::read(&arguments.api.url, None, feed::LARGEST_PAGE, keep).await.map_err(Refusal::not_measured)?;

    let (mut exit, mut changes) = (Exit::Fine, Vec::new());
    for subject in &subjects {
        let (ruling, Some(Some(row))) = (trust.rule_on(subject), rows.get(&url_of(subject))) else { continue };
        let own = ruling
            .entry
            .filter(|entry| entry.is_graded() && !entry.list.is_of_project && ruling.verdict <= Verdict::Allowed);
        let Some(action) = action(ruling.verdict, own, row) else { continue };
        let write = async {
            match (action, own) {
                (Action::Revoke, Some(entry)) => Ok(registry.remove(&entry.list.path, &[entry.key], "sync")?),
                (Action::Deny, _) => {
                    let basis = json!({"grade": row.grade, "score": row.score, "audit_id": row.audit_id, "basis": "graded",
                        "model": row.model, "hard_fail": row.hard_fail, "evidence_sha256": row.evidence_sha256});
                    Ok(registry.deny(subject, &basis)?)
                }
                _ => {
                    // An update leaves the pin alone, so that a changed catalog still waits for a person.
                    let pin_on = (action == Action::Allow).then_some(&machine);
                    let basis =
                        allow::on_grade(subject, row.audit_id.as_deref().unwrap_or_default(), &arguments.api, pin_on)
                            .await?;
                    anyhow::Ok(registry.allow(subject, &basis)?)
                }
            }
        };
        let outcome = if arguments.write { write.await } else { Ok(()) };
        if let Err(error) = &outcome {
            warn(format_args!("{} is left as it was: {error:#}", subject.name));
            exit = Exit::NotMeasured;
        }
        changes.push(json!({"action": action, "name": subject.name, "url": row.server_url, "grade": row.graded(),
            "audit_id": row.audit_id, "written": arguments.write && outcome.is_ok()}));
    }
    if arguments.json {
        return print_json(&json!({"changes": changes})).map(|()| exit);
    }
    let line = |change: &serde_json::Value| {
        ["action", "name", "url", "grade"].map(|key| printable(change[key].as_str().unwrap_or_default())).join("  ")
            + "\n"
    };
    let ending = match (changes.is_empty(), arguments.write) {
        (true, _) => "The service's grades change nothing.\n",
        (_, true) => "",
        (_, false) => "Nothing was written. To make these changes, add --write.\n",
    };
    print_plain(&(changes.iter().map(line).collect::<String>() + ending)).map(|()| exit)
}

/// The configured servers that have a public URL, and those that the user's lists name by one.
fn subjects(trust: &Trust, machine: &Machine) -> Vec<Subject> {
    let listed = trust.entries().filter(|entry| !entry.list.is_of_project).filter_map(|entry| {
        let mut identity = Identity::of(&Launch::of_url(entry.text("url")?));
        identity.sha256 = entry.text("identity").map_or(identity.sha256, Into::into);
        Some(Subject { name: entry.name().into(), identity: Some(identity), ..Subject::default() })
    });
    let (inventory, mut subjects) = (Inventory::read(machine), Vec::<Subject>::new());
    for subject in inventory.in_use().map(Subject::from).chain(listed) {
        let has_url = subject.identity.as_ref().is_some_and(|identity| identity.url.is_some());
        if has_url && !subjects.iter().any(|known| known.name == subject.name && known.identity == subject.identity) {
            subjects.push(subject);
        }
    }
    subjects
}

/// `own` is the deciding entry, if it rests on a grade. A person's entry is never changed, though a deny outweighs it.
fn action(verdict: Verdict, own: Option<Entry<'_>>, row: &Row) -> Option<Action> {
    let is_confirmed = row.stale != Some(true) && row.last_failure.as_ref().is_none_or(|failure| failure.is_null());
    match (verdict, own) {
        (Verdict::Denied, Some(_)) if !row.is_blocked() => Some(Action::Revoke),
        (Verdict::Denied, _) => None,
        _ if row.is_blocked() => Some(Action::Deny),
        (Verdict::Allowed, Some(_)) if !row.is_sound() => Some(Action::Revoke),
        (Verdict::Allowed, Some(entry)) => {
            (entry.text("audit_id") != row.audit_id.as_deref()).then_some(Action::Update)
        }
        // A name that now points elsewhere is for a person to look at, however good the new server's grade.
        (Verdict::Allowed | Verdict::Repointed, _) => None,
        _ => (row.is_sound() && is_confirmed && !row.is_the_operators()).then_some(Action::Allow),
    }
}
