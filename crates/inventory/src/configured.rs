//! A configured server that a person asks to audit, and whether Doorman may start it.

use std::{io, path::Path};

use doorman_gate::{Decision, Subject, Trust, allow_command, naming};
use doorman_harness::{Inventory, Machine, Scope, Server};
use doorman_mcp::{Endpoint, Reach, Target};
use doorman_process::{Command, Refusal};
use tempfile::TempDir;

/// How the names start of the variables that a launcher needs to reach its registry.
const PLUMBING: [&str; 9] =
    ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_", "NPM_CONFIG_", "PIP_", "UV_", "XDG_"];

pub struct Configured {
    pub target: Target,
    pub consent: Consent,
    /// What its result is remembered by.
    pub key: String,
}

pub enum Consent {
    NotNeeded,
    Denied(String),
    /// A repository has a say in it. `otherwise` says why it was left alone, and what to run.
    Needed {
        question: String,
        otherwise: String,
    },
}

impl Configured {
    /// It is ready to start, for as long as the folder that may come with it is kept.
    pub fn find(name: &str, file: Option<&Path>, machine: &Machine) -> anyhow::Result<Option<(Self, Option<TempDir>)>> {
        let inventory = Inventory::read(machine);
        let Some(server) = naming::find(&inventory, machine, naming::split_tool_name(name, &inventory).0, file)? else {
            return Ok(None);
        };
        let mut configured = Self::of(server, &inventory, machine)?;
        let folder = prepare_start(&mut configured.target, server, machine)?;
        Ok(Some((configured, folder)))
    }

    pub fn of(server: &Server, inventory: &Inventory, machine: &Machine) -> anyhow::Result<Self> {
        let (launch, key) = (server.for_start(machine)?, crate::memory::key_of(server));
        let target = match launch.url() {
            Some(url) => {
                Target::Http(Endpoint::with_headers(url, &launch.headers, Reach::Named).map_err(Refusal::usage)?)
            }
            None => {
                let (env, folder) = (launch.env.clone().into_iter().collect(), launch.folder.as_ref().map(Into::into));
                Target::Stdio(Command { words: launch.words.clone(), env, folder })
            }
        };
        let is_a_strangers = server.depends_on_project(machine);
        if launch.url().is_some()
            && !(is_a_strangers && (server.sends_variables(machine) || !server.is_from_project(machine)))
        {
            return Ok(Self { target, consent: Consent::NotNeeded, key });
        }
        let (trust, subject, file) = (Trust::read(machine)?, Subject::from(server), machine.shown(&server.path));
        let ruling = trust.rule_on(&subject);
        let consent = match (ruling.decision, ruling.by) {
            (Decision::Denied, Some((list, _))) => Consent::Denied(format!(
                "that is a server in {file}, which is denied in {}, so it was left alone",
                machine.shown(&list.path)
            )),
            (decision, _) if decision == Decision::Allowed || !is_a_strangers => Consent::NotNeeded,
            _ => {
                let deed = match launch.url() {
                    Some(_) => format!("send variables of yours to {}", server.identity.label),
                    None => format!("run `{}`", server.described(machine)),
                };
                Consent::Needed {
                    question: format!(
                        "This repository has a say in the server in {file}, which would {deed}. Go ahead?"
                    ),
                    otherwise: format!(
                        "that is a server in {file}, in which this repository has a say. It would {deed}. Agree to it at a terminal, or first run: {}",
                        allow_command(&subject, inventory, machine)
                    ),
                }
            }
        };
        Ok(Self { target, consent, key })
    }
}

/// A launcher takes code and settings from the folder that it starts in, and a repository must not supply those. So one
/// of the user's own starts in the empty folder that is returned.
pub(crate) fn prepare_start(target: &mut Target, server: &Server, machine: &Machine) -> io::Result<Option<TempDir>> {
    let Target::Stdio(command) = target else { return Ok(None) };
    let is_plumbing =
        |(name, _): &(String, String)| PLUMBING.iter().any(|start| name.to_ascii_uppercase().starts_with(start));
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    command.env.splice(..0, own.filter(is_plumbing));
    let is_the_users = matches!(server.scope, Scope::User | Scope::Managed | Scope::Plugin);
    if !is_the_users || server.inner.folder.is_some() || server.depends_on_project(machine) {
        return Ok(None);
    }
    let empty = tempfile::tempdir()?;
    let folder = command.folder.replace(empty.path().into()).unwrap_or_default();
    for word in command.words.iter_mut().skip(1).filter(|word| *word == "." || word.starts_with("./")) {
        *word = folder.join(&*word).components().as_path().to_string_lossy().into();
    }
    Ok(Some(empty))
}
