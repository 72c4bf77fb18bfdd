//! The JSON Schema of `report --json`, generated from the types that are serialised.

use doorman_audit::output::Line;
use serde_json::json;
use utoipa::{PartialSchema, ToSchema};

pub fn of_report_line() -> String {
    let mut named = Vec::new();
    Line::schemas(&mut named);
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of `doorman report --json`",
        "allOf": [Line::schema()],
        "$defs": std::collections::BTreeMap::from_iter(named),
    });
    // OpenAPI 3.1 schemas are JSON Schema 2020-12, but for where they keep their definitions.
    format!("{schema:#}\n").replace("#/components/schemas/", "#/$defs/")
}
