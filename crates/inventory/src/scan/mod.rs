//! `doorman scan`: audits all that the harnesses would load, and looks at how it fits together.

mod across;
mod checks;
mod contents;
mod files;
mod item;
mod routes;
mod servers;
mod setup;
mod steps;

use std::{
    cell::Cell,
    collections::{HashMap, HashSet},
    num::NonZero,
    sync::Arc,
    time::Duration,
};

use doorman_audit::package::Sandboxed;
use doorman_calls::KnownTools;
use doorman_files::Problem;
use doorman_gate::Trust;
use doorman_harness::{Inventory, Machine, Server, loaded, loaded::Kind};
use doorman_process::Exit;
use futures_util::{FutureExt, StreamExt, future::join, stream};

use self::servers::Way;
pub(crate) use self::servers::scripts_of;
pub use self::{
    across::{Mention, mentions_in},
    checks::{CHECKS, Check},
    item::{Item, Outcome, Seen},
    routes::Route,
    servers::questions,
    setup::floating_package,
    steps::Step,
};
use crate::{
    lock::{self, Drift, Lock},
    memory::{Memory, key_of},
    waivers::Config,
};

/// Most of a server's time is spent waiting for it.
const SERVERS_FOR_A_CORE: usize = 3;

pub struct Scanner<'a> {
    pub machine: &'a Machine,
    pub inventory: &'a Inventory,
    pub config: &'a Config,
    pub sandboxed: &'a Sandboxed,
    pub time_limit: Duration,
    pub may_start: bool,
    /// What the project shares is then measured as it would be on any machine, whether it is in use here or not.
    pub is_for_a_lock: bool,
    /// Leaves out what the project does not share.
    pub is_shared_only: bool,
    /// Leaves out all that has none of these names, if there are any.
    pub names: &'a [String],
    /// The keys of a repository's servers that a person has just agreed to start.
    pub agreed: HashSet<String>,
    /// How many audits have ended, and how many there are.
    pub progress: Cell<[usize; 2]>,
}

pub struct Scan {
    /// The worst first.
    pub items: Vec<Item>,
    pub routes: Vec<Route>,
    /// How the project differs from its lock, if that was asked.
    pub drift: Option<Vec<Drift>>,
    /// Why the results could not be remembered.
    pub unsaved: Option<Problem>,
}

impl Scanner<'_> {
    pub async fn run(&self) -> Scan {
        let (machine, memory, trust) = (self.machine, Arc::new(Memory::of(self.machine)), Trust::read(self.machine));
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let mut found = loaded::everything(machine);
        found.loaded.retain(|loaded| self.wants(&loaded.name, lock::is_shared(&loaded.source, machine)));
        // Several harnesses often declare one server.
        let mut alike = HashMap::<_, Vec<_>>::new();
        for server in &self.inventory.servers {
            let way = if self.wants_server(server) {
                self.way_to(server, trust.as_ref())
            } else if server.is_in_use() && !self.is_shared_only {
                // What is named is still compared with the last results of the rest.
                Way::Leave { reason: String::new() }
            } else {
                continue;
            };
            alike.entry((key_of(server), std::mem::discriminant(&way))).or_default().push((server, way));
        }
        self.progress.set([0, alike.len() + found.loaded.len()]);
        let count = |_: &Vec<Item>| self.progress.update(|[ended, all]| [ended + 1, all]);
        let of_servers = stream::iter(alike.into_values())
            .map(|alike| self.audit_server(alike, &memory).inspect(count))
            .buffer_unordered(cores * SERVERS_FOR_A_CORE);
        let of_files = stream::iter(found.loaded)
            .map(|loaded| self.audit_files(loaded, &memory).inspect(count))
            .buffer_unordered(cores * 2);
        let (mut items, of_files) = join(of_servers.concat(), of_files.concat()).await;
        items.extend(of_files);

        for problem in self.inventory.problems.iter().chain(&found.problems).chain(trust.as_ref().err()) {
            let is_known = |item: &Item| item.path == problem.path && item.outcome.failure() == Some(&problem.message);
            if self.wants("", lock::is_shared(&problem.path, machine)) && !items.iter().any(is_known) {
                let name = problem.path.file_name().unwrap_or_default().to_string_lossy();
                let outcome = Outcome::failed(problem.message.clone());
                items.push(Item::new(Kind::Settings, &name, &problem.path, outcome, machine));
            }
        }
        items.sort_by(|one, other| (one.kind, &one.name, &one.source).cmp(&(other.kind, &other.name, &other.source)));
        across::check(&mut items);
        items.retain(|item| item.server.as_ref().is_none_or(|server| self.wants_server(server)));
        for item in &mut items {
            item.waive(&self.config.waivers_for(&item.names()));
        }
        for (server, report) in
            items.iter().filter(|item| item.seen.is_some()).filter_map(|item| item.server.as_ref().zip(item.report()))
        {
            let tools = report.tool_powers.iter().map(|tool| (&*tool.tool, tool.powers.clone()));
            KnownTools::of(&server.into(), machine).learn(tools);
        }
        let routes = routes::among(&items, trust.as_ref().ok());
        items.sort_by_key(Item::urgency);
        let unsaved = memory.remember(items.iter().filter_map(Item::news)).err();
        Scan { items, routes, drift: None, unsaved }
    }

    fn wants(&self, name: &str, is_shared: bool) -> bool {
        (is_shared || !self.is_shared_only) && (self.names.is_empty() || self.names.iter().any(|wanted| wanted == name))
    }

    fn wants_server(&self, server: &Server) -> bool {
        let is_shared = lock::is_shared_server(server, self.machine);
        (server.is_in_use() || (is_shared && self.is_for_a_lock)) && self.wants(&server.name, is_shared)
    }
}

impl Scan {
    pub fn compare_with(&mut self, lock: &Lock, machine: &Machine) {
        self.drift = Some(lock.drift(&self.items, machine));
        // What could not be measured when it was locked has nothing to be compared with.
        for item in self.items.iter_mut().filter(|item| lock.has_no_catalog_of(item, machine)) {
            if let Outcome::Failed { reason, command, .. } = &item.outcome {
                item.outcome = Outcome::Left { reason: reason.clone(), command: command.clone() };
            }
        }
    }

    pub fn exit(&self) -> Exit {
        if self.items.iter().any(Item::has_failed) || self.drift.as_ref().is_some_and(|drift| !drift.is_empty()) {
            Exit::No
        } else if self.items.iter().any(|item| item.outcome.failure().is_some()) {
            Exit::NotMeasured
        } else {
            Exit::Fine
        }
    }
}
