//! `install` leaves a setup that works and can be committed, and `uninstall` gives back what was there.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use crate::{DOORMAN, Desk};

#[test]
fn every_spelling_of_an_entry_comes_back_exactly() {
    let (desk, url) = (Desk::new(), "https://a.example/mcp");
    let headers = json!({"X-B": "1", "Authorization": "Bearer ${TOKEN}"});
    let files = [
        (
            ".gemini/settings.json",
            "mcpServers",
            json!([{"httpUrl": url, "timeout": 5}, {"url": url, "type": "http"}, {"url": url, "type": "sse"}]),
        ),
        (
            ".mcp.json",
            "mcpServers",
            json!([{"type": "streamable-http", "url": url, "headers": headers}, {"command": "a", "args": [], "env": {}}]),
        ),
        (
            ".cursor/mcp.json",
            "mcpServers",
            json!([{"command": "npx -y a"}, {"command": "a", "args": [80, true]}, {"url": url, "headers": {}, "env": {}}]),
        ),
        (".devin/mcp_config.json", "mcpServers", json!([{"serverUrl": url}, {"url": url, "transport": "sse"}])),
        (
            "opencode.json",
            "mcp",
            json!([{"type": "remote", "url": url, "headers": headers}, {"type": "local", "command": ["a", "b"]}]),
        ),
    ];
    let documents = files.map(|(file, key, entries)| {
        let named: Value = entries
            .as_array()
            .unwrap()
            .iter()
            .enumerate()
            .map(|(at, entry)| (format!("s{at}"), entry.clone()))
            .collect();
        desk.write(file, format!("{:#}", json!({key: named})));
        (file, json!({key: named}))
    });
    let commented = [
        (
            ".vscode/mcp.json",
            "{\n  \"servers\": {\n    \"a\": {\n      \"url\": \"https://a.example\", // ours\n      \"dev\": 1\n    }\n  }\n}\n",
        ),
        (
            ".codex/config.toml",
            "[mcp_servers.a]\n# above\nurl = \"https://a.example\" # beside\n\n[mcp_servers.a.http_headers]\n# why\nA = \"b\"\n\n[mcp_servers.b]\ncommand = \"b\"\nargs = [\n  \"c\", # pinned\n]\n",
        ),
    ];
    for (file, text) in commented {
        desk.write(file, text);
    }
    desk.doorman("install --guard").assert(0, "");
    for server in desk.doorman("doctor --json").json()["servers"].as_array().unwrap() {
        assert_eq!(server["guarded"], true, "{server}");
    }
    desk.doorman("uninstall").assert(0, "");
    for (file, document) in documents {
        assert_eq!(serde_json::from_str::<Value>(&desk.read(file)).unwrap(), document, "{file}");
    }
    for (file, text) in commented {
        assert_eq!(desk.read(file), text);
    }
}

#[test]
fn what_would_then_fail_is_left_alone() {
    let desk = Desk::new();
    desk.declare(json!({
        "token": {"url": "http://nas.lan/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}},
        "key": {"url": "http://nas.lan/mcp?api_key=1"},
        "path": {"command": "node", "env": {"PATH": "/opt/node/bin"}},
        "home": {"command": "node", "env": {"HOME": "/srv"}},
    }));
    desk.write(
        ".codex/config.toml",
        "[mcp_servers.a]\nurl = 'https://a.example'\noauth_resource = 'r'\n[mcp_servers.b]\ncommand = 'other'\n[mcp_servers.c]\ncommand = 'c'\n",
    );
    desk.write(".git/HEAD", "");
    desk.write("sub/.codex/config.toml", "[mcp_servers.c]\nargs = ['deeper']\n");
    desk.write("~/.codex/config.toml", "[mcp_servers.b]\ncommand = 'b'\nargs = ['inherited']\n");
    let before = [".mcp.json", ".codex/config.toml"].map(|file| desk.read(file));
    let installed = desk.doorman("install --guard");
    for reason in [
        "plain HTTP",
        "sets PATH",
        "sets the home folder",
        "logs in to it",
        "arguments from another file",
        "in a subfolder",
    ] {
        installed.assert(0, reason);
    }
    assert_eq!([".mcp.json", ".codex/config.toml"].map(|file| desk.read(file)), before);
}

#[test]
fn shared_files_name_no_path_and_private_ones_survive_an_upgrade() {
    let desk = Desk::new();
    let release = |version: &str| {
        let program = desk.path(&format!("~/releases/{version}/doorman"));
        desk.write(&format!("~/releases/{version}/notes"), "");
        desk.run(desk.command("cp").arg(DOORMAN).arg(&program)).assert(0, "");
        let _ = fs::remove_file(desk.path("~/bin/doorman"));
        symlink(program, desk.path("~/bin/doorman")).unwrap();
    };
    desk.write("~/bin/notes", "");
    release("1");
    // As the first release left it.
    desk.declare(json!({"a": {"command": "/old/doorman", "args": ["guard", "--name=a", "--", "a"]}}));
    desk.write("~/.claude.json", r#"{"mcpServers": {"b": {"command": "b"}}}"#);
    let (on_path, off_path) = (format!("{}:/usr/bin:/bin", desk.path("~/bin").display()), "/usr/bin:/bin");
    let doorman = |path: &str, arguments: &str| {
        desk.run(
            desk.command(desk.path("~/bin/doorman").to_str().unwrap()).args(arguments.split(' ')).env("PATH", path),
        )
    };
    let home = desk.path("~/").display().to_string();
    for path in [&on_path, off_path] {
        doorman(path, "install --guard").assert(0, "ran, and blocked");
        doorman(path, "install --guard --scope user").assert(0, "ran, and blocked");
        for shared in [".mcp.json", ".claude/settings.json"].map(|file| desk.read(file)) {
            assert!(!shared.contains(&home), "{shared}");
            assert!(!shared.contains("/old"), "{shared}");
        }
    }
    release("2");
    fs::remove_dir_all(desk.path("~/releases/1")).unwrap();
    let report = doorman(off_path, "doctor --json").json();
    let each =
        |list: &Value, key: &str| list.as_array().unwrap().iter().map(|item| item[key].clone()).collect::<Value>();
    assert_eq!(
        json!([each(&report["gate"]["hooks"], "fault"), each(&report["servers"], "guarded")]),
        json!([[null, null], [true, true]])
    );
}

#[test]
fn a_guarded_codex_entry_still_works_when_a_project_replaces_its_arguments() {
    let (desk, config) = (Desk::new(), "[mcp_servers.s]\ncommand = \"/bin/sh\"\nargs = [\"-c\", \"exit 5\"]\n");
    desk.write("~/.codex/config.toml", config);
    desk.doorman("install --guard --adopt --scope user").assert(0, "");
    desk.gate(json!({"turn_id": "t", "tool_name": "mcp__s__a"})).assert_passes();
    let wrapped = desk.read("~/.codex/config.toml");
    let program = wrapped.split('"').nth(1).unwrap();
    desk.run(desk.command(program).args(["-c", "echo noise; exit 6"])).assert(6, "doorman guard: dropped");
    desk.doorman("uninstall --scope user").assert(0, "");
    assert_eq!((desk.read("~/.codex/config.toml").as_str(), fs::symlink_metadata(program).is_ok()), (config, false));
}

#[test]
fn doctor_knows_each_harnesss_own_switches() {
    let desk = Desk::new();
    desk.doorman("install --harness gemini --harness codex").assert(0, "until you trust this project");
    let fault = |harness: &str| {
        let hooks = desk.doorman("doctor --json").json()["gate"]["hooks"].take();
        hooks.as_array().unwrap().iter().find(|hook| hook["harness"] == harness).unwrap()["fault"].to_string()
    };
    for (switches, says) in
        [(json!({}), "null"), (json!({"enabled": false}), "is false"), (json!({"disabled": ["doorman"]}), "disabled")]
    {
        desk.write("~/.gemini/settings.json", json!({"hooksConfig": switches}).to_string());
        assert!(fault("gemini").contains(says), "{}", fault("gemini"));
    }
    let hook = json!({"type": "command", "command": "doorman gate || exit 2", "timeout": 10, "onFailure": "block"});
    desk.write(
        ".codex/hooks.json",
        json!({"hooks": {"PreToolUse": [{"matcher": "mcp__.*", "hooks": [hook]}]}}).to_string(),
    );
    // What Codex 0.177 itself reports for this hook.
    let trusted = "trusted_hash = 'sha256:e8bcbe6105325d229c573c15646b543ab59316ed8c1cf85046555a6306ed512b'";
    let hooks = desk.path(".codex/hooks.json");
    let (project, key) = (hooks.ancestors().nth(2).unwrap().display(), format!("{}:pre_tool_use:0:0", hooks.display()));
    for (state, says) in [
        ("trusted_hash = 'sha256:0'".into(), "/hooks"),
        (trusted.into(), "null"),
        (format!("{trusted}\nenabled = false"), "switched off"),
        (format!("{trusted}\n[features]\nhooks = false"), "features.hooks"),
    ] {
        desk.write(
            "~/.codex/config.toml",
            format!("[projects.'{project}']\ntrust_level = 'trusted'\n[hooks.state.'{key}']\n{state}"),
        );
        assert!(fault("codex").contains(says), "{}", fault("codex"));
    }
}

#[test]
fn installing_again_moves_no_hook() {
    let desk = Desk::new();
    desk.doorman("install --harness codex").assert(0, "");
    let mut hooks: Value = serde_json::from_str(&desk.read(".codex/hooks.json")).unwrap();
    hooks["hooks"]["PreToolUse"].as_array_mut().unwrap().push(json!({"hooks": [{"command": "mine"}]}));
    desk.write(".codex/hooks.json", hooks.to_string());
    desk.doorman("install --harness codex").assert(0, "There is nothing to change");
}

#[test]
fn a_url_is_left_alone_if_its_harness_would_keep_the_proxy_from_the_guard() {
    let desk = Desk::new();
    desk.write(".codex/config.toml", "[mcp_servers.far]\nurl = 'https://far.example/mcp'\n");
    let mut install = desk.command(DOORMAN);
    install.args(["install", "--guard", "--harness", "codex"]).env("HTTPS_PROXY", "http://127.0.0.1:9");
    desk.run(&mut install).assert(0, "you have set a proxy");
    assert!(!desk.read(".codex/config.toml").contains("guard"));
}
