//! `doorman needs` for a terminal.

use doorman_advisor::needs::{Need, Needs, Prospect};
use doorman_safety::{
    Package,
    text::{plural, printable},
};
use serde_json::json;

use super::terminal::{BOLD, DIM, GOOD, WARNING};

pub fn terminal(needs: &Needs) -> String {
    let mut lines = vec![format!(
        "{} read, and {} found in them.",
        plural(needs.prompts_read, "prompt"),
        plural(needs.needs.len(), "need")
    )];
    lines.extend(
        [&needs.history_note, &needs.feed_note]
            .into_iter()
            .flatten()
            .map(|note| format!("{WARNING}note{WARNING:#}: {}", printable(note))),
    );
    lines.extend(needs.needs.iter().flat_map(need));
    if needs
        .needs
        .iter()
        .flat_map(|need| &need.candidates)
        .any(|candidate| candidate.verdict == Prospect::WorthMeasuring)
    {
        lines.push(
            "\nIts tools' names do not show that a server fits. `doorman vet` and `doorman eval` take it from here."
                .into(),
        );
    }
    if let Some(date) = needs.index_date.as_ref().filter(|_| needs.unmet > 0) {
        lines.push(format!(
            "{DIM}Packages are from the built-in index, audited on {date}. --api names a service with more.{DIM:#}"
        ));
    }
    lines.join("\n") + "\n"
}

fn need(need: &Need) -> Vec<String> {
    let style = if need.status == "COVERED" { GOOD } else { WARNING };
    let mut lines = vec![format!(
        "\n{style}{}{style:#} {BOLD}{}{BOLD:#}: {}, in {}",
        need.status,
        need.id,
        need.subject,
        plural(need.hits, "prompt")
    )];
    lines.extend(need.examples.iter().map(|example| format!("  {DIM}> {}{DIM:#}", printable(example))));
    if need.status == "COVERED" {
        lines.push(format!("  by {}", printable(&need.covered_by.join(", "))));
    }
    lines.extend(need.candidates.iter().filter(|_| need.status != "COVERED").map(|candidate| {
        let (row, verdict) = (&candidate.row, json!(candidate.verdict));
        let name = match Package::parse(&row.server_url) {
            Ok(package) => row.version().and_then(|version| package.at(version).ok()).unwrap_or(package).to_string(),
            Err(_) => format!("{}  {}", row.server_url, row.server_name.as_deref().unwrap_or_default()),
        };
        let heading = format!("  {:17} {}  {name}", verdict.as_str().unwrap_or_default(), row.graded());
        let tools =
            if candidate.tools.is_empty() { "its tools are not known".into() } else { candidate.tools.join(", ") };
        format!("{}\n  {:17} {DIM}{}{DIM:#}", printable(&heading), "", printable(&tools))
    }));
    lines
}
