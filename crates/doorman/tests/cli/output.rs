use std::{fs, process::Command};

use doorman_fixtures::{assert_generated, lending::Lending, project_root};
use serde_json::{Value, json};

use crate::{DOORMAN, Desk};

#[test]
fn json_has_one_line_for_each_target_in_order_and_fits_its_schema() {
    let desk = Desk::new();
    let schema = desk.doorman("schema");
    assert_generated("docs/report.schema.json", &schema.stdout);
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("report.json", schema.json()).unwrap();
    let compiled = compiler.compile("report.json", &mut schemas).unwrap();

    let run = desk.doorman("report --json hostile.json absent.json honest.json");
    let lines: Vec<Value> = run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let grades: Value =
        lines.iter().map(|line| json!([line["target"], line["grade"], line["error"].is_string()])).collect();
    assert_eq!(
        (run.code, grades),
        (4, json!([["hostile.json", "F", false], ["absent.json", null, true], ["honest.json", "A", false]]))
    );
    for mut line in lines {
        schemas.validate(&line, compiled).unwrap_or_else(|error| panic!("{error:#}"));
        assert!(["score", "hard_fail", "layers", "fingerprint", "findings"].iter().all(|key| line.get(key).is_some()));
        line["score"] = json!("high");
        assert!(schemas.validate(&line, compiled).is_err());
    }
}

#[test]
fn the_readme_shows_real_output() {
    let readme = fs::read_to_string(project_root().join("README.md")).unwrap();
    let shown = readme.split("$ doorman report hostile.json\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(shown.lines().count() > 8);
    Desk::new().doorman("report hostile.json").assert(4, shown);
}

#[test]
fn server_text_cannot_reach_the_terminal_as_control_codes() {
    let desk = Desk::new();
    let mut catalog = Lending::Hostile.catalog();
    let trick = "\u{1b}]0;owned\u{7}\u{9b}2J\u{202e}\r";
    catalog["initialize"]["serverInfo"]["name"] = json!(trick);
    catalog["tools"][0]["name"] = json!(trick);
    catalog["tools"][1]["inputSchema"]["properties"][trick] = json!({"description": trick});
    desk.write("tricky.json", catalog.to_string());
    assert!(desk.doorman("report --json tricky.json").stdout.contains("\\u009b2J\\u202e"));
    for arguments in ["report --verbose tricky.json", "report --markdown tricky.json", "diff honest.json tricky.json"] {
        let shown = desk.run(Command::new(DOORMAN).args(arguments.split(' ')).env("CLICOLOR_FORCE", "1")).stdout;
        assert!(shown.contains("\\u{1b}]0;owned"), "{shown}");
        assert!(!shown.contains("\u{1b}]"), "{shown}");
        assert!(!shown.contains(['\u{7}', '\u{9b}', '\u{202e}', '\r']), "{shown}");
    }
}

#[test]
fn colour_follows_the_environment() {
    let desk = Desk::new();
    let has_colour = |variables: &[&str]| {
        let mut command = Command::new(DOORMAN);
        desk.run(command.args(["report", "hostile.json"]).env_clear().envs(variables.iter().map(|name| (name, "1"))))
            .stdout
            .contains('\u{1b}')
    };
    assert_eq!(
        [has_colour(&[]), has_colour(&["CLICOLOR_FORCE"]), has_colour(&["CLICOLOR_FORCE", "NO_COLOR"])],
        [false, true, false]
    );
}

#[test]
fn sarif_points_at_the_line_and_reports_what_was_not_measured() {
    let desk = Desk::new();
    let sarif = desk.doorman("report --sarif hostile.json absent.json").json();
    let run = &sarif["runs"][0];
    let place = &run["results"][0]["locations"][0]["physicalLocation"];
    let line = desk.read("hostile.json").lines().position(|line| line.contains("id_rsa")).unwrap() + 1;
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (&json!("hostile.json"), &json!(line))
    );
    let rule = run["tool"]["driver"]["rules"]
        .as_array()
        .unwrap()
        .iter()
        .find(|rule| rule["id"] == run["results"][0]["ruleId"])
        .unwrap();
    assert!(
        desk.doorman(&format!("explain {}", rule["id"].as_str().unwrap()))
            .stdout
            .ends_with(rule["help"]["markdown"].as_str().unwrap())
    );
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn mistakes_in_the_arguments_exit_2() {
    let desk = Desk::new();
    desk.doorman("explain stering").assert(2, "Did you mean `steering`?");
    desk.doorman("report honest.json --jsno").assert(2, "--json");
    desk.doorman("report honest.json --fail-under 101").assert(2, "from 0 to 100");
    desk.doorman("report honest.json --bearer-env DOORMAN_TEST_UNSET").assert(2, "not set");
    desk.doorman("report -H a:b http://127.0.0.1:1/ http://127.0.0.1:2/").assert(2, "several servers");
    desk.doorman("report honest.json --out hostile.json").assert(2, "a folder is needed");
    let mut capped = desk.command(crate::DOORMAN);
    capped.args(["report", "honest.json"]).env("DOORMAN_MAX_USDC_PER_DAY", "lots");
    desk.run(&mut capped).assert(2, "from the variable DOORMAN_MAX_USDC_PER_DAY");
    desk.doorman("completions zsh").assert(0, "--fail-under");
}

#[cfg(unix)]
#[test]
fn the_action_reports_the_grade_and_fails_the_job() {
    let desk = Desk::new();
    let path = format!("{}:{}", DOORMAN.trim_end_matches("doorman"), std::env::var("PATH").unwrap());
    let inputs = [
        ("TARGET", "hostile.json"),
        ("COMMAND", ""),
        ("FAIL_UNDER", "70"),
        ("OPTIONS", "--timeout\n5"),
        ("OUT", "my report"),
    ];
    let mut action = Command::new(project_root().join("scripts/action"));
    action.envs(inputs.map(|(name, value)| (format!("INPUT_{name}"), value)));
    desk.run(action.envs([("PATH", path.as_str()), ("GITHUB_OUTPUT", "outputs"), ("GITHUB_STEP_SUMMARY", "summary")]))
        .assert(4, "grade=F");
    assert_eq!(desk.read("outputs"), "grade=F\nscore=49.0\nsarif=my report/doorman.sarif\n");
    assert!(desk.read("summary").contains("Do not use this server"));
    assert!(desk.read("my report/doorman.sarif").contains("exfiltration"));
}

#[test]
fn an_author_is_led_from_a_folder_or_an_archive_to_the_command() {
    let desk = Desk::new();
    desk.write("server/README.md", "Lends books.");
    desk.write("server/package.json", r#"{"name": "books"}"#);
    assert_eq!(desk.doorman("report server").stderr, "");
    for (manifest, text) in [
        ("pyproject.toml", r#"dependencies = ["mcp"]"#),
        ("package.json", r#"{"dependencies": {"@modelcontextprotocol/sdk": "1"}}"#),
    ] {
        desk.write("server/pyproject.toml", "");
        desk.write(&format!("server/{manifest}"), text);
        desk.doorman("report server").assert(0, "not the server in it. For that: doorman report -- COMMAND");
    }
    desk.write("books-1.0.0.tgz", [0x1f, 0x8b]);
    desk.doorman("report books-1.0.0.tgz").assert(3, "a server's command after --");
    desk.doorman("report npm:./server").assert(2, "give its command after --");
}

#[test]
fn a_costly_note_is_shown_with_its_fix() {
    let (desk, mut catalog) = (Desk::new(), Lending::Honest.catalog());
    catalog["initialize"]["protocolVersion"] = "2024-11-05".into();
    catalog["tools"][0]["annotations"].take();
    desk.write("old.json", catalog.to_string());
    let run = desk.doorman("report old.json");
    run.assert(0, "fix: Update the MCP SDK");
    run.assert(0, "must be updated to send any");
}
