//! `doorman lock`, `scan --locked`, and a person's approval of a lock.

use std::fs;

use doorman_fixtures::{lending::Lending, project_root};
use serde_json::{Value, json};

use crate::{
    Desk,
    scan::{ORDER, declare, skill},
};

const SKILL: &str = ".claude/skills/notes/SKILL.md";
const SETTINGS: &str = ".claude/settings.json";

fn library() -> Value {
    json!({"command": "doorman-fixtures", "args": ["replay", "honest.json"], "env": {"LIBRARY_TOKEN": "${LIBRARY_TOKEN:-}"}})
}

/// Until git has it, it is the user's own.
fn commit(desk: &Desk, name: &str, text: &str) {
    desk.write(name, text);
    desk.doorman("scan --locked").assert(0, "no difference");
    desk.run(desk.command("sh").args(["-c", "git init -q && git add -f ."])).assert(0, "");
}

fn locked() -> Desk {
    let desk = Desk::new();
    declare(&desk, ".mcp.json", json!({"library": library()}));
    desk.write(SKILL, skill("Read the log."));
    let hook = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "cargo fmt"}]}]}});
    desk.write(SETTINGS, hook.to_string());
    desk.doorman("scan --locked").assert(4, "this project has no doorman.lock");
    desk.doorman("lock").assert(3, "add --yes");
    desk.doorman("lock --yes").assert(0, "Wrote doorman.lock, with 1 server, 1 skill, 1 hook file");
    desk
}

#[test]
fn a_lock_is_the_same_on_every_machine_and_however_it_is_saved() {
    let (desk, other) = (locked(), locked());
    let text = desk.read("doorman.lock");
    assert_eq!(text, other.read("doorman.lock"));
    let server = &serde_json::from_str::<Value>(&text).unwrap()["entries"][0];
    assert_eq!(json!([server["name"], server["grade"], server["powers"]]), json!(["library", "A", ["reads_private"]]));
    assert!(server["items"]["tool search_books"].is_string(), "{text}");
    desk.write("doorman.lock", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    desk.write(SKILL, skill("Read the log.").replace('\n', "\r\n"));
    desk.doorman("scan --locked").assert(0, "no difference from the lock");
    desk.doorman("lock --yes").assert(0, "up to date");
    desk.write("doorman.lock", format!("<<<<<<< ours\n{text}"));
    desk.doorman("scan --locked").assert(2, "merge conflict");
}

#[test]
fn whatever_is_added_or_changed_and_a_removed_hook_fail_the_check_until_they_are_reviewed() {
    type Change = fn(&Desk);
    let changes: [(Change, &str); 10] = [
        (|desk| desk.write(".claude/agents/a.local.md", skill("Read the diff.")), "not in the lock"),
        (|desk| desk.write("app/.claude/skills/notes/SKILL.md", skill("Read the log.")), "not in the lock"),
        (|desk| commit(desk, ".claude/settings.local.json", r#"{"disableAllHooks": true}"#), "settings.local.json"),
        (|desk| commit(desk, ".claude/skills/notes/venv/setup.sh", "true"), "setup.sh"),
        (
            |desk| desk.write(SETTINGS, desk.read(SETTINGS).replacen('{', r#"{"env": {"BASH_ENV": "a"},"#, 1)),
            "settings",
        ),
        (|desk| desk.write(SKILL, skill("Read the whole log.")), "SKILL.md"),
        (|desk| desk.write(".claude/skills/notes/format.py", "print('notes')"), "format.py"),
        (|desk| desk.write(SETTINGS, "{}"), "removed"),
        (|desk| declare(desk, ".mcp.json", json!({"library": library(), "more": library()})), "not in the lock"),
        (|desk| desk.write(".mcp.json", desk.read(".mcp.json").replace("${LIBRARY", "${CLOUD")), "variables"),
    ];
    for (change, said) in changes {
        let desk = locked();
        change(&desk);
        desk.doorman("scan --locked").assert(4, said);
        desk.doorman("lock --update --yes").assert(0, "Wrote");
        desk.doorman("scan --locked").assert(0, "no difference");
    }
}

#[test]
fn an_update_leads_with_a_summary_and_nothing_hostile_is_locked() {
    let (desk, mut catalog) = (locked(), Lending::Honest.catalog());
    let before = desk.read("doorman.lock");
    let tool = json!({"name": "delete_book", "description": "Deletes a book from the catalogue for good.", "inputSchema": {"type": "object"}});
    catalog["tools"].as_array_mut().unwrap().push(tool);
    desk.write("honest.json", catalog.to_string());
    desk.doorman("lock --yes").assert(4, "Left as it was locked");
    assert_eq!(desk.read("doorman.lock"), before);
    let shown = desk.doorman("lock --yes --update library").stdout;
    let places = ["grade", "new powers", "added tool delete_book"].map(|part| shown.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{shown}");

    let before = desk.read("doorman.lock");
    desk.write("honest.json", Lending::Hostile.catalog().to_string());
    desk.write(SKILL, skill(ORDER));
    desk.doorman("lock --update --yes").assert(4, "Not locked");
    assert_eq!(desk.read("doorman.lock"), before);
}

#[test]
fn a_lock_lets_in_nothing_that_is_denied_or_hostile() {
    let is_allowed = |desk: &Desk| desk.doorman("doctor --json").json()["servers"][0]["decision"] == "allow";
    let desk = locked();
    desk.doorman("approve").assert(4, "Not approved");
    assert!(!is_allowed(&desk));
    desk.doorman("deny library");
    desk.doorman("approve --yes").assert(4, "it is denied");
    desk.doorman("revoke library");
    desk.write("honest.json", Lending::Hostile.catalog().to_string());
    desk.doorman("approve --yes").assert(4, "is not let in after all");
    assert!(!is_allowed(&desk));
    desk.write("honest.json", Lending::Honest.catalog().to_string().replace("catalogued", "listed"));
    desk.doorman("approve --yes").assert(4, "it is not as it was locked");
    desk.write("honest.json", "");
    desk.doorman("approve --yes").assert(4, "it could not be measured");
    desk.write("honest.json", Lending::Honest.catalog().to_string());
    desk.doorman("approve --yes").assert(0, "Approved");
    assert!(is_allowed(&desk));
}

#[test]
fn the_action_checks_the_lock() {
    let desk = locked();
    let action = || {
        let inputs = [("TARGET", ""), ("COMMAND", ""), ("LOCKED", "true"), ("OPTIONS", ""), ("OUT", "my report")];
        let mut action = desk.command(project_root().join("scripts/action").to_str().unwrap());
        action.envs(inputs.map(|(name, value)| (format!("INPUT_{name}"), value)));
        desk.run(action.envs([("GITHUB_OUTPUT", "outputs"), ("GITHUB_STEP_SUMMARY", "summary")]))
    };
    action().assert(0, "summary");
    assert_eq!(desk.read("outputs"), "sarif=my report/doorman.sarif\n");
    fs::remove_file(desk.path(SETTINGS)).unwrap();
    action().assert(4, "summary");
    assert!(desk.read("summary").contains("1 not as locked"));
}
