use std::path::PathBuf;

use clap::Args;
use doorman_inventory::{lock::Lock, scan::Scanner};
use doorman_process::{Exit, Refusal};
use doorman_safety::text::printable_json;

use crate::{
    console::{print_json, print_plain, print_styled},
    options::output_folder,
    render,
    scanning::{self, ScanOptions},
};

#[derive(Args)]
pub struct Arguments {
    /// A folder in the project
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Start and contact nothing. A server's last result is shown
    #[arg(long)]
    no_start: bool,
    /// Also exit 4 if the project differs from its doorman.lock
    #[arg(long, conflicts_with = "only")]
    locked: bool,
    /// Only what has this name. May be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    #[command(flatten)]
    options: ScanOptions,

    /// Print one JSON object, which `doorman schema scan` describes
    #[arg(long, group = "format", help_heading = "Output")]
    json: bool,
    /// Print SARIF 2.1.0
    #[arg(long, group = "format", help_heading = "Output")]
    sarif: bool,
    /// Print Markdown
    #[arg(long, group = "format", help_heading = "Output")]
    markdown: bool,
    /// Show every item and every finding
    #[arg(short, long, group = "format", help_heading = "Output")]
    verbose: bool,
    /// Also write scan.json, scan.md and doorman.sarif here
    #[arg(long, value_name = "DIR", value_parser = output_folder(), help_heading = "Output")]
    out: Option<PathBuf>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { path, options, locked, .. } = &arguments;
    let scene = if *locked { options.at_root_of(path) } else { options.at(path) }?;
    let machine = &scene.machine;
    let missing = || Refusal(Exit::No, "this project has no doorman.lock; `doorman lock` writes one".into());
    let lock = if *locked { Some(Lock::read(machine)?.ok_or_else(missing)?) } else { None };
    let scanner = Scanner { may_start: !arguments.no_start, is_for_a_lock: *locked, ..scene.scanner(&arguments.only) };
    let mut scan = scanning::run(scanner).await;
    if let Some(name) = arguments.only.iter().find(|name| scan.items.iter().all(|item| item.name != **name)) {
        return Err(Refusal::usage(format!("nothing that is loaded here is called `{name}`")));
    }
    if let Some(lock) = &lock {
        scan.compare_with(lock, machine);
    }
    let (json, markdown) = (|| render::scan::json::of(&scan, machine), || render::scan::markdown::of(&scan, machine));
    let sarif = || printable_json(render::sarif::document(vec![render::sarif::of_scan(&scan, machine)]));
    if let Some(folder) = &arguments.out {
        machine.require_no_link(folder)?;
        let json = printable_json(serde_json::to_string_pretty(&json())? + "\n");
        for (name, text) in [("doorman.sarif", sarif()), ("scan.md", markdown()), ("scan.json", json)] {
            doorman_files::Staged::new(&folder.join(name), text.as_bytes())?.commit()?;
        }
    }
    if arguments.json {
        print_json(&json())?;
    } else if arguments.sarif {
        print_plain(&sarif())?;
    } else if arguments.markdown {
        print_plain(&markdown())?;
    } else {
        print_styled(&render::scan::terminal::of(&scan, machine, arguments.verbose))?;
    }
    Ok(scan.exit())
}
