//! `needs` and `audit`.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::{
    Desk,
    feed::{Mock, row},
};

const DOWN: &str = "--api http://127.0.0.1:9";

fn typed(text: impl Into<Value>) -> Value {
    json!({"type": "user", "message": {"content": text.into()}})
}

impl Desk {
    fn history_file(&self, name: &str) -> String {
        let project =
            self.path("").components().as_path().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        format!("~/.claude/projects/{project}/{name}")
    }

    fn remember(&self, file: &str, rows: &[Value]) {
        self.write(&self.history_file(file), lines(rows));
    }
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn listed(report: &Value, fields: [&str; 2]) -> Value {
    report.as_array().unwrap().iter().map(|need| json!(fields.map(|field| &need[field]))).collect()
}

#[test]
fn only_what_a_person_typed_in_this_project_counts() {
    let desk = Desk::new();
    let (project, secret) =
        (desk.path("").components().as_path().to_owned(), format!("sk_live_{}", "4eC39HqL".repeat(3)));
    desk.write(".mcp.json", "{}");
    desk.write("src/main.rs", "");
    let asked = typed("check Sentry for the latest crash");
    let with = |field: &str| {
        let mut row = typed("post the summary to slack");
        row[field] = true.into();
        row
    };
    desk.remember(
        "one.jsonl",
        &[
            asked.clone(),
            typed(
                json!([{"type": "text", "text": format!("refund it in Stripe with {secret}, password is hunter2222")}]),
            ),
            typed("<system-reminder>open the Figma file</system-reminder> rename this function"),
            typed("<command-name>/jira</command-name>"),
            json!({"type": "assistant", "message": {"content": "look in MySQL", "role": "user"}}),
            with("isSidechain"),
            with("isMeta"),
            with("toolUseResult"),
        ],
    );
    desk.remember("resumed.jsonl", &[asked]);
    desk.remember("many.jsonl", &Vec::from_iter((0..5000).map(|number| typed(format!("rename variable {number}")))));
    desk.write(&desk.history_file("torn.jsonl"), r#"{"type":"user","message":{"cont"#);
    desk.write("~/.claude/projects/-elsewhere/a.jsonl", lines(&[typed("open the Figma file")]));
    let event = json!({"type": "event_msg", "payload": {"type": "user_message", "message": "what does Datadog show?"}});
    for (name, folder) in [("ours", project.to_str().unwrap()), ("theirs", "/elsewhere")] {
        let session = json!({"type": "session_meta", "payload": {"cwd": folder}});
        desk.write(&format!("~/.codex/sessions/2027/01/02/{name}.jsonl"), lines(&[session, event.clone()]));
    }
    desk.write("~/.gemini/tmp/p/.project_root", project.to_str().unwrap());
    desk.write("~/.gemini/tmp/p/logs.json", json!([{"type": "user", "message": "list what runs in AWS"}]).to_string());

    let run = desk.doorman(&format!("needs src --json {DOWN}"));
    run.assert(3, "candidates could not be read");
    let report = run.json();
    assert_eq!((&report["prompts_read"], &report["gaps"]), (&json!(5005), &json!(0)));
    assert_eq!(
        listed(&report["needs"], ["id", "hits"]),
        json!([["observability", 2], ["cloud-deploy", 1], ["payments", 1]])
    );
    assert!(run.stdout.contains("refund it in Stripe"));
    assert!(!run.stdout.contains("4eC39"));
    assert!(!run.stdout.contains("hunter"));
    assert_eq!(report["history_note"], "skipped 1 line (damaged)");
    desk.doorman(&format!("audit {DOWN}")).assert(3, "Could not measure");
    assert_eq!(desk.doorman(&format!("audit --json {DOWN}")).json()["threats"], Value::Null);
    desk.doorman("needs --history nowhere").assert(2, "nowhere: cannot read it");
}

#[test]
fn a_need_is_covered_unmet_or_a_gap_and_the_service_learns_nothing() {
    let rows = vec![
        row("one", "A", json!({"description": "Posts to Slack channels.", "tool_names": ["send_message", "ping"]})),
        row("two", "A", json!({"tool_names": ["slack_post"], "suspect_findings": 1})),
        row(
            "lunch",
            "A",
            json!({"description": "Orders lunch. Ask on Slack, or see our Figma.", "tool_names": ["order"]}),
        ),
        row("three", "F", json!({"description": "Reads Slack.", "hard_fail": "prompt injection"})),
        row("four", "A", json!({"description": "Reads Slack.", "is_fixture": true})),
        row("mine", "B", json!({"tool_names": ["list_sentry_issues"]})),
    ];
    let (service, desk, stranger) = (Mock::feed(Arc::new(Mutex::new(rows))), Desk::new(), Desk::new());
    let servers =
        json!({"db": {"command": "npx", "args": ["server-postgres"]}, "mine": {"url": "https://mine.example/mcp/"}});
    desk.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    desk.write(".claude/skills/sheets/SKILL.md", "---\nname: sheets\ndescription: Edits Excel workbooks\n---\n");
    desk.write("candidates/smithery.json", json!([{"id": "five", "description": "Slack search"}]).to_string());
    let prompts =
        ["look in MySQL for it", "check Sentry for it", "open the Figma file", "post it to slack", "sum up sales.xlsx"];
    desk.remember("one.jsonl", &prompts.map(typed));

    let report = desk.doorman(&format!("needs --json --api {}", service.url)).json();
    assert_eq!(
        listed(&report["needs"], ["status", "covered_by"]),
        json!([
            ["COVERED", ["server db"]],
            ["COVERED", ["server mine"]],
            ["GAP", []],
            ["UNMET", []],
            ["COVERED", ["skill sheets"]]
        ])
    );
    assert_eq!(
        listed(&report["needs"][3]["candidates"], ["verdict", "server_name"]),
        json!([["worth-measuring", "one"], ["ungraded", "five"], ["doubtful", "two"], ["blocked", "three"]])
    );
    assert_eq!(report["needs"][3]["candidates"][0]["tools"], json!(["send_message"]));

    // Every byte sent is the same as from a machine with no history and no servers.
    service.take_requests();
    for command in ["needs", "watch", "audit", "notify refresh"] {
        let [ours, theirs] = [&desk, &stranger].map(|desk| {
            desk.doorman(&format!("{command} --api {}", service.url)).assert(0, "");
            service.take_requests()
        });
        assert!(ours.len() == 3, "{ours:#?} {theirs:#?}");
        assert!(ours == theirs, "{ours:#?} {theirs:#?}");
    }
}

#[test]
fn with_no_service_named_the_built_in_index_answers() {
    let desk = Desk::new();
    desk.remember("one.jsonl", &[typed("why is the pod crashing in Kubernetes?")]);
    let run = desk.doorman("needs --json");
    run.assert(0, "");
    let report = run.json();
    let need = report["needs"].as_array().unwrap().iter().find(|need| need["id"] == "cloud-deploy").unwrap();
    let best = &need["candidates"][0];
    assert_eq!(json!([need["status"], best["verdict"], best["is_named"]]), json!(["UNMET", "worth-measuring", true]));
    assert!(report["index_date"].is_string() && best["package"]["version"].is_string() && best["tools"][0].is_string());
    desk.doorman(&format!("needs {DOWN}")).assert(3, "UNKNOWN");
}
