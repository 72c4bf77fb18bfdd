//! `doorman scan` of 20 servers and 200 skills, beside Cisco's two offline scanners.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::ensure;
use serde_json::{Map, json};

use crate::{built, measure::in_turn, skills::supplied, table::Table};

const SERVERS: usize = 20;
const SKILLS: usize = 200;

pub fn run(table: &mut Table) -> anyhow::Result<()> {
    let (Some((_, skills)), Some(catalogs)) = (supplied()?, std::env::var_os("DOORMAN_BENCH_CATALOGS")) else {
        eprintln!("skipped: set DOORMAN_BENCH_CATALOGS to a folder of saved catalogs");
        return Ok(());
    };
    let mut catalogs =
        Path::new(&catalogs).read_dir()?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<Vec<_>>>()?;
    catalogs.retain(|path| path.extension().is_some_and(|ending| ending == "json"));
    catalogs.sort();
    ensure!(catalogs.len() >= SERVERS && skills.len() >= SKILLS, "it takes {SERVERS} catalogs and {SKILLS} skills");
    let folder = tempfile::tempdir()?;
    let home = folder.path();
    furnish(home, &catalogs[..SERVERS], &skills[..SKILLS])?;

    let shell = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).arg(built("doorman")?).env("HOME", home).current_dir(home.join("project"));
        anyhow::Ok(shell)
    };
    let [first, again, their_servers, their_skills] = in_turn([
        (&mut shell(r#"rm -rf ~/.doorman; exec "$0" scan --json"#)?, r#""kind": "server""#),
        (&mut shell(r#"exec "$0" scan --json --no-start"#)?, r#""state": "remembered""#),
        (
            &mut shell("exec mcp-scanner --analyzers yara --format raw config --config-path ~/.cursor/mcp.json")?,
            "tool_name",
        ),
        (&mut shell("exec skill-scanner scan-all ~/.claude/skills --format json")?, r#""findings""#),
    ])?;
    ensure!(first.stdout.matches(r#""state": "measured""#).count() == SERVERS + SKILLS, "not everything was measured");
    let theirs = their_servers.millis + their_skills.millis;
    table.at_least("a first scan: mcp-scanner's and skill-scanner's time", "ms", first.millis, theirs, 10.0);
    table.at_least("--no-start with nothing changed: a first scan's time", "ms", again.millis, first.millis, 10.0);
    Ok(())
}

/// Each server replays a catalog, so that neither side waits for somebody else's start.
fn furnish(home: &Path, catalogs: &[PathBuf], skills: &[PathBuf]) -> anyhow::Result<()> {
    let (mut servers, own_skills) = (Map::new(), home.join(".claude/skills"));
    for (number, catalog) in catalogs.iter().enumerate() {
        let server = json!({"command": built("doorman-fixtures")?, "args": ["replay", catalog.canonicalize()?]});
        servers.insert(format!("server{number}"), server);
    }
    for folder in [&own_skills, &home.join(".cursor"), &home.join("project")] {
        fs::create_dir_all(folder)?;
    }
    fs::write(home.join(".cursor/mcp.json"), json!({"mcpServers": servers}).to_string())?;
    ensure!(Command::new("cp").arg("-R").args(skills).arg(own_skills).status()?.success(), "cannot copy the skills");
    Ok(())
}
