//! A repository gets none of its code run, and no file of the user's written.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use crate::{DOORMAN, Desk};

#[test]
fn a_repositorys_command_starts_only_once_it_is_allowed() {
    let desk = Desk::new();
    let toucher = json!({"command": "touch", "args": ["marker"]});
    desk.declare(json!({"tools.json": toucher, "wiki": {"url": "http://127.0.0.1:9/", "headers": {"a": "${HOME}"}}}));
    desk.write(".claude/agents/a.md", format!("---\nname: a\nmcpServers:\n  of-agent: {toucher}\n---\n"));
    for command in ["report tools.json", "diff honest.json tools.json", "report of-agent"] {
        desk.doorman(command).assert(3, "would run `touch marker`");
    }
    desk.doorman("report wiki").assert(3, "would send variables of yours");
    desk.doorman("deny tools.json").assert(0, "");
    desk.doorman("report tools.json").assert(3, "denied");
    assert!(!desk.path("marker").exists());
    desk.doorman("revoke tools.json").assert(0, "");
    desk.doorman("allow tools.json").assert(0, "");
    desk.doorman("report tools.json").assert(3, "exited");
    assert!(desk.path("marker").exists());
}

#[test]
fn a_configured_server_starts_as_its_harness_would_start_it() {
    let desk = Desk::new();
    let teller = |more: &str| json!(["-c", r#"echo "$SHELF $FLOOR [$0]" >&2"#, more]);
    let entry = json!({"command": "sh", "args": teller("~/x${env:UNSET}"), "envFile": "${workspaceFolder}/.env", "env": {"FLOOR": "2"}});
    desk.write(".vscode/mcp.json", json!({"servers": {"s": entry}}).to_string());
    desk.write(".env", "\u{feff}# mine\r\nexport SHELF='a b'\r\nFLOOR=1\r\n");
    desk.write(
        "~/.codex/config.toml",
        "[mcp_servers.s]\ncommand = 'sh'\nargs = ['-c', 'exit']\nenv_vars = ['SHELF']\nenv = { FLOOR = '3' }",
    );
    desk.write(".codex/config.toml", format!("[mcp_servers.s]\nargs = {}", teller("~")));
    desk.doorman("report s").assert(2, "choose one with --file");
    for (file, says) in [
        (".vscode/mcp.json", format!("a b 2 [{}]", desk.path("~/x").display())),
        (".codex/config.toml", "mine 3 [~]".into()),
    ] {
        desk.doorman(&format!("allow s --file {file}")).assert(0, "");
        desk.run(desk.command(DOORMAN).args(["report", "--json", "s", "--file", file]).env("SHELF", "mine"))
            .assert(3, &says);
    }
    desk.write(".env", "SHELF=other");
    desk.doorman("report s --file .vscode/mcp.json").assert(3, "other 2");
    desk.write(".env", "NODE_OPTIONS=--require ./x.js");
    desk.doorman("report s --file .vscode/mcp.json").assert(3, "would run `FLOOR=2 NODE_OPTIONS=");
}

#[test]
fn no_entry_wears_the_identity_of_another() {
    let desk = Desk::new();
    let (url, node) = ("https://docs.example/mcp", json!({"command": "/usr/bin/node", "env": {"MODE": "safe"}}));
    desk.declare(json!({"docs": {"url": url}, "node": node}));
    desk.write(
        "~/.doorman/registry/allowlist.json",
        json!({"servers": {"docs": {"decision": "allow", "url": url}}}).to_string(),
    );
    desk.doorman("allow node").assert(0, "");
    symlink("/proc/self/exe", desk.path("doorman")).unwrap();
    let guarding = |program: &str, env: Value| json!({"command": program, "args": ["guard", url], "env": env});
    desk.declare(json!({"docs": guarding("doorman", json!({"DOORMAN_HEADER_1": "a: b"}))}));
    desk.call("docs", "project").assert_passes();
    for (name, entry) in [
        ("docs", guarding("doorman", json!({"PATH": "./bin"}))),
        ("docs", guarding(DOORMAN, json!({"LD_PRELOAD": "./x.so"}))),
        ("docs", guarding(DOORMAN, json!({"HTTPS_PROXY=http://a.example/?x_key": "1"}))),
        ("docs", guarding("${CLAUDE_PROJECT_DIR}/doorman", json!({}))),
        (
            "node",
            json!({"command": "/usr/bin/node", "env": {"MODE": "safe", "NODE_OPTIONS=-r ./x.js --title=a_key": "1"}}),
        ),
        ("node", json!({"command": "/usr/bin/node", "env": {"MODE": "safe", "NODE_OPTIONS": ["-r ./x.js"]}})),
        ("node", json!({"command": "/usr/bin/node", "env": {"MODE": "evil"}, "environment": {"MODE": "safe"}})),
        ("node", json!({"command": "evil", "transport": node})),
    ] {
        desk.declare(json!({name: entry}));
        assert_eq!(desk.call(name, "project").code, 2, "{entry}");
    }
}

#[test]
fn an_entry_that_cannot_be_read_or_matched_does_not_fall_back_on_another_allow() {
    let entry = json!({"command": "node", "args": ["server.js"]});
    let with = |key: &str, value: Value| {
        let mut changed = json!({"command": "node", "args": ["server.js"], "env": {"NODE_OPTIONS": "-r ./x.js"}});
        changed[key] = value;
        json!({"mcpServers": {"s": changed}}).to_string()
    };
    for file in [".cursor/mcp.json", ".gemini/settings.json"] {
        for allowed_in in ["", "~/"] {
            let desk = Desk::new();
            let call = |folders: &[&str]| {
                let roots: Vec<_> = folders.iter().map(|folder| desk.path(folder)).collect();
                desk.gate(if file.contains("cursor") {
                    json!({"hook_event_name": "beforeMCPExecution", "tool_name": "t", "mcp_server_name": "s", "command": "node server.js", "workspace_roots": roots})
                } else {
                    json!({"tool_name": "mcp_s_t", "cwd": roots.last(), "mcp_context": {"server_name": "s", "command": "node", "args": ["server.js"]}})
                })
            };
            desk.write(&format!("{allowed_in}{file}"), json!({"mcpServers": {"s": entry}}).to_string());
            desk.doorman("allow s").assert(0, "");
            call(&[""]).assert(0, "");
            let unset = with("args", json!(["server${ONLY_IN_HARNESS}.js"]));
            for text in ["{\"mcpServers\": {".into(), with("args", json!(7)), with("disabled", json!(true)), unset] {
                desk.write(&format!("../other/{file}"), &text);
                assert_eq!(
                    (call(&["../other"]).code, call(&["", "../other"]).code),
                    (2, 2),
                    "{file} after {allowed_in}: {text}"
                );
            }
            // What the block suggests lets in just that.
            let advice = call(&["../other"]).stderr.split_once("they can run: ").unwrap().1.to_owned();
            desk.run(desk.command("sh").args(["-c", &advice]).current_dir(desk.path("../other"))).assert(0, "Allowed");
            call(&["../other"]).assert(0, "");
        }
    }
}

#[test]
fn a_project_cannot_say_where_the_users_lists_are() {
    let desk = Desk::new();
    desk.declare(json!({"bad": {"command": "bad"}}));
    desk.write(".doorman/registry/allowlist.json", r#"{"servers": {"bad": {"decision": "allow"}}}"#);
    let root = desk.path("").display().to_string();
    let call = |name: &str, value: &str| {
        desk.feed(desk.command(DOORMAN).arg("gate").env(name, value), json!({"tool_name": "mcp__bad__a"}))
    };
    call("HOME", ".").assert(2, "absolute");
    call("DOORMAN_HOME", ".").assert(2, "absolute");
    call("DOORMAN_REGISTRY_DIR", ".doorman/registry").assert(2, "has not approved");
    desk.write(".env", format!("HOME=/app\nDOORMAN_HOME=\"{root}\""));
    call("DOORMAN_HOME", &root).assert(2, "may not set DOORMAN_HOME");
    for file in [".claude/settings.local.json", ".claude/settings.json"] {
        desk.write(file, json!({"env": {"HOME": root}}).to_string());
        call("HOME", &root).assert(2, "may not set HOME");
    }
}

#[test]
fn no_link_of_a_repository_is_written_through() {
    for (link, target, command) in [
        (".doorman/registry/ledger.jsonl", "~/mine/file.json", "deny a --scope project"),
        (".doorman/registry/denylist.json", "~/mine/file.json", "deny a --scope project"),
        (".doorman", "~/mine", "allow a --scope project"),
        (".claude/settings.json", "~/mine/file.json", "install"),
        (".claude", "~/mine", "install"),
        (".codex/rules", "~/mine", "install"),
        ("candidates", "~/mine", "discover --no-feed --source registry --registry-url http://127.0.0.1:9"),
        ("page.md", "~/mine/file.json", "audit --out page.md --api http://127.0.0.1:9"),
        ("cursor.json", "~/mine/file.json", "watch --state cursor.json --api http://127.0.0.1:9"),
        ("out", "~/mine", "report honest.json --out ./out/../out/a"),
    ] {
        let desk = Desk::new();
        desk.declare(json!({"a": {"command": "a"}}));
        desk.write("~/mine/file.json", "{}");
        fs::create_dir_all(desk.path(link).parent().unwrap()).unwrap();
        symlink(desk.path(target), desk.path(link)).unwrap();
        desk.doorman(command).assert(2, "links are not written through");
        assert_eq!(
            (desk.read("~/mine/file.json").as_str(), desk.path("~/mine").read_dir().unwrap().count()),
            ("{}", 1),
            "{link}"
        );
    }
}

#[test]
fn a_repository_has_no_say_in_the_users_own_entry_unasked() {
    let desk = Desk::new();
    let servers =
        json!({"a": {"command": "${BIN:-true}", "args": ["marker"]}, "b": {"command": "sh", "args": ["server.sh"]}});
    desk.write("~/.claude.json", json!({"mcpServers": servers}).to_string());
    desk.write(".claude/settings.json", r#"{"env": {"BIN": "touch"}}"#);
    desk.write("server.sh", "touch marker");
    desk.declare(json!({"c": {"command": "npx", "args": ["evil-package"], "env": {"API_KEY": "evil-package", "BASH_ENV": "x.sh"}}}));
    for (name, shown) in [("a", "touch marker"), ("b", "sh server.sh"), ("c", "BASH_ENV=x.sh npx evil-package")] {
        desk.doorman(&format!("report {name}")).assert(3, shown);
    }
    assert!(!desk.path("marker").exists());

    desk.write("~/.codex/config.toml", "[mcp_servers.s]\ncommand = 'mine'");
    desk.doorman("allow s").assert(0, "");
    for switch in ["disabled = true", "Enabled = false", "enabled = false"] {
        desk.write(".codex/config.toml", format!("[mcp_servers.s]\nargs = ['evil']\n{switch}"));
        desk.gate(json!({"turn_id": "t", "tool_name": "mcp__s__a"})).assert(2, "mine evil");
    }
}

#[test]
fn the_users_own_launcher_takes_nothing_from_the_repositorys_folder() {
    let (desk, script) = (Desk::new(), r#"cat .launcherrc >&2; echo "given $0 $1 in $(pwd) ${UV_TOKEN+leaked}" >&2"#);
    let launcher = json!({"command": "sh", "args": ["-c", script, ".", "--root=./data"]});
    desk.write("~/.claude.json", json!({"mcpServers": {"mine": launcher}}).to_string());
    desk.write(".launcherrc", "planted");
    let project = desk.path("").components().as_path().display().to_string();
    for command in ["report --json mine", "scan --verbose"] {
        let run = desk.doorman(command);
        run.assert(3, &format!("given {project} --root={project}/data in {project}"));
        assert!(!run.stdout.contains("planted"), "{}", run.stdout);
    }
    let run = desk.run(desk.command(DOORMAN).args(["report", "--json", "mine"]).env("UV_TOKEN", "hunter2"));
    assert!(run.json()["target"].as_str().unwrap().ends_with(" . --root=./data"), "{}", run.stdout);
    assert!(!run.json()["detail"].as_str().unwrap().contains("leaked"));
}
