//! Turns what the user named into tapes.

use std::{collections::HashSet, path::Path, time::Duration};

use doorman_audit::{handshake, package::Hints};
use doorman_harness::Machine;
use doorman_inventory::{
    configured::{Configured, Consent},
    elsewhere::Elsewhere,
};
use doorman_login::Logins;
use doorman_mcp::{Endpoint, Reach, Target, network::parse_http_url};
use doorman_process::{Command, Refusal};
use doorman_safety::Package;
use doorman_tape::Tape;

use crate::{
    connection::{Connection, client_of, headers, variables},
    console::confirm,
};

pub enum Source {
    Live(Target, Option<Declared>),
    Package(Package, Hints),
    /// A path, or `-`.
    File(String),
    /// A configured server that may not be started.
    Refused {
        name: String,
        reason: String,
    },
}

/// What a configured server has beside its target.
pub struct Declared {
    /// What its result is remembered by.
    pub key: String,
    elsewhere: Option<Elsewhere>,
}

impl Source {
    pub async fn parse_all(names: &[String], command: &[String], connection: &Connection) -> anyhow::Result<Vec<Self>> {
        let headers = headers(connection)?;
        let (mut sources, mut origins) = (Vec::new(), HashSet::new());
        // After a package, the words after `--` are its arguments.
        let has_a_package = names.iter().any(|name| Package::is_meant_by(name));
        for name in names {
            sources.push(if Package::is_meant_by(name) {
                if name.split_once(':').is_some_and(|(_, rest)| rest.starts_with(['.', '/'])) {
                    return Err(Refusal::usage(
                        "a path is no package's name; for your own copy, give its command after --",
                    ));
                }
                let hints = connection.packages.hints(command, &connection.env)?;
                Self::Package(Package::parse(name).map_err(Refusal::usage)?, hints)
            } else if name.contains("://") {
                let url = parse_http_url(name).map_err(Refusal::usage)?;
                origins.insert(url.origin());
                Self::Live(Target::Http(Endpoint { url, headers: headers.clone(), reach: Reach::Named }), None)
            } else if let Some(mut source) = configured(name, connection.file.as_deref()).await? {
                match &mut source {
                    Self::Live(Target::Http(endpoint), _) => {
                        origins.insert(endpoint.url.origin());
                        endpoint.headers.extend(headers.clone());
                    }
                    Self::Live(Target::Stdio(command), _) => command.env.extend(variables(&connection.env)?),
                    _ => {}
                }
                source
            } else {
                Self::File(name.clone())
            });
        }
        if origins.len() > 1 && !headers.is_empty() {
            return Err(Refusal::usage("these headers would go to several servers; audit each server by itself"));
        }
        if names.iter().filter(|name| *name == "-").count() > 1 {
            return Err(Refusal::usage("stdin can be read only once"));
        }
        if !command.is_empty() && !has_a_package {
            let env = variables(&connection.env)?;
            sources.push(Self::Live(Target::Stdio(Command { words: command.to_vec(), env, folder: None }), None));
        }
        Ok(sources)
    }

    /// A file's size in bytes. A server may keep us waiting, so it counts as larger than any.
    pub fn size(&self) -> u64 {
        match self {
            Self::Live(..) | Self::Package(..) => u64::MAX,
            Self::Refused { .. } => 0,
            Self::File(name) => std::fs::metadata(name).map_or(0, |file| file.len()),
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Live(target, _) => target.label(),
            Self::Package(package, _) => package.to_string(),
            Self::File(name) | Self::Refused { name, .. } => name.clone(),
        }
    }
}

/// A file of that name comes first.
async fn configured(name: &str, file: Option<&Path>) -> anyhow::Result<Option<Source>> {
    let Some(machine) = Machine::at(".".as_ref()).ok().filter(|_| name != "-" && !Path::new(name).exists()) else {
        return Ok(None);
    };
    let Some((Configured { target, consent, key }, elsewhere)) = Configured::find(name, file, &machine)? else {
        return Ok(None);
    };
    let refusal = match consent {
        Consent::NotNeeded => None,
        Consent::Denied(reason) => Some(reason),
        Consent::Needed { question, otherwise } => (confirm(&question).await? != Some(true)).then_some(otherwise),
    };
    let live = Source::Live(target, Some(Declared { key, elsewhere }));
    Ok(Some(refusal.map_or(live, |reason| Source::Refused { name: name.into(), reason })))
}

/// After a login, the target has its token.
pub async fn tape_of_server(target: &mut Target, declared: Option<&Declared>, connection: &Connection) -> Tape {
    let time_limit = Duration::from_secs(connection.timeout);
    let mut tape = match Machine::at(".".as_ref()) {
        Ok(machine) if !connection.login => {
            Logins::in_folder(&machine.doorman_folder()).collect(target, time_limit).await
        }
        _ => handshake::collect(target, time_limit).await,
    };
    if let Some(elsewhere) = declared.and_then(|declared| declared.elsewhere.as_ref()) {
        elsewhere.hide_from(&mut tape);
    }
    let (Target::Http(endpoint), Some(challenge), true) =
        (&*target, handshake::login_challenge(&tape), connection.login)
    else {
        return tape;
    };
    let client = client_of(connection.client_id.clone(), connection.callback_port);
    match doorman_login::log_in(endpoint, challenge, &client).await.and_then(|login| login.added_to(endpoint)) {
        Ok(endpoint) => {
            *target = Target::Http(endpoint);
            handshake::collect(target, time_limit).await
        }
        Err(error) => tape.failed("the login failed".into(), Some(format!("{error:#}"))),
    }
}
