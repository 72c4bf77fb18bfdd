//! Brings the user's lists into line with the service's grades, for the servers that the user has.

use std::collections::HashMap;

use doorman_api::lenient::Row;
use doorman_audit::verification::{self, Verified};
use doorman_gate::{Audit, Binding, Decision, Effect, Entry, Grounds, List, Registry, Subject, Trust};
use doorman_grade::Band;
use doorman_guard::PinFile;
use doorman_harness::{Identity, Inventory, Launch, Machine};
use doorman_process::{Exit, Refusal};
use doorman_safety::{Package, text::printable};
use serde::Serialize;
use url::Url;

use crate::{
    feed,
    installed::{answers, key_of, key_of_identity},
};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Allow,
    /// A newer audit of a server that is allowed on a grade.
    Update,
    Deny,
    Revoke,
    /// Its grade would allow it, but it runs commands or spends money, or a repository chose its command. Nothing is written.
    Review,
}

pub struct Change<'a> {
    pub action: Action,
    pub subject: Subject,
    pub row: Row,
    /// The entry that it changes, if that rests on a grade.
    own: Option<(&'a List, &'a Entry)>,
}

pub async fn changes<'a>(trust: &'a Trust, machine: &Machine, api: &Url) -> anyhow::Result<Vec<Change<'a>>> {
    let subjects = subjects(trust, machine);
    let mut rows: HashMap<_, Option<Row>> = subjects.iter().map(|(url, _)| (url.clone(), None)).collect();
    let keep = |row: Row| {
        for (key, slot) in &mut rows {
            if answers(key, &row, slot.as_ref()) {
                *slot = Some(row.clone());
            }
        }
    };
    feed::read(api, None, feed::LARGEST_PAGE, keep).await.map_err(Refusal::not_measured)?;
    let change = |(url, subject): (String, Subject)| {
        let (ruling, row) = (trust.rule_on(&subject), rows.get(&url)?.clone()?);
        let own = ruling.by.filter(|(list, entry)| {
            entry.grounds.is_graded && !list.is_of_project && ruling.decision <= Decision::Allowed
        });
        let action = match action(ruling.decision, own.map(|(_, entry)| entry), &row)? {
            // In a repository `npx` prefers the repository's own files and registry to the package that was graded.
            Action::Allow if subject.project.is_some() && row.package.is_some() => Action::Review,
            action => action,
        };
        Some(Change { action, subject, row, own })
    };
    Ok(subjects.into_iter().filter_map(change).collect())
}

impl Change<'_> {
    pub async fn write(&self, machine: &Machine, api: &Url) -> anyhow::Result<()> {
        let (registry, row) = (Registry::of_user(machine), self.row.clone());
        let (effect, grounds) = match (self.action, self.own) {
            (Action::Review, _) => return Ok(()),
            (Action::Revoke, Some((list, entry))) => return Ok(registry.remove(list, &[&entry.key], "sync")?),
            (Action::Deny, _) => {
                let Row { grade, score, audit_id, model, hard_fail, evidence_sha256, package, .. } = row;
                let grade = grade.map(|grade| grade.to_string());
                (
                    Effect::Deny,
                    Grounds::of_audit(Audit {
                        grade,
                        score,
                        audit_id,
                        model,
                        hard_fail,
                        evidence_sha256,
                        fingerprint: None,
                        version: package.map(|release| release.version),
                    }),
                )
            }
            _ => {
                // An update leaves the pin alone, so that a changed catalog still waits for a person.
                let pin_on = (self.action == Action::Allow).then_some(machine);
                (Effect::Allow, on_grade(&self.subject, &row.audit_id.unwrap_or_default(), api, pin_on).await?)
            }
        };
        // A newer audit changes none of the user's conditions.
        let terms = self.own.filter(|_| self.action == Action::Update).map(|(_, entry)| entry.terms.clone());
        Ok(registry.put(effect, &terms.unwrap_or_default(), std::slice::from_ref(&self.subject), &grounds)?)
    }
}

/// The grounds of an entry that rests on an audit. With a machine, the guard is pinned to the audit's catalog.
pub async fn on_grade(subject: &Subject, audit: &str, api: &Url, pin_on: Option<&Machine>) -> anyhow::Result<Grounds> {
    let Verified { audit_id, server_url, result, catalog } = verification::published(audit, api).await?;
    let (summary, grade) = (&result.summary, &result.summary.grade);
    let release =
        summary.package.as_ref().and_then(|release| Package::parse(&server_url).ok()?.at(&release.version).ok());
    let is_audited = |identity: &&Identity| match &release {
        Some(release) => identity.package.as_ref().is_some_and(|wanted| wanted.admits(release)),
        None => identity.url.as_ref() == Some(&server_url),
    };
    let Some(identity) = subject.identity.as_ref().filter(is_audited) else {
        let server_url = release.map_or(server_url, |release| release.to_string());
        return Err(Refusal::usage(format!(
            "that audit is of {server_url}, which is not what `{}` points to",
            subject.name
        )));
    };
    if grade.grade == Band::F {
        let reason = printable(grade.hard_fail.as_deref().unwrap_or("its score is below 50"));
        return Err(Refusal(Exit::No, format!("that audit is an F: {reason}")).into());
    }
    if let Some(machine) = pin_on {
        pin_file(subject, identity, machine).change(|pin| {
            pin.accept_only(&catalog);
            let advice = result.grade_json.behaviour.iter().flat_map(|behaviour| &behaviour.recipe);
            pin.recipe = advice.map(|advice| advice.rule.clone()).collect();
            (pin.name, pin.target, pin.fingerprint) =
                (Some(subject.name.clone()), identity.label.clone(), Some(summary.fingerprint.clone()));
        })?;
    }
    Ok(Grounds::of_audit(Audit {
        grade: Some(grade.grade.to_string()),
        score: serde_json::to_value(grade.score)?.as_f64(),
        audit_id: Some(audit_id),
        model: summary.model.clone(),
        hard_fail: None,
        evidence_sha256: Some(summary.evidence_sha256.clone()),
        fingerprint: Some(summary.fingerprint.clone()),
        version: summary.package.as_ref().map(|release| release.version.clone()),
    }))
}

fn pin_file(subject: &Subject, identity: &Identity, machine: &Machine) -> PinFile {
    if let Some(url) = &identity.url {
        return PinFile::of(&Launch::of_url(url), None, machine);
    }
    match Inventory::read(machine)
        .servers
        .iter()
        .find(|server| server.name == subject.name && server.identity == *identity)
    {
        Some(server) => PinFile::of_server(server, machine),
        None => PinFile::of(
            &Launch::of_words(identity.label.split(' ').map(Into::into).collect()),
            Some(&subject.name),
            machine,
        ),
    }
}

/// The configured servers that have a public URL or a package, and those that the user's lists name by a URL.
fn subjects(trust: &Trust, machine: &Machine) -> Vec<(String, Subject)> {
    let listed = trust.entries().filter(|(list, _)| !list.is_of_project).filter_map(|(_, entry)| {
        let mut identity = Identity::of(&Launch::of_url(entry.binding.url()?));
        if let Binding::Target { sha256, .. } = &entry.binding {
            identity.sha256.clone_from(sha256);
        }
        Some(Subject { name: entry.name.clone(), identity: Some(identity), ..Subject::default() })
    });
    let (inventory, mut subjects) = (Inventory::read(machine), Vec::<(String, Subject)>::new());
    let graded_as_itself = inventory.in_use().filter(|server| key_of(server) == key_of_identity(&server.identity));
    for subject in graded_as_itself.map(Subject::from).chain(listed) {
        if let Some(url) = subject.identity.as_ref().and_then(key_of_identity)
            && !subjects.iter().any(|(_, known)| known.name == subject.name && known.identity == subject.identity)
        {
            subjects.push((url, subject));
        }
    }
    subjects
}

/// `own` is the deciding entry, if it rests on a grade. A person's entry is never changed, though a deny outweighs it.
fn action(decision: Decision, own: Option<&Entry>, row: &Row) -> Option<Action> {
    let is_confirmed = row.stale != Some(true) && row.last_failure.as_ref().is_none_or(|failure| failure.is_null());
    let needs_a_person = row.powers.iter().flatten().any(|power| power.needs_a_person());
    match (decision, own) {
        (Decision::Denied, Some(_)) if !row.is_blocked() => Some(Action::Revoke),
        (Decision::Denied, _) => None,
        _ if row.is_blocked() => Some(Action::Deny),
        (Decision::Allowed, Some(_)) if !row.is_sound() => Some(Action::Revoke),
        // A server that gains such a power later is no more trusted than one that starts with it.
        (Decision::Allowed, Some(entry)) if needs_a_person && entry.grounds.audit.fingerprint != row.fingerprint => {
            Some(Action::Revoke)
        }
        (Decision::Allowed, Some(entry)) => (entry.grounds.audit.audit_id != row.audit_id).then_some(Action::Update),
        // A name that now points elsewhere is for a person to look at, however good the new server's grade.
        (Decision::Allowed | Decision::Repointed, _) => None,
        _ if !row.is_sound() || !is_confirmed || row.is_the_operators() => None,
        _ if needs_a_person => Some(Action::Review),
        _ => Some(Action::Allow),
    }
}
