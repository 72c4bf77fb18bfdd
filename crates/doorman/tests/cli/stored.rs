//! What earlier releases wrote, in `tests/stored`. Those files are never edited.

use std::fs;

use doorman_fixtures::project_root;
use serde_json::json;

use crate::Desk;

fn desk_with(files: &[(&str, &str)]) -> Desk {
    let desk = Desk::new();
    for (name, to) in files.iter() {
        desk.write(to, fs::read(project_root().join("tests/stored").join(name)).unwrap());
    }
    desk
}

#[test]
fn a_stored_tape_opens_whole() {
    let desk = desk_with(&[
        ("tape-1/transcripts.jsonl", "audit/transcripts.jsonl"),
        ("tape-1/grade.json", "audit/grade.json"),
    ]);
    let (then, now) = (
        serde_json::from_str::<serde_json::Value>(&desk.read("audit/grade.json")).unwrap(),
        desk.doorman("report --json audit").json(),
    );
    assert_eq!(json!([now["fingerprint"], now["tool_names"]]), json!([then["fingerprint"], then["tool_names"]]));
    desk.doorman("verify audit").assert(if then["rubric"] == doorman_grade::RUBRIC { 0 } else { 3 }, "");
}

#[test]
fn stored_trust_lists_decide_as_they_did_and_their_ledger_goes_on() {
    let names = ["allowlist.json", "denylist.json", "ledger.jsonl"]
        .map(|name| (format!("trust-1/{name}"), format!("~/.doorman/registry/{name}")));
    let desk = desk_with(&names.each_ref().map(|(name, to)| (&**name, &**to)));
    let declare = |version: &str| {
        let files =
            json!({"command": "npx", "args": ["-y", format!("files-server@{version}")], "env": {"ROOT": "/srv"}});
        let servers = json!({"docs": {"url": "https://docs.example/mcp"}, "files": files, "renamed": {"url": "https://bad.example/mcp"}});
        desk.write("~/.claude.json", json!({"mcpServers": servers}).to_string());
    };
    declare("1");
    for (name, source) in [("docs", "user"), ("files", "user"), ("claude.ai Notes", "claudeai")].iter() {
        desk.call(name, source).assert_passes();
    }
    desk.call("renamed", "user").assert(2, "denied");
    declare("2");
    desk.call("files", "user").assert(2, "");

    let ledger = desk.read(&names[2].1);
    desk.doorman("revoke docs").assert(0, "");
    assert!(desk.read(&names[2].1).strip_prefix(&ledger).is_some_and(|added| added.lines().count() == 1));
}

#[test]
fn a_stored_spend_ledger_still_counts() {
    // Under each of two days, in case the test runs at midnight.
    let days = [0, 1].map(|hours| {
        format!(
            "~/.doorman/spend/{}.jsonl",
            &(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours)).to_string()[..10]
        )
    });
    let desk = desk_with(&days.each_ref().map(|day| ("spend-1.jsonl", day.as_str())));
    let task = project_root().join("examples/tasks/fix-a-bug.yaml");
    let estimate =
        desk.run(desk.command(crate::DOORMAN).args(["eval", "npm:a", "--estimate", "--json", "--task"]).arg(task));
    // One permit was settled at $0.000080, and one of $2.50 never was.
    assert_eq!(estimate.json()["plan"]["ceiling_usd"], 2.49992);
}
