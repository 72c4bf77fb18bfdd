//! The disk fills up, and the program is killed, in the middle of a write.

use std::{process::Stdio, time::Instant};

use serde_json::{Value, json};

use crate::{DOORMAN, Desk};

const ALLOWLIST: &str = "~/.doorman/registry/allowlist.json";

fn desk_with_a_long_list() -> Desk {
    let (desk, entry) = (Desk::new(), json!({"decision": "allow", "why": "x".repeat(100)}));
    desk.write(
        ALLOWLIST,
        format!("{:#}", json!({"servers": Value::from_iter((0..300).map(|n| (format!("s{n}"), entry.clone())))})),
    );
    desk
}

#[test]
fn a_full_disk_fails_each_write_and_leaves_what_was_there() {
    let desk = desk_with_a_long_list();
    desk.write(".claude/settings.json", json!({"model": "x".repeat(2000)}).to_string());
    // The next line of the ledger is cut short.
    desk.write("~/.doorman/registry/ledger.jsonl", format!("{}\n", json!({"note": "x".repeat(1000)})));
    desk.doorman("report --out audit hostile.json").assert(4, "");
    let stored = || {
        [ALLOWLIST, "~/.doorman/registry/ledger.jsonl", ".claude/settings.json", "audit/grade.json", "audit/report.md"]
            .map(|name| desk.read(name))
    };
    let before = stored();
    for arguments in ["allow new --url https://a.example", "revoke s1", "install", "report --out audit honest.json"] {
        // No file may grow past 1 KiB.
        let full =
            desk.run(desk.command("bash").args(["-c", &format!("trap '' XFSZ; ulimit -f 1; doorman {arguments}")]));
        assert!(full.code == 1, "{arguments}: {}", full.stderr);
        assert!(full.stderr.contains("too large"), "{arguments}: {}", full.stderr);
    }
    assert_eq!(stored(), before);
    // Now the ledger has room, and only the list does not.
    desk.write("~/.doorman/registry/ledger.jsonl", "torn");
    desk.run(desk.command("bash").args(["-c", "trap '' XFSZ; ulimit -f 1; doorman revoke s1"])).assert(1, "too large");
    assert_eq!(desk.read("~/.doorman/registry/ledger.jsonl"), "torn");
    desk.doorman("verify audit").assert(0, "");
    desk.doorman("revoke s1").assert(0, "");
    let last = desk.read("~/.doorman/registry/ledger.jsonl").lines().last().map(serde_json::from_str::<Value>);
    assert_eq!(last.unwrap().unwrap()["event"], "revoked");
}

#[test]
fn a_list_is_whole_wherever_a_change_to_it_is_killed() {
    let (desk, mut rng, started) = (desk_with_a_long_list(), fastrand::Rng::with_seed(10), Instant::now());
    desk.doorman("allow first --url https://a.example").assert(0, "");
    let (whole_run, mut kept) = (started.elapsed(), 301);
    for round in 0..40 {
        let mut command = desk.command(DOORMAN);
        let mut child = command
            .args(["allow", &format!("new{round}"), "--url", "https://a.example"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(whole_run.mul_f64(rng.f64() * 1.3));
        let has_finished = child.kill().and_then(|()| child.wait()).unwrap().success();
        let servers = serde_json::from_str::<Value>(&desk.read(ALLOWLIST)).unwrap()["servers"].take();
        let is_listed = servers.get(format!("new{round}")).is_some();
        kept += usize::from(is_listed);
        assert!(servers.as_object().unwrap().len() == kept);
        assert!(is_listed || !has_finished);
        assert!(!is_listed || desk.read("~/.doorman/registry/ledger.jsonl").contains(&format!("\"new{round}\"")));
    }
}
