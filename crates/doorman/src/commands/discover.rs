use std::path::PathBuf;

use clap::Args;
use doorman_advisor::{
    directories::{CANDIDATES_FILE, Directory, Kind},
    sweep::Sweep,
};
use doorman_mcp::network::parse_http_url;
use doorman_process::Exit;
use url::Url;

use crate::{
    console::{print_json, print_line, warn},
    options::Api,
    progress,
};

#[derive(Args)]
pub struct Arguments {
    /// Only this directory [default: both]
    #[arg(long)]
    source: Option<Kind>,
    /// Stop after this many pages of each. The next run goes on from there
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    pages: u32,
    /// The candidates file, which `needs` reads [default: candidates/smithery.json in the project]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Do not ask the service which candidates it has graded
    #[arg(long)]
    no_feed: bool,
    /// The official registry, or another with its API
    #[arg(long, value_name = "URL", default_value = "https://registry.modelcontextprotocol.io", value_parser = parse_http_url)]
    registry_url: Url,
    /// Smithery's API. Its key is read from SMITHERY_API_KEY, and is not sent over plain HTTP
    #[arg(long, value_name = "URL", default_value = "https://api.smithery.ai", value_parser = parse_http_url)]
    smithery_url: Url,
    /// Print the totals as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    api: Api,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let path = arguments.out.map_or_else(
        || crate::options::project_at(".".as_ref()).map(|machine| machine.root.join(CANDIDATES_FILE)),
        Ok,
    )?;
    doorman_harness::require_no_link(&path)?;
    let (mut sweep, mut exit) = (Sweep::open(path)?, Exit::Fine);
    let key = std::env::var("SMITHERY_API_KEY")
        .ok()
        .filter(|key| !key.is_empty() && doorman_safety::address::is_secure(&arguments.smithery_url));
    let directories = [
        Directory::new(Kind::Registry, arguments.registry_url, None)?,
        Directory::new(Kind::Smithery, arguments.smithery_url, key)?,
    ];
    for directory in directories.iter().filter(|directory| arguments.source.is_none_or(|kind| kind == directory.kind)) {
        if let Some(error) = sweep.read(directory, arguments.pages, &progress::Spinner).await? {
            warn(format_args!("the {} directory could not be read to its end: {error:#}", directory.name()));
            exit = Exit::NotMeasured;
        }
    }
    if !arguments.no_feed
        && let Err(error) = progress::show("Reading the feed", sweep.mark_graded(&arguments.api.url)).await
    {
        warn(format_args!("it is not known which are graded already: {error}"));
    }
    sweep.save()?;
    if arguments.json { print_json(&sweep.totals()) } else { print_line(&sweep.summary()) }.map(|()| exit)
}
