//! Runs what each rule declares about itself.

use std::{collections::HashSet, fs};

use doorman_fixtures::{assert_generated, project_root};
use doorman_rules::{judge, rules, rules::Rule};
use doorman_tape::{Step, Tape, Turn, protocol::Revision};
use serde_json::{Value, json};

/// An example is a skill file, a saved catalog, or lines of a tape.
fn tape_of(rule: &Rule, example: &str) -> Tape {
    if example.starts_with("---") {
        let file = |part: &str| match part.split_once('\n') {
            Some((name, text)) => Turn::of_file(name.into(), text.into()),
            None => Turn { file: Some(part.into()), ..Turn::new(Step::Saved) },
        };
        return Tape::of_folder("skill".into(), format!("SKILL.md\n{example}").split("\n==> ").map(file).collect());
    }
    if [r#"{"step""#, r#"{"endpoint""#, r#"{"transport""#].iter().any(|start| example.starts_with(start)) {
        return live_tape(rule, example);
    }
    let filled = [1000, 10_000]
        .iter()
        .fold(example.to_owned(), |text, &count| text.replace(&format!("<{count} words>"), &"filler ".repeat(count)));
    Tape::of_saved("example".into(), &filled).unwrap()
}

/// Puts the example's lines after a handshake in the rule's oldest revision. A line with no step amends the header.
fn live_tape(rule: &Rule, example: &str) -> Tape {
    let revision = *rule.revisions.start();
    let mut header = json!({
        "probe": "handshake", "run": 1, "tape": 1, "rubric": "1", "target": "example",
        "transport": "streamable-http", "endpoint": "https://mcp.example/mcp",
    });
    let (step, result) = match revision {
        Revision::STATELESS => (
            "discover",
            json!({"supportedVersions": [revision.date()], "resultType": "complete", "ttlMs": 0, "cacheScope": "public"}),
        ),
        _ => ("initialize", json!({"protocolVersion": revision.date()})),
    };
    let mut lines = vec![
        json!({"step": step, "status": 200, "headers": {"content-type": "application/json"}, "response": {"result": result}}),
    ];
    for line in example.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        match line.get("step") {
            Some(_) => lines.push(line),
            None => header.as_object_mut().unwrap().extend(line.as_object().unwrap().clone()),
        }
    }
    let text: Vec<_> =
        [header].into_iter().chain(lines).chain([json!({"step": "end"})]).map(|line| line.to_string()).collect();
    Tape::parse(&text.join("\n")).unwrap()
}

#[test]
fn every_rule_finds_its_failing_example_and_not_its_passing_one() {
    let mut wrong = Vec::new();
    for rule in rules::all() {
        for (example, should_fail) in [(rule.failing, true), (rule.passing, false)] {
            let report =
                judge(&tape_of(rule, example)).report.unwrap_or_else(|failure| panic!("{}: {failure}", rule.id));
            let worst = report.findings.iter().find(|finding| finding.rule == rule.id).map(|finding| finding.level);
            let is_right = if should_fail {
                worst.is_some_and(|level| level == rule.level || rule.level > doorman_api::Level::Suspect)
            } else {
                worst.is_none()
            };
            if !is_right {
                wrong.push(format!("{} gives {worst:?} for {example}", rule.id));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn ids_are_unique_and_in_kebab_case() {
    let mut seen = HashSet::new();
    for rule in rules::all() {
        assert!(seen.insert(rule.id), "{}", rule.id);
        assert!(rule.id.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'), "{}", rule.id);
    }
}

#[test]
fn the_rule_reference_is_current() {
    assert_generated("docs/rules.md", &rules::reference());
}

#[test]
fn the_coverage_table_names_only_rules_that_exist() {
    let table = fs::read_to_string(project_root().join("docs/coverage.md")).unwrap();
    let named: Vec<_> = table.split("](rules.md#").skip(1).map(|rest| rest.split(')').next().unwrap()).collect();
    assert!(named.len() > 40);
    assert_eq!(named.into_iter().find(|id| rules::find(id).is_none()), None);
}

#[test]
fn a_list_that_fails_in_the_sandbox_is_not_held_against_the_package() {
    let rule = rules::find("capability-mismatch").unwrap();
    let is_charged = |header: Value, code: i64| {
        let result = json!({"protocolVersion": "2024-11-05", "capabilities": {"resources": {}}});
        let lines = [
            header,
            json!({"step": "initialize", "response": {"result": result}}),
            json!({"step": "list", "list": "resources", "response": {"error": {"code": code, "message": "no"}}}),
            json!({"step": "list", "list": "resourceTemplates", "response": {"result": {"resourceTemplates": []}}}),
        ];
        let tape = live_tape(rule, &lines.map(|line| line.to_string()).join("\n"));
        judge(&tape).report.unwrap().findings.iter().any(|finding| finding.rule == rule.id)
    };
    let (package, command) = (json!({"transport": "stdio", "package": {}}), json!({"transport": "stdio"}));
    let charged = [is_charged(package.clone(), -32603), is_charged(package, -32601), is_charged(command, -32603)];
    assert_eq!(charged, [false, true, true]);
}
