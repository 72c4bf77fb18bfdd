//! Tries one way after another to start a package. The handshake of the one that works is the audit.

use std::time::{Duration, Instant};

use doorman_process::{Excess, sandbox::Cell};
use doorman_rules::read_catalog;
use doorman_safety::{credentials::Credentials, secrets::MASK};
use doorman_tape::{Failure, Start, Step, Tape};

use super::{
    Hints, Packages, Trouble,
    launch::{Installation, Launch},
    start::{MAIN_FILE, Search, reason_for},
};
use crate::handshake;

const NO_PROGRAM: &str = "it has no program that serves MCP, so it may be a library or a plugin of something else";
const MOST_TRIES: usize = 14;
/// No new way is tried once the failures have taken this many times the limit on one request.
const TIMEOUTS_IN_ALL: u32 = 4;
const HELP_TIME: Duration = Duration::from_secs(8);
/// How a package says that something which an install script builds or fetches is not there.
const UNBUILT: &str = "cannot find module|cannot find package|bindings|.node|binary|postinstall|rebuild|install script|enoent|not installed|not found";

pub struct Audited {
    pub tape: Tape,
    /// Starts it again in the same way. `None` if it did not start.
    pub launch: Option<Launch>,
}

struct Try {
    start: Start,
    tape: Tape,
    /// Why there is no catalog, and what the package printed.
    failure: Failure,
    said: String,
}

pub async fn find_start(
    mut installation: Installation,
    packages: &Packages<'_>,
    hints: &Hints,
    shown: &Cell,
    time_limit: Duration,
) -> Result<Audited, Trouble> {
    let manual = installation.installed.manual.clone();
    if hints.program.as_ref().is_some_and(|wanted| manual.programs.iter().all(|program| program.name != *wanted)) {
        let names: Vec<_> = manual.programs.iter().map(|program| program.name.as_str()).collect();
        return Err(Trouble::its(
            "it has no program of the name that --bin gives",
            &format!("it has: {}", names.join(", ")),
        ));
    }
    let shown = Cell { env: hints.private().variables, ..shown.clone() };
    let mut search = Search::new(&manual, hints, installation.installed.start.clone());
    let (mut failures, mut spent, mut helps) = (Vec::<Try>::new(), Duration::ZERO, Vec::new());
    while let Some(start) =
        search.next_start().filter(|_| failures.len() < MOST_TRIES && spent < time_limit * TIMEOUTS_IN_ALL)
    {
        let (began, mut launch) = (Instant::now(), installation.launch(&start, &shown, packages).await?);
        let (tape, said) = record(&launch, &start, &installation, packages, &hints.private(), time_limit).await?;
        let Err(failure) = read_catalog(&tape) else {
            if hints.is_empty() && installation.installed.start.as_ref() != Some(&start) {
                installation.installed.start = Some(start);
                installation.slot.write(&installation.installed)?;
            }
            launch.slot = Some(installation.slot);
            return Ok(Audited { tape, launch: Some(launch) });
        };
        spent += began.elapsed();
        let lower = said.to_ascii_lowercase();
        if Excess::named_in(&said).is_some() {
            failures = vec![Try { start, tape, failure, said }];
            break;
        } else if installation.hold_back(&said, packages).await? {
            search.again(start);
            continue;
        }
        search.after_failure(&start, &said);
        let needs_help = !search.has_an_answer() && !helps.contains(&(start.program.clone(), start.arguments.clone()));
        if needs_help && hints.arguments.is_empty() && helps.len() < 3 {
            helps.push((start.program.clone(), start.arguments.clone()));
            let asking = [&launch.words[..], &["--help".into()]].concat();
            search.after_help(&start, &packages.sandbox.run(&launch.cell, &asking, HELP_TIME).await?.output);
        }
        if installation.has_scripts_to_run()
            && (UNBUILT.split('|').any(|sign| lower.contains(sign)) || search.is_exhausted())
        {
            installation.run_scripts(packages).await?;
            search.again(start.clone());
        }
        failures.push(Try { start, tape, failure, said });
    }
    packages.sandbox.end_containers();
    let Some(Try { start, tape, failure, said }) = most_telling(failures) else {
        return Err(Trouble::its(NO_PROGRAM, ""));
    };
    let is_a_library = start.program == MAIN_FILE && Excess::named_in(&said).is_none();
    let reason = if is_a_library { NO_PROGRAM.into() } else { reason_for(&said, &failure.reason) };
    let tape = if has_answered(&tape) { tape } else { tape.failed(reason, failure.detail) };
    Ok(Audited { tape, launch: None })
}

/// The tape, and all that the package printed beside its replies.
async fn record(
    launch: &Launch,
    start: &Start,
    installation: &Installation,
    packages: &Packages<'_>,
    hints: &Hints,
    time_limit: Duration,
) -> anyhow::Result<(Tape, String)> {
    // Only what the user gave is a secret. A package could otherwise have its own text cut from the tape.
    let secrets = || {
        let words = [&[String::new()], &hints.arguments[..]].concat();
        Credentials::of_command(&words, hints.variables.iter().map(|(name, value)| (name, value)))
    };
    let (mut tape, mut said) =
        handshake::collect_keeping(&launch.target(packages.sandbox), secrets(), time_limit).await;
    // The same package then gives the same catalog in every sandbox, and the tape names no folder of the user's.
    for (place, name) in launch.places.iter().filter(|(place, name)| place != name) {
        tape.replace_text(place, name)?;
        said = said.replace(place, name);
    }
    let (mut provenance, secrets) = (installation.installed.provenance.clone(), secrets());
    provenance.sandbox = packages.sandbox.backend.name().into();
    provenance.start =
        Start { arguments: start.arguments.iter().map(|word| secrets.redact(word)).collect(), ..start.clone() };
    provenance.start.variables.extend(hints.variables.iter().map(|(name, _)| (name.clone(), MASK.into())));
    let release =
        installation.release.at(&provenance.version).ok().filter(|release| installation.release.admits(release));
    let release = release.unwrap_or_else(|| installation.release.clone());
    provenance.version = release.version().unwrap_or_default().into();
    (tape.header.target, tape.header.package) = (release.to_string(), Some(provenance.into()));
    let strays = tape.turns.iter().filter(|turn| matches!(turn.step, Step::StrayOutput | Step::End));
    let also_said: String = strays
        .filter_map(|turn| turn.text.as_ref())
        .filter(|text| !said.contains(*text))
        .map(|text| format!("{text}\n"))
        .collect();
    Ok((tape, also_said + &said))
}

fn has_answered(tape: &Tape) -> bool {
    tape.turns.iter().any(|turn| turn.step == Step::List)
}

/// One that spoke the protocol, else the one that gave the package most of what it asked for.
fn most_telling(mut failures: Vec<Try>) -> Option<Try> {
    let first = failures.first()?.start.clone();
    let follows_on = |tried: &Try| tried.start.program == first.program && tried.start.arguments == first.arguments;
    let given = |tried: &Try| tried.start.variables.len();
    let at = failures.iter().position(|tried| has_answered(&tried.tape)).or_else(|| {
        (0..failures.len()).filter(|&at| follows_on(&failures[at])).max_by_key(|&at| given(&failures[at]))
    })?;
    Some(failures.swap_remove(at))
}
