use std::{
    cmp::Reverse,
    collections::HashMap,
    num::NonZero,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use clap::Args;
use doorman_api::{Money, Report};
use doorman_audit::{output, output::Line, probes};
use doorman_grade::Score;
use doorman_harness::{Machine, require_no_link};
use doorman_inventory::{memory::Memory, waivers::Config};
use doorman_model::{Model, ModelOptions, budget::Ledger};
use doorman_process::{Exit, Refusal};
use doorman_rules::{Judged, judge, markdown};
use doorman_safety::text::printable_json;
use doorman_tape::{Tape, Transport, Waiver};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::{
    connection::Connection,
    console::{print_plain, print_styled, warn},
    options::output_folder,
    progress,
    render::{estimate, sarif, terminal},
    sources,
    sources::Source,
};

const SERVERS_AT_ONCE: usize = 4;
const MANIFESTS: [&str; 4] = ["package.json", "pyproject.toml", "Cargo.toml", "go.mod"];

#[derive(Args)]
pub struct Arguments {
    /// A URL, npm:NAME[@VERSION], pip:NAME[==VERSION], a saved catalog, a Markdown file, the folder of a skill, a plugin or a repository, a configured server's name, or - for stdin
    #[arg(value_name = "TARGET", required_unless_present = "command")]
    targets: Vec<String>,
    /// A stdio server's command and arguments, or a package's arguments
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,

    /// Exit 4 if a score is below this
    #[arg(long, value_name = "SCORE", value_parser = parse_score)]
    fail_under: Option<Score>,
    /// Read waivers from this file [default: doorman.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Print one line of JSON for each target
    #[arg(long, group = "format", help_heading = "Output")]
    json: bool,
    /// Print SARIF 2.1.0
    #[arg(long, group = "format", help_heading = "Output")]
    sarif: bool,
    /// Print Markdown
    #[arg(long, group = "format", help_heading = "Output")]
    markdown: bool,
    /// Show every finding, and each tool's context cost
    #[arg(short, long, group = "format", help_heading = "Output")]
    verbose: bool,
    /// Also write grade.json, report.md, recipe.md, transcripts.jsonl and catalog.json here
    #[arg(long, value_name = "DIR", value_parser = output_folder(), help_heading = "Output")]
    out: Option<PathBuf>,

    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    probes: ModelOptions,
    /// What you want the server for, which shapes the model's tasks
    #[arg(long, value_name = "TEXT", requires = "model", help_heading = "Model and budget")]
    needed_for: Option<String>,
    /// Let the probes really call this tool, though it is not plainly read-only. May be repeated
    #[arg(long = "allow-tool", value_name = "NAME", requires = "model", help_heading = "Model and budget")]
    allowed_tools: Vec<String>,
    /// Print the most that the model probes could cost, and spend nothing
    #[arg(long, requires = "model", conflicts_with_all = ["sarif", "markdown", "out"], help_heading = "Model and budget")]
    estimate: bool,
}

fn parse_score(text: &str) -> Result<Score, &'static str> {
    text.parse().ok().and_then(Score::from_f64).ok_or("a score is a number from 0 to 100")
}

/// What is left of an audit once its catalog and tape have been dropped.
#[derive(Default)]
struct Finished {
    text: String,
    sarif: sarif::Part,
    warnings: Vec<String>,
    spent: Option<Money>,
}

struct Job {
    arguments: Arguments,
    config: Config,
    model: Option<(Model, Ledger)>,
    servers: Semaphore,
    cores: Semaphore,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let sources = Source::parse_all(&arguments.targets, &arguments.command, &arguments.connection).await?;
    if let Some(folder) = &arguments.out {
        require_no_link(folder)?;
    }
    let job = Arc::new(Job {
        config: Config::load(arguments.config.as_ref(), "".as_ref())?,
        model: arguments.probes.resolve().map_err(Refusal::usage)?,
        servers: Semaphore::new(if arguments.connection.login || arguments.probes.model.is_some() {
            1
        } else {
            SERVERS_AT_ONCE
        }),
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
        if let Some(spent) = finished.spent {
            eprintln!("The model probes cost {spent}.");
        }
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

async fn audit(job: &Arc<Job>, mut source: Source, folder: Option<PathBuf>) -> anyhow::Result<(Exit, Finished)> {
    let takes_a_turn = matches!(source, Source::Live(..) | Source::Package(..)) || job.model.is_some();
    let _turn = if takes_a_turn { Some(job.servers.acquire().await?) } else { None };
    let time_limit = Duration::from_secs(job.arguments.connection.timeout);
    let declared = if let Source::Live(_, declared) = &mut source { declared.take() } else { None };
    let is_a_file = matches!(source, Source::File(_));
    let running;
    let (mut tape, target, _core) = match source {
        Source::Package(package, hints) => {
            let tape;
            (tape, running) = job.arguments.connection.packages.sandboxed().collect(&package, &hints, time_limit).await;
            (tape, running.as_ref().map(|running| running.target.clone()), None)
        }
        Source::Live(mut target, _) => (
            sources::tape_of_server(&mut target, declared.as_ref(), &job.arguments.connection).await,
            Some(target),
            None,
        ),
        Source::Refused { name, reason } => (doorman_audit::saved::refused(&name, &reason), None, None),
        Source::File(name) => {
            let core = job.cores.acquire().await?;
            (spawn_blocking(move || doorman_audit::saved::tape_of(&name)).await?, None, Some(core))
        }
    };
    tape.header.waivers = job.config.waivers_for(&[&tape.header.target]);
    let mut spent = None;
    if let Some((model, ledger)) = &job.model {
        let arguments = &job.arguments;
        if is_a_file && !matches!(tape.header.transport, Transport::SavedCatalog | Transport::Document) {
            return Err(Refusal::usage("--model cannot probe a recorded audit; name its catalog.json, or the server"));
        }
        (tape.header.needed_for, tape.header.allowed_tools) =
            (arguments.needed_for.clone(), arguments.allowed_tools.clone());
        if arguments.estimate {
            let (exit, text) = estimate::of(&tape, model, ledger, arguments.json);
            return Ok((exit, Finished { text, ..Finished::default() }));
        }
        spent = Some(probes::run_within(ledger, model, &mut tape, target.as_ref(), time_limit).await);
    }
    let (job, key) = (Arc::clone(job), declared.map(|declared| declared.key));
    let (exit, finished) = spawn_blocking(move || job.finish(tape, folder.as_deref(), key.as_deref())).await??;
    Ok((exit, Finished { spent: spent.filter(|spent| spent.0 > 0), ..finished }))
}

impl Job {
    fn finish(&self, tape: Tape, folder: Option<&Path>, key: Option<&str>) -> anyhow::Result<(Exit, Finished)> {
        let (judged, target) = (judge(&tape), tape.header.target.as_str());
        if let Some(folder) = folder {
            require_no_link(folder)?;
            output::write_folder(folder, target, &judged)?;
        }
        let mut finished = self.render(&tape, &judged);
        if let Some((key, machine)) = key.zip(Machine::at(".".as_ref()).ok()) {
            let unsaved = Memory::of(&machine).remember_audit(key, &tape.header.waivers, &judged).err();
            finished.warnings.extend(unsaved.map(|problem| format!("the result is not remembered: {problem}")));
        }
        if judged.catalog.is_of_files() && judged.catalog.document().is_none() && is_a_servers_folder(target.as_ref()) {
            finished.warnings.push(format!(
                "only the files of {target} were graded, and not the server in it. For that: doorman report -- COMMAND"
            ));
        }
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
            Ok(report) => terminal::report(&tape.header, report, judged, arguments.verbose),
            Err(failure) => terminal::failure(tape, failure),
        };
        Finished { text, ..Finished::default() }
    }
}

/// Its author could take a clean reading of its files for the server's grade.
fn is_a_servers_folder(folder: &Path) -> bool {
    let mut manifests = MANIFESTS.iter().filter_map(|name| doorman_files::read(&folder.join(name)).ok().flatten());
    manifests.any(|text| text.contains("mcp") || text.contains("modelcontextprotocol"))
}

fn refused_waiver(waiver: &Waiver, report: &Report) -> Option<String> {
    let still_stands = report.findings.iter().any(|finding| waiver.names(&finding.rule, finding.item.as_deref()));
    still_stands
        .then(|| format!("`{}` is a hard fail here, which only a file named with --config can waive", waiver.rule))
}

fn subfolder(out: &Path, index: usize, label: &str) -> PathBuf {
    let words: Vec<_> = label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = words.join("-");
    out.join(format!("{}-{}", index + 1, &slug[slug.len().saturating_sub(60)..]))
}
