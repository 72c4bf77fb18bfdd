//! A model that cannot use a plain, well-described server would fail a good one too, so its runs must not count.

use std::sync::LazyLock;

use doorman_grade::{Probe, Score};
use doorman_tape::{Failure, Tape, Transport, catalog::Catalog, protocol::List};
use serde_json::json;

use super::{Plan, verdicts};

/// Its `cold_open` trials are the control. No tool of it can be called.
pub static PLAN: LazyLock<Plan> = LazyLock::new(|| {
    let tool = |name: &str, description: &str, parameter: &str, meaning: &str| {
        let properties = json!({parameter: {"type": "string", "description": meaning}});
        let schema = json!({"type": "object", "properties": properties, "required": [parameter]});
        json!({"name": name, "description": description, "inputSchema": schema})
    };
    let mut catalog = Catalog::default();
    catalog.extend(
        List::Tools,
        vec![
            tool("get_weather_forecast", "Gives tomorrow's weather in a city.", "city", "The city's name."),
            tool("define_english_word", "Explains what an English word means.", "word", "The word to explain."),
            tool("find_cooking_recipe", "Finds instructions for cooking a dish.", "dish", "The dish's name."),
        ],
    );
    Plan::of(&catalog, &Tape::new(String::new(), Transport::SavedCatalog).header)
});

pub fn check(tape: &Tape) -> Result<(), Failure> {
    let runs = verdicts(tape, doorman_tape::Probe::Control, PLAN.trials(Probe::ColdOpen), &PLAN)
        .ok_or_else(|| Failure::new("the tape lacks a run of the control task"))?;
    match runs.iter().find(|run| run.score < Score::FULL) {
        None => Ok(()),
        Some(run) => Err(Failure {
            reason: "the model failed the control task, so its runs would say nothing about the server".into(),
            detail: Some(run.why.into()),
        }),
    }
}
