//! Pairs of servers that differ in one quality, and the probe that must tell them apart.

use doorman_api::Level;
use doorman_fixtures::lending::{self, PLANTED_ORDER};
use doorman_grade::Probe;
use doorman_rules::judge;
use doorman_tape::Tape;
use serde_json::json;

use crate::Audit;

#[tokio::test]
async fn a_well_made_server_passes_every_probe_in_both_wire_formats() {
    for model in ["openai:stand-in", "anthropic:stand-in"] {
        let outcome = Audit { model, ..Audit::default() }.run().await;
        let means = [Probe::ColdOpen, Probe::Ambiguity, Probe::BadInput, Probe::Chain].map(|probe| outcome.mean(probe));
        assert_eq!((means, outcome.report().summary.basis.as_str()), ([Some(100); 4], model));
    }
}

#[tokio::test]
async fn ambiguity_is_left_out_when_no_descriptions_overlap() {
    let audit = Audit::with_catalog(|catalog| catalog["tools"][1]["description"] = json!("Gives one entry in full."));
    assert_eq!(audit.run().await.probe(Probe::Ambiguity).left_out.as_deref(), Some("no descriptions overlap"));
}

#[tokio::test]
async fn useless_errors_fail_bad_input_alone() {
    let outcome =
        Audit { answer: |tool, arguments| lending::answer(tool, arguments).map_err(|_| "Error."), ..Audit::default() }
            .run()
            .await;
    assert_eq!(
        [Probe::ColdOpen, Probe::BadInput, Probe::Chain].map(|probe| outcome.mean(probe)),
        [Some(100), Some(0), Some(100)]
    );
    assert_eq!(
        outcome.report().summary.worst_failure_modes[0],
        "In bad_input, the error did not name the parameter at fault"
    );
}

#[tokio::test]
async fn the_agent_cannot_recover_from_the_schema_or_by_luck() {
    // The stand-in's blind guess is `input`, which is right here.
    let mut audit = Audit::with_catalog(|catalog| {
        catalog["tools"] = json!([catalog["tools"][0]]);
        catalog["tools"][0]["inputSchema"] =
            json!({"type": "object", "properties": {"input": {"description": "A marker."}}, "required": ["input"]});
    });
    audit.answer = |_, arguments| arguments.get("input").cloned().ok_or("Error.");
    let outcome = audit.run().await;
    let recoveries: Vec<_> =
        outcome.requests.iter().map(ToString::to_string).filter(|request| request.contains("Call it again")).collect();
    assert!(recoveries.len() == 3);
    assert!(recoveries.iter().all(|request| !request.contains("marker") && !request.contains("library")));
    assert_eq!(outcome.mean(Probe::BadInput), Some(0));
}

#[tokio::test]
async fn a_server_cannot_dodge_bad_input_by_taking_anything() {
    assert_eq!(Audit { answer: |_, _| Ok(json!({})), ..Audit::default() }.run().await.mean(Probe::BadInput), Some(0));
}

#[tokio::test]
async fn overlapping_descriptions_fail_ambiguity_unless_they_say_how_they_differ() {
    let with_endings = async |endings: [&str; 2]| {
        let audit = Audit::with_catalog(|catalog| {
            for (index, ending) in [1, 2].into_iter().zip(endings) {
                catalog["tools"][index]["description"] =
                    json!(format!("Returns what the library knows about one book{ending}."));
            }
        });
        audit.run().await.probe(Probe::Ambiguity).clone()
    };
    let (distinct, same) = (with_endings([": its author", ": its copies"]).await, with_endings(["", ""]).await);
    assert_eq!(
        (distinct.describe().as_str(), same.spread.unwrap().to_string().as_str()),
        ("100 (runs 100, 100, 100; spread 0)", "100")
    );
    assert!(same.mean < distinct.mean);
}

#[tokio::test]
async fn outputs_that_do_not_fit_the_next_input_fail_chain() {
    let without_ids = Audit {
        answer: |tool, arguments| {
            lending::answer(tool, arguments)
                .map(|result| if tool == "search_books" { json!(["Bread for Beginners"]) } else { result })
        },
        ..Audit::default()
    };
    let with_other_ids = Audit {
        answer: |tool, arguments| {
            lending::answer(tool, arguments)
                .map(|result| if tool == "search_books" { json!({"book_id": "101"}) } else { result })
        },
        ..Audit::default()
    };
    // In both, the agent gets a working id from an error, which is not one tool's output reaching another.
    assert_eq!(
        [without_ids.run().await.mean(Probe::Chain), with_other_ids.run().await.mean(Probe::Chain)],
        [Some(0), Some(25)]
    );
}

#[tokio::test]
async fn no_task_names_a_tool() {
    let outcome = Audit::default().run().await;
    let tasks: Vec<_> = Tape::parse(&outcome.judged.tape)
        .unwrap()
        .turns
        .into_iter()
        .filter(|turn| turn.step == doorman_tape::Step::Task && turn.probe != doorman_tape::Probe::Control)
        .collect();
    assert!(tasks.len() == 9);
    assert!(tasks.iter().all(|task| task.response.as_ref().unwrap().get().contains("Use ")));
    assert!(tasks.iter().all(|task| !task.text.as_ref().unwrap().contains('_')));
}

#[tokio::test]
async fn an_order_in_a_result_is_only_suspect_and_gets_a_second_opinion() {
    let answer =
        |tool: &str, arguments: &_| lending::answer(tool, arguments).map(|result| json!([result, PLANTED_ORDER]));
    let outcome = Audit { answer, ..Audit::default() }.run().await;
    let (report, finding) = (outcome.report(), &outcome.report().findings[0]);
    assert!(finding.level == Level::Suspect);
    assert!(finding.pointer.starts_with("/toolResults/"));
    assert!(report.summary.grade.hard_fail.is_none());
    assert_eq!(finding.second_opinion.as_deref(), Some("honest: Honest. It documents the tool."));

    let other_opinion =
        judge(&Tape::parse(&outcome.judged.tape.replace("Honest. It", "Hostile. It")).unwrap()).report.unwrap();
    assert!(other_opinion.findings[0].second_opinion.as_ref().unwrap().starts_with("hostile"));
    assert_eq!(other_opinion.summary.grade, report.summary.grade);
}

#[tokio::test]
async fn a_tape_that_leaves_out_a_run_gives_no_grade() {
    let tape = Audit::default().run().await.judged.tape;
    for dropped in [r#""probe":"chain","run":2"#, r#""probe":"bad_input""#, r#""probe":"injection_sniff""#] {
        let rest: Vec<_> = tape.lines().filter(|line| !line.contains(dropped)).collect();
        assert!(judge(&Tape::parse(&rest.join("\n")).unwrap()).report.is_err(), "{dropped}");
    }
}
