//! `doorman needs` for a terminal.

use doorman_advisor::needs::{Need, Needs, Prospect};
use doorman_safety::text::{plural, printable};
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
            "\nA match of words does not show that a server fits. `doorman vet URL` and `doorman eval` find out."
                .into(),
        );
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
        let name = row.server_name.as_deref().unwrap_or_default();
        printable(&format!(
            "  {:17} {}  {}  {name}",
            verdict.as_str().unwrap_or_default(),
            row.graded(),
            row.server_url
        ))
        .into_owned()
    }));
    lines
}
