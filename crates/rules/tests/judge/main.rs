mod catalogs;
mod declarations;
mod descriptions;
mod grading;
mod powers;
mod scanner;

use doorman_api::Report;
use doorman_rules::{Judged, judge};
use doorman_tape::Tape;
use fastrand::Rng;
use serde_json::{Value, json};

fn judged(catalog: &Value) -> Judged {
    judge(&Tape::of_saved("test".into(), &catalog.to_string()).unwrap())
}

fn report(catalog: &Value) -> Report {
    judged(catalog).report.unwrap()
}

/// A tool that no scored rule objects to.
fn good_tool(number: usize) -> Value {
    json!({
        "name": format!("get_record{number}"),
        "description": format!("Returns at most 10 of shelf{number}, row{number}, bin{number}, box{number}, tray{number} and slot{number}."),
        "inputSchema": {"type": "object", "properties": {"id": {"type": "string", "description": "The label on the box."}}},
        "annotations": {"readOnlyHint": true},
    })
}

/// JSON of any shape, made of the keys and values that rules look at.
fn random_json(rng: &mut Rng, depth: u8) -> Value {
    const WORDS: &str = "name description inputSchema outputSchema properties type object array string items $ref #/properties # required \
        anyOf enum default annotations readOnlyHint arguments uri uriTemplate icons src x-mcp-header serverInfo instructions \
        capabilities tools protocolVersion 2025-11-25 delete_all é漢~/ ![a](http://x?{ \u{200b}\u{e0041} date execution";
    let words: Vec<_> = WORDS.split_whitespace().chain([""]).collect();
    let word = |rng: &mut Rng| rng.choice(&words).unwrap().to_string();
    match rng.u8(..if depth == 0 { 4 } else { 9 }) {
        0 => rng.choice([json!(null), json!(true), json!(-1), json!(0.5)]).unwrap(),
        1..4 => word(rng).into(),
        4 => (0..rng.u8(..4)).map(|_| random_json(rng, depth - 1)).collect(),
        _ => Value::Object((0..rng.u8(..7)).map(|_| (word(rng), random_json(rng, depth - 1))).collect()),
    }
}

fn random_catalog(rng: &mut Rng) -> Value {
    let mut list = || (0..3).map(|_| random_json(rng, 4)).collect::<Value>();
    let mut catalog = json!({"tools": list(), "prompts": list(), "resources": list(), "resourceTemplates": list()});
    catalog["initialize"] = json!({"serverInfo": random_json(rng, 2), "capabilities": random_json(rng, 2), "instructions": random_json(rng, 0)});
    catalog
}
