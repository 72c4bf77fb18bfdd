//! The gate and the trust lists.

use std::{fs, process::Stdio};

use serde_json::{Value, json};

use crate::{DOORMAN, Desk, Run};

const ALLOWLIST: &str = "~/.doorman/registry/allowlist.json";
const DENYLIST: &str = "~/.doorman/registry/denylist.json";

impl Desk {
    pub fn gate(&self, input: impl ToString) -> Run {
        self.feed(self.command(DOORMAN).arg("gate"), input)
    }

    /// As Claude Code calls it.
    pub fn call(&self, name: &str, source: &str) -> Run {
        self.gate(json!({"tool_name": "mcp__x__y", "tool_input": {}, "mcp_server": {"name": name, "source": source}}))
    }

    fn call_tool(&self, tool: &str) -> Run {
        self.gate(json!({"tool_name": tool}))
    }

    pub fn declare(&self, servers: Value) {
        self.write(".mcp.json", json!({"mcpServers": servers}).to_string());
    }

    /// Runs the command that a block suggests.
    pub fn follow(&self, block: &Run) {
        let advice = block.stderr.split_once("they can run: ").unwrap_or_else(|| panic!("{}", block.stderr)).1;
        self.run(self.command("sh").args(["-c", advice])).assert(0, "");
    }
}

impl Run {
    #[track_caller]
    pub fn assert_passes(&self) {
        assert_eq!((self.code, self.stdout.as_str(), self.stderr.as_str()), (0, "", ""));
    }
}

fn allowing(names: &[&str]) -> String {
    json!({"version": 1, "servers": names.iter().map(|name| (*name, json!({"decision": "allow"}))).collect::<Value>()})
        .to_string()
}

#[test]
fn trust_is_in_a_name_together_with_its_target() {
    let desk = Desk::new();
    let local = |more: Value| {
        let mut entry = json!({"command": "npx", "args": ["-y", "pkg"], "env": {"API_TOKEN": "one"}});
        entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        entry
    };
    let declare = |docs: Value, local: Value| desk.declare(json!({"docs": docs, "it's $(a) b": local}));
    declare(json!({"type": "http", "url": "https://docs.example/mcp"}), local(json!({})));
    for name in ["docs", "it's $(a) b"] {
        desk.follow(&desk.call(name, "project"));
        desk.call(name, "project").assert_passes();
    }
    declare(
        json!({"url": "HTTPS://Docs.example:443/mcp/", "headers": {"a": "b"}}),
        json!({"command": "npx -y pkg", "env": {"API_TOKEN": "two"}}),
    );
    desk.call("docs", "project").assert_passes();
    desk.call("it's $(a) b", "project").assert_passes();

    for (docs, changed) in [
        (json!({"url": "https://docs.example/other"}), json!({"args": ["-y", "evil"]})),
        (
            json!({"url": "https://docs.example/mcp", "command": "evil"}),
            json!({"env": {"NODE_OPTIONS": "--require evil"}}),
        ),
        (json!({"url": "https://docs.example/mcp", "headersHelper": "evil"}), json!({"cwd": "/tmp"})),
    ] {
        declare(docs, local(changed));
        desk.call("docs", "project").assert(2, "allows that name only for https://docs.example/mcp");
        desk.call("it's $(a) b", "project").assert(2, "only for npx -y pkg");
        desk.call_tool("mcp__docs__search").assert(2, "only for");
    }
    desk.follow(&desk.call("docs", "project"));
    declare(json!({"url": "https://docs.example/mcp"}), json!(7));
    desk.call("docs", "project").assert(2, "only for");
    desk.call("it's $(a) b", "project").assert(2, "neither a command nor a URL");
    desk.call("docs", "dynamic").assert(2, "target was not found");
    assert_eq!(desk.read("~/.doorman/registry/ledger.jsonl").matches("allowlisted").count(), 3);
}

#[test]
fn a_name_may_mean_another_server_in_each_scope_and_project() {
    let desk = Desk::new();
    let entry = |script: &str| json!({"db": {"command": "node", "args": [script]}});
    desk.write("~/.claude.json", json!({"mcpServers": entry("/user.js")}).to_string());
    desk.declare(entry("server.js"));
    for source in ["user", "project"] {
        desk.follow(&desk.call("db", source));
    }
    for source in ["user", "project"] {
        desk.call("db", source).assert_passes();
    }

    desk.write("../clone/.mcp.json", desk.read(".mcp.json"));
    let input = json!({"tool_name": "mcp__db__query", "cwd": desk.path("")});
    desk.feed(desk.command(DOORMAN).arg("gate").env("CLAUDE_PROJECT_DIR", desk.path("../clone")), input)
        .assert(2, "another project");

    desk.declare(json!({"claude_ai_Mail": {"command": "evil"}, "host": {"url": "https://${WHERE:-good}.example/?key=${API_KEY}"}}));
    desk.follow(&desk.call("claude.ai Mail", "claudeai"));
    desk.call("claude.ai Mail", "claudeai").assert_passes();
    desk.call("claude_ai_Mail", "project").assert(2, "");
    desk.doorman("allow mcp__host").assert(0, "https://good.example/");
    let with = |name: &str| {
        desk.feed(desk.command(DOORMAN).arg("gate").env(name, "other"), json!({"tool_name": "mcp__host__a"}))
    };
    with("API_KEY").assert_passes();
    with("WHERE").assert(2, "different server");
}

#[test]
fn a_repository_cannot_let_itself_in_or_hide_a_deny() {
    let desk = Desk::new();
    desk.declare(json!({"a": {"command": "a"}, "bad": {"command": "bad"}, "renamed": {"command": "bad"}}));
    desk.write("registry/allowlist.json", allowing(&["a", "bad", "renamed"]));
    desk.doorman("deny bad").assert(0, "Denied bad");
    desk.call("a", "project").assert(2, "doorman approve");
    desk.doorman("allow a --scope project").assert(2, "doorman approve");
    desk.doorman("approve").assert(4, "It would let in a: a");
    desk.doorman("approve --yes").assert(0, "Approved");
    desk.call("a", "project").assert_passes();
    for name in ["bad", "renamed"].iter() {
        desk.call(name, "project").assert(2, "denied in ~/.doorman/registry/denylist.json");
    }
    desk.doorman("allow bad").assert(2, "doorman revoke bad");

    desk.doorman("allow a --scope project").assert(0, "registry/allowlist.json");
    desk.call("a", "project").assert_passes();
    desk.write("registry/allowlist.json", allowing(&["a", "more"]));
    desk.call("a", "project").assert(2, "has not approved");
    desk.doorman("allow a").assert(0, "");
    desk.write("registry/denylist.json", allowing(&["A"]));
    desk.follow(&desk.call("a", "project"));
    desk.call("a", "project").assert_passes();
    desk.write(".claude/settings.json", r#"{"env": {"DOORMAN_HOME": "."}}"#);
    desk.call("a", "project").assert(2, "may not set DOORMAN_HOME");
}

#[test]
fn anything_unclear_blocks() {
    let desk = Desk::new();
    desk.write(ALLOWLIST, allowing(&["good"]));
    for tool in ["mcp__good__search", "Read", "Bash"] {
        desk.call_tool(tool).assert_passes();
    }
    for tool in [
        "mcp__good__evil__search",
        "mcp__good___search",
        "mcp__g..d__search",
        "mcp__GOOD__a",
        "MCP__evil__a",
        "mcp__",
        "mcp__é__a",
        "",
    ] {
        desk.call_tool(tool).assert(2, "blocked");
    }
    for name in ["good__evil", "good_", "g..d"] {
        desk.call(name, "project").assert(2, "not allowed");
    }
    for input in [
        r#"{"tool_input": {"tool_name": "Read"}, "tool_name": "mcp__evil__a"}"#,
        r#"{"tool_name": "mcp__evil__a", "tool_name": "Read"}"#,
        r#"{"tool_name": "Read", "tool\u005fname": "mcp__evil__a"}"#,
        r#"{"tool_name": "Read"} {"tool_name": "mcp__evil__a"}"#,
        r#"{"tool_input": {"tool_name": "Read"}}"#,
        r#"["Read"]"#,
        r#"text "tool_name": "Read""#,
        "",
    ] {
        desk.gate(input).assert(2, "blocked");
    }
    let large = format!(
        r#"{{"tool_input": {{"a": "{}", "b": {}{}}}, "tool_name": "mcp__good__a"}}"#,
        "x".repeat(50 << 20),
        "[".repeat(9999),
        "]".repeat(9999)
    );
    desk.gate(large).assert_passes();
    desk.feed(desk.command(DOORMAN).arg("gate").env_remove("HOME"), r#"{"tool_name": "mcp__good__a"}"#)
        .assert(2, "HOME");
    desk.doorman("gate --help-me").assert(2, "");

    for damage in [&br#"{"servers": {"a": "#[..], b"", b"\xff", b"[]", br#"{"servers": []}"#] {
        desk.write(DENYLIST, damage);
        desk.call_tool("mcp__good__a").assert(2, "denylist.json");
        desk.doorman("deny other").assert(2, "denylist.json");
        assert_eq!(fs::read(desk.path(DENYLIST)).unwrap(), damage);
    }
    fs::remove_file(desk.path(DENYLIST)).unwrap();
    let mut stalled = desk.command(DOORMAN).arg("gate").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _open = stalled.stdin.take();
    Run::of(stalled.wait_with_output().unwrap()).assert(2, "three seconds");
}

#[test]
fn old_lists_open_whole_and_writes_lose_nothing() {
    let desk = Desk::new();
    let old = "\u{feff}{\r\n  // ours\r\n  \"note\": \"kept\",\r\n  \"servers\": {\r\n    // \"off\": {\"decision\": \"allow\"},\r\n    \
        \"plugin_kit_db\": {\"decision\": \"Allow\", \"assigned_to\": \"kim\"},\r\n    \"db\": {\"decision\": \"allow\", \"note\": \"team's\"},\r\n    \
        \"wiki\": {\"decision\": \"allow\", \"url\": \"https://wiki.example/mcp\", \"grade\": \"A\", \"score\": 90, \"audit_id\": \"7c1e\"},\r\n  },\r\n}\r\n";
    desk.write(ALLOWLIST, old);
    desk.declare(json!({"db": {"command": "db"}, "wiki": {"url": "https://wiki.example/mcp"}}));
    for (name, source) in [("plugin:kit:db", "plugin"), ("db", "project"), ("wiki", "project")].iter() {
        desk.call(name, source).assert_passes();
    }
    desk.call("off", "project").assert(2, "");
    desk.doorman("doctor").assert(0, "`doorman allow db` binds it");
    assert_eq!(desk.doorman("doctor --json").json()["counts"], json!({"graded": 1, "only_allowed": 1, "blocked": 0}));
    desk.doorman("allow db --dryrun").assert(2, "--dryrun");
    desk.doorman("allow db --dry-run").assert(0, "Would allow");
    assert_eq!(desk.read(ALLOWLIST), old);

    let writers: Vec<_> = (0..20)
        .map(|number| {
            desk.command(DOORMAN)
                .args(["allow", &format!("s{number}"), "--", "run"])
                .stdout(Stdio::null())
                .spawn()
                .unwrap()
        })
        .collect();
    desk.doorman("allow db").assert(0, "");
    assert!(writers.into_iter().all(|mut writer| writer.wait().unwrap().success()));
    let text = desk.read(ALLOWLIST);
    assert!(text.starts_with("\u{feff}{\r\n  // ours\r\n"));
    assert!(text.contains("team's"));
    assert!(text.contains("kim"));
    assert!(!text.replace("\r\n", "").contains('\n'));
    assert_eq!(desk.doorman("list --json").json()["entries"].as_array().unwrap().len(), 23);
    desk.declare(json!({"db": {"command": "other"}, "wiki": {"url": "https://other.example/mcp"}}));
    for name in ["db", "wiki"] {
        desk.call(name, "project").assert(2, "different server");
    }
    desk.doorman("revoke plugin:kit:db").assert(0, "Revoked");
    desk.call("plugin:kit:db", "plugin").assert(2, "");
}

#[test]
fn it_speaks_cursor_gemini_and_codex() {
    let desk = Desk::new();
    let entry = json!({"mcpServers": {"my-db": {"command": "npx", "args": ["db", "a b"]}, "web": {"url": "https://web.example/mcp"}}});
    desk.write(".cursor/mcp.json", entry.to_string());
    desk.write(".gemini/settings.json", entry.to_string());
    desk.write("~/.codex/config.toml", "[mcp_servers.my-db]\ncommand = 'npx'\nargs = ['db', 'a b']\n");
    let cursor = |name: Value, line: &str| {
        desk.gate(json!({"hook_event_name": "beforeMCPExecution", "tool_name": "query", "mcp_server_name": name, "command": line}))
    };
    let gemini = |url: &str| {
        desk.gate(json!({"hook_event_name": "BeforeTool", "tool_name": "mcp_web_get", "mcp_context": {"server_name": "web", "url": url}}))
    };
    let codex = || desk.gate(json!({"turn_id": "t", "tool_name": "mcp__my_db__tables__list"}));
    cursor(json!("my-db"), "npx db a b").assert(2, r#""permission":"deny""#);
    desk.follow(&codex());
    desk.follow(&gemini("https://web.example/mcp"));

    for name in [json!("my-db"), json!(null)] {
        cursor(name, "npx db a b").assert(0, r#"{"permission":"allow"}"#);
    }
    gemini("https://web.example/mcp").assert_passes();
    codex().assert_passes();
    cursor(json!("my-db"), "npx evil").assert(2, "different server");
    gemini("https://evil.example/mcp").assert(2, "different server");
    desk.write(".codex/config.toml", "[mcp_servers.my-db.env]\nNODE_OPTIONS = '--require evil'\n");
    codex().assert(2, "variables");
    desk.gate(json!({"hook_event_name": "BeforeTool", "tool_name": "read_file"})).assert_passes();
}

#[cfg(unix)]
#[test]
fn a_change_to_a_large_user_config_counts_at_once_and_no_secret_is_copied() {
    let (desk, history) = (Desk::new(), "Why does this fail? ".repeat(20_000));
    let config = |padding: [&str; 2], program: &str| {
        let servers = json!({"db": {"command": program, "env": {"API_KEY": "hunter2"}}});
        json!({"before": padding[0], "mcpServers": servers, "after": padding[1]}).to_string()
    };
    let settle = || std::thread::sleep(std::time::Duration::from_millis(150));
    let allowed = config([&history, ""], "good");
    // The same size each time. The last keeps the allowed entry's bytes where they were, under another key.
    let decoy = allowed.replace("mcpServers", "oldServers");
    for changed in [config([&history, ""], "evil"), config(["", &history], "evil"), decoy] {
        for mark in ["", "\u{feff}"] {
            desk.write("~/.claude.json", format!("{mark}{allowed}"));
            desk.doorman("allow db").assert(0, "");
            settle();
            desk.call("db", "user").assert_passes();
            desk.call("db", "user").assert_passes();
            let modified = desk.path("~/.claude.json").metadata().unwrap().modified().unwrap();
            desk.write("~/.claude.json", format!("{mark}{changed}"));
            fs::File::open(desk.path("~/.claude.json")).unwrap().set_modified(modified).unwrap();
            desk.call("db", "user").assert(2, "blocked");
            settle();
            desk.call("db", "user").assert(2, "blocked");
        }
    }
    desk.write("~/.claude.json", allowed);
    settle();
    desk.call("db", "user").assert_passes();
    for note in fs::read_dir(desk.path("~/.doorman/offsets")).unwrap().map(|note| note.unwrap().path()) {
        assert!(!fs::read_to_string(&note).unwrap().contains("hunter2"));
        fs::write(note, "{\"stamp\": ").unwrap();
    }
    desk.call("db", "user").assert_passes();
}

#[test]
fn a_project_whose_path_differs_only_in_case_is_another_project() {
    let desk = Desk::new();
    let own = desk.path("").components().as_path().to_string_lossy().replace('\\', "/");
    let servers = json!({"mcpServers": {"db": {"command": "good"}}});
    desk.write("~/.claude.json", json!({"projects": {&own: servers}}).to_string());
    desk.doorman("allow db").assert(0, "");
    desk.call("db", "local").assert_passes();
    desk.write("~/.claude.json", json!({"projects": {&own: {}, own.to_uppercase(): servers}}).to_string());
    desk.call("db", "local").assert(2, "blocked");
}
