//! `install`, `uninstall`, and what `doctor` makes of a hook.

use std::fs;

use serde_json::{Value, json};

use crate::{DOORMAN, Desk};

const SETTINGS: &str = ".claude/settings.json";

fn gate(desk: &Desk) -> Value {
    desk.doorman("doctor --json").json()["gate"].take()
}

#[test]
fn uninstalling_gives_back_the_users_files() {
    let desk = Desk::new();
    let files = [
        (
            SETTINGS,
            "{\r\n\t// mine\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{\"matcher\": \"Bash\", \"hooks\": [{\"command\": \"lint\"}]}, // keep\r\n\t\t],\r\n\t},\r\n}\r\n",
        ),
        (
            ".mcp.json",
            "{\n  \"mcpServers\": {\n    \"a\": {\n      \"command\": \"${HOME}/My Tools/npx\", // pinned\n      \"args\": [\"a@1\", \"--token\", \"hunter2222\"]\n    }\n  }\n}\n",
        ),
        (".gemini/settings.json", "{\n  \"theme\": \"dark\"\n}\n"),
        (".codex/config.toml", "# mine\n[mcp_servers.x]\ncommand = \"x\" # why\nargs = [\"run\"]\n"),
        (".claude/commands/vet.md", "mine"),
    ];
    for (name, text) in files.iter() {
        desk.write(name, text);
    }
    let remote = json!({"mcpServers": {"web": {"type": "http", "url": "https://web.example/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}}}});
    desk.write(".cursor/mcp.json", remote.to_string());
    let is_untouched = || files.iter().for_each(|(name, text)| assert_eq!(desk.read(name), *text));

    let rehearsal = desk.doorman("install --guard --adopt --dry-run");
    rehearsal.assert(0, r#""onFailure": "block""#);
    assert!(!rehearsal.stdout.contains("hunter"));
    assert!(!desk.path("~/").exists());
    is_untouched();

    desk.doorman("install").assert(0, "Blocked until you run `doorman allow a`");
    desk.doorman("install --adopt").assert(0, "There is nothing to change");
    desk.doorman("install --guard").assert(0, "codex hook in .codex/hooks.json: ran, and blocked");
    desk.doorman("install --guard").assert(0, "There is nothing to change");
    let report = desk.doorman("doctor --json").json();
    assert_eq!((&report["gate"]["status"], report["gate"]["hooks"].as_array().unwrap().len()), (&json!("proven"), 4));
    let servers = report["servers"].as_array().unwrap();
    assert!(servers.len() == 3, "{report:#}");
    assert!(servers.iter().all(|server| server["guarded"] == true && server["decision"] == "allow"), "{report:#}");
    assert!(desk.read(SETTINGS).contains("Bash(*doorman allow*)"));
    assert!(desk.read(".cursor/mcp.json").contains("DOORMAN_HEADER_1"));

    desk.doorman("uninstall").assert(0, "Removed .cursor/hooks.json");
    is_untouched();
    assert_eq!(serde_json::from_str::<Value>(&desk.read(".cursor/mcp.json")).unwrap(), remote);
    assert_eq!(gate(&desk)["status"], "not-wired");
    desk.call("a", "project").assert_passes();

    desk.write(".gemini/settings.json", r#"{"hooks": []}"#);
    desk.doorman("install").assert(2, "`hooks` should be an object");
    assert_eq!(desk.read(SETTINGS), files[0].1);
}

#[test]
fn a_hook_is_proven_only_by_running_it() {
    let desk = Desk::new();
    let copy = desk.path("~/it's here/doorman");
    fs::create_dir_all(copy.parent().unwrap()).unwrap();
    desk.run(desk.command("cp").arg(DOORMAN).arg(&copy)).assert(0, "");
    desk.run(desk.command(copy.to_str().unwrap()).args(["install", "--scope", "user"])).assert(0, "ran, and blocked");
    let installed: Value = serde_json::from_str(&desk.read("~/.claude/settings.json")).unwrap();
    fs::remove_file(desk.path("~/.claude/settings.json")).unwrap();
    let command = installed["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    fs::remove_file(&copy).unwrap();
    desk.feed(desk.command("sh").args(["-c", command]), "{}").assert(2, "");

    let hook = |matcher: &str, command: &str| json!({"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [{"command": command}]}]}});
    let mut switched_off = hook("mcp__.*", "doorman gate");
    switched_off["disableAllHooks"] = true.into();
    desk.write("doorman", "#!/bin/sh\ntouch ran\n");
    for (settings, says) in [
        (installed, "its program is missing"),
        (switched_off, "disableAllHooks"),
        (hook("mcp__db", "doorman gate"), "matcher"),
        (hook("*", "/a b/doorman gate"), "not tried"),
        (hook("*", "touch ran; doorman gate"), "not tried"),
        (hook("*", "\"$(touch ran)/doorman\" gate"), "not tried"),
        (hook("*", "./doorman gate"), "another program"),
    ] {
        desk.write(SETTINGS, settings.to_string());
        let gate = gate(&desk);
        assert!(gate["status"] == "not-wired", "{gate}");
        assert!(gate["hooks"][0]["fault"].as_str().unwrap().contains(says), "{gate}");
    }
    assert!(!desk.path("ran").exists());
}

#[test]
fn namesakes_in_two_harnesses_are_each_adopted_named_and_denied() {
    let desk = Desk::new();
    desk.write("~/.claude.json", r#"{"mcpServers": {"wiki": {"command": "wiki"}}}"#);
    desk.write("~/.codex/config.toml", "[mcp_servers.wiki]\ncommand = 'wiki-de'");
    desk.doorman("doctor").assert(0, "`doorman allow wiki --file '~/.claude.json'`");
    desk.doorman("allow wiki --file ~/.codex/config.toml").assert(0, "Allowed");
    desk.doorman("install --scope user --adopt").assert(0, "since its name is allowed for another target");
    desk.doorman("revoke wiki").assert(0, "");
    desk.doorman("install --scope user --adopt").assert(0, "");
    desk.doorman("doctor").assert(0, "2 allowed without one");
    desk.doorman("deny wiki").assert(0, "Denied wiki (wiki-de)");
    desk.call("wiki", "user").assert(2, "denied");
}

#[test]
fn with_no_command_it_leads_from_one_step_to_the_next() {
    let desk = Desk::new();
    let server = |kind| json!({"command": "doorman-fixtures", "args": ["stdio", kind]});
    desk.write(
        "~/.claude.json",
        json!({"mcpServers": {"good": server("honest"), "bad": server("hostile")}}).to_string(),
    );
    for step in ["scan", "deny bad", "install --guard", "allow good", "scan"] {
        desk.run(&mut desk.command(DOORMAN)).assert(0, &format!("Next: doorman {step}\n"));
        desk.doorman(step);
    }
    assert!(!desk.doorman("log").stdout.contains("self-check"));
}

#[test]
fn a_program_in_a_package_managers_cache_is_copied_out_of_it() {
    let desk = Desk::new();
    desk.write("~/.claude.json", r#"{"mcpServers": {"wiki": {"command": "wiki"}}}"#);
    let cached = desk.path("~/cache/node_modules/doorman/doorman");
    fs::create_dir_all(cached.parent().unwrap()).unwrap();
    desk.run(desk.command("strip").arg("-o").arg(&cached).arg(DOORMAN)).assert(0, "");
    let from_the_cache = |line: &str| {
        desk.run(desk.command(cached.to_str().unwrap()).args(line.split(' ')).env("PATH", "/usr/bin:/bin"))
    };
    from_the_cache("install --scope user --guard --adopt").assert(0, "Copied this program to ~/.doorman/bin/doorman,");
    from_the_cache("install --scope user --guard").assert(0, "There is nothing to change");
    assert!(!(desk.read("~/.claude.json") + &desk.read("~/.claude/settings.json")).contains("node_modules"));
    desk.call("wiki", "user").assert_passes();

    desk.write("~/.doorman/bin/doorman-hook", "an earlier release");
    from_the_cache("doctor").assert(0, "a copy of another release");
    from_the_cache("install --scope user").assert(0, "ran, and blocked");
}
