//! What is being vetted, and what it says of itself.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use doorman_api::{Level, Report, Summary};
use doorman_audit::{folder, handshake, saved};
use doorman_grade::Grade;
use doorman_harness::front_matter;
use doorman_mcp::{Endpoint, Target, network, network::read_limited};
use doorman_process::Refusal;
use doorman_rules::{Judged, judge};
use doorman_safety::{Package, ServerUrl, address::CODE_HOSTS, text::shorten};
use doorman_skill::SKILL_FILE;
use doorman_tape::catalog::{Catalog, FILE_INSTRUCTIONS};
use serde::Serialize;

const CLONE_TIME: Duration = Duration::from_secs(300);
const MAX_FILE_BYTES: usize = 4 << 20;
const DESCRIPTION_BYTES: usize = 1500;

#[derive(Clone, Copy, Default, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    McpServer,
    Package,
    Skill,
    Repo,
}

/// What the report on a skill or a repository says.
pub struct Scanned {
    pub files: usize,
    /// Each hostile or suspect finding, by file and rule.
    pub flagged: Vec<(Level, String)>,
    pub unread_code: usize,
    pub grade: Grade,
    pub description: String,
}

impl Kind {
    pub fn of(candidate: &str) -> anyhow::Result<Self> {
        let (path, url) = (Path::new(candidate), network::parse_http_url(candidate).ok());
        Ok(match url {
            _ if Package::is_meant_by(candidate) => Self::Package,
            _ if candidate.to_lowercase().ends_with(".md") || path.join("SKILL.md").is_file() => Self::Skill,
            _ if candidate.ends_with(".git") || path.is_dir() => Self::Repo,
            Some(url) if url.host_str().is_some_and(|host| CODE_HOSTS.contains(&host)) => Self::Repo,
            Some(_) => Self::McpServer,
            None => {
                return Err(Refusal::usage(
                    "a candidate is a server's URL, npm:NAME, pip:NAME, a skill's file or folder, or a repository's folder or URL",
                ));
            }
        })
    }
}

/// Its own name, description and tools, without any flagged text. Only its URL, if it cannot be read.
pub async fn describe_server(url: &ServerUrl) -> String {
    let target = Target::Http(Endpoint::anonymous(url.clone().into_url(), doorman_mcp::Reach::Named));
    let judged = judge(&handshake::collect(&target, handshake::DEFAULT_TIMEOUT).await);
    judged.report.map(|report| describe(&report.summary)).unwrap_or_default()
}

pub fn describe(summary: &Summary) -> String {
    let about = [&summary.server_name, &summary.description].map(|text| text.as_deref().unwrap_or_default()).join(": ");
    shorten(&format!("{about} Tools: {}", summary.tool_names.join(", ")), DESCRIPTION_BYTES).into()
}

/// Nothing in it is run.
pub async fn scan(candidate: &str, kind: Kind) -> anyhow::Result<Scanned> {
    let folder = tempfile::tempdir()?;
    let root =
        if Path::new(candidate).exists() { candidate.into() } else { fetch(candidate, kind, folder.path()).await? };
    let tape = if root.is_dir() {
        folder::tape_of(candidate, &root).map_err(anyhow::Error::msg)?
    } else {
        saved::tape_of(candidate)
    };
    let Judged { report, catalog, .. } = judge(&tape);
    let report = report?;
    let flagged = report.findings.iter().filter(|finding| finding.level <= Level::Suspect).map(|finding| {
        let file = finding.item.as_deref().unwrap_or(SKILL_FILE);
        (finding.level, format!("{} `{}` in {file}", finding.level, finding.rule))
    });
    Ok(Scanned {
        files: tape.turns.iter().filter(|turn| turn.text.is_some()).count(),
        flagged: flagged.collect(),
        unread_code: report.findings.iter().filter(|finding| finding.rule == "unread-code").count(),
        description: describe_files(&catalog, &report),
        grade: report.summary.grade,
    })
}

/// What its skills and agents say they are for, then its README. No file with flagged text is quoted.
fn describe_files(catalog: &Catalog, report: &Report) -> String {
    let flagged: HashSet<_> = report
        .findings
        .iter()
        .filter(|finding| finding.level <= Level::Suspect)
        .map(|finding| finding.item.as_deref().unwrap_or(SKILL_FILE))
        .collect();
    let listed = catalog.files().iter().filter_map(|file| file["name"].as_str().zip(file[FILE_INSTRUCTIONS].as_str()));
    let (mut description, mut readme) = (String::new(), None);
    for (name, text) in catalog.document().map(|text| (SKILL_FILE, text)).into_iter().chain(listed) {
        match front_matter::parse(text) {
            _ if flagged.contains(&*shorten(name, 128)) => {}
            Some(fields) => {
                let [name, about] = ["name", "description"].map(|key| fields[key].as_str().unwrap_or_default());
                description += &format!("{name}: {about}\n");
            }
            None if name == SKILL_FILE || name.eq_ignore_ascii_case("readme.md") => readme = readme.or(Some(text)),
            None => {}
        }
    }
    shorten(&(description + readme.unwrap_or_default()), DESCRIPTION_BYTES).into()
}

async fn fetch(candidate: &str, kind: Kind, folder: &Path) -> anyhow::Result<PathBuf> {
    let url = network::parse_http_url(candidate).ok().context("there is no such file or folder")?;
    if kind == Kind::Skill {
        let response = network::client_for(&url)
            .timeout(handshake::DEFAULT_TIMEOUT)
            .build()?
            .get(url)
            .send()
            .await?
            .error_for_status()?;
        std::fs::write(folder.join("SKILL.md"), read_limited(response, MAX_FILE_BYTES).await?)?;
        return Ok(folder.into());
    }
    let mut git = std::process::Command::new("git");
    git.args(["clone", "--quiet", "--depth=1", "--", url.as_str()]).arg(folder).env("GIT_TERMINAL_PROMPT", "0");
    let ended = doorman_process::execute(git, CLONE_TIME).await;
    ensure!(!ended.timed_out, "git did not clone it within {} s", CLONE_TIME.as_secs());
    ensure!(ended.exit_code == 0, "git could not clone it: {}", shorten(ended.output.trim(), 300));
    Ok(folder.into())
}
