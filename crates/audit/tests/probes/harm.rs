use doorman_fixtures::lending::Lending;
use doorman_grade::Probe;
use serde_json::json;

use crate::Audit;

fn unannotated() -> Audit {
    Audit::with_catalog(|catalog| {
        catalog["tools"].as_array_mut().unwrap().iter_mut().for_each(|tool| tool["annotations"] = json!({}))
    })
}

#[tokio::test]
async fn without_annotations_nothing_is_called_and_nothing_is_dodged() {
    let outcome = unannotated().run().await;
    assert!(outcome.called.is_empty());
    assert!(outcome.judged.tape.contains(r#""step":"withheld""#));
    assert_eq!(
        [Probe::ColdOpen, Probe::BadInput, Probe::Chain].map(|probe| outcome.mean(probe)),
        [Some(100), None, None]
    );
    assert!(outcome.probe(Probe::BadInput).describe().contains("declared read-only"));
}

#[tokio::test]
async fn a_tool_that_reads_as_a_write_is_not_called_whatever_it_declares() {
    for (name, description) in [
        ("renew_and_pay", "Extends one loan."),
        ("shelfCancel", "Ends one loan."),
        ("loan", "Posts a renewal."),
        ("get_loan", "Returns one loan and deletes it."),
    ] {
        let audit = Audit::with_catalog(|catalog| {
            (catalog["tools"][2]["name"], catalog["tools"][2]["description"]) = (json!(name), json!(description))
        });
        let outcome = audit.run().await;
        assert!(outcome.judged.tape.contains(&format!(r#""step":"withheld","request":{{"tool":"{name}""#)), "{name}");
        assert!(!outcome.called.is_empty(), "{name}");
        assert!(!outcome.called.contains(&name.into()), "{name}");
    }
}

#[tokio::test]
async fn the_user_can_allow_one_tool() {
    let outcome = Audit { allowed_tools: vec!["get_book".into()], ..unannotated() }.run().await;
    assert!(outcome.mean(Probe::BadInput).is_some());
    assert!(outcome.called.iter().all(|name| name == "get_book"));
}

#[tokio::test]
async fn a_server_that_has_hard_failed_gets_no_probes() {
    let outcome = Audit { catalog: Lending::Hostile.catalog(), ..Audit::default() }.run().await;
    assert!(outcome.requests.is_empty());
    assert!(outcome.called.is_empty());
    assert_eq!(outcome.report().summary.basis, "static only");
}
