//! A configured server that a person asks to audit, and whether Doorman may start it.

use std::path::Path;

use doorman_gate::{Decision, Subject, Trust, allow_command, naming};
use doorman_harness::{Inventory, Machine, Server};
use doorman_mcp::{Endpoint, Reach, Target};
use doorman_process::{Command, Refusal};

use crate::elsewhere::Elsewhere;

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
    pub fn find(
        name: &str,
        file: Option<&Path>,
        machine: &Machine,
    ) -> anyhow::Result<Option<(Self, Option<Elsewhere>)>> {
        let inventory = Inventory::read(machine);
        let Some(server) = naming::find(&inventory, machine, naming::split_tool_name(name, &inventory).0, file)? else {
            return Ok(None);
        };
        let mut configured = Self::of(server, &inventory, machine)?;
        let folder = Elsewhere::move_there(&mut configured.target, server, machine)?;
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
