//! `doorman needs` on a long history.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::Command,
};

use axum::{Json, Router};
use doorman_e2e::npm_file;
use doorman_fixtures::{project_root, serve};
use serde_json::{Value, json};

use crate::{built, measure::in_turn, table::Table};

const FILE_BYTES: usize = 10_000_000;

#[tokio::main]
pub async fn run(table: &mut Table) -> anyhow::Result<()> {
    let api = serve(Router::new().fallback(async || Json(json!({"candidates": []})))).await;
    let folder = tempfile::tempdir()?;
    let [mut ours, mut peer] = [Command::new(built("doorman")?), Command::new("node")];
    peer.arg(npm_file("clembot-doorman/doorman/cli/doorman.mjs"));
    for command in [&mut ours, &mut peer] {
        command
            .args(["needs", "--json", "--api", &api, "--history"])
            .arg(folder.path())
            .current_dir(&folder)
            .env("HOME", folder.path());
    }
    write_history(folder.path(), 0..20)?;
    let [small, theirs] = in_turn([(&mut ours, "docs-lookup"), (&mut peer, "docs-lookup")])?;
    table.at_least("needs, 200 MB: clembot-doorman's time", "ms", small.millis, theirs.millis, 5.0);
    table.within("needs, 200 MB: memory", "MiB", small.mebibytes, 50.0);
    write_history(folder.path(), 20..200)?;
    let [large] = in_turn([(&mut ours, "docs-lookup")])?;
    table.at_most("needs, 200 MB, then 2 GB", "ms", small.millis, large.millis, 14.0);
    table.within("needs, 2 GB: memory", "MiB", large.mebibytes, 50.0);
    Ok(())
}

/// Each prompt is different, and is followed by a few calls to tools, whose results are most of the bytes.
fn write_history(folder: &Path, files: std::ops::Range<u64>) -> anyhow::Result<()> {
    let prompts = fs::read_to_string(project_root().join("crates/advisor/data/prompts-unseen-2.jsonl"))?;
    let prompts: Vec<Value> = prompts.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let source = include_str!("service.rs");
    for number in files {
        let (mut rng, mut bytes) = (fastrand::Rng::with_seed(number), 0);
        let mut file = BufWriter::new(File::create(folder.join(format!("{number}.jsonl")))?);
        while bytes < FILE_BYTES {
            let text = format!(
                "{} ({})",
                prompts[rng.usize(..prompts.len())]["text"].as_str().unwrap_or_default(),
                rng.u32(..)
            );
            let mut rows = vec![json!({"type": "user", "message": {"role": "user", "content": text}})];
            for _ in 0..rng.usize(..6) {
                let output = &source[..source.floor_char_boundary(rng.usize(..4000))];
                let call =
                    json!({"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {"file_path": "src/a.rs"}});
                let result = json!({"type": "tool_result", "tool_use_id": "toolu_1", "content": output});
                rows.push(json!({"type": "assistant", "message": {"role": "assistant", "content": [call]}}));
                rows.push(json!({"type": "user", "message": {"role": "user", "content": [result]}, "toolUseResult": {"content": output}}));
            }
            for mut row in rows {
                (row["uuid"], row["timestamp"]) =
                    (json!(format!("{:032x}", rng.u128(..))), json!("2027-01-01T10:00:00.000Z"));
                let line = format!("{row}\n");
                bytes += line.len();
                file.write_all(line.as_bytes())?;
            }
        }
        file.flush()?;
    }
    Ok(())
}
