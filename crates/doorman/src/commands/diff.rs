use clap::Args;
use doorman_process::{Exit, Refusal};
use doorman_rules::read_catalog;
use doorman_safety::text::printable_json;
use doorman_tape::{catalog::Catalog, diff, fingerprint};
use serde_json::json;

use crate::{
    connection::Connection,
    console::{print_plain, print_styled},
    progress, render, sources,
    sources::Source,
};

#[derive(Args)]
pub struct Arguments {
    /// A URL, a saved catalog, a folder written by `report --out`, or - for stdin
    before: String,
    /// The same
    after: String,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let sources =
        Source::parse_all(&[arguments.before.clone(), arguments.after.clone()], &[], &arguments.connection).await?;
    let (before, after) = (catalog(&sources[0], &arguments).await?, catalog(&sources[1], &arguments).await?);
    let changes = diff::between(&before, &after);
    if arguments.json {
        let (before, after) = (fingerprint::of_catalog(&before), fingerprint::of_catalog(&after));
        print_plain(&printable_json(format!("{}\n", json!({"before": before, "after": after, "changes": changes}))))?;
    } else {
        print_styled(&render::changes::terminal(&changes))?;
    }
    Ok(if changes.is_empty() { Exit::Fine } else { Exit::No })
}

async fn catalog(source: &Source, arguments: &Arguments) -> anyhow::Result<Catalog> {
    let tape = match source {
        Source::Live(target) => {
            progress::show(
                &format!("Reading {}", target.label()),
                sources::tape_of_server(&mut target.clone(), &arguments.connection),
            )
            .await
        }
        Source::Refused { name, reason } => doorman_audit::saved::refused(name, reason),
        Source::File(name) => {
            let name = name.clone();
            tokio::task::spawn_blocking(move || doorman_audit::saved::tape_of(&name)).await?
        }
    };
    read_catalog(&tape).map_err(|failure| Refusal::not_measured(format!("{}: {failure}", source.label())))
}
