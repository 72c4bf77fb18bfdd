//! `refresh` asks the service and writes a digest. `consume` prints it once, and never waits on the network.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use doorman_advisor::{
    digest, watching,
    watching::{State, Watch},
};
use doorman_gate::Trust;
use doorman_harness::Inventory;
use doorman_process::{Exit, Refusal};
use serde_json::json;

use crate::{
    console::{print_json, print_plain},
    options::{Feed, project_at},
    render,
};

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
    let file = watching::state_file(&machine, "notify", &feed.api.url);
    let mut watch = Watch::new(Trust::read(&machine).ok().as_ref(), &Inventory::read(&machine), State::read(&file)?);
    let last_run = watch.state.updated;
    watch.read(&feed.api.url, feed.limit, |_| ()).await.map_err(Refusal::not_measured)?;
    // On the first run everything would be news.
    let news = render::watch::digest(&watch, last_run.is_some());
    let is_first = digest::add(&news, &mut watch, &file, last_run)?;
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
    digest::take(&named.unwrap_or_else(|| folder.join(digest::FILE)), &folder, print_plain)
}
