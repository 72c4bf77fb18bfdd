//! What reading a result costs, on the READMEs of the packages that the tests install.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, ensure};
use doorman_e2e::npm_file;
use doorman_fixtures::project_root;
use serde_json::json;
use wait4::Wait4;

use crate::{
    built,
    measure::{mebibytes, median, millis_since, tool_call},
    table::Table,
};

const RESULT_BYTES: usize = 4096;

struct Costs {
    /// Of each call, in milliseconds.
    times: Vec<f64>,
    mebibytes: f64,
    last_reply: String,
}

pub fn run(table: &mut Table) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let mut packages = npm_file("").read_dir()?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<Vec<_>>>()?;
    packages.sort();
    let readmes: Vec<_> = packages.iter().filter_map(|path| fs::read_to_string(path.join("README.md")).ok()).collect();
    let long = readmes.iter().filter(|text| text.len() >= RESULT_BYTES);
    let texts: Vec<_> = long.map(|text| &text[..text.floor_char_boundary(RESULT_BYTES)]).collect();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).map(|()| folder.path().join(name));
    let files = texts.iter().zip(0..).map(|(text, at)| write(&at.to_string(), text)).collect::<Result<Vec<_>, _>>()?;
    let (direct, guarded) = (costs(&files, None)?, costs(&files, Some(folder.path()))?);
    let added = median(guarded.times.iter().zip(&direct.times).map(|(ours, theirs)| ours - theirs).collect());
    table.within(&format!("{} results of 4 KB: added to the median", files.len()), "ms", added, 2.0);

    let cases: String = texts.iter().map(|text| format!("{}\n", json!({"text": text}))).collect();
    let python = std::env::var_os("DOORMAN_BENCH_DEFENDER").context("run this through scripts/bench")?;
    let mut peer = Command::new(python);
    let timed = peer
        .arg(project_root().join("tests/bench/peers.py"))
        .arg("time-defender")
        .arg(write("cases", &cases)?)
        .output()?;
    ensure!(timed.status.success(), "{}", String::from_utf8_lossy(&timed.stderr));
    let theirs: Vec<f64> = serde_json::from_slice(&timed.stdout)?;
    let total = |times: &[f64]| times.iter().sum::<f64>();
    table.at_least(
        "all of them: stackone-defender's time",
        "ms",
        total(&guarded.times) - total(&direct.times),
        total(&theirs),
        10.0,
    );
    table.at_least("the median: stackone-defender's time", "ms", added, median(theirs), 10.0);

    // Each line is numbered, so that no piece is passed over as a repeat.
    let of_size = |bytes: usize| {
        let lines =
            readmes.iter().flat_map(|text| text.lines()).cycle().zip(0..).map(|(line, at)| format!("{line} {at}\n"));
        let (mut text, mut lines) = (String::new(), lines);
        while text.len() < bytes {
            text.extend(lines.next());
        }
        costs(&[files[0].clone(), write("large", &text)?], Some(folder.path()))
    };
    let (small, large, huge) = (of_size(64 << 10)?, of_size(256 << 10)?, of_size(64 << 20)?);
    ensure!(
        !large.last_reply.contains("is unread") && huge.last_reply.contains("is unread"),
        "the wrong one was unread"
    );
    table.at_most("64 KB and 256 KB: time", "ms", small.times[1], large.times[1], 6.0);
    table.within("64 MB: time", "ms", huge.times[1], 4000.0);
    table.within("64 MB: peak memory", "MiB", huge.mebibytes, 5.0 * 64.0);
    Ok(())
}

/// With a home folder, the calls go through the guard.
fn costs(files: &[PathBuf], home: Option<&Path>) -> anyhow::Result<Costs> {
    let mut command = Command::new(built(if home.is_some() { "doorman" } else { "doorman-fixtures" })?);
    if let Some(home) = home {
        command.args(["guard", "--"]).arg(built("doorman-fixtures")?).env("HOME", home).current_dir(home);
    }
    let mut child = command.arg("files").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("they were piped")?;
    let (mut replies, mut times, mut last_reply) = (BufReader::new(output).lines(), Vec::new(), String::new());
    for (id, file) in files.iter().enumerate() {
        let request = format!("{}\n", tool_call(id, "read_file", json!({"path": file})));
        let started = Instant::now();
        input.write_all(request.as_bytes())?;
        last_reply = replies.next().context("the server ended")??;
        times.push(millis_since(started));
        ensure!(last_reply.len() as u64 > fs::metadata(file)?.len(), "{last_reply}");
    }
    drop(input);
    Ok(Costs { times, mebibytes: mebibytes(child.wait4()?.rusage.maxrss), last_reply })
}
