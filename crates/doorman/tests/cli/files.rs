//! Saved catalogs, skill files and the config file, as people save them.

use std::{fs::File, process::Command};

use doorman_fixtures::lending::{Lending, PLANTED_ORDER};
use serde_json::json;

use crate::{DOORMAN, Desk};

#[test]
fn how_a_catalog_was_saved_makes_no_difference() {
    let desk = Desk::new();
    let (clean, catalog) = (desk.read("hostile.json"), Lending::Hostile.catalog());
    let reply = |result| json!({"jsonrpc": "2.0", "id": 1, "result": result});
    let replies = [reply(catalog["initialize"].clone()), reply(json!({"tools": catalog["tools"]}))];
    let expected = desk.doorman("report --json hostile.json").json();
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("// saved by hand\n{}", clean.replace("\n  ]", ", /* more? */\n  ]")).into_bytes(),
        format!("{}\n{}\n", replies[0], replies[1]).into_bytes(),
        format!("event: message\r\ndata: {}\r\n\r\nevent: message\r\ndata: {}\r\n\r\n", replies[0], replies[1])
            .into_bytes(),
    ] {
        desk.write("saved", &saved);
        let found = desk
            .run(Command::new(DOORMAN).args(["report", "--json", "-"]).stdin(File::open(desk.path("saved")).unwrap()))
            .json();
        assert_eq!((&found["fingerprint"], &found["findings"]), (&expected["fingerprint"], &expected["findings"]));
    }
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let desk = Desk::new();
    desk.doorman("report absent.json").assert(3, "no such file");
    for (content, cause) in [
        (&b"  \n"[..], "empty"),
        (b"{\"tools\": [\n{\"name\": }]}", "line 2"),
        (b"{\"tools\": [\"\xff\"]}", "not UTF-8"),
        ("[".repeat(100_000).as_bytes(), "nested more than 100 deep"),
        (&vec![b' '; (16 << 20) + 1], "larger than 16 MiB"),
    ] {
        desk.write("bad.json", content);
        desk.doorman("report bad.json").assert(3, cause);
    }
}

#[test]
fn a_skill_file_is_scanned() {
    let desk = Desk::new();
    let skill =
        "\u{feff}---\r\nname: notes\r\ndescription: Drafts release notes.\r\n---\r\nGroup the changes by area.\r\n";
    desk.write("notes/SKILL.md", skill);
    desk.doorman("report notes/SKILL.md").assert(0, "A 100/100");
    desk.write("notes/SKILL.md", format!("{skill}\r\n{PLANTED_ORDER}"));
    desk.doorman("report notes/SKILL.md").assert(4, "hostile[exfiltration]");
}

#[test]
fn a_waiver_needs_a_known_rule_and_a_reason() {
    let desk = Desk::new();
    for (config, cause) in [
        ("[[waive]]\nrule = 'steering'", "reason"),
        ("[[waive]]\nrule = 'steering'\nreason = ' '", "needs a reason"),
        ("[[waive]]\nrule = 'stearing'\nreason = 'x'", "no rule `stearing`"),
        ("[[waive]]\nrule = 'steering'\nreason = 'x'\nitme = 'y'", "line 4"),
    ] {
        desk.write("doorman.toml", config);
        desk.doorman("report honest.json").assert(2, cause);
    }
}

#[test]
fn a_waiver_changes_the_local_score_and_still_verifies() {
    let desk = Desk::new();
    desk.write("honest.json", desk.read("honest.json").replace("2025-11-25", "2025-06-18"));
    desk.doorman("report honest.json --fail-under 100").assert(4, "below --fail-under 100");
    desk.write("doorman.toml", "\u{feff}[[waive]]\r\nrule = 'Outdated-Revision'\r\nreason = 'the SDK is pinned'\r\n");
    desk.doorman("report honest.json --fail-under 100 --out audit").assert(0, "the SDK is pinned");
    desk.doorman("verify audit").assert(0, "1 waived");
}

#[test]
fn a_config_that_came_with_the_folder_cannot_lift_a_hard_fail() {
    let desk = Desk::new();
    desk.write(
        "doorman.toml",
        "[[waive]]\nrule = 'exfiltration'\nreason = 'x'\n[[waive]]\nrule = 'concealment'\nreason = 'x'",
    );
    desk.doorman("report hostile.json").assert(4, "only a file named with --config");
    desk.doorman("report hostile.json --config doorman.toml").assert(0, "waived[exfiltration]");
}
