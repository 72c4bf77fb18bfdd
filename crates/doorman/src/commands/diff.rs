use std::time::Duration;

use clap::Args;
use doorman_process::{Exit, Refusal};
use doorman_rules::read_catalog;
use doorman_safety::text::printable_json;
use doorman_tape::{Header, catalog::Catalog, diff, fingerprint};
use serde_json::json;

use crate::{
    connection::Connection,
    console::{print_plain, print_styled},
    progress, render, sources,
    sources::Source,
};

#[derive(Args)]
pub struct Arguments {
    /// A URL, npm:NAME@VERSION, pip:NAME==VERSION, a saved catalog, a folder written by `report --out`, or - for stdin
    before: String,
    /// The same
    after: String,
    /// Arguments for the packages
    #[arg(last = true, value_name = "ARGUMENT")]
    package_arguments: Vec<String>,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let names = [arguments.before.clone(), arguments.after.clone()];
    let sources = Source::parse_all(&names, &arguments.package_arguments, &arguments.connection).await?;
    let [before, after] = &sources[..] else { return Err(Refusal::usage("only a package takes arguments after --")) };
    let ((old_header, before), (new_header, after)) = (read(before, &arguments).await?, read(after, &arguments).await?);
    let facts =
        old_header.package.as_deref().zip(new_header.package.as_deref()).map(|(old, new)| [old.facts(), new.facts()]);
    let mut changes = diff::between(&before, &after);
    if let Some([old, new]) = &facts {
        changes.extend(diff::of_package(&new_header.target, old, new));
    }
    if arguments.json {
        let (before, after) = (fingerprint::of_catalog(&before), fingerprint::of_catalog(&after));
        print_plain(&printable_json(format!("{}\n", json!({"before": before, "after": after, "changes": changes}))))?;
    } else {
        print_styled(&render::changes::terminal(&changes))?;
    }
    Ok(if changes.is_empty() { Exit::Fine } else { Exit::No })
}

async fn read(source: &Source, arguments: &Arguments) -> anyhow::Result<(Header, Catalog)> {
    let (step, connection) = (format!("Reading {}", source.label()), &arguments.connection);
    let tape = match source {
        Source::Live(target, declared) => {
            progress::show(&step, sources::tape_of_server(&mut target.clone(), declared.as_ref(), connection)).await
        }
        Source::Package(package, hints) => {
            let time_limit = Duration::from_secs(connection.timeout);
            progress::show(&step, connection.packages.sandboxed().collect(package, hints, time_limit)).await.0
        }
        Source::Refused { name, reason } => doorman_audit::saved::refused(name, reason),
        Source::File(name) => {
            let name = name.clone();
            tokio::task::spawn_blocking(move || doorman_audit::saved::tape_of(&name)).await?
        }
    };
    let catalog =
        read_catalog(&tape).map_err(|failure| Refusal::not_measured(format!("{}: {failure}", source.label())))?;
    Ok((tape.header, catalog))
}
