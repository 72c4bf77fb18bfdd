//! `refresh` asks the service and writes a digest. `consume` prints it once, and never waits on the network.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use doorman_files as files;
use doorman_harness::Inventory;
use doorman_process::{Exit, Refusal};
use doorman_safety::text::printable;
use serde_json::json;

use super::watch::Feed;
use crate::{
    print_json, print_plain, project_at, render, watching,
    watching::{State, Watch},
};

const DIGEST: &str = "notify.md";
const MOST_LINES: usize = 20;

#[derive(Subcommand)]
pub enum Command {
    /// Read the feed, and add what is new to the digest
    Refresh {
        #[command(flatten)]
        project: Project,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        feed: Feed,
    },
    /// Print the digest, if there is one, and delete it
    Consume {
        #[command(flatten)]
        project: Project,
        /// Take this file for the digest
        #[arg(long, value_name = "FILE")]
        digest: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Project {
    /// A folder in the project
    #[arg(long, value_name = "DIR", env = "CLAUDE_PROJECT_DIR", default_value = ".")]
    root: PathBuf,
}

pub async fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Refresh { project, json, feed } => refresh(&project, &feed, json).await?,
        // A start-up hook must never be in the way.
        Command::Consume { project, digest } => drop(consume(&project, digest)),
    }
    Ok(Exit::Fine)
}

async fn refresh(project: &Project, feed: &Feed, json: bool) -> anyhow::Result<()> {
    let machine = project_at(&project.root)?;
    let (folder, file) = (watching::folder(&machine), watching::state_file(&machine, "notify", &feed.api.url));
    let mut watch = Watch::new(&machine, &Inventory::read(&machine), State::read(&file)?);
    let last_run = watch.state.updated;
    watch.read(&feed.api.url, feed.limit, |_| ()).await.map_err(Refusal::not_measured)?;
    // On the first run everything would be news.
    let news = render::watch::digest(&watch, last_run.is_some());
    // The lock is not held over the network, since `consume` waits for it. Of two runs at once, the first counts.
    let _lock = files::lock(&folder)?;
    let is_first = State::read(&file)?.updated == last_run;
    if is_first && !news.is_empty() {
        let unread = files::read(&folder.join(DIGEST))?.unwrap_or_default();
        let mut lines: Vec<_> = news.lines().chain(unread.lines()).collect();
        lines.sort_by_key(|line| !line.starts_with("Doorman alarm"));
        files::replace(&folder.join(DIGEST), &(lines[..lines.len().min(MOST_LINES)].join("\n") + "\n"))?;
    }
    if is_first {
        watch.state.write(&file)?;
    }
    if json {
        print_json(
            &json!({"rows": watch.rows.len(), "alarms": watch.alarms().count(), "written": is_first && !news.is_empty()}),
        )
    } else {
        Ok(())
    }
}

fn consume(project: &Project, named: Option<PathBuf>) -> anyhow::Result<()> {
    let folder = watching::folder(&project_at(&project.root)?);
    let Some(path) = Some(named.unwrap_or_else(|| folder.join(DIGEST))).filter(|path| path.exists()) else {
        return Ok(());
    };
    let _lock = files::lock(&folder)?;
    let digest = files::read(&path)?.unwrap_or_default();
    print_plain(&digest.lines().take(MOST_LINES).map(|line| format!("{}\n", printable(line))).collect::<String>())?;
    Ok(std::fs::remove_file(path)?)
}
