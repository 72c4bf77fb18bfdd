use doorman_process::{Exit, Refusal};
use doorman_rules::read_catalog;
use doorman_safety::text::printable_json;
use doorman_tape::{catalog::Catalog, diff, fingerprint};
use serde_json::json;

use crate::{arguments, print_plain, print_styled, progress, render, sources, sources::Source};

pub async fn run(arguments: arguments::Diff) -> anyhow::Result<Exit> {
    let sources = Source::parse_all(&[arguments.before.clone(), arguments.after.clone()], &[], &arguments.connection)?;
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

async fn catalog(source: &Source, arguments: &arguments::Diff) -> anyhow::Result<Catalog> {
    let tape = match source {
        Source::Live(target) => {
            progress::show(
                &format!("Reading {}", target.label()),
                sources::tape_of_server(&mut target.clone(), &arguments.connection),
            )
            .await
        }
        Source::File(name) => {
            let name = name.clone();
            tokio::task::spawn_blocking(move || sources::tape_of_file(&name)).await?
        }
    };
    read_catalog(&tape).map_err(|failure| Refusal::not_measured(format!("{}: {failure}", source.label())))
}
