use std::path::PathBuf;

use clap::Args;
use doorman_advisor::{
    feed,
    needs::Prospect,
    watching::{State, Watch},
};
use doorman_files as files;
use doorman_gate::Trust;
use doorman_harness::Inventory;
use doorman_inventory::posture::Posture;
use doorman_process::Exit;
use doorman_safety::text::{printable, printable_json};
use serde_json::json;

use super::needs;
use crate::{
    console::{print_plain, print_styled},
    options::project_at,
    progress, render,
    render::terminal::{BAD, BOLD},
};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    needs: needs::Arguments,
    /// Also write the page to this file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub async fn run(Arguments { needs: arguments, out }: Arguments) -> anyhow::Result<Exit> {
    let machine = project_at(&arguments.path)?;
    let inventory = Inventory::read(&machine);
    let (posture, mut needs) = (Posture::of(&machine, &inventory), arguments.read_local(&machine, &inventory)?);
    let mut watch = Watch::new(Trust::read(&machine).ok().as_ref(), &inventory, State::default());
    let failure =
        progress::show("Reading the feed", watch.read(&arguments.api()?, feed::LARGEST_PAGE, |row| needs.add_row(row)))
            .await
            .err()
            .map(|error| error.to_string());
    arguments.conclude(&mut needs, failure.clone());
    let threats: Vec<_> = watch.alarms().collect();
    let page = if arguments.json {
        let unmet = needs
            .needs
            .iter()
            .filter(|need| need.status == "UNMET")
            .flat_map(|need| need.candidates.iter().map(move |candidate| (need.id, candidate)));
        let worthy = unmet.filter(|(_, candidate)| candidate.verdict == Prospect::WorthMeasuring);
        let page = json!({
            "ok": posture.ok && failure.is_none() && threats.is_empty(),
            "root": machine.root,
            "timestamp": needs.generated_at,
            "recommendations": worthy.map(|(need, candidate)| json!({"need": need, "candidate": candidate})).collect::<Vec<_>>(),
            // Null says that nobody knows.
            "threats": Some(&threats).filter(|threats| failure.is_none() || !threats.is_empty()),
            "posture": posture,
            "needs": needs,
        });
        printable_json(format!("{page:#}\n"))
    } else {
        let (graded, installed) =
            (watch.rows.iter().filter(|sorted| sorted.installed_as.is_some()).count(), watch.installed_count());
        let summary = match &failure {
            Some(reason) => format!("{BAD}Could not measure{BAD:#}: {}", printable(reason)),
            None => format!(
                "{graded} of the {installed} installed servers with a URL or a package are in the feed, and {} raised an alarm.",
                threats.len()
            ),
        };
        let (alarms, doctor, needs) = (
            render::watch::alarms(&watch),
            render::doctor::terminal(&posture, &machine),
            render::needs::terminal(&needs),
        );
        format!(
            "{BOLD}# Grades{BOLD:#}\n\n{alarms}{summary}\n\n{BOLD}# Servers{BOLD:#}\n\n{doctor}\n{BOLD}# Needs{BOLD:#}\n\n{needs}"
        )
    };
    if let Some(path) = out {
        machine.require_no_link(&path)?;
        files::replace(&path, &anstream::adapter::strip_str(&page).to_string())?;
    }
    if arguments.json { print_plain(&page) } else { print_styled(&page) }?;
    Ok(if !threats.is_empty() {
        Exit::No
    } else if failure.is_some() {
        Exit::NotMeasured
    } else {
        Exit::Fine
    })
}
