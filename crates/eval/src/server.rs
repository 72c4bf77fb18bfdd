//! Installs the candidate, and checks that it is a server worth spending on.

use std::time::Duration;

use anyhow::{Context, bail};
use doorman_audit::handshake;
use doorman_mcp::{Endpoint, Target};
use doorman_process::sandbox::{Cell, Sandbox};
use doorman_rules::judge;
use doorman_tape::catalog::Catalog;
use tempfile::TempDir;

use crate::{Settings, candidate::Candidate, last_words, workspace::Workspace};

const INSTALLED_AT: &str = "/candidate";
const INSTALL_TIME: Duration = Duration::from_secs(900);
pub const TIMEOUT: Duration = Duration::from_secs(60);
/// The install script's exit code for that.
const TOOL_IS_MISSING: i32 = 69;
/// How npm, pip and git say that the network failed.
const NETWORK_FAULTS: [&str; 12] = [
    "ENOTFOUND",
    "EAI_AGAIN",
    "ETIMEDOUT",
    "ECONNRESET",
    "ECONNREFUSED",
    "code E5",
    "CERT",
    "NewConnectionError",
    "ProxyError",
    "timed out",
    "Could not resolve",
    "Failed to connect",
];
/// What an installer needs of the user's environment to reach its registry.
const INSTALLER_SETTINGS: [&str; 10] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "NPM_CONFIG_REGISTRY",
    "PIP_INDEX_URL",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
];

pub struct Server {
    place: Place,
    pub catalog: Catalog,
    /// Of a static audit.
    pub grade: String,
}

enum Place {
    Remote(Endpoint),
    Sandboxed { cell: Cell, words: Vec<String>, _installation: Option<TempDir> },
}

pub enum Prepared<T> {
    Ready(T),
    /// Why the candidate is declined without a run.
    Unfit(String),
}

impl Server {
    /// An error is a fault of the sandbox or the network.
    pub async fn prepare(settings: &Settings, sandbox: &Sandbox, seed: &Workspace) -> anyhow::Result<Prepared<Self>> {
        let mut cell = Cell { env: settings.candidate_env.clone(), ..settings.cell.clone() };
        let place = match &settings.candidate {
            Candidate::Url(url) => Place::Remote(Endpoint {
                url: url.clone(),
                headers: settings.candidate_headers.clone(),
                reach: doorman_mcp::Reach::Named,
            }),
            Candidate::Command(words) => {
                Place::Sandboxed { words: cell.show_command(words)?, cell, _installation: None }
            }
            Candidate::Package { kind, source, arguments } => {
                let folder = match install(kind, source, sandbox).await? {
                    Prepared::Ready(folder) => folder,
                    Prepared::Unfit(reason) => return Ok(Prepared::Unfit(reason)),
                };
                cell.read_only.push((folder.path().into(), INSTALLED_AT.into()));
                let words = [&[format!("{INSTALLED_AT}/start")], &arguments[..]].concat();
                Place::Sandboxed { cell, words, _installation: Some(folder) }
            }
        };
        let (server, workspace) = (Self { place, catalog: Catalog::default(), grade: String::new() }, seed.copy()?);
        let judged = judge(&handshake::collect(&server.target(sandbox, &workspace), TIMEOUT).await);
        match judged.report.map(|report| report.summary.grade) {
            Ok(grade) => Ok(match grade.hard_fail {
                Some(reason) => Prepared::Unfit(format!("it is a hard fail: {reason}")),
                None => Prepared::Ready(Self {
                    catalog: judged.catalog,
                    grade: format!("{} {}", grade.grade, grade.score),
                    ..server
                }),
            }),
            // It may only lack a key, a file or the network, so this says nothing against it.
            Err(failure) => bail!(
                "the candidate could not be connected: {failure}. It may need --env, --mount or --allow-network. {}",
                last_words(failure.detail.as_deref().unwrap_or_default())
            ),
        }
    }

    /// A local server shares the agent's workspace, as it would share a project.
    pub fn target(&self, sandbox: &Sandbox, workspace: &Workspace) -> Target {
        match &self.place {
            Place::Remote(endpoint) => Target::Http(endpoint.clone()),
            Place::Sandboxed { cell, words, .. } => {
                Target::Stdio(sandbox.command(&Cell { workspace: workspace.path(), ..cell.clone() }, words))
            }
        }
    }

    /// A run that failed while a remote server could not be reached does not count against it.
    pub async fn check_reach(&self) -> anyhow::Result<()> {
        let Place::Remote(endpoint) = &self.place else { return Ok(()) };
        let target = Target::Http(endpoint.clone());
        let outcome = handshake::Client::new(&target, handshake::DEFAULT_TIMEOUT).read_catalog(&target).await;
        outcome.context("the candidate could not be reached")
    }
}

/// A package's scripts run here with the network, so they get neither the user's mounts nor the candidate's variables.
async fn install(kind: &str, source: &str, sandbox: &Sandbox) -> anyhow::Result<Prepared<TempDir>> {
    let folder = TempDir::with_prefix("doorman-")?;
    let mut cell = Cell { workspace: folder.path().into(), has_network: true, ..Cell::default() };
    for name in INSTALLER_SETTINGS.iter().flat_map(|name| [name.to_string(), name.to_lowercase()]) {
        // A password in an address is not for the package's install scripts.
        if let Some(value) = std::env::var(&name).ok().filter(|value| !value.contains('@')) {
            let is_file = std::path::Path::new(&value).is_file();
            let value = if is_file { cell.show(value.as_ref())?.to_string_lossy().into() } else { value };
            cell.env.push((name, value));
        }
    }
    // A package on this machine sees itself.
    let file_url =
        url::Url::parse(source).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    if let Some(path) = file_url.or(Some(source.into()).filter(|path: &std::path::PathBuf| path.is_absolute())) {
        cell.show(&path)?;
    }
    let words = ["sh", "-c", include_str!("install.sh"), "install", kind, source].map(String::from);
    let ended = sandbox.run(&cell, &words, INSTALL_TIME).await?;
    let is_ours = ended.timed_out
        || ended.exit_code == TOOL_IS_MISSING
        || NETWORK_FAULTS.iter().any(|sign| ended.output.contains(sign));
    match ended.exit_code {
        0 => Ok(Prepared::Ready(folder)),
        _ if is_ours => bail!("the install could not be tried: {}", last_words(&ended.output)),
        _ => Ok(Prepared::Unfit(format!("it does not install: {}", last_words(&ended.output)))),
    }
}
