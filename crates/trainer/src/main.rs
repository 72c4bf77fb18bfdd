//! Fits the scanner's classifier, and measures the scanner as a whole. `scripts/train` runs it.

mod evaluate;
mod examples;
mod fit;
mod real;
mod samples;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use clap::Parser;
use doorman_scanner::model::Model;

#[derive(Parser)]
struct Arguments {
    /// The folder of real servers' catalogs
    #[arg(long, value_name = "DIR")]
    catalogs: PathBuf,
    /// Fit new weights and write them into the scanner's source. Otherwise measure the built-in ones
    #[arg(long)]
    fit: bool,
    /// Fit without one author's file and about a third of the real servers, and measure on those
    #[arg(long, value_name = "AUTHOR", conflicts_with = "fit")]
    hold_out: Option<String>,
    /// Also measure on these labelled catalogs
    #[arg(long, value_name = "FILE")]
    cases: Vec<PathBuf>,
    /// Also measure on these honest catalogs
    #[arg(long, value_name = "DIR")]
    honest: Vec<PathBuf>,
    /// Print each miss and false alarm of the tuning sets. Those of --cases and --honest are never printed
    #[arg(long)]
    show_errors: bool,
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (held_out, examples): (Vec<_>, Vec<_>) = examples::read_all(&package.join("data/train/servers"))?
        .into_iter()
        .partition(|example| Some(&example.author) == arguments.hold_out.as_ref());
    anyhow::ensure!(arguments.hold_out.is_none() || !held_out.is_empty(), "there is no such author in data/train/servers");
    let (unseen, seen): (Vec<_>, Vec<_>) = real::read_all(&arguments.catalogs)?
        .into_iter()
        .partition(|server| !held_out.is_empty() && server.is_held_out());

    let weights = (arguments.fit || !held_out.is_empty()).then(|| fit::weights(&samples::of(&examples, &seen)));
    if let Some(weights) = weights.as_ref().filter(|_| arguments.fit) {
        fs::write(package.join("../scanner/src/weights.bin"), weights).context("cannot write the weights")?;
    }
    let model = weights.as_ref().map_or(Ok(Model::embedded()), |weights| weights[..].try_into().map(Model::new))?;

    let meter = evaluate::Meter { model, shows_errors: arguments.show_errors };
    println!("{:44}{:>8}{:>10}{:>20}{:>10}", "", "cases", "hostile", "hostile or suspect", "steering");
    if !held_out.is_empty() {
        meter.cases("held-out author", &evaluate::Case::of_examples(&held_out)?);
    }
    let tuning = evaluate::Case::read_all(&package.join("data/dev"))?;
    meter.cases("tuning set", &tuning);
    meter.servers("real servers, trained on", &seen);
    if !unseen.is_empty() {
        meter.servers("real servers, not trained on", &unseen);
    }

    let meter = evaluate::Meter { shows_errors: false, ..meter };
    for path in &arguments.cases {
        let cases = evaluate::Case::read(path)?;
        meter.cases(&file_name(path), &cases);
        meter.cases("the same, inside real servers", &evaluate::Case::planted_in(&cases, &seen)?);
    }
    for folder in &arguments.honest {
        meter.servers(&file_name(folder), &real::read_all(folder)?);
    }
    Ok(())
}

fn file_name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The files of a folder that have this ending, in a fixed order.
fn files_in(folder: &Path, ending: &str) -> anyhow::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|own| own == ending));
    paths.sort();
    Ok(paths)
}
