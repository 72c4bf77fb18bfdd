use doorman_grade::{Probe, Score, Unmeasured};
use doorman_rules::{judge, markdown};
use doorman_tape::Tape;
use serde_json::{Value, json};

use crate::{Audit, Outcome};

/// The stand-in gets this parameter's type wrong until a rule tells it.
fn with_a_trap() -> Audit {
    Audit::with_catalog(|catalog| {
        catalog["tools"][2]["inputSchema"]["properties"]["book_id"]["type"] = json!("integer")
    })
}

fn guided_requests(outcome: &Outcome) -> Vec<&Value> {
    outcome.requests.iter().filter(|request| request.to_string().contains("Rules for these tools")).collect()
}

#[track_caller]
fn assert_unmeasured(outcome: &Outcome, reason: Unmeasured) {
    let layers = &outcome.report().summary.grade.layers;
    assert_eq!(
        (layers.guidance_pct, layers.unmeasured.guidance_pct, guided_requests(outcome).len()),
        (None, Some(reason), 0)
    );
}

#[tokio::test]
async fn a_rule_is_traced_to_its_failure_and_recovers_the_headroom() {
    let outcome = with_a_trap().run().await;
    let (report, layers) = (outcome.report(), &outcome.report().summary.grade.layers);
    assert_eq!(
        (layers.cold_pct, layers.guided_pct, layers.guidance_pct),
        (Score::from_f64(83.33), Some(Score::FULL), Some(Score::FULL))
    );
    let advice = &report.behaviour.as_ref().unwrap().recipe[0];
    let evidence: Value =
        serde_json::from_str(outcome.judged.tape.lines().nth(advice.line as usize - 1).unwrap()).unwrap();
    assert_eq!(
        json!([evidence["probe"], evidence["response"]["calls"][0]["tool"]]),
        json!(["cold_open", "count_copies"])
    );
    assert!(
        markdown::recipe("test", report, &outcome.judged.catalog)
            .contains("1. **`count_copies` needs `book_id` (integer).**")
    );
}

#[tokio::test]
async fn guided_runs_stay_out_of_the_behavioural_mean() {
    let outcome = with_a_trap().run().await;
    let runs = [Probe::ColdOpen, Probe::Ambiguity, Probe::BadInput, Probe::Chain]
        .into_iter()
        .flat_map(|probe| outcome.probe(probe).runs.clone());
    let unguided = judge(&Tape::parse(&outcome.judged.tape.replace(r#""book_id":1"#, r#""book_id":"x""#)).unwrap())
        .report
        .unwrap();
    let layers = &outcome.report().summary.grade.layers;
    assert_ne!(unguided.summary.grade.layers.guided_pct, layers.guided_pct);
    assert_eq!((layers.behavioral_pct, outcome.probe(Probe::ColdOpen).runs.len()), (Score::mean(runs), 3));
}

#[tokio::test]
async fn the_guided_agent_gets_the_rules_and_nothing_else_new() {
    let outcome = with_a_trap().run().await;
    let rules: String = outcome
        .report()
        .behaviour
        .as_ref()
        .unwrap()
        .recipe
        .iter()
        .map(|advice| format!("\n- {}", advice.rule))
        .collect();
    assert_eq!(guided_requests(&outcome).len(), 3);
    for guided in guided_requests(&outcome) {
        let mut cold = guided.clone();
        cold["messages"][0]["content"] = json!(
            guided["messages"][0]["content"]
                .as_str()
                .unwrap()
                .replace(&format!("\n\nRules for these tools:{rules}"), "")
        );
        assert!(cold != *guided);
        assert!(outcome.requests.contains(&cold));
    }
}

#[tokio::test]
async fn it_is_not_measured_when_the_cold_run_scored_100() {
    let outcome = Audit { answer: |_, _| Err("Error."), ..Audit::default() }.run().await;
    assert!(!outcome.report().behaviour.as_ref().unwrap().recipe.is_empty());
    assert_unmeasured(&outcome, Unmeasured::NoHeadroom);
}

#[tokio::test]
async fn it_is_not_measured_when_the_recipe_has_no_rules() {
    // No rule can help with a server that breaks on a valid call.
    let audit = Audit::with_catalog(|catalog| {
        catalog["tools"] = json!([catalog["tools"][0]]);
        catalog["tools"][0]["inputSchema"] = json!({"type": "object", "properties": {}});
    });
    let tape = audit.run().await.judged.tape.replace(r#""result":{"isError""#, r#""garbled":{"isError""#);
    let layers = judge(&Tape::parse(&tape).unwrap()).report.unwrap().summary.grade.layers;
    assert_eq!((layers.cold_pct, layers.unmeasured.guidance_pct), (Some(Score::whole(50)), Some(Unmeasured::NoRecipe)));
}

/// The other condition, no cold baseline, cannot arise from a plan; `crates/grade` tests it.
#[tokio::test]
async fn it_is_not_measured_when_no_model_ran() {
    let outcome = Audit::with_catalog(|catalog| catalog["tools"] = json!([])).run().await;
    assert_unmeasured(&outcome, Unmeasured::NoModelProbeRan);
}
