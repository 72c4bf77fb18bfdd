//! Writes whole versions into a project's configs.

use doorman_harness::{Inventory, Machine, Server};
use doorman_safety::Package;
use serde_json::Value;

use super::{Entry, Lock, is_shared_server};
use crate::{edits::Plan, scan::floating_package};

pub struct Floating<'a> {
    pub server: &'a Server,
    pub package: Package,
    /// The version that the lock has for it, which is the one that was reviewed.
    pub locked: Option<Package>,
    spelt: String,
    /// How many of the command's words follow the package's. A guard's own come before it.
    followers: usize,
}

pub fn floating<'a>(inventory: &'a Inventory, lock: &Lock, machine: &Machine) -> Vec<Floating<'a>> {
    let of_server = |server: &'a Server| {
        let words = server.as_written().words;
        let command = floating_package(&words, &server.workspace).filter(|_| server.identity.package.is_some())?;
        let at = words.iter().position(|word| {
            std::ptr::eq(word.as_bytes().as_ptr_range().end, command.spelt.as_bytes().as_ptr_range().end)
        })?;
        let locked =
            Entry::declared(server, machine).and_then(|now| Package::parse(lock.find(&now)?.package.as_ref()?).ok());
        let locked = locked.filter(|locked| command.package.admits(locked));
        Some(Floating {
            server,
            locked,
            spelt: command.spelt.into(),
            followers: words.len() - at - 1,
            package: command.package,
        })
    };
    inventory.servers.iter().filter(|server| is_shared_server(server, machine)).filter_map(of_server).collect()
}

impl Floating<'_> {
    pub fn pin(&self, release: &Package, plan: &mut Plan<'_>) -> anyhow::Result<()> {
        let (old, new) = (&self.spelt, release.requirement());
        plan.edit_entries(&[self.server], |_, entry| {
            let Some(entry) = entry else { return };
            let key = if entry["args"].as_array().is_some_and(|words| words.len() > self.followers) {
                "args"
            } else {
                "command"
            };
            match entry.get_mut(key) {
                Some(Value::Array(words)) => {
                    if let Some(word) = words.iter_mut().nth_back(self.followers)
                        && let Some(start) = word.as_str().and_then(|word| word.strip_suffix(old))
                    {
                        *word = format!("{start}{new}").into();
                    }
                }
                Some(Value::String(line)) => {
                    let mut words: Vec<_> = line.split(' ').collect();
                    if let Some(word) = words.iter_mut().find(|word| *word == old) {
                        *word = &new;
                    }
                    *line = words.join(" ");
                }
                _ => {}
            }
        })
    }
}
