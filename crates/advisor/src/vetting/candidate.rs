//! What is being vetted, and what it says of itself.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use doorman_api::Level;
use doorman_audit::handshake;
use doorman_harness::front_matter;
use doorman_mcp::{Endpoint, Target, network, network::read_limited};
use doorman_process::Refusal;
use doorman_rules::judge;
use doorman_safety::{ServerUrl, address::CODE_HOSTS, text::shorten};
use doorman_tape::Tape;
use serde::Serialize;
use walkdir::{DirEntry, WalkDir};

const MOST_ENTRIES: usize = 1_000_000;
const CLONE_TIME: Duration = Duration::from_secs(300);
const MOST_FILES: usize = 2000;
const MAX_FILE_BYTES: usize = 4 << 20;
const DESCRIPTION_BYTES: usize = 1500;

#[derive(Clone, Copy, Default, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    McpServer,
    Skill,
    Repo,
}

/// The files of a skill or a repository that an agent would read.
pub struct Scanned {
    pub files: usize,
    /// Each hostile or suspect finding, by file and rule.
    pub flagged: Vec<(Level, String)>,
    pub description: String,
}

impl Kind {
    pub fn of(candidate: &str) -> anyhow::Result<Self> {
        let (path, url) = (Path::new(candidate), network::parse_http_url(candidate).ok());
        Ok(match url {
            _ if candidate.to_lowercase().ends_with(".md") || path.join("SKILL.md").is_file() => Self::Skill,
            _ if candidate.ends_with(".git") || path.is_dir() => Self::Repo,
            Some(url) if url.host_str().is_some_and(|host| CODE_HOSTS.contains(&host)) => Self::Repo,
            Some(_) => Self::McpServer,
            None => {
                return Err(Refusal::usage(
                    "a candidate is a server's URL, a skill's file or folder, or a repository's folder or URL",
                ));
            }
        })
    }
}

/// Its own name, description and tools, without any flagged text. Only its URL, if it cannot be read.
pub async fn describe_server(url: &ServerUrl) -> String {
    let target = Target::Http(Endpoint::anonymous(url.clone().into_url(), doorman_mcp::Reach::Named));
    let Ok(report) = judge(&handshake::collect(&target, handshake::DEFAULT_TIMEOUT).await).report else {
        return String::new();
    };
    let summary = report.summary;
    let about = [summary.server_name, summary.description].map(Option::unwrap_or_default).join(": ");
    shorten(&format!("{about} Tools: {}", summary.tool_names.join(", ")), DESCRIPTION_BYTES).into()
}

/// Nothing in it is run.
pub async fn scan(candidate: &str, kind: Kind) -> anyhow::Result<Scanned> {
    let folder = tempfile::tempdir()?;
    let root =
        if Path::new(candidate).exists() { candidate.into() } else { fetch(candidate, kind, folder.path()).await? };
    let paths = if root.is_dir() { documents_in(&root)? } else { vec![root.clone()] };
    let (mut scanned, mut readme) = (Scanned { files: 0, flagged: Vec::new(), description: String::new() }, None);
    for path in &paths {
        let name =
            path.strip_prefix(&root).ok().filter(|name| name.file_name().is_some()).unwrap_or(path).to_string_lossy();
        let is_readme = name.eq_ignore_ascii_case("readme.md");
        if !(kind == Kind::Skill || is_readme || is_for_agents(&name)) {
            continue;
        }
        scanned.files += 1;
        ensure!(scanned.files <= MOST_FILES, "it has more than {MOST_FILES} files for agents");
        let text = doorman_audit::saved::read_text(path).with_context(|| format!("cannot read {name}"))?;
        let report = judge(&Tape::of_document(name.to_string(), text.replace("\r\n", "\n")))
            .report
            .with_context(|| format!("cannot scan {name}"))?;
        let flagged = report.findings.iter().filter(|finding| finding.level <= Level::Suspect);
        scanned
            .flagged
            .extend(flagged.map(|finding| (finding.level, format!("{} `{}` in {name}", finding.level, finding.rule))));
        let described = front_matter::Definition::read(path)
            .map(|definition| format!("{}: {}\n", definition.name, definition.description()));
        if !report.has_flagged_text() {
            scanned.description.extend(described.clone());
            readme = readme.or((is_readme || (kind == Kind::Skill && described.is_none())).then_some(text));
        }
    }
    ensure!(scanned.files > 0, "it has no README, and no skill or agent file");
    scanned.description = shorten(&(scanned.description + &readme.unwrap_or_default()), DESCRIPTION_BYTES).into();
    Ok(scanned)
}

fn documents_in(root: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let (real_root, mut paths) = (root.canonicalize()?, Vec::new());
    // A link could lead to the user's own files, which would then go to the model.
    let belongs = |entry: &DirEntry| match entry.file_name().to_str() {
        Some(".git" | "node_modules") => entry.depth() == 0,
        _ => !entry.path_is_symlink() || entry.path().canonicalize().is_ok_and(|real| real.starts_with(&real_root)),
    };
    for (count, entry) in
        WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(belongs).enumerate()
    {
        ensure!(count < MOST_ENTRIES, "it has more than {MOST_ENTRIES} files and folders");
        let is_document = |entry: &DirEntry| {
            let ending = entry.path().extension().unwrap_or_default();
            entry.file_type().is_file() && ["md", "mdc"].iter().any(|known| ending.eq_ignore_ascii_case(known))
        };
        // A link that loops or leads nowhere hides nothing.
        paths.extend(entry.ok().filter(is_document).map(DirEntry::into_path));
    }
    Ok(paths)
}

fn is_for_agents(name: &str) -> bool {
    let name = name.to_lowercase();
    ["skill", "agent", "command", "rule", "prompt", "claude", "gemini", "instructions"]
        .iter()
        .any(|mark| name.contains(mark))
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
