use std::path::PathBuf;

use clap::Args;
use doorman_advisor::{
    watching,
    watching::{Sorted, State, Watch},
};
use doorman_gate::Trust;
use doorman_harness::Inventory;
use doorman_process::{Exit, Refusal};
use serde_json::{Value, json};

use crate::{
    console::{print_json, print_styled, warn},
    options::{Feed, project_at},
    progress, render,
};

#[derive(Args)]
pub struct Arguments {
    /// A folder in the project
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Start from this cursor, time or date, and leave the stored cursor alone
    #[arg(long, conflicts_with = "all")]
    since: Option<String>,
    /// Start from the beginning, and leave the stored cursor alone
    #[arg(long)]
    all: bool,
    /// Keep the cursor in this file
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Leave the stored cursor alone
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    feed: Feed,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let (machine, api) = (project_at(&arguments.path)?, &arguments.feed.api.url);
    let file = arguments.state.unwrap_or_else(|| watching::state_file(&machine, "watch", api));
    machine.require_no_link(&file)?;
    let (mut state, is_one_off) = (State::read(&file)?, arguments.all || arguments.since.is_some());
    if is_one_off {
        state.since = arguments.since;
    }
    let trust = Trust::read(&machine).inspect_err(|problem| warn(problem)).ok();
    let (since_used, mut watch) = (state.since.clone(), Watch::new(trust.as_ref(), &Inventory::read(&machine), state));
    progress::show("Reading the feed", watch.read(api, arguments.feed.limit, |_| ()))
        .await
        .map_err(Refusal::not_measured)?;
    if arguments.json {
        let counts: Value =
            Sorted::VERDICTS.map(|verdict| (verdict, watch.with_verdict(verdict).count())).into_iter().collect();
        print_json(&json!({
            "api": doorman_safety::secrets::mask_url(api),
            "since_used": since_used,
            "next_since": watch.state.since,
            "inventory": {"servers_with_a_url": watch.installed_count()},
            "counts": counts,
            "alarms": watch.alarms().count(),
            "candidates": watch.rows,
        }))?;
    } else {
        print_styled(&render::watch::terminal(&watch))?;
    }
    // The cursor moves only once the rows have been shown.
    if !is_one_off && !arguments.dry_run {
        watch.state.write(&file)?;
    }
    Ok(if watch.alarms().next().is_some() { Exit::No } else { Exit::Fine })
}
