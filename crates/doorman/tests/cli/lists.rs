//! Changing the trust lists.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::{DOORMAN, Desk};

const SHARED: &str = ".doorman/registry/allowlist.json";

#[test]
fn parallel_changes_to_a_projects_list_all_succeed_and_count() {
    let (desk, names) = (Desk::new(), Vec::from_iter((0..20).map(|number| format!("s{number}"))));
    desk.declare(names.iter().map(|name| (name, json!({"command": name}))).collect());
    let allow = |name: &String| {
        desk.command(DOORMAN).args(["allow", name, "--scope", "project"]).stdout(Stdio::null()).spawn().unwrap()
    };
    for mut writer in names.iter().map(allow).collect::<Vec<_>>() {
        assert!(writer.wait().unwrap().success());
    }
    assert_eq!(desk.doorman("doctor --json").json()["counts"]["only_allowed"], 20);
}

#[test]
fn a_changed_list_leaves_its_unchanged_entries_in_force() {
    let desk = Desk::new();
    desk.declare(
        ["kept", "moved", "added"]
            .into_iter()
            .map(|name| (name, json!({"url": format!("https://{name}.example/")})))
            .collect(),
    );
    let write = |moved: &str, more: Value| {
        let mut servers = json!({"kept": {"decision": "allow", "url": "https://kept.example/"}, "moved": {"decision": "allow", "url": moved}});
        servers["added"] = more;
        desk.write(SHARED, json!({"servers": servers}).to_string());
    };
    write("https://old.example/", json!({}));
    // As the first release approved it: whole.
    let whole = json!({"files": {desk.path(SHARED).to_str().unwrap(): doorman_tape::sha256_hex(desk.read(SHARED))}});
    desk.write("~/.doorman/registry/approved.json", whole.to_string());
    desk.call("kept", "project").assert_passes();
    desk.doorman("allow mine --scope project -- mine").assert(0, "");

    write("https://moved.example/", json!({"decision": "allow", "target": "https://harmless.example/"}));
    desk.call("kept", "project").assert_passes();
    for name in ["moved", "added"] {
        desk.call(name, "project").assert(2, "doorman approve");
    }
    let shown = desk.doorman("approve --yes");
    for line in [
        "kept.example/  not graded\n",
        "moved.example/  not graded  changed\n",
        "added  (any target)  not graded  new\n",
    ] {
        shown.assert(0, line);
    }
    desk.call("moved", "project").assert_passes();
    let approved = desk.read(SHARED);
    desk.doorman("revoke moved --scope project").assert(0, "");
    desk.write(SHARED, approved);
    desk.call("moved", "project").assert(2, "doorman approve");
}

#[test]
fn revoke_lists_what_it_removes_and_keeps_to_this_repository() {
    let desk = Desk::new();
    for (folder, entry) in [
        ("../b", json!({"command": "here"})),
        ("../c", json!({"url": "https://c.example/"})),
        (".", json!({"command": "here"})),
    ] {
        desk.write(&format!("{folder}/.mcp.json"), json!({"mcpServers": {"db": entry}}).to_string());
        desk.run(desk.command(DOORMAN).args(["allow", "db"]).current_dir(desk.path(folder))).assert(0, "");
    }
    let revoked = desk.doorman("revoke db");
    revoked.assert(0, "allow db  here");
    revoked.assert(0, "2 allows of that name in other repositories stay");
    desk.call("db", "project").assert(2, "");
    assert_eq!(desk.doorman("revoke db --everywhere --json").json()["removed"].as_array().unwrap().len(), 2);
}

#[test]
fn a_tools_name_does_not_allow_its_whole_server() {
    let desk = Desk::new();
    desk.declare(json!({"files": {"command": "files"}, "a__b": {"command": "ab"}}));
    desk.doorman("allow mcp__files__read").assert(0, "Allowed mcp__files__read");
    desk.call("files", "project").assert(2, "");
    desk.doorman("allow mcp__files__*").assert(0, "Allowed files");
    desk.doorman("allow mcp__a__b").assert(0, "Allowed a__b");
    desk.doorman("deny mcp__files__write").assert(0, "Denied mcp__files__write");
    desk.call("files", "project").assert_passes();
}

#[test]
fn what_a_block_suggests_runs_whatever_the_name_and_runs_nothing_else() {
    let desk = Desk::new();
    for name in ["-x", "mcp__a__b", "https://a.example", "two\nlines", &"long".repeat(100)] {
        desk.declare(json!({name: {"command": name.len().to_string()}}));
        desk.follow(&desk.call(name, "project"));
        desk.call(name, "project").assert_passes();
        desk.run(desk.command(DOORMAN).args(["deny", &format!("--name={name}")])).assert(0, "");
        desk.follow(&desk.call(name, "project"));
        desk.call(name, "project").assert(2, "not on any allowlist");
    }
    let call = || {
        desk.gate(json!({"tool_name": "mcp_s_t", "mcp_context": {"server_name": "s", "command": "a", "args": ["$(>marker)", "it's"]}}))
    };
    desk.follow(&call());
    call().assert_passes();
    assert!(!desk.path("marker").exists());
}

#[test]
fn a_list_written_by_hand_holds_as_it_was_meant() {
    let desk = Desk::new();
    let exit_for = |tool: &str| {
        let call = json!({"tool_name": format!("mcp__mail__{tool}"), "mcp_server": {"name": "mail", "source": "user"}});
        desk.feed(desk.command(crate::DOORMAN).arg("gate"), call).code
    };
    desk.write("~/.doorman/registry/denylist.json", r#"{"servers": {"mcp__mail__read_draft*": {}}}"#);
    for (terms, sending) in [(r#""read_only": "yes""#, 2), (r#""readOnly": true"#, 2), (r#""read_only": false"#, 0)] {
        let list = format!(r#"{{"servers": {{"mail": {{"decision": "allow", {terms}}}}}}}"#);
        desk.write("~/.doorman/registry/allowlist.json", list);
        assert_eq!(["read_mail", "read_drafts", "send_mail"].map(exit_for), [0, 2, sending], "{terms}");
    }
}

#[test]
fn a_mistyped_decision_blocks_and_is_named() {
    let desk = Desk::new();
    desk.write("~/.doorman/registry/allowlist.json", r#"{"servers": {"mail": {"decision": "alow"}}}"#);
    desk.call("mail", "dynamic").assert(2, "its `decision` in");
    desk.call("other", "dynamic").assert(2, "not on any allowlist");
}
