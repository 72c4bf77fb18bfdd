//! The config reader, through `doctor`.

use serde_json::{Value, json};

use crate::{DOORMAN, Desk};

fn rows(report: &Value) -> Vec<String> {
    let row = |server: &Value| {
        ["harness", "scope", "name", "transport", "target", "state"]
            .map(|key| server[key].as_str().unwrap())
            .join(" | ")
    };
    report["servers"].as_array().unwrap().iter().map(row).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn every_harness_is_read_as_people_write_it_from_a_subfolder() {
    let desk = Desk::new();
    let (project, plugin) = (desk.path("").components().collect::<std::path::PathBuf>(), desk.path("~/kit"));
    let state = json!({"mcpServers": {"a": {"command": "user"}}, "projects": {project.to_str().unwrap(): {"mcpServers": {"mine": {"command": "local"}}}, "/other": {"mcpServers": {"no": {"command": "no"}}}}});
    let installed = json!({"plugins": {"kit@shop": [{"scope": "user", "installPath": plugin}]}}).to_string();
    for (name, text) in [
        (".git/HEAD", ""),
        ("src/deep/file", ""),
        (
            ".mcp.json",
            "\u{feff}{\r\n// ours\r\n\"mcpServers\": {\"a\": {\"command\": \"npx -y 'a b'\"}, \"broken\": {\"args\": []},},}",
        ),
        ("~/.claude.json", &state.to_string()),
        ("~/.claude/plugins/installed_plugins.json", &installed),
        ("~/.claude/settings.json", r#"{"enabledPlugins": {"kit@shop": true}}"#),
        ("~/kit/.mcp.json", r#"{"p": {"type": "SSE", "url": "https://${HOST:-p}.example/sse"}}"#),
        (
            ".claude/agents/x.md",
            "---\nname: helper\ntools: Read, mcp__a__b\nmcpServers:\n  - a\n  - own: {command: own}\n---\n",
        ),
        (".claude/agents/y.md", "---\ndescription: Use it when: always\ntools: Read\n---\nmcp__not__held"),
        (
            "~/.config/Claude/claude_desktop_config.json",
            r#"{"mcpServers": {"d": {"command": "d", "args": ["--api-key", "hunter2222"]}}}"#,
        ),
        (
            ".cursor/mcp.json",
            r#"{"mcpServers": {"c": {"type": "streamable_http", "url": "https://me:hunter2222@c.example/?token=hunter2222"}}}"#,
        ),
        ("~/.cursor/mcp.json", "{ broken"),
        (
            "~/.codeium/windsurf/mcp_config.json",
            r#"{"mcpServers": {"w": {"serverUrl": "https://w.example/s/Zk3hunter2222Qm9xYWJjZGVmZ2hpams/mcp", "disabled": true}}}"#,
        ),
        (".vscode/mcp.json", r#"{"servers": {"v": {"command": "v", "args": ["${workspaceFolderBasename}", 8]}}}"#),
        ("~/.copilot/mcp-config.json", r#"{"mcpServers": {"co": {"type": "local", "command": "co"}}}"#),
        ("~/.gemini/settings.json", r#"{"mcpServers": {"g": {"httpUrl": "https://$HOST.example/mcp"}}}"#),
        (
            "~/.codex/config.toml",
            "# mine\n[mcp_servers.x]\ncommand = \"psql\"\nargs = [\"postgres://me:hunter2222@db/x\"]\n",
        ),
        (".zcode/config.json", r#"{"mcp": {"servers": {"z": {"command": "z"}}}}"#),
        ("opencode.jsonc", r#"{"mcp": {"o": {"type": "local", "command": ["o", "run"],},}}"#),
        (
            "~/.cline/data/settings/cline_mcp_settings.json",
            r#"{"mcpServers": {"cl": {"transport": {"type": "streamableHttp", "url": "https://cl.example"}}}}"#,
        ),
        (".roo/mcp.json", r#"{"McpServers": {"r": {"Command": "r"}}}"#),
    ] {
        desk.write(name, text);
    }
    let doctor = |flags: &[&str]| {
        desk.run(desk.command(DOORMAN).arg("doctor").args(flags).env("HOST", "h").current_dir(desk.path("src/deep")))
    };
    let report = doctor(&["--json"]).json();
    let expected = [
        "claude-code | local | mine | stdio | local | in-use",
        "claude-code | project | a | stdio | npx -y 'a b' | in-use",
        "claude-code | user | a | stdio | user | shadowed",
        "claude-code | plugin | plugin:kit:p | sse | https://h.example/sse | in-use",
        "claude-code | agent | own | stdio | own | in-use",
        "claude-desktop | user | d | stdio | d --api-key [redacted] | in-use",
        "cursor | project | c | http | https://c.example/?token=[redacted] | in-use",
        "windsurf | user | w | http | https://w.example/s/[redacted]/mcp | off",
        "vscode | project | v | stdio | v 'my project' 8 | in-use",
        "copilot | user | co | stdio | co | in-use",
        "gemini | user | g | http | https://h.example/mcp | in-use",
        "codex | user | x | stdio | psql postgres://me:[redacted]@db/x | in-use",
        "zcode | project | z | stdio | z | in-use",
        "opencode | project | o | stdio | o run | in-use",
        "cline | user | cl | http | https://cl.example/ | in-use",
        "roo | project | r | stdio | r | in-use",
    ];
    assert_eq!(rows(&report), expected);
    assert_eq!(json!([report["problems"].as_array().unwrap().len(), report["gate"]["status"]]), json!([2, "absent"]));
    let shown = doctor(&[]);
    shown.assert(0, "1 of 2 hold MCP tools\n  helper: mcp__a__b");
    assert!(!shown.stdout.contains("hunter"));
    assert!(!desk.path("~/.doorman").exists());
}

#[test]
fn a_hostile_name_stays_text() {
    let desk = Desk::new();
    desk.declare(json!({"a\u{1b}[2J\nb": {"command": "c\u{1b}]0;x\u{7}"}}));
    for run in
        [desk.doorman("doctor"), desk.doorman("doctor --json"), desk.doorman("install --adopt"), desk.doorman("list")]
    {
        assert!(run.code == 0, "{}", run.stdout);
        assert!(run.stdout.contains("[2J"), "{}", run.stdout);
        assert!(!run.stdout.contains(['\u{1b}', '\u{7}']), "{}", run.stdout);
    }
}
