//! The real binary, over its standard input and output.
#![cfg(unix)]

use std::{
    fs,
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Command, Stdio},
    time::Duration,
};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

struct Server {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
    folder: TempDir,
}

impl Server {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_gavel-mcp"));
        let mut child = command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { replies: BufReader::new(child.stdout.take().unwrap()).lines(), child, folder };
        let client =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        server.send(json!({"id": 1, "method": "initialize", "params": client}));
        server.send(json!({"method": "notifications/initialized"}));
        server.reply();
        server
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn begin(&mut self, arguments: Value) {
        self.send(
            json!({"id": 2, "method": "tools/call", "params": {"name": "gavel_acceptance", "arguments": arguments}}),
        );
    }

    fn reply(&mut self) -> Value {
        serde_json::from_str::<Value>(&self.replies.next().unwrap().unwrap()).unwrap()["result"].take()
    }

    fn call(&mut self, arguments: Value) -> Value {
        self.begin(arguments);
        self.reply()["structuredContent"].take()
    }

    fn run(&mut self, command: &str) -> Value {
        self.call(json!({"cmd": command}))
    }

    /// The process that [`LINGERS`] leaves behind.
    fn lingerer(&self) -> String {
        let read = || fs::read_to_string(self.folder.path().join("pid")).ok().filter(|id| id.ends_with('\n'));
        eventually(|| read().is_some());
        read().unwrap().trim().into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Job control puts the child in a process group of its own, and its parent exits.
const LINGERS: &str = "(set -m; sleep 600 & echo $! >pid); sleep 600 && test -d .";

fn eventually(holds: impl Fn() -> bool) {
    assert!((0..3000).any(|_| holds() || (std::thread::sleep(Duration::from_millis(20)), false).1));
}

fn has_ended(id: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
    state.trim_ascii().first().is_none_or(|&state| state == b'Z')
}

#[test]
fn the_reply_arrives_long_after_the_input_has_closed() {
    for command in ["test -d .", "sleep 6; test -d ."] {
        let mut server = Server::start();
        server.begin(json!({"cmd": command}));
        drop(server.child.stdin.take());
        assert!(server.reply()["content"][0]["text"].as_str().unwrap().starts_with("verdict=pass exit=0"));
        assert!(server.child.wait().unwrap().success());
    }
}

#[test]
fn only_exit_0_passes_wherever_in_a_pipeline_the_failure_is() {
    let mut server = Server::start();
    for (command, code) in [
        ("test -d .", 0),
        ("exit 3", 3),
        ("kill -TERM $$", 143),
        ("no-such-command", 127),
        ("if then", 2),
        ("-x", 127),
        ("sh -c 'exit $0' 7 | tail -1", 7),
        ("sh -c 'seq 200000; exit $0' 7 | head -1", 7),
        ("sh -c 'seq 200000; exit $0' 0 |\n grep -q 1 && test é = é", 0),
        ("echo é; yes | head -1 | grep -q y", 0),
        ("cat missing | head -1", 1),
        ("cat <<END | grep -q b\na | head\nEND", 1),
        ("read line", 1),
        ("test 1 -gt 99999999999>/dev/null | head", 1),
        ("seq 300000 >big; ls missing && \\\n yes | \\\n grep -q y", 2),
        ("sort big \\\n | \\\n\tgrep -q 1", 0),
        ("[[ a =~ a|b ]] && ! cat big | /bin/grep -q -e 1 -e case", 1),
        ("set -e; sort big | sed 1q; sort big |& awk '{ exit }'", 0),
        ("x=\"é $(sort big | head -1)\" && test \"$x\" = 'é 1'", 0),
        ("cat big missing | head -1", 1),
        ("yes | sed s/y/n/ | sh -c 'read x' && </dev/urandom tr -dc a-z | head -c 5", 0),
        ("(sleep 600 & echo ready) | grep -q ready", 0),
        ("case b in a|b) sort big | head -1;; c|d) false;; esac && (( (1) | 2 ))", 0),
        ("printf 'a\\nb\\n' | while read x; do grep -q 1 big && echo $x; done | wc -l | grep -qw 2", 0),
        ("cat <<'END' >text\n$(a | head)\nEND\n! grep gavel text", 0),
        ("false | grep -c x; exit ${PIPESTATUS[1]}", 1),
    ] {
        let verdict = server.run(command);
        assert_eq!(json!([verdict["exit_code"], verdict["passed"]]), json!([code, code == 0]), "{command}: {verdict}");
    }
    let verdict = server.call(json!({"cmd": "test -d .", "cwd": "missing"}));
    assert!(verdict["exit_code"] == -1);
    assert!(verdict["output"].as_str().unwrap().contains("missing is not a directory"));
}

#[test]
fn a_refused_command_is_not_run_and_bad_arguments_are_explained() {
    let mut server = Server::start();
    let verdict = server.run("touch ran; true");
    assert!(verdict["passed"] == false);
    assert!(verdict["refused"].is_string());
    assert!(verdict.get("receipt").is_none());
    assert!(!server.folder.path().join("ran").exists());
    for (arguments, says) in
        [(json!({"command": "make"}), "`cmd`"), (json!({"cmd": "make", "timeout_sec": -1}), "above 0")]
    {
        server.begin(arguments);
        let result = server.reply();
        assert!(result["isError"] == true, "{result}");
        assert!(result["content"].to_string().contains(says), "{result}");
    }
}

#[test]
fn output_is_merged_in_order_and_the_receipt_covers_all_of_it() {
    let mut server = Server::start();
    assert_eq!(server.run("echo a; echo b >&2; printf '\\033[1mc\\r\\n'; false")["output"], "a\nb\n\u{1b}[1mc\r\n");
    let (verdict, all) = (server.run("seq 100000"), (1..=100_000).map(|line| format!("{line}\n")).collect::<String>());
    let output = verdict["output"].as_str().unwrap();
    assert!(output.starts_with("1\n2\n"));
    assert!(output.contains("omitted"));
    assert!(output.ends_with("100000\n"));
    assert!(output.len() < 21_000);
    assert_eq!(verdict["receipt"]["output_sha256"], hex::encode(Sha256::digest(all)));
    assert!(verdict["receipt"]["git_dirty"].is_null());

    server.run("git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first");
    let clean = server.run("git rev-parse HEAD && touch new");
    assert_eq!(clean["receipt"]["git_commit"], clean["output"].as_str().unwrap().trim());
    assert_eq!(clean["receipt"]["cwd"], server.folder.path().canonicalize().unwrap().to_str().unwrap());
    assert_eq!(
        json!([clean["receipt"]["git_dirty"], server.run("test -f new")["receipt"]["git_dirty"]]),
        json!([false, true])
    );
}

#[test]
fn a_background_child_that_holds_the_pipe_does_not_hold_the_call() {
    let mut server = Server::start();
    assert_eq!(server.run("sleep 600 & echo $! >pid; test -d .")["passed"], true);
    eventually(|| has_ended(&server.lingerer()));
}

#[test]
fn a_timeout_a_cancellation_and_a_signal_each_end_the_whole_tree() {
    let mut server = Server::start();
    let verdict = server.call(json!({"cmd": LINGERS, "timeout_sec": 2}));
    assert_eq!(json!([verdict["passed"], verdict["timed_out"]]), json!([false, true]));
    eventually(|| has_ended(&server.lingerer()));

    for is_signal in [false, true] {
        let mut server = Server::start();
        server.begin(json!({"cmd": LINGERS}));
        let id = server.lingerer();
        assert!(!has_ended(&id));
        if is_signal {
            Command::new("kill").arg(server.child.id().to_string()).status().unwrap();
        } else {
            server.send(json!({"method": "notifications/cancelled", "params": {"requestId": 2}}));
        }
        eventually(|| has_ended(&id));
    }
}
