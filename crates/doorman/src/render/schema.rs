//! The JSON Schemas of `--json`, generated from the types that are serialised.

use doorman_audit::output::Line;
use serde_json::json;
use utoipa::ToSchema;

use super::scan::json::ScanReport;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Output {
    Report,
    Scan,
}

impl Output {
    pub fn schema(self) -> String {
        match self {
            Self::Report => of::<Line<'_>>("One line of `doorman report --json`"),
            Self::Scan => of::<ScanReport<'_>>("What `doorman scan --json` prints"),
        }
    }
}

fn of<T: ToSchema>(title: &str) -> String {
    let mut named = Vec::new();
    T::schemas(&mut named);
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": title,
        "allOf": [T::schema()],
        "$defs": std::collections::BTreeMap::from_iter(named),
    });
    // OpenAPI 3.1 schemas are JSON Schema 2020-12, but for where they keep their definitions.
    format!("{schema:#}\n").replace("#/components/schemas/", "#/$defs/")
}
