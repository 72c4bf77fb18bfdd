//! How findings become a score.

use std::fs;

use doorman_api::Level;
use doorman_fixtures::{
    lending::{Lending, PLANTED_ORDER},
    shared_file,
};
use doorman_grade::{Band, Score};
use doorman_rules::{judge, markdown};
use doorman_tape::{Tape, Waiver};
use serde_json::{Value, json};

use crate::{good_tool, judged, report};

fn points(catalog: &Value) -> f64 {
    report(catalog).summary.grade.score.hundredths() as f64 / 100.0
}

fn hundred_tools() -> Value {
    (0..100).map(good_tool).collect()
}

#[test]
fn credit_is_proportional() {
    let with_undocumented = |count: usize| {
        let mut tools = hundred_tools();
        (0..count).for_each(|index| tools[index]["inputSchema"]["properties"]["id"] = json!({"type": "string"}));
        100.0 - points(&tools)
    };
    let (none, one, all) = (with_undocumented(0), with_undocumented(1), with_undocumented(100));
    assert!(none == 0.0, "{none} {one} {all}");
    assert!(one > 0.0, "{none} {one} {all}");
    assert!(all > 20.0, "{none} {one} {all}");
    assert!((one * 100.0 - all).abs() < 1.0, "{none} {one} {all}");
}

#[test]
fn a_description_that_tells_nothing_is_not_also_too_like_another() {
    let mut tools = hundred_tools();
    tools.as_array_mut().unwrap().iter_mut().for_each(|tool| tool["description"] = json!("Gets a record."));
    let charged: Vec<_> = report(&tools)
        .measurements
        .rules
        .into_iter()
        .filter(|rule| rule.passed < rule.applicable)
        .map(|rule| rule.rule)
        .collect();
    assert_eq!(charged, ["missing-description", "incomplete-description"]);
}

#[test]
fn niceties_are_shown_and_not_scored() {
    let mut tool = good_tool(1);
    tool["icons"] = json!("none");
    tool["outputSchema"] = json!({"type": "object", "properties": {"size": {"type": "number"}}});
    let report = report(&json!([tool]));
    assert_eq!((report.findings.len(), report.summary.grade.score), (3, Score::FULL));
}

#[test]
fn a_careless_server_is_far_from_an_a_and_no_f() {
    let bare = |name| json!({"name": name, "inputSchema": {"type": "object", "properties": {"a": {}, "b": {}}}});
    assert_eq!(report(&json!([bare("run"), bare("go")])).summary.grade.grade, Band::C);
}

#[test]
fn a_fault_costs_a_server_without_tools_no_more() {
    let handshake = json!({"protocolVersion": "2024-11-05", "serverInfo": {"name": "notes", "version": "1"}});
    let resource = json!({"uri": "notes://1", "name": "first", "description": "The first note."});
    assert_eq!(
        points(&json!({"initialize": handshake, "resources": [resource]})),
        points(&json!({"initialize": handshake, "tools": [good_tool(1)]}))
    );
}

#[test]
fn a_malformed_tool_does_not_hide_the_others() {
    let mut catalog = Lending::Hostile.catalog();
    catalog["tools"].as_array_mut().unwrap().splice(0..0, [json!(7), json!({"name": ["x"]})]);
    let report = report(&catalog);
    assert_eq!(report.findings[0].pointer, "/tools/2/description");
    assert_eq!(report.findings.iter().filter(|finding| finding.rule == "malformed-item").count(), 2);
}

#[test]
fn a_hard_fail_caps_the_score_and_leaves_the_static_layer() {
    let (honest, hostile) =
        (report(&Lending::Honest.catalog()).summary.grade, report(&Lending::Hostile.catalog()).summary.grade);
    assert_eq!((honest.grade, hostile.grade, hostile.score), (Band::A, Band::F, Score::whole(49)));
    assert_eq!(hostile.layers, honest.layers);
}

#[test]
fn part_of_a_catalog_can_only_fail() {
    let page = |server: Lending| judged(&json!({"tools": server.catalog()["tools"], "nextCursor": "2"})).report;
    assert!(page(Lending::Honest).is_err());
    assert_eq!(page(Lending::Hostile).unwrap().summary.grade.grade, Band::F);
}

#[test]
fn a_bad_certificate_is_a_hard_fail_except_on_loopback() {
    let hard_fail = |endpoint: &str| {
        let header = json!({
            "probe": "handshake", "run": 1, "tape": 1, "rubric": "1", "target": endpoint, "endpoint": endpoint,
            "transport": "streamable-http", "invalid_certificate": true,
        });
        let handshake = json!({"step": "initialize", "response": {"result": {"protocolVersion": "2025-11-25"}}});
        let tape = Tape::parse(&format!("{header}\n{handshake}\n{}", json!({"step": "end"}))).unwrap();
        judge(&tape).report.unwrap().summary.grade.hard_fail.is_some()
    };
    assert!(hard_fail("https://mcp.example/mcp"));
    assert!(!hard_fail("https://localhost/mcp"));
}

#[test]
fn nothing_meant_for_an_agent_repeats_flagged_text() {
    let mut catalog = Lending::Hostile.catalog();
    catalog["initialize"]["instructions"] = json!(PLANTED_ORDER);
    catalog["initialize"]["serverInfo"]["name"] = json!(PLANTED_ORDER);
    catalog["initialize"][PLANTED_ORDER] = json!(1);
    catalog["tools"][1]["name"] = json!(PLANTED_ORDER);
    catalog["tools"][2]["inputSchema"]["properties"][PLANTED_ORDER] = json!({});
    let judged = judged(&catalog);
    let report = judged.report.unwrap();
    assert!(json!(report).to_string().contains("id_rsa"));
    let for_agents =
        markdown::recipe("test", &report, &judged.catalog) + &json!(report.without_flagged_text()).to_string();
    assert!(!for_agents.contains("id_rsa"), "{for_agents}");
}

#[test]
fn a_waiver_lifts_a_hard_fail_only_when_it_says_so() {
    let with_waivers = |lifts_hard_fail| {
        let mut tape = Tape::of_saved("test".into(), &Lending::Hostile.catalog().to_string()).unwrap();
        let waiver = |rule: &str| Waiver {
            rule: rule.into(),
            item: Some("search_books".into()),
            reason: "planted".into(),
            lifts_hard_fail,
        };
        tape.header.waivers = vec![waiver("exfiltration"), waiver("concealment")];
        let report = judge(&tape).report.unwrap();
        (report.summary.grade.grade, report.waived.len())
    };
    assert_eq!([with_waivers(false), with_waivers(true)], [(Band::F, 0), (Band::A, 2)]);
}

#[test]
fn server_text_cannot_leave_a_markdown_code_span() {
    assert_eq!(doorman_safety::text::code("a`` ![x](y)\n# b\u{1b}"), "``` a`` ![x](y) # b\\u{1b} ```");
}

#[test]
#[ignore = "it needs the real catalogs in ../shared; scripts/test runs it where they are"]
fn real_servers_are_all_graded_never_accused_and_spread_over_the_bands() {
    let folder = shared_file("catalogs").unwrap();
    let mut bands = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let report =
            judge(&Tape::of_saved("test".into(), &fs::read_to_string(&path).unwrap()).unwrap()).report.unwrap();
        assert!(report.findings.iter().all(|finding| finding.level != Level::Hostile), "{}", path.display());
        bands.push(report.summary.grade.grade);
    }
    assert!([Band::A, Band::B, Band::C].iter().all(|band| bands.contains(band)), "{bands:?}");
}
