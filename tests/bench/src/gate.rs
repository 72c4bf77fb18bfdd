//! What the gate and the guard add to a tool call.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
    time::{Instant, SystemTime},
};

use anyhow::ensure;
use doorman_e2e::npm_file;
use doorman_fixtures::{lending, serve};
use serde_json::{Value, json};

use crate::{
    built,
    commands::doorman,
    measure::{median, millis_since, tool_call},
    table::Table,
};

const GATE_RUNS: usize = 301;
const CALLS: usize = 2001;

#[tokio::main(flavor = "current_thread")]
pub async fn run(table: &mut Table) -> anyhow::Result<()> {
    let url = serve(lending::router()).await + "/honest/mcp";
    let direct = direct_http_time(&url).await?;
    let (gate, guard) = tokio::task::spawn_blocking(move || anyhow::Ok((gate_times()?, guard_times(&url)?))).await??;
    table.at_least("gate, 3 servers: clembot-doorman's time", "ms", gate[0], gate[1], 10.0);
    table.within("gate, 1,000 trusted servers and a 5 MB user config", "ms", gate[2], 5.0);
    table.within("gate, the same, just after that config has changed", "ms", gate[5], 5.0);
    table.within("gate, 3 servers: its time over an empty Rust program's", "times", gate[0] / gate[3], 1.5);
    table.at_least("`doorman gate`, 3 servers: clembot-doorman's time", "ms", gate[4], gate[1], 2.0);
    table.within("guard on stdio: added to a call", "ms", guard[1] - guard[0], 0.5);
    table.within("guard on HTTP: added to a call", "ms", guard[2] - direct, 0.5);
    Ok(())
}

/// The last server is allowed by the real command, and the others have entries of the same form.
pub fn home_with(servers: usize, other_projects: usize) -> anyhow::Result<tempfile::TempDir> {
    let home = tempfile::tempdir()?;
    fs::create_dir(home.path().join("project"))?;
    let declared: Value = (0..servers)
        .map(|number| (format!("s{number}"), json!({"command": "npx", "args": ["-y", format!("pkg-{number}")]})))
        .collect();
    let prompt =
        json!({"display": "Why does \"cargo test\" fail here?\nIt worked yesterday, on main.", "pastedContents": {}});
    let project = json!({"allowedTools": [], "history": vec![prompt; 100], "lastCost": 0.42, "mcpServers": {}});
    let projects: Value = (0..other_projects).map(|number| (format!("/home/me/p{number}"), project.clone())).collect();
    fs::write(
        home.path().join(".claude.json"),
        format!("{:#}", json!({"projects": projects, "mcpServers": declared})),
    )?;
    ensure!(doorman(home.path(), "allow s0")?.output()?.status.success());
    let path = home.path().join(".doorman/registry/allowlist.json");
    let mut list: Value = serde_json::from_slice(&fs::read(&path)?)?;
    let entry = list["servers"]["s0"].take();
    list["servers"] = (0..servers).rev().map(|number| (format!("s{number}"), entry.clone())).collect();
    fs::write(path, format!("{list:#}\n"))?;
    Ok(home)
}

fn gate_times() -> anyhow::Result<[f64; 6]> {
    let (small, large, changing) = (home_with(3, 0)?, home_with(1000, 370)?, home_with(1000, 370)?);
    ensure!(fs::metadata(large.path().join(".claude.json"))?.len() > 5_000_000);
    let input = small.path().join("input.json");
    fs::write(&input, json!({"tool_name": "mcp__s0__search", "tool_input": {"q": "a"}, "mcp_server": {"name": "s0", "source": "user"}}).to_string())?;
    let mut peer = Command::new("bash");
    peer.arg(npm_file("clembot-doorman/doorman/.claude/hooks/mcp-gate.sh")).env("HOME", small.path());
    let gate = |program: &str, home: &Path| {
        let mut command = Command::new(built(program)?);
        command.arg("gate").env_clear().env("HOME", home).current_dir(home.join("project"));
        anyhow::Ok(command)
    };
    let (small, large) = (small.path(), large.path());
    let mut commands = [
        gate("doorman-hook", small)?,
        peer,
        gate("doorman-hook", large)?,
        gate("empty", small)?,
        gate("doorman", small)?,
        gate("doorman-hook", changing.path())?,
    ];
    let mut times = [const { Vec::new() }; 6];
    for _ in 0..GATE_RUNS {
        fs::File::open(changing.path().join(".claude.json"))?.set_modified(SystemTime::now())?;
        for (command, times) in commands.iter_mut().zip(&mut times) {
            command.stdin(fs::File::open(&input)?);
            let started = Instant::now();
            ensure!(command.status()?.success(), "{command:?} blocked");
            times.push(millis_since(started));
        }
    }
    Ok(times.map(median))
}

/// A call's round trip: straight to a stdio server, through the guard to it, and through the guard over HTTP.
fn guard_times(url: &str) -> anyhow::Result<[f64; 3]> {
    let (home, server) = (home_with(1, 0)?, built("doorman-fixtures")?);
    let mut commands =
        [Command::new(&server), doorman(home.path(), "guard --")?, doorman(home.path(), &format!("guard {url}"))?];
    commands[0].args(["stdio", "honest"]);
    commands[1].arg(&server).args(["stdio", "honest"]);
    let mut medians = [0.0; 3];
    for (command, result) in commands.iter_mut().zip(&mut medians) {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("they were piped");
        let (mut replies, mut times) = (BufReader::new(output).lines(), Vec::new());
        for id in 0..CALLS {
            let request = format!("{}\n", call(id));
            let started = Instant::now();
            input.write_all(request.as_bytes())?;
            ensure!(
                replies.next().transpose()?.is_some_and(|reply| reply.contains("Clouds")),
                "{command:?} gave no book"
            );
            times.push(millis_since(started));
        }
        drop(input);
        child.wait()?;
        *result = median(times);
    }
    Ok(medians)
}

async fn direct_http_time(url: &str) -> anyhow::Result<f64> {
    let (client, mut times) = (reqwest::Client::builder().no_proxy().build()?, Vec::new());
    let headers = [
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "get_book"),
        ("accept", "application/json, text/event-stream"),
    ];
    for id in 0..CALLS {
        let request = headers
            .iter()
            .fold(client.post(url).json(&call(id)), |request, (name, value)| request.header(*name, *value));
        let started = Instant::now();
        ensure!(request.send().await?.text().await?.contains("Clouds"));
        times.push(millis_since(started));
    }
    Ok(median(times))
}

fn call(id: usize) -> Value {
    tool_call(id, "get_book", json!({"book_id": "bk-102"}))
}
