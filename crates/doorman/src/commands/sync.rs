use clap::Args;
use doorman_advisor::syncing;
use doorman_gate::Trust;
use doorman_harness::Machine;
use doorman_process::Exit;
use doorman_safety::text::printable;
use serde_json::json;

use crate::{
    console::{print_json, print_plain, warn},
    options::Api,
    progress,
};

#[derive(Args)]
pub struct Arguments {
    /// Make the changes that are shown
    #[arg(long)]
    write: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    api: Api,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let (machine, api) = (Machine::at(".".as_ref())?, &arguments.api.url);
    let (trust, mut exit, mut changes) = (Trust::read(&machine)?, Exit::Fine, Vec::new());
    let mut needs_review = false;
    for change in progress::show("Reading the feed", syncing::changes(&trust, &machine, api)).await? {
        let outcome = if arguments.write {
            progress::show("Fetching the tape", change.write(&machine, api)).await
        } else {
            Ok(())
        };
        let syncing::Change { action, subject, row, .. } = change;
        needs_review |= action == syncing::Action::Review;
        if let Err(error) = &outcome {
            warn(format_args!("{} is left as it was: {error:#}", subject.name));
            exit = Exit::NotMeasured;
        }
        changes.push(json!({"action": action, "name": subject.name, "url": row.server_url, "grade": row.graded(),
            "audit_id": row.audit_id, "powers": row.powers,
            "written": arguments.write && outcome.is_ok() && action != syncing::Action::Review}));
    }
    if arguments.json {
        return print_json(&json!({"changes": changes})).map(|()| exit);
    }
    let line = |change: &serde_json::Value| {
        ["action", "name", "url", "grade"].map(|key| printable(change[key].as_str().unwrap_or_default())).join("  ")
            + "\n"
    };
    let ending = match (changes.is_empty(), arguments.write) {
        (true, _) => "The service's grades change nothing.\n",
        (_, true) => "",
        (_, false) => "Nothing was written. To make these changes, add --write.\n",
    };
    let advice = if needs_review {
        "A server marked `review` runs commands, spends money or is a repository's command, so a person must allow it with `doorman allow`.\n"
    } else {
        ""
    };
    print_plain(&(changes.iter().map(line).collect::<String>() + advice + ending)).map(|()| exit)
}
