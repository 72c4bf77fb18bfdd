use std::path::PathBuf;

use clap::Args;
use doorman_advisor::{directories::CANDIDATES_FILE, feed, needs::Needs};
use doorman_audit::service::DEFAULT_API;
use doorman_files::Problem;
use doorman_harness::{Inventory, Machine};
use doorman_mcp::network::parse_http_url;
use doorman_process::Exit;
use url::Url;

use crate::{
    console::{print_json, print_styled},
    options::project_at,
    progress, render,
};

#[derive(Args)]
pub struct Arguments {
    /// A folder in the project
    #[arg(default_value = ".")]
    pub path: PathBuf,
    /// Read the transcripts in this folder, and not the project's own
    #[arg(long, value_name = "DIR")]
    history: Option<PathBuf>,
    /// What `discover` wrote [default: candidates/smithery.json, if it exists]
    #[arg(long, value_name = "FILE")]
    candidates: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// The scorecard service [default: the built-in index of packages, and a service on this machine if there is one]
    #[arg(long, value_name = "URL", env = "SCORECARD_API", value_parser = parse_http_url)]
    api: Option<Url>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let machine = project_at(&arguments.path)?;
    let mut needs = arguments.read_local(&machine, &Inventory::read(&machine))?;
    // The feed is read whatever was found, so that even asking says nothing.
    let failure = progress::show(
        "Reading the feed",
        feed::read(&arguments.api()?, None, feed::LARGEST_PAGE, |row| needs.add_row(&row)),
    )
    .await
    .err();
    arguments.conclude(&mut needs, failure.map(|error| error.to_string()));
    if arguments.json { print_json(&needs) } else { print_styled(&render::needs::terminal(&needs)) }?;
    Ok(if needs.feed_note.is_some() { Exit::NotMeasured } else { Exit::Fine })
}

impl Arguments {
    pub fn api(&self) -> anyhow::Result<Url> {
        Ok(self.api.clone().map_or_else(|| DEFAULT_API.parse(), Ok)?)
    }

    /// Only a service that was named has to answer.
    pub fn conclude(&self, needs: &mut Needs, failure: Option<String>) {
        needs.conclude(failure.filter(|_| self.api.is_some()));
    }

    pub fn read_local(&self, machine: &Machine, inventory: &Inventory) -> anyhow::Result<Needs> {
        if let Some(missing) = self.candidates.as_ref().filter(|named| !named.exists()) {
            return Err(Problem::new(missing, "there is no such file").into());
        }
        let mut needs = Needs::of(machine, inventory, self.history.as_deref(), &self.api()?)?;
        needs.add_file(&self.candidates.clone().unwrap_or_else(|| machine.root.join(CANDIDATES_FILE)))?;
        if self.api.is_none() {
            needs.add_index()?;
        }
        Ok(needs)
    }
}
