//! Installs the candidate, and checks that it is a server worth spending on.

use std::time::Duration;

use anyhow::{Context, bail};
use doorman_audit::{
    handshake,
    package::{self, Hints, Launch, Packages, Trouble},
};
use doorman_mcp::{Endpoint, Target};
use doorman_process::sandbox::{Cell, Sandbox};
use doorman_rules::judge;
use doorman_tape::{Failure, catalog::Catalog};
use tempfile::TempDir;

use crate::{Settings, candidate::Candidate, last_words, workspace::Workspace};

const INSTALLED_AT: &str = "/candidate";
const INSTALL_TIME: Duration = Duration::from_secs(900);
pub const TIMEOUT: Duration = Duration::from_secs(60);
/// The install script's exit code for that.
const TOOL_IS_MISSING: i32 = 69;

pub struct Server {
    place: Place,
    pub catalog: Catalog,
    /// Of a static audit.
    pub grade: String,
}

enum Place {
    Remote(Endpoint),
    Sandboxed { cell: Cell, words: Vec<String>, _installation: Option<(Option<Box<Launch>>, TempDir)> },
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
        let mut tape = None;
        let place = match &settings.candidate {
            Candidate::Url(url) => Place::Remote(Endpoint {
                url: url.clone(),
                headers: settings.candidate_headers.clone(),
                reach: doorman_mcp::Reach::Named,
            }),
            Candidate::Command(words) => {
                Place::Sandboxed { words: cell.show_command(words)?, cell, _installation: None }
            }
            Candidate::Package { package, arguments } => {
                let folder = TempDir::with_prefix("doorman-")?;
                let hints = Hints { arguments: arguments.clone(), variables: cell.env.clone(), ..Hints::default() };
                let packages = Packages::kept_in(folder.path(), sandbox)?;
                let audited = match packages.audit(package, &hints, &cell, TIMEOUT).await {
                    Ok(audited) => audited,
                    Err(Trouble::Its(failure)) => return Ok(Prepared::Unfit(described(&failure))),
                    Err(Trouble::Ours(error)) => return Err(error.context("the install could not be tried")),
                };
                tape = Some(audited.tape);
                let (cell, words) =
                    audited.launch.as_ref().map(|it| (it.cell.clone(), it.words.clone())).unwrap_or_default();
                Place::Sandboxed { cell, words, _installation: Some((audited.launch.map(Box::new), folder)) }
            }
            Candidate::Repository { source, arguments } => {
                let folder = match build(source, sandbox).await? {
                    Prepared::Ready(folder) => folder,
                    Prepared::Unfit(reason) => return Ok(Prepared::Unfit(reason)),
                };
                cell.read_only.push((folder.path().into(), INSTALLED_AT.into()));
                let words = [&[format!("{INSTALLED_AT}/start")], &arguments[..]].concat();
                Place::Sandboxed { cell, words, _installation: Some((None, folder)) }
            }
        };
        let (server, workspace) = (Self { place, catalog: Catalog::default(), grade: String::new() }, seed.copy()?);
        let judged = judge(&match tape {
            Some(tape) => tape,
            None => handshake::collect(&server.target(sandbox, &workspace), TIMEOUT).await,
        });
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

fn described(failure: &Failure) -> String {
    format!("{failure}. {}", last_words(failure.detail.as_deref().unwrap_or_default()))
}

/// A repository's build runs here with the network, so it gets neither the user's mounts nor the candidate's variables.
async fn build(source: &str, sandbox: &Sandbox) -> anyhow::Result<Prepared<TempDir>> {
    let folder = TempDir::with_prefix("doorman-")?;
    let mut cell = package::cell_with_registry(folder.path())?;
    // A repository on this machine sees itself.
    let file_url =
        url::Url::parse(source).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
    if let Some(path) = file_url.or(Some(source.into()).filter(|path: &std::path::PathBuf| path.is_absolute())) {
        cell.show(&path)?;
    }
    let words = ["sh", "-c", include_str!("install.sh"), "install", source].map(String::from);
    let ended = sandbox.run(&cell, &words, INSTALL_TIME).await?;
    let is_ours = ended.timed_out || ended.exit_code == TOOL_IS_MISSING || package::is_a_network_fault(&ended.output);
    match ended.exit_code {
        0 => Ok(Prepared::Ready(folder)),
        _ if is_ours => bail!("the install could not be tried: {}", last_words(&ended.output)),
        _ => Ok(Prepared::Unfit(format!("it does not install: {}", last_words(&ended.output)))),
    }
}
