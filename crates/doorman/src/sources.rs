//! Turns what the user named into tapes.

use std::{collections::HashSet, path::Path, time::Duration};

use doorman_audit::{handshake, output::TAPE_FILE, saved};
use doorman_harness::{Inventory, Launch, Machine};
use doorman_mcp::{
    Endpoint, Target, login,
    network::{Reach, parse_http_url},
};
use doorman_process::{Command, Refusal};
use doorman_tape::{Header, MAX_TAPE_BYTES, Probe, Step, Tape, Transport, Turn};

use crate::{
    arguments::Connection,
    connection::{header, headers, variables},
    naming,
};

pub enum Source {
    Live(Target),
    /// A path, or `-`.
    File(String),
}

impl Source {
    pub fn parse_all(names: &[String], command: &[String], connection: &Connection) -> anyhow::Result<Vec<Self>> {
        let headers = headers(connection)?;
        let (mut sources, mut origins) = (Vec::new(), HashSet::new());
        for name in names {
            sources.push(if name.contains("://") {
                let url = parse_http_url(name).map_err(Refusal::usage)?;
                origins.insert(url.origin());
                Self::Live(Target::Http(Endpoint { url, headers: headers.clone(), reach: Reach::Named }))
            } else if let Some(mut target) = configured(name)? {
                match &mut target {
                    Target::Http(endpoint) => {
                        origins.insert(endpoint.url.origin());
                        endpoint.headers.extend(headers.clone());
                    }
                    Target::Stdio(command) => command.env.extend(variables(&connection.env)?),
                }
                Self::Live(target)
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
        if !command.is_empty() {
            let env = variables(&connection.env)?;
            sources.push(Self::Live(Target::Stdio(Command { words: command.to_vec(), env, folder: None })));
        }
        Ok(sources)
    }

    /// A file's size in bytes. A server may keep us waiting, so it counts as larger than any.
    pub fn size(&self) -> u64 {
        match self {
            Self::Live(_) => u64::MAX,
            Self::File(name) => std::fs::metadata(name).map_or(0, |file| file.len()),
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Live(target) => target.label(),
            Self::File(name) => name.clone(),
        }
    }
}

/// A file of that name comes first.
fn configured(name: &str) -> anyhow::Result<Option<Target>> {
    let Some(machine) = Machine::at(".".as_ref()).ok().filter(|_| name != "-" && !Path::new(name).exists()) else {
        return Ok(None);
    };
    let inventory = Inventory::read(&machine);
    naming::find(&inventory, &machine, name, None)?.map(|server| target_of(&server.inner, &machine)).transpose()
}

/// A configured server as the runner reaches it.
pub fn target_of(launch: &Launch, machine: &Machine) -> anyhow::Result<Target> {
    let Some(url) = launch.url() else {
        let folder = Some(machine.root.join(launch.folder.as_deref().unwrap_or_default()));
        return Ok(Target::Stdio(Command {
            words: launch.words.clone(),
            env: launch.env.clone().into_iter().collect(),
            folder,
        }));
    };
    let headers = launch.headers.iter().map(|(name, value)| header(name, value)).collect::<Option<_>>();
    let headers = headers.ok_or_else(|| Refusal::usage("one of the server's headers cannot be sent over HTTP"))?;
    Ok(Target::Http(Endpoint { url: parse_http_url(url).map_err(Refusal::usage)?, headers, reach: Reach::Named }))
}

/// After a login, the target has its token.
pub async fn tape_of_server(target: &mut Target, connection: &Connection) -> Tape {
    let time_limit = Duration::from_secs(connection.timeout);
    let tape = handshake::collect(target, time_limit).await;
    let (Target::Http(endpoint), Some(challenge), true) =
        (&*target, handshake::login_challenge(&tape), connection.login)
    else {
        return tape;
    };
    let client = login::Client {
        id: connection.client_id.clone(),
        secret: std::env::var("DOORMAN_CLIENT_SECRET").ok(),
        callback_port: connection.callback_port.unwrap_or(0),
    };
    match login::log_in(endpoint, challenge, &client).await {
        Ok(endpoint) => {
            *target = Target::Http(endpoint);
            handshake::collect(target, time_limit).await
        }
        Err(error) => failed(tape, "the login failed".into(), Some(format!("{error:#}"))),
    }
}

/// A file that cannot be read gives a tape that says so, and is reported like any other target.
pub fn tape_of_file(name: &str) -> Tape {
    let path = Path::new(name);
    let tape = if path.join(TAPE_FILE).is_file() {
        recorded_tape(&path.join(TAPE_FILE)).map(|mut tape| {
            // Only the catalog is taken. Waivers and probes are the present user's to ask for.
            tape.turns.retain(|turn| turn.probe == Probe::Handshake);
            tape.header = Header {
                target: name.into(),
                waivers: Vec::new(),
                model: None,
                needed_for: None,
                allowed_tools: Vec::new(),
                ..tape.header
            };
            tape
        })
    } else if name != "-" && !path.exists() {
        Err("there is no such file or configured server. A URL starts with https://, and a command comes after --"
            .into())
    } else {
        saved::read_tape(name)
    };
    tape.unwrap_or_else(|reason| failed(Tape::new(name.into(), Transport::SavedCatalog), reason, None))
}

fn recorded_tape(path: &Path) -> Result<Tape, String> {
    let bytes = saved::read_bytes(path, MAX_TAPE_BYTES).map_err(|error| format!("cannot read {TAPE_FILE}: {error}"))?;
    Tape::parse(&String::from_utf8_lossy(&bytes)).map_err(|error| error.to_string())
}

fn failed(mut tape: Tape, reason: String, detail: Option<String>) -> Tape {
    tape.turns.pop_if(|turn| turn.step == Step::End);
    tape.turns.push(Turn { fault: Some(reason), text: detail, ..Turn::new(Step::End) });
    tape
}
