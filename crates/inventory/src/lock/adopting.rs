//! Turns a person's approval of a lock into their own decisions and pins.

use doorman_files::Problem;
use doorman_gate::{Decision, Effect, Grounds, Registry, Terms, Trust};
use doorman_guard::PinFile;
use doorman_harness::{Inventory, Machine, Server};

use super::{Entry, Lock};
use crate::{memory::Memory, scan::Item};

/// One of the project's servers that the lock has, and that this user has yet to take from it.
pub struct Waiting<'a> {
    pub server: &'a Server,
    pub entry: &'a Entry,
    pub obstacle: Option<&'static str>,
    is_allowed: bool,
}

pub fn waiting<'a>(lock: &'a Lock, inventory: &'a Inventory, machine: &Machine) -> Result<Vec<Waiting<'a>>, Problem> {
    let (trust, mut found) = (Trust::read(machine)?, Vec::new());
    for server in inventory.in_use() {
        let Some((entry, now)) = Entry::declared(server, machine).and_then(|now| Some((lock.find(&now)?, now))) else {
            continue;
        };
        let decision = trust.rule_on(&server.into()).decision;
        let pin = PinFile::of_server(server, machine).read()?.unwrap_or_default();
        let is_allowed = decision == Decision::Allowed;
        if is_allowed && (entry.contents.grade.is_none() || pin.locked == entry.contents.items) {
            continue;
        }
        let obstacle = if decision == Decision::Denied {
            Some("it is denied")
        } else if !entry.differences(&now).is_empty() || server.doubt.is_some() {
            Some("it has changed since it was locked")
        } else {
            None
        };
        found.push(Waiting { server, entry, obstacle, is_allowed });
    }
    Ok(found)
}

impl Waiting<'_> {
    /// `audited` is what the server showed just now. Returns why it is not let in, if it is not.
    pub fn adopt(&self, audited: Option<&Item>, machine: &Machine) -> Result<Option<String>, Problem> {
        let (contents, seen) = (&self.entry.contents, audited.and_then(|item| item.seen.as_ref()));
        if contents.grade.is_some() {
            let live = seen.map(|seen| (&seen.catalog, &seen.surroundings));
            PinFile::of_server(self.server, machine).change(|pin| pin.hold_to(&contents.items, live))?;
        }
        if let Some(seen) = seen {
            Memory::of(machine)
                .keep_catalog(&doorman_guard::hashes_of(&seen.catalog, &seen.surroundings), &seen.catalog);
        }
        let objection = self.objection(audited, machine);
        if objection.is_none() && !self.is_allowed {
            let grounds = Grounds::of_operator(Some("approved from doorman.lock".into()));
            Registry::of_user(machine).put(Effect::Allow, &Terms::default(), &[self.server.into()], &grounds)?;
        }
        Ok(objection)
    }

    /// Only the guard can keep a changed catalog from the agent, and nothing can do that for changed code.
    fn objection(&self, audited: Option<&Item>, machine: &Machine) -> Option<String> {
        if audited.is_some_and(Item::has_a_hard_fail) {
            return Some("it gets an F, whatever the lock says".into());
        }
        let (now, is_guarded) = (Entry::of(audited?, machine)?, self.server.is_guarded());
        let differences = if is_guarded { self.entry.differences_in_setup(&now) } else { self.entry.differences(&now) };
        if !differences.is_empty() {
            return Some(format!("it is not as it was locked ({})", differences.join("; ")));
        }
        let is_unchecked = self.entry.contents.grade.is_some() && now.contents.grade.is_none() && !is_guarded;
        is_unchecked.then(|| "it could not be measured, and no guard holds it to the lock".into())
    }
}
