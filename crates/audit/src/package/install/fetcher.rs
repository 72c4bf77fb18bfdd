//! Runs a package manager so that nothing which it fetches can run or send it elsewhere.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, anyhow};
use doorman_process::{
    Excess, Execution, Limits,
    confine::{Confinement, Walls},
    execute,
    sandbox::{Cell, Sandbox},
};
use doorman_safety::Registry;

use super::{fence::Fence, settings::Settings};
use crate::package::Trouble;

/// Inside the folder that is installed into, so that the limit on disk covers it.
pub const DOWNLOADS: &str = ".downloads";
pub const LIMITS: Limits =
    Limits { time: Duration::from_secs(300), memory_bytes: 3 << 30, tasks: 1024, disk_bytes: 2 << 30 };
const PROXY_VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
/// What a manager in a container needs of the user's environment to reach its registry.
const CONTAINER_SETTINGS: &str = "HTTP_PROXY HTTPS_PROXY NO_PROXY NPM_CONFIG_REGISTRY PIP_INDEX_URL NODE_EXTRA_CA_CERTS \
    SSL_CERT_FILE PIP_CERT REQUESTS_CA_BUNDLE GIT_SSL_CAINFO";
/// How npm, pip, uv and git say that the network or the registry failed.
const NETWORK_FAULTS: &str = "ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ECONNRESET|ECONNREFUSED|code E5|code E429|code E401|_CERT|\
    NewConnectionError|ProxyError|SSLError|timed out|Request failed after|Could not resolve|Failed to connect";

pub struct Fetcher<'a> {
    pub sandbox: &'a Sandbox,
    pub folder: PathBuf,
    pub fence: Fence,
}

impl<'a> Fetcher<'a> {
    pub async fn new(registry: Registry, sandbox: &'a Sandbox, folder: &Path) -> std::io::Result<Self> {
        std::fs::create_dir_all(folder.join(DOWNLOADS))?;
        let settings = Settings::of(registry);
        Ok(Self { sandbox, folder: folder.into(), fence: Fence::open(settings.addresses(), settings.proxy()).await? })
    }

    /// Asks one of the user's tools about itself. It may be a version manager's script, so it is not confined.
    pub async fn ask(&self, words: &[&str]) -> Option<String> {
        let ended = if self.sandbox.backend.is_container() {
            self.in_container(words).await.ok()?
        } else {
            let mut command = Command::new(words.first()?);
            command.args(&words[1..]).current_dir(&self.folder);
            execute(command, LIMITS.time).await
        };
        (ended.exit_code == 0).then(|| ended.output.lines().last().unwrap_or_default().to_owned())
    }

    /// The manager's output, if it succeeds. `failure` is the reason where the package is at fault.
    pub async fn fetch(&self, words: &[&str], failure: &str) -> Result<String, Trouble> {
        let ended =
            if self.sandbox.backend.is_container() { self.in_container(words).await? } else { self.here(words).await };
        let seen = self.fence.take_seen();
        if ended.exit_code == 0 {
            Ok(ended.output)
        } else if let Some(excess) = Excess::named_in(&ended.output) {
            Err(Trouble::its(format!("it does not install: {excess}"), ""))
        } else if seen.refusal
            || ["EALLOWGIT", "syscall spawn", "Function not implemented"].iter().any(|sign| ended.output.contains(sign))
        {
            Err(Trouble::its(
                "it depends on something that is not in the registry, which is never fetched",
                &ended.output,
            ))
        } else if seen.network_fault || ended.timed_out || is_a_network_fault(&ended.output) {
            Err(anyhow!(crate::package::last_words(&ended.output)).context("the registry could not be reached").into())
        } else {
            Err(Trouble::its(failure, &ended.output))
        }
    }

    /// With the user's own settings and logins.
    async fn here(&self, words: &[&str]) -> Execution {
        let confinement = Confinement {
            limits: LIMITS,
            writable: vec![self.folder.clone()],
            variables: None,
            walls: Walls::NoOtherProgram,
        };
        let line = confinement.around(&words.iter().map(|word| word.to_string()).collect::<Vec<_>>());
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]).current_dir(&self.folder).env("TMPDIR", self.folder.join(DOWNLOADS));
        for name in PROXY_VARIABLES {
            command.env(name, &self.fence.address).env(name.to_lowercase(), &self.fence.address);
        }
        // These win over the managers' own files.
        for name in ["npm_config_proxy", "npm_config_https_proxy", "PIP_PROXY"] {
            command.env_remove(name.to_uppercase()).env(name, &self.fence.address);
        }
        command.env_remove("NPM_CONFIG_NOPROXY");
        for name in ["NO_PROXY", "no_proxy", "npm_config_noproxy"] {
            command.env(name, "none.invalid");
        }
        execute(command, LIMITS.time * 2).await
    }

    async fn in_container(&self, words: &[&str]) -> anyhow::Result<Execution> {
        let words: Vec<_> = words.iter().map(|word| word.to_string()).collect();
        self.sandbox.run(&cell_with_registry(&self.folder)?, &words, LIMITS.time).await
    }

    pub fn read(&self, name: &str) -> anyhow::Result<String> {
        doorman_files::read(&self.folder.join(name))?.with_context(|| format!("the package manager wrote no {name}"))
    }
}

pub fn is_a_network_fault(output: &str) -> bool {
    NETWORK_FAULTS.split('|').any(|sign| output.contains(sign))
}

/// A cell with a network, and those of the user's settings that lead to a registry and hold no password.
pub fn cell_with_registry(workspace: &Path) -> anyhow::Result<Cell> {
    let mut cell = Cell { workspace: workspace.into(), has_network: true, ..Cell::default() };
    for name in CONTAINER_SETTINGS.split_whitespace().flat_map(|name| [name.to_string(), name.to_lowercase()]) {
        if let Some(value) = std::env::var(&name).ok().filter(|value| !value.contains('@')) {
            let is_file = Path::new(&value).is_file();
            let value = if is_file { cell.show(value.as_ref())?.to_string_lossy().into() } else { value };
            cell.env.push((name, value));
        }
    }
    Ok(cell)
}
