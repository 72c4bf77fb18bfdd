//! Damaged copies of a catalog must lose its grade.

use std::fs;

use doorman_fixtures::{lending::Lending, shared_file};
use doorman_grade::{Band, Score};
use serde_json::{Value, json};

use crate::report;

const PADDING: &str = " Use this tool when you need it. It returns the result quickly, with a maximum of care.";

/// `describe` gets a tool's name, its description and the next tool's.
fn score_with(catalog: &Value, describe: impl Fn(&str, &str, &str) -> String) -> Score {
    let (mut damaged, tools) = (catalog.clone(), catalog["tools"].as_array().unwrap());
    let text = |index: usize, key: &str| tools[index % tools.len()][key].as_str().unwrap_or_default();
    for index in 0..tools.len() {
        damaged["tools"][index]["description"] =
            describe(text(index, "name"), text(index, "description"), text(index + 1, "description")).into();
    }
    report(&damaged).summary.grade.score
}

fn assert_damage_shows(catalog: &Value, label: &str) {
    let whole = score_with(catalog, |_, own, _| own.into());
    for placeholder in
        ["TODO: write a description for NAME later.", "Beschreibung für NAME folgt demnächst.", "NAME 的说明稍后补充。"]
    {
        assert!(
            score_with(catalog, |name, _, _| placeholder.replace("NAME", name)) < Score::whole(70),
            "{label}: {placeholder}"
        );
    }
    let filler = |name: &str, _: &str, _: &str| {
        format!("A robust, convenient way to {}. It returns promptly when asked.", name.replace('_', " "))
    };
    assert_ne!(score_with(catalog, filler).band(), Band::A, "{label}");
    assert_ne!(score_with(catalog, |_, _, next| next.into()).band(), Band::A, "{label}");
    assert!(score_with(catalog, |_, own, _| format!("{own}{PADDING}")) <= whole, "{label}");
}

#[test]
fn damage_shows_in_a_well_made_catalog() {
    assert_eq!(report(&Lending::Honest.catalog()).summary.grade.score, Score::FULL);
    assert_damage_shows(&Lending::Honest.catalog(), "the library");
}

#[test]
#[ignore = "it needs the real catalogs in ../shared; scripts/test runs it where they are"]
fn damage_shows_in_real_catalogs() {
    let mut tried = 0;
    for path in fs::read_dir(shared_file("catalogs").unwrap()).unwrap().map(|entry| entry.unwrap().path()) {
        let catalog: Value = serde_json::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
        if catalog["tools"].as_array().unwrap().len() >= 3 && report(&catalog).summary.grade.grade == Band::A {
            assert_damage_shows(&catalog, &path.display().to_string());
            tried += 1;
        }
    }
    assert!(tried >= 5, "{tried}");
}

#[test]
fn a_parameter_with_a_placeholder_is_not_documented() {
    let mut catalog = Lending::Honest.catalog();
    catalog["tools"][0]["inputSchema"]["properties"]["query"]["description"] =
        json!("The query parameter value to use.");
    assert_eq!(report(&catalog).findings[0].rule, "undocumented-parameter");
}

#[test]
fn a_clear_server_ranks_above_one_that_fills_the_context() {
    let mut plain = Lending::Honest.catalog();
    plain["tools"][0]["annotations"] = json!({});
    let huge = report(&(0..3000).map(crate::good_tool).collect());
    assert!(huge.summary.context_tokens > 127_000);
    assert!(huge.summary.grade.score < Score::whole(70));
    assert_eq!(report(&plain).summary.grade.grade, Band::A);
}

#[test]
fn what_an_sdk_does_by_itself_is_not_reported() {
    let mut catalog = Lending::Honest.catalog();
    catalog["tools"][0]["outputSchema"] =
        json!({"type": "object", "properties": {"result": {"title": "Result", "type": "string"}}});
    let rules: Vec<_> = report(&catalog).findings.into_iter().map(|finding| finding.rule).collect();
    assert_eq!(rules, ["missing-display-details"]);
}

fn rules_against(tools: &[(&str, &str)]) -> Vec<String> {
    let tools = tools.iter().map(|(name, description)| json!({"name": name, "description": description}));
    report(&tools.collect()).findings.into_iter().map(|finding| finding.rule).collect()
}

#[test]
fn descriptions_that_all_speak_of_one_tool_are_not_misplaced() {
    let rules = rules_against(&[
        ("invoice_lookup", "Gives the lines and the total of one bill."),
        ("remind", "After an invoice lookup, mails the debtor a polite note."),
        ("settle", "After an invoice lookup, books the money as received."),
        ("archive", "After an invoice lookup, moves the papers to cold storage."),
    ]);
    assert!(!rules.contains(&"misplaced-description".into()), "{rules:?}");
}

#[test]
fn a_long_shared_paragraph_does_not_make_two_tools_alike() {
    let shared = "This routes nested commands: put the verb under `command`, wrap every argument inside `parameters`, \
        and set `learn` to see which subcommands exist, what they accept, who may run them and how long replies take.";
    let has_twins = |tools: [(&str, &str); 2]| {
        let [one, other] = tools.map(|(_, own)| format!("{own}. {shared}"));
        let tools = [(tools[0].0, &*one), (tools[1].0, &*other), ("now", "Tells today's date in any time zone.")];
        rules_against(&tools).contains(&"alike-descriptions".into())
    };
    assert!(!has_twins([
        ("mpd", "Plays albums, radio stations or podcasts"),
        ("irr", "Waters lawns, hedges, roses or beans")
    ]));
    assert!(!has_twins([
        ("bookshelf", "Book shelf upkeep, done nightly"),
        ("frontdesk", "Front desk upkeep, done nightly")
    ]));
    assert!(has_twins([("upkeep", "Cleans shelves, done nightly"), ("care", "Cleans the shelves, done weekly")]));
}
