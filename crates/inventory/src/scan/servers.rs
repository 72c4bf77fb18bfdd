//! Decides how each server may be measured, and measures it.

use std::{path::Path, sync::Arc};

use doorman_api::Release;
use doorman_audit::{handshake, package::Hints};
use doorman_files::Problem;
use doorman_gate::{Decision, Trust, allow_command, name_argument};
use doorman_guard::{Hashes, Surroundings, hashes_of};
use doorman_harness::{Inventory, Machine, Server, loaded::Kind};
use doorman_login::Logins;
use doorman_mcp::Target;
use doorman_process::sandbox::WORK;
use doorman_rules::{judge, read_catalog};
use doorman_safety::{Package, secrets::is_secret_name, text::quoted};
use doorman_tape::{Tape, Waiver, catalog::Catalog};

use super::{Item, Outcome, Scanner, Seen, contents::Bounds, setup};
use crate::{
    configured::{Configured, Consent},
    elsewhere::Elsewhere,
    lock,
    memory::{Measured, Memory, basis_of, key_of},
};

/// How the names start of the variables that a launcher needs to reach its registry.
const PLUMBING: [&str; 9] =
    ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_", "NPM_CONFIG_", "PIP_", "UV_", "XDG_"];
/// What is in these is built on each machine.
const BUILT: [&str; 4] = ["dist/", "build/", "target/", "out/"];

pub(super) enum Way {
    Start(Target),
    /// `otherwise` is for a package that may be started as it is, and does not start in the sandbox.
    Sandbox {
        package: Package,
        hints: Hints,
        otherwise: Option<Target>,
    },
    /// Its last result is shown, if it has one.
    Leave {
        reason: String,
    },
    Denied,
    Broken(String),
}

/// For each of a repository's shared servers that cannot be measured without a person's yes: its key, and the question.
pub fn questions(inventory: &Inventory, machine: &Machine, names: &[String]) -> Vec<(String, String)> {
    let mut questions = Vec::<(String, String)>::new();
    for server in inventory.servers.iter().filter(|server| lock::is_shared_server(server, machine)) {
        if let Ok(Configured { consent: Consent::Needed { question, .. }, key, .. }) =
            Configured::of(server, inventory, machine)
            && (names.is_empty() || names.contains(&server.name))
            && in_a_sandbox(server, machine).is_none()
            && questions.iter().all(|(asked, _)| *asked != key)
        {
            questions.push((key, question));
        }
    }
    questions
}

impl Scanner<'_> {
    pub(super) fn way_to(&self, server: &Server, trust: Result<&Trust, &Problem>) -> Way {
        let machine = self.machine;
        let Ok(trust) = trust else { return Way::Broken("a trust list cannot be read, and may deny it".into()) };
        if trust.rule_on(&server.into()).decision == Decision::Denied {
            return Way::Denied;
        }
        if !self.may_start {
            return Way::Leave { reason: "not started, and not measured before".into() };
        }
        let Configured { target, consent, key } = match Configured::of(server, self.inventory, machine) {
            Ok(configured) => configured,
            Err(error) => {
                return Way::Broken(
                    error.downcast::<Problem>().map_or_else(|error| error.to_string(), |problem| problem.message),
                );
            }
        };
        let may_start = matches!(consent, Consent::NotNeeded) || self.agreed.contains(&key);
        let is_for_the_lock = self.is_for_a_lock && lock::is_shared_server(server, machine);
        match in_a_sandbox(server, machine).filter(|_| is_for_the_lock || !may_start) {
            Some((package, hints)) => Way::Sandbox { package, hints, otherwise: may_start.then_some(target) },
            None if may_start => Way::Start(target),
            None => {
                let what = if server.inner.url().is_some() { "URL, which would get your variables" } else { "command" };
                let allow = allow_command(&server.into(), self.inventory, machine);
                Way::Leave { reason: format!("a repository's {what}; scans include it after `{allow}`") }
            }
        }
    }

    /// These are all one server, so only the first is measured.
    pub(super) async fn audit_server(&self, alike: Vec<(&Server, Way)>, memory: &Arc<Memory>) -> Vec<Item> {
        let (servers, ways): (Vec<_>, Vec<_>) = alike.into_iter().unzip();
        let Some(way) = ways.into_iter().next() else { return Vec::new() };
        let measured = self.measure(servers[0], way, memory).await;
        let declared = |server: &Server| {
            let mut item = Item {
                outcome: measured.outcome.clone(),
                seen: measured.seen.clone(),
                release: measured.release.clone(),
                ..self.item_of(server)
            };
            item.setup = setup::of_server(server, self.machine);
            if let Outcome::Denied { is_enforced } = &mut item.outcome {
                let hooks = server.harness.hooks();
                *is_enforced =
                    server.is_guarded() || hooks.is_some_and(|hooks| !hooks.installed(self.machine).is_empty());
                item.setup.retain(|finding| finding.rule == super::checks::PLAIN_TEXT_KEY.id);
            }
            item
        };
        servers.into_iter().map(declared).collect()
    }

    fn item_of(&self, server: &Server) -> Item {
        let item = Item::new(Kind::Server, &server.name, &server.path, Outcome::Checked, self.machine);
        Item { files: scripts_of(server, self.machine), server: Some(server.clone()), ..item }
    }

    async fn measure(&self, server: &Server, way: Way, memory: &Arc<Memory>) -> Item {
        let mut item = self.item_of(server);
        let (key, waivers, command) =
            (key_of(server), self.config.waivers_for(&item.names()), self.report_command(server));
        let recall = async || {
            let (memory, key, waivers) = (Arc::clone(memory), key.clone(), waivers.clone());
            tokio::task::spawn_blocking(move || recall(&memory, &key, waivers)).await.ok().flatten()
        };
        let (mut tape, surroundings) = match way {
            Way::Denied => return Item { outcome: Outcome::Denied { is_enforced: false }, ..item },
            Way::Broken(reason) => return Item { outcome: Outcome::failed(reason), ..item },
            Way::Leave { reason } => {
                return Item {
                    outcome: recall().await.unwrap_or(Outcome::Left { reason, command: Some(command) }),
                    ..item
                };
            }
            Way::Start(target) => self.start(server, target).await,
            Way::Sandbox { package, hints, otherwise } => {
                let found = self.in_sandbox(&package, hints).await;
                let provenance = found.0.header.package.as_ref();
                item.release =
                    provenance.map(|found| Release { version: found.version.clone(), archive: found.archive.clone() });
                match otherwise.filter(|_| read_catalog(&found.0).is_err()) {
                    Some(target) => self.start(server, target).await,
                    None => found,
                }
            }
        };
        let needs_a_login = handshake::login_challenge(&tape).is_some();
        tape.header.waivers = waivers.clone();
        let Ok(judged) = tokio::task::spawn_blocking(move || judge(&tape)).await else {
            return Item { outcome: Outcome::failed("its audit crashed".into()), ..item };
        };
        item.outcome = match judged.report {
            Ok(report) => {
                memory.keep_tape(&key, &judged.tape);
                let measured = Measured::now(basis_of(&Hashes::new(), &waivers), report, &judged.catalog).into();
                item.seen = judged.is_whole.then_some(Seen { catalog: judged.catalog, surroundings });
                Outcome::Graded { measured, key: Some(key.clone()) }
            }
            // A server must not shed an F by falling silent.
            Err(failure) => match recall().await {
                Some(Outcome::Graded { measured, key }) if measured.has_failed() => Outcome::Graded { measured, key },
                _ => {
                    let command = Some(if needs_a_login { command.replacen("report", "login", 1) } else { command });
                    Outcome::Failed { reason: failure.reason, detail: failure.detail, command }
                }
            },
        };
        item
    }

    async fn start(&self, server: &Server, mut target: Target) -> (Tape, Surroundings) {
        let mut surroundings = Surroundings::here(self.machine, &[]);
        if let Target::Stdio(command) = &mut target {
            let is_plumbing = |(name, _): &(String, String)| {
                PLUMBING.iter().any(|start| name.to_ascii_uppercase().starts_with(start))
            };
            let own =
                std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
            command.env.splice(..0, own.filter(is_plumbing));
            surroundings = Surroundings::here(self.machine, &command.words);
        }
        let elsewhere = match Elsewhere::move_there(&mut target, server, self.machine) {
            Ok(elsewhere) => elsewhere,
            Err(error) => return (doorman_audit::saved::refused(&server.name, &format!("{error:#}")), surroundings),
        };
        let mut tape = Logins::in_folder(&self.machine.doorman_folder()).collect(&mut target, self.time_limit).await;
        if let Some(elsewhere) = elsewhere {
            elsewhere.hide_from(&mut tape);
        }
        (tape, surroundings)
    }

    /// An entry's arguments may name what the sandbox does not have, so the package is tried without them too.
    async fn in_sandbox(&self, package: &Package, mut hints: Hints) -> (Tape, Surroundings) {
        let mut tape = self.sandboxed.collect(package, &hints, self.time_limit).await.0;
        if tape.header.package.is_some() && read_catalog(&tape).is_err() && !hints.arguments.is_empty() {
            hints.arguments.clear();
            tape = self.sandboxed.collect(package, &hints, self.time_limit).await.0;
        }
        (tape, Surroundings::new(&[WORK.into()], &hints.arguments))
    }

    /// What the release that an entry was locked at shows, if it is a package's.
    pub async fn catalog_of(&self, locked: &lock::Entry) -> Option<Catalog> {
        let package = Package::parse(locked.package.as_ref()?).ok()?;
        let (tape, surroundings) = self.in_sandbox(&package, Hints::default()).await;
        read_catalog(&tape).ok().filter(|catalog| hashes_of(catalog, &surroundings) == locked.contents.items)
    }

    fn report_command(&self, server: &Server) -> String {
        let has_a_namesake =
            self.inventory.servers.iter().any(|other| other.name == server.name && other.identity != server.identity);
        let file = if has_a_namesake {
            format!(" --file {}", quoted(&self.machine.shown(&server.path)))
        } else {
            String::new()
        };
        format!("doorman report {}{file}", name_argument(&server.name).trim_start_matches("--name="))
    }
}

/// Only what the repository wrote goes in. The sandbox makes up the rest.
fn in_a_sandbox(server: &Server, machine: &Machine) -> Option<(Package, Hints)> {
    let written = server.as_written();
    let command = setup::fetched_package(&written.words, &server.workspace)?;
    if server.identity.package.as_ref() != Some(&command.package) || !scripts_of(server, machine).is_empty() {
        return None;
    }
    let filled = &server.inner.words[server.inner.words.len().checked_sub(command.arguments.len())?..];
    let argument = |(written, filled): (&String, &String)| match Path::new(filled).strip_prefix(&server.workspace) {
        Ok(_) if filled.len() == server.workspace.as_os_str().len() => WORK.into(),
        _ => written.clone(),
    };
    let is_public = |(name, value): &(String, String)| !is_secret_name(name) && !value.contains(['$', '{']);
    let hints = Hints {
        program: command.program.map(Into::into),
        arguments: command.arguments.iter().zip(filled).map(argument).collect(),
        variables: written.env.clone().into_iter().filter(is_public).collect(),
        are_a_strangers: true,
    };
    Some((command.package, hints))
}

/// The project's own scripts that the command names.
pub(crate) fn scripts_of(server: &Server, machine: &Machine) -> Hashes {
    if !machine.is_in_project(&server.path) {
        return Hashes::new();
    }
    let found =
        Bounds::of(&server.path, machine).scripts(&server.as_written().words.join(" "), &server.workspace, false);
    let is_source =
        |name: &str| BUILT.iter().all(|built| !name.starts_with(built) && !name.contains(&format!("/{built}")));
    found.into_iter().filter(|script| is_source(&script.name)).map(|script| (script.name, script.hash)).collect()
}

/// The last result, derived again if the waivers or this program have changed since.
fn recall(memory: &Memory, key: &str, waivers: Vec<Waiver>) -> Option<Outcome> {
    let (last, basis) = (memory.result(key)?, basis_of(&Hashes::new(), &waivers));
    if last.basis == basis {
        return Some(Outcome::Graded { measured: last.into(), key: None });
    }
    let mut tape = memory.tape(key)?;
    tape.header.waivers = waivers;
    let judged = judge(&tape);
    let measured = Measured { at: last.at, ..Measured::now(basis, judged.report.ok()?, &judged.catalog) };
    Some(Outcome::Graded { measured: measured.into(), key: Some(key.into()) })
}
