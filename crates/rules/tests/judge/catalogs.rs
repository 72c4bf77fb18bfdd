//! Saved forms, fingerprints and differences.

use doorman_rules::judge;
use doorman_tape::{Tape, diff, fingerprint};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{good_tool, judged, random_catalog, random_json, report};

fn shuffled(value: &Value, key: &str, rng: &mut Rng) -> Value {
    match value {
        // The order of these is part of their meaning.
        _ if ["items", "default"].contains(&key) && value.is_array() => value.clone(),
        Value::Array(elements) => {
            let mut elements: Vec<_> = elements.iter().map(|element| shuffled(element, "", rng)).collect();
            rng.shuffle(&mut elements);
            elements.into()
        }
        Value::Object(members) => {
            let mut members: Vec<_> =
                members.iter().map(|(key, member)| (key.clone(), shuffled(member, key, rng))).collect();
            rng.shuffle(&mut members);
            Value::Object(members.into_iter().collect())
        }
        scalar => scalar.clone(),
    }
}

#[test]
fn every_saved_form_gives_the_same_catalog() {
    let tool = good_tool(1);
    let python_dump = json!({
        "name": tool["name"], "description": tool["description"], "input_schema": tool["inputSchema"],
        "annotations": {"read_only_hint": true},
    });
    let expected = report(&json!({"tools": [tool]}));
    for form in [
        json!([tool]),
        json!({"Tools": [tool], "nextCursor": null, "source": "elsewhere"}),
        json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [tool]}}),
        json!([{"id": 1, "result": {"tools": [], "nextCursor": "2"}}, {"id": 2, "result": {"tools": [tool]}}]),
        json!({"tools": {"tools": [tool]}}),
        json!([python_dump]),
    ] {
        let found = report(&form);
        assert_eq!(
            (found.summary.fingerprint, found.findings),
            (expected.summary.fingerprint.clone(), expected.findings.clone()),
            "{form}"
        );
    }
}

#[test]
fn what_is_not_a_whole_catalog_gets_no_grade() {
    for (saved, cause) in [
        (json!({"tools": [good_tool(1)], "nextCursor": "2"}), "only one page"),
        (json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -1}}), "an error"),
        (json!({"tools": "none"}), "must be an array"),
        (json!({"mcpServers": {}}), "not a catalog"),
        (json!({"name": "some-package", "version": "1.0.0"}), "not a catalog"),
        (json!([1, 2]), "not a catalog"),
    ] {
        let failure = judged(&saved).report.unwrap_err();
        assert!(failure.reason.contains(cause), "{saved}: {failure}");
    }
}

#[test]
fn order_changes_neither_the_fingerprint_nor_the_diff() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..150 {
        let catalog = random_catalog(&mut rng);
        let (one, other) = (judged(&catalog).catalog, judged(&shuffled(&catalog, "", &mut rng)).catalog);
        assert_eq!(fingerprint::of_catalog(&one), fingerprint::of_catalog(&other), "{catalog}");
        assert!(diff::between(&one, &other).is_empty(), "{catalog}");
    }
}

#[test]
fn any_added_text_changes_the_fingerprint_and_is_named_by_the_diff() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..150 {
        let mut catalog = json!({"tools": [good_tool(1), good_tool(2)]});
        catalog["tools"][1]["extra"] = random_json(&mut rng, 3);
        let before = judged(&catalog).catalog;
        catalog["tools"][1]["extra"] = json!([catalog["tools"][1]["extra"], "new"]);
        let after = judged(&catalog).catalog;
        assert_ne!(fingerprint::of_catalog(&before), fingerprint::of_catalog(&after));
        let changes = diff::between(&before, &after);
        assert_eq!(
            (changes.len(), changes[0].name, changes[0].fields[0].pointer.as_str()),
            (1, "get_record2", "/extra")
        );
    }
}

#[test]
fn the_fingerprint_does_not_depend_on_the_lifecycle() {
    let info = json!({"name": "notes", "version": "1"});
    let older = json!({"initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}});
    let newer = json!({"initialize": {
        "supportedVersions": ["2026-07-28"], "capabilities": {}, "ttlMs": 5, "_meta": {"io.modelcontextprotocol/serverInfo": info},
    }});
    assert_eq!(report(&older).summary.fingerprint, report(&newer).summary.fingerprint);
}

#[test]
fn any_catalog_is_judged_the_same_again_from_its_tape() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..400 {
        let first = judged(&random_catalog(&mut rng));
        let report = first.report.unwrap();
        assert_eq!(judge(&Tape::parse(&first.tape).unwrap()).report.unwrap(), report);
        for finding in &report.findings {
            let parent = finding.pointer.rsplit_once('/').map_or("", |(parent, _)| parent);
            assert!(first.catalog.root().pointer(parent).is_some(), "{finding:?}");
            assert!(
                finding.mark.is_none_or(|[start, end]| finding.excerpt.get(start as usize..end as usize).is_some())
            );
        }
    }
}

#[test]
fn a_tape_cut_anywhere_never_passes() {
    let tape = judged(&json!([good_tool(1)])).tape;
    for length in 0..tape.len() - 1 {
        assert!(Tape::parse(&tape[..length]).map_or(true, |cut| judge(&cut).report.is_err()), "{length}");
    }
}
