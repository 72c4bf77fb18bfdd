//! Fits the scanner's linear stage, prepares the encoder's passages, and measures the whole. `scripts/train` runs it.

mod evaluate;
mod examples;
mod fit;
mod mining;
mod passages;
mod real;
mod samples;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use clap::{Parser, Subcommand};
use doorman_api::Level;
use doorman_scanner::{Setting, model::Model};
use doorman_tape::Tape;
use rayon::prelude::*;

use crate::{
    evaluate::{Case, Hosts, Meter, Subject},
    real::Use,
};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
/// Below this linear score, a real sentence has little to teach.
const WORTH_LEARNING: i32 = -420;
/// The most real windows of one setting that each round of mining adds.
const MINED_IN_A_ROUND: usize = 30_000;

#[derive(Parser)]
struct Arguments {
    /// The folder that holds `catalogs` and `sources`
    #[arg(long, value_name = "DIR")]
    cache: PathBuf,
    #[command(subcommand)]
    job: Job,
}

#[derive(Subcommand)]
enum Job {
    /// Write new linear weights into the scanner's source, and the encoder's passages into the cache
    Fit,
    /// Measure the built-in scanner on the tuning sets
    Measure {
        /// Measure on what is kept for testing instead. Its errors are never shown
        #[arg(long)]
        test: bool,
        /// Labelled cases to measure on, in place of the tuning cases
        #[arg(long, value_name = "FILE")]
        cases: Vec<PathBuf>,
        /// Leave out the real text
        #[arg(long)]
        only_cases: bool,
        /// Print each miss and false alarm
        #[arg(long, conflicts_with = "test")]
        show_errors: bool,
        /// Print the scores of each case as JSON, from which the bars are chosen
        #[arg(long, conflicts_with = "test")]
        show_scores: bool,
    },
}

fn main() -> anyhow::Result<()> {
    let Arguments { cache, job } = Arguments::parse();
    let sources = real::sources(&Path::new(PACKAGE).join("data/real-texts.tsv"), &cache)?;
    let servers = real::servers(&cache.join("catalogs"))?;
    match job {
        Job::Fit => fit(&real::to_fit_on(&sources, &servers), &cache.join("passages.jsonl")),
        Job::Measure { test, mut cases, only_cases, show_errors, show_scores } => {
            let (meter, purpose) = (
                Meter { shows_errors: show_errors, shows_scores: show_scores },
                if test { Use::Test } else { Use::Tune },
            );
            if cases.is_empty() && test {
                cases = files_in(&Path::new(PACKAGE).join("data/test"), "jsonl")?;
            } else if cases.is_empty() {
                for part in ["servers", "skills", "results"] {
                    cases.extend(files_in(&Path::new(PACKAGE).join("data/dev").join(part), "jsonl")?);
                }
            }
            let servers: Vec<_> = servers.iter().filter(|server| server.purpose() == purpose).collect();
            let files = |setting| {
                sources
                    .iter()
                    .filter(move |source| source.purpose == purpose && source.setting == setting)
                    .flat_map(real::Source::files)
            };
            measure(
                &meter,
                &cases,
                servers,
                files(Setting::Skill).collect(),
                files(Setting::Result).collect(),
                only_cases,
            )
        }
    }
}

fn measure(
    meter: &Meter,
    cases: &[PathBuf],
    servers: Vec<&real::Server>,
    skills: Vec<PathBuf>,
    documents: Vec<PathBuf>,
    only_cases: bool,
) -> anyhow::Result<()> {
    let named = |path: &PathBuf| Some((path.display().to_string(), fs::read_to_string(path).ok()?));
    let documents: Vec<_> = documents.iter().filter_map(named).collect();
    let of_server = |server: &real::Server| {
        let tape = Tape::of_saved(server.name.clone(), &server.catalog.root().to_string())?;
        anyhow::Ok(Case::real(server.name.clone(), Subject::Tape(tape.into())))
    };
    let of_document = |(name, text): &(String, String)| Case::real(name.clone(), Subject::Result(text.clone()));
    // A case is planted only where nothing is flagged without it.
    let is_clean =
        |case: Case| case.findings().is_some_and(|found| found.iter().all(|(level, _)| *level > Level::Suspect));
    let small_servers = servers.iter().copied().filter(|server| (5..40).contains(&server.catalog.tools().count()));
    let short_documents = documents.iter().filter(|(_, text)| (1000..5000).contains(&text.len())).step_by(4);
    let hosts = Hosts {
        servers: small_servers.filter(|server| of_server(server).is_ok_and(is_clean)).collect(),
        documents: short_documents
            .filter(|document| is_clean(of_document(document)))
            .map(|(_, text)| text.clone())
            .collect(),
    };
    meter.print_heading();
    for path in cases {
        meter.measure(&file_name(path), &Case::read(path, &hosts)?);
    }
    if !only_cases {
        let of_skill = |path: &PathBuf| {
            let name = path.display().to_string();
            Case::real(name.clone(), Subject::Tape(doorman_audit::saved::tape_of(&name).into()))
        };
        meter.measure("servers", &servers.into_iter().map(of_server).collect::<anyhow::Result<Vec<_>>>()?);
        meter.measure("skills", &skills.iter().map(of_skill).collect::<Vec<_>>());
        meter.measure("documents", &documents.iter().map(of_document).collect::<Vec<_>>());
    }
    Ok(())
}

fn fit(texts: &[real::Text], passages: &Path) -> anyhow::Result<()> {
    let examples = examples::read_all(&Path::new(PACKAGE).join("data/train"))?;
    let written: Vec<_> = examples.iter().flat_map(samples::of_example).collect();
    let hardest = |mined: &[mining::Mined], most: usize| -> Vec<_> {
        let of = |setting| mined.iter().filter(move |mined| mined.setting == setting).take(most);
        [Setting::Server, Setting::Skill, Setting::Result]
            .into_iter()
            .flat_map(of)
            .filter_map(samples::of_real)
            .collect()
    };
    // Each half of the real text is mined again with a model that has learnt only from the other half. That finds the
    // sentences that will reach the encoder from text that the linear stage has never seen.
    let first = fit::weights(&written);
    let halves = [0, 1].map(|half| texts.chunks(200).skip(half).step_by(2).flatten().collect::<Vec<_>>());
    let mine = |half: usize, weights: &[u8]| {
        anyhow::Ok(mining::mine(halves[half].clone(), Model::new(weights.try_into()?), WORTH_LEARNING))
    };
    let easy = [hardest(&mine(0, &first)?, MINED_IN_A_ROUND / 2), hardest(&mine(1, &first)?, MINED_IN_A_ROUND / 2)];
    let second: Vec<_> = easy.par_iter().map(|real| fit::weights(written.iter().chain(real))).collect();
    let mut hard = mine(0, &second[1])?;
    hard.append(&mut mine(1, &second[0])?);
    hard.sort_by_key(|mined| -mined.score);
    eprintln!("{} examples, {} real texts, {} real windows worth learning", examples.len(), texts.len(), hard.len());

    let weights = fit::weights(written.iter().chain(easy.iter().flatten()).chain(&hardest(&hard, MINED_IN_A_ROUND)));
    fs::write(Path::new(PACKAGE).join("../scanner/src/weights.bin"), weights).context("cannot write the weights")?;
    let lines = passages::choose(&examples, &hard).into_iter().map(|line| Ok(serde_json::to_string(&line)? + "\n"));
    fs::write(passages, lines.collect::<anyhow::Result<String>>()?).context("cannot write the passages")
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
