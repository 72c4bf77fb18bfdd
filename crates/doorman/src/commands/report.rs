use std::{
    cmp::Reverse,
    collections::HashMap,
    num::NonZero,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use doorman_api::Report;
use doorman_rules::{Judged, Waiver, judge, markdown, tape::Tape, text::printable_json};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use scorecard_runner::{
    Exit,
    output::{self, Line},
};
use tokio::sync::Semaphore;

use crate::{
    arguments,
    config::Config,
    print_plain, print_styled, progress,
    render::{sarif, terminal},
    sources::{self, Source},
    warn,
};

const SERVERS_AT_ONCE: usize = 4;

/// What is left of an audit once its catalog and tape have been dropped.
#[derive(Default)]
struct Finished {
    text: String,
    sarif: sarif::Part,
    warnings: Vec<String>,
}

struct Job {
    arguments: arguments::Report,
    config: Config,
    servers: Semaphore,
    cores: Semaphore,
}

pub async fn run(arguments: arguments::Report) -> anyhow::Result<Exit> {
    let sources = Source::parse_all(&arguments.targets, &arguments.command, &arguments.connection)?;
    let job = Arc::new(Job {
        config: Config::load(arguments.config.as_ref())?,
        servers: Semaphore::new(if arguments.connection.login { 1 } else { SERVERS_AT_ONCE }),
        // One more than there are cores, so that none idles while the next target is handed out.
        cores: Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get) + 1),
        arguments,
    });
    let (count, labels) = (sources.len(), sources.iter().map(Source::label).collect::<Vec<_>>());
    let folder = |index: usize| {
        job.arguments
            .out
            .as_ref()
            .map(|out| if count == 1 { out.clone() } else { subfolder(out, index, &labels[index]) })
    };
    let mut sources: Vec<_> = sources.into_iter().enumerate().collect();
    // The largest file starts first, so that it does not run on alone at the end.
    sources.sort_by_cached_key(|(_, source)| Reverse(source.size()));
    let mut audits: FuturesUnordered<_> = sources
        .into_iter()
        .map(|(index, source)| audit(&job, source, folder(index)).map(move |outcome| (index, outcome)))
        .collect();

    let (mut exit, mut parts, mut early) = (Exit::Fine, Vec::new(), HashMap::new());
    for (index, label) in labels.iter().enumerate() {
        let counter = if count > 1 { format!(" ({} of {count})", index + 1) } else { String::new() };
        let next = async {
            while !early.contains_key(&index) {
                early.extend([audits.next().await?]);
            }
            early.remove(&index)
        };
        // A spinner would draw over the address to log in at.
        let next = if job.arguments.connection.login {
            next.await
        } else {
            progress::show(&format!("Auditing {label}{counter}"), next).await
        };
        let (own_exit, finished) = next.context("an audit went missing")??;
        exit = exit.max(own_exit);
        finished.warnings.iter().for_each(warn);
        if job.arguments.sarif {
            parts.push(finished.sarif);
        } else if job.arguments.json {
            print_plain(&finished.text)?;
        } else {
            print_styled(&format!("{}{}", if index > 0 { "\n" } else { "" }, finished.text))?;
        }
    }
    if job.arguments.sarif {
        print_plain(&printable_json(sarif::document(parts)))?;
    }
    Ok(exit)
}

async fn audit(job: &Arc<Job>, source: Source, folder: Option<PathBuf>) -> anyhow::Result<(Exit, Finished)> {
    let (_server, tape): (_, Box<dyn FnOnce() -> Tape + Send>) = match source {
        Source::Live(target) => {
            let permit = job.servers.acquire().await?;
            let tape = sources::tape_of_server(&target, &job.arguments.connection).await;
            (Some(permit), Box::new(|| tape))
        }
        Source::File(name) => (None, Box::new(move || sources::tape_of_file(&name))),
    };
    let _core = job.cores.acquire().await?;
    let job = Arc::clone(job);
    tokio::task::spawn_blocking(move || job.finish(tape(), folder.as_deref())).await?
}

impl Job {
    fn finish(&self, mut tape: Tape, folder: Option<&Path>) -> anyhow::Result<(Exit, Finished)> {
        tape.header.waivers = self.config.waivers_for(&tape.header.target);
        let (judged, target) = (judge(&tape), tape.header.target.as_str());
        if let Some(folder) = folder {
            output::write_folder(folder, target, &judged)
                .with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        let mut finished = self.render(&tape, &judged);
        let mut exit = output::exit_of(&judged);
        if let Ok(report) = &judged.report {
            let score = report.summary.grade.score;
            if let Some(floor) = self.arguments.fail_under.filter(|&floor| score < floor) {
                finished.warnings.push(format!("{target} scores {score}, which is below --fail-under {floor}"));
                exit = Exit::No;
            }
            finished.warnings.extend(tape.header.waivers.iter().filter_map(|waiver| refused_waiver(waiver, report)));
        }
        Ok((exit, finished))
    }

    fn render(&self, tape: &Tape, judged: &Judged) -> Finished {
        let (arguments, target) = (&self.arguments, tape.header.target.as_str());
        let text = match &judged.report {
            _ if arguments.sarif => {
                return Finished { sarif: sarif::part(&tape.header, judged), ..Finished::default() };
            }
            _ if arguments.json => Line::of(target, judged).to_text(),
            Ok(report) if arguments.markdown => markdown::report(target, report),
            Err(failure) if arguments.markdown => markdown::failure("Report", target, failure),
            Ok(report) => terminal::report(target, report, judged, arguments.verbose),
            Err(failure) => terminal::failure(tape, failure),
        };
        Finished { text, ..Finished::default() }
    }
}

fn refused_waiver(waiver: &Waiver, report: &Report) -> Option<String> {
    let still_stands = report.findings.iter().any(|finding| waiver.names(finding));
    still_stands
        .then(|| format!("`{}` is a hard fail here, which only a file named with --config can waive", waiver.rule))
}

fn subfolder(out: &Path, index: usize, label: &str) -> PathBuf {
    let words: Vec<_> = label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = words.join("-");
    out.join(format!("{}-{}", index + 1, &slug[slug.len().saturating_sub(60)..]))
}
