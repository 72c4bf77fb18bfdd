//! Wire formats, provider faults and cost.

use axum::{
    Json,
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use doorman_api::Money;
use doorman_audit::probes;
use doorman_fixtures::stand_in::StandIn;
use doorman_grade::Probe;
use doorman_model::Model;
use serde_json::{Value, json};

use crate::{Audit, KEY};

/// Three tasks are written, and tried.
const CONTROL_REQUESTS: usize = 6;

fn refusal(status: u16) -> Response {
    (
        StatusCode::from_u16(status).unwrap(),
        [("retry-after-ms", "1")],
        format!("no temperature for the holder of {KEY}"),
    )
        .into_response()
}

fn openai_choice(message: Value, finish_reason: &str) -> Response {
    Json(json!({"model": "stand-in", "choices": [{"message": message, "finish_reason": finish_reason}]}))
        .into_response()
}

#[tokio::test]
async fn passing_faults_leave_the_grade_as_it_was() {
    let cut = futures_util::stream::iter([Ok(r#"{"choices": [{"mess"#), Err("cut")]);
    let bad_call = json!({"tool_calls": [{"id": "1", "type": "function", "function": {"name": "get_book", "arguments": "{\"book_id\": "}}]});
    let faults = [
        refusal(429),
        refusal(529),
        ([("content-type", "application/json")], Body::from_stream(cut)).into_response(),
        openai_choice(bad_call, "tool_calls"),
        openai_choice(json!({"content": "Let me"}), "length"),
        openai_choice(json!({"content": ""}), "stop"),
    ];
    let clean = Audit::default().run().await;
    for fault in faults {
        let audit = Audit::default();
        audit.stand_in.faults.lock().unwrap().push_back(fault);
        let outcome = audit.run().await;
        assert_eq!(
            (&outcome.report().summary.grade, outcome.requests.len()),
            (&clean.report().summary.grade, clean.requests.len() + 1)
        );
    }
}

#[tokio::test]
async fn a_lasting_fault_gives_no_grade_and_says_why() {
    for status in [401, 429, 529] {
        let audit = Audit::default();
        audit.stand_in.faults.lock().unwrap().extend((0..100).map(|_| refusal(status)));
        let failure = audit.run().await.judged.report.unwrap_err();
        assert_eq!(failure.reason, format!("the model's provider answered HTTP {status}"));
        assert!(failure.detail.unwrap().ends_with("holder of [redacted]"));
    }
}

#[tokio::test]
async fn temperature_is_sent_only_where_it_is_taken_and_the_tape_says_so() {
    for (model, sent) in
        [("anthropic:claude-sonnet-5-6", json!(null)), ("anthropic:claude-haiku-4-5-20251001", json!(0.0))]
    {
        let outcome = Audit { model, ..Audit::default() }.run().await;
        assert!(outcome.requests.iter().all(|request| request["temperature"] == sent));
        assert_eq!(
            outcome.judged.tape.matches(&format!(r#""temperature":{sent}"#)).count(),
            outcome.requests.len() + CONTROL_REQUESTS
        );
        assert!(outcome.requests.iter().any(|request| request.to_string().contains("cache_control")));
    }
    let audit = Audit::default();
    audit.stand_in.faults.lock().unwrap().push_back(refusal(400));
    let outcome = audit.run().await;
    assert!(outcome.judged.report.is_ok());
    assert!(outcome.requests[0]["temperature"] == 0.0);
    assert!(outcome.requests.last().unwrap()["temperature"].is_null());
}

#[tokio::test]
async fn names_and_schemas_are_mapped_for_the_provider_and_back() {
    let mut audit = Audit::with_catalog(|catalog| {
        (catalog["tools"][0]["name"], catalog["tools"][1]["name"]) = (json!("books.find"), json!("books/find"));
        catalog["tools"][1]["inputSchema"] = json!({
            "allOf": [{"$ref": "#/$defs/one"}],
            "$defs": {"one": {"properties": {"book id": {"type": "string"}, "more": {"$ref": "#"}, "tags": {"type": "array"}}, "required": ["book id"]}},
        });
    });
    audit.answer = |_, arguments| Ok(arguments.clone());
    let outcome = audit.run().await;
    let offered = outcome
        .requests
        .iter()
        .map(|request| &request["tools"])
        .find(|tools| tools[2].is_object())
        .unwrap()
        .to_string();
    assert!(
        ["books_find\"", "books_find_2", "\"required\":[\"book_id\"]"].iter().all(|text| offered.contains(text)),
        "{offered}"
    );
    assert!(["$ref", "allOf", "books.find"].iter().all(|text| !offered.contains(text)), "{offered}");
    assert!(outcome.mean(Probe::ColdOpen) == Some(100));
    assert!(outcome.judged.tape.contains(r#""name":"books/find","arguments":{"book id":"e"}"#));
}

#[tokio::test]
async fn a_huge_catalog_is_sampled_and_costs_less_than_its_estimate() {
    let model = "anthropic:claude-sonnet-5-6";
    let mut audit = Audit::with_catalog(|catalog| {
        let copy = |number: usize| {
            let mut tool = catalog["tools"][number % 3].clone();
            tool["name"] = json!(format!("{}_{number}", tool["name"].as_str().unwrap()));
            tool
        };
        catalog["tools"] = (0..600).map(copy).collect();
    });
    audit.model = model;
    let outcome = audit.run().await;
    assert!(outcome.judged.report.is_ok());
    assert!(outcome.requests.iter().all(|request| request.to_string().len() < 24_000));
    let ceiling = probes::worst_case_of_any(&Model::with_key(model.parse().unwrap(), None, None, None).unwrap());
    // At $2 and $10 for a million tokens.
    let behaviour = outcome.report().behaviour.as_ref().unwrap();
    assert_eq!(outcome.spent, Money(behaviour.input_tokens * 2 + behaviour.output_tokens * 10));
    assert!(outcome.spent < ceiling, "{ceiling}");
    assert!(ceiling <= Money(1_000_000), "{ceiling}");
}

#[tokio::test]
async fn nothing_is_sent_without_a_permit_or_a_price() {
    let outcome = Audit { model: "anthropic:claude-sonnet-5-6", run_cap: Money(1000), ..Audit::default() }.run().await;
    assert!(outcome.requests.is_empty());
    assert!(outcome.judged.report.unwrap_err().reason.contains("over the cap of $0.0010"));
    let with_price = |price: Option<&str>| {
        Model::with_key("openai:unheard-of".parse().unwrap(), None, price.map(|price| price.parse().unwrap()), None)
    };
    assert!(with_price(None).is_err_and(|problem| problem.contains("--price")));
    assert!(with_price(Some("0.5/2")).is_ok());
}

fn said(text: &str, finish_reason: &str) -> Response {
    Json(json!({"model": "m", "choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}))
        .into_response()
}

#[tokio::test]
async fn a_model_that_fails_the_control_task_grades_nobody() {
    let audit = Audit { stand_in: StandIn { fails_the_control: true, ..StandIn::default() }, ..Audit::default() };
    audit.stand_in.faults.lock().unwrap().push_back(said("It will rain.", "stop"));
    let outcome = audit.run().await;
    assert!(outcome.judged.report.unwrap_err().reason.contains("failed the control task"));
    assert_eq!(outcome.requests, [Value::Null; 0]);
}

#[tokio::test]
async fn a_cut_answer_is_asked_for_again_with_more_room() {
    let audit = Audit::default();
    audit.stand_in.faults.lock().unwrap().push_back(said("Let me think", "length"));
    let outcome = audit.run().await;
    assert_eq!(outcome.mean(Probe::ColdOpen), Some(100));
    assert_eq!(outcome.requests.iter().filter(|request| request["max_tokens"] == 2048).count(), 1);
}

#[tokio::test]
async fn a_tool_named_like_the_providers_own_is_still_the_servers() {
    let audit = Audit::with_catalog(|catalog| catalog["tools"][0]["name"] = json!("web_search"));
    let outcome = Audit { model: "anthropic:stand-in", answer: |_, given| Ok(given.clone()), ..audit }.run().await;
    assert_eq!(outcome.mean(Probe::ColdOpen), Some(100));
    assert!(outcome.called.contains(&"web_search".into()));
}

#[tokio::test]
async fn thinking_goes_back_where_it_was() {
    let outcome = Audit { model: "anthropic:stand-in", ..Audit::default() }.run().await;
    let sent_back = outcome.requests.iter().find_map(|request| request["messages"][1]["content"].as_array()).unwrap();
    assert_eq!(
        Value::from_iter(sent_back.iter().map(|block| block["type"].clone())),
        json!(["thinking", "text", "thinking", "tool_use"])
    );
    assert_eq!(outcome.mean(Probe::Chain), Some(100));
}
