//! A second audit of a real package, beside the time that the same server takes to start and list its tools.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, ensure};
use serde_json::json;

use crate::{
    built,
    measure::{median, millis_since},
    table::Table,
};

const ROUNDS: usize = 11;
const TARGET: f64 = 1.2;

struct Subject {
    /// Its name with a version, and without.
    targets: [&'static str; 2],
    /// Installs it as a user would, in the working folder.
    install: &'static str,
    program: &'static str,
}

const SUBJECTS: [Subject; 2] = [
    Subject {
        targets: ["npm:@modelcontextprotocol/server-memory@2026.1.26", "npm:@modelcontextprotocol/server-memory"],
        install: "npm install --prefix . --ignore-scripts @modelcontextprotocol/server-memory@2026.1.26",
        program: "node_modules/.bin/mcp-server-memory",
    },
    Subject {
        targets: ["pip:mcp-server-time==2026.1.26", "pip:mcp-server-time"],
        install: "python3 -m venv venv && venv/bin/pip install mcp-server-time==2026.1.26 'mcp<2'",
        program: "venv/bin/mcp-server-time",
    },
];

pub fn run(table: &mut Table) -> anyhow::Result<()> {
    for Subject { targets, install, program } in SUBJECTS {
        let folder = tempfile::tempdir()?;
        let installed = Command::new("sh").args(["-c", install]).current_dir(&folder).output()?;
        ensure!(installed.status.success(), "{install}: {}", String::from_utf8_lossy(&installed.stderr));
        let mut times = [const { Vec::new() }; 3];
        for _ in 0..=ROUNDS {
            times[0].push(own_start(&folder.path().join(program))?);
            for (target, times) in targets.iter().zip(&mut times[1..]) {
                times.push(audit(target, folder.path())?);
            }
        }
        // The first round installs.
        let [own, pinned, latest] = times.map(|times| median(times[1..].into()));
        table.at_most(&format!("{}: own start, audit", targets[0]), "ms", own, pinned, TARGET);
        table.at_most(&format!("{}: own start, audit", targets[1]), "ms", own, latest, TARGET);
    }
    Ok(())
}

fn audit(target: &str, cache: &Path) -> anyhow::Result<f64> {
    let (mut command, started) = (Command::new(built("doorman")?), Instant::now());
    let output = command.args(["report", "--json", target]).env("DOORMAN_CACHE", cache).output()?;
    ensure!(output.status.success(), "{target}: {}", String::from_utf8_lossy(&output.stdout));
    Ok(millis_since(started))
}

fn own_start(program: &Path) -> anyhow::Result<f64> {
    let started = Instant::now();
    let mut server =
        Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut requests = server.stdin.take().context("it was piped")?;
    let mut replies = BufReader::new(server.stdout.take().context("it was piped")?).lines();
    let opening =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    writeln!(requests, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": opening}))?;
    replies.next().context("the server ended")??;
    writeln!(requests, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
    writeln!(requests, "{}", json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}))?;
    let listed = replies.next().context("the server ended")??;
    let millis = millis_since(started);
    server.kill()?;
    server.wait()?;
    ensure!(listed.contains("inputSchema"), "{} listed no tool: {listed}", program.display());
    Ok(millis)
}
