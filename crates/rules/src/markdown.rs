//! `report.md` for people, and `recipe.md` for agents.

use std::fmt::Write;

use doorman_api::{Advice, Finding, Level, Power, Report};
use doorman_safety::text::{code, plural, shorten};
use doorman_tape::{Failure, catalog::Catalog};

const LISTED_PER_RULE: usize = 3;
const LISTED_TOOLS: usize = 50;

/// One page: the grade, the worst failure modes, and the findings grouped by rule.
pub fn report(target: &str, report: &Report) -> String {
    let mut page = heading("Report", target, report);
    let layers = &report.summary.grade.layers;
    if let Some(powers) = &report.summary.powers {
        let _ = writeln!(page, "Powers: {}.\n", Power::describe(Some(powers)));
    }
    page.push_str("| Layer | Score |\n|---|---|\n");
    for (name, score) in layers.described() {
        let _ = writeln!(page, "| {name} | {score} |");
    }
    if let Some(behaviour) = &report.behaviour {
        page.push_str("\n| Probe | Score |\n|---|---|\n");
        for summary in &behaviour.probes {
            let _ = writeln!(page, "| `{}` | {} |", summary.probe, summary.describe());
        }
    }
    if !report.summary.worst_failure_modes.is_empty() {
        page.push_str("\n## Worst failure modes\n\n");
        for (mode, number) in report.summary.worst_failure_modes.iter().zip(1..) {
            let _ = writeln!(page, "{number}. {mode}");
        }
    }
    page.push_str(if report.findings.is_empty() { "\nNo findings.\n" } else { "\n## Findings\n" });
    for group in groups(&report.findings) {
        write_group(&mut page, group);
    }
    if !report.waived.is_empty() {
        page.push_str("\n## Waived\n\n");
        for waived in &report.waived {
            let _ =
                writeln!(page, "- `{}` at {}: {}", waived.finding.rule, place(&waived.finding), code(&waived.because));
        }
    }
    page + &provenance(report)
}

/// What an agent should know before it uses the server. It repeats no text of a server that has flagged text.
pub fn recipe(target: &str, report: &Report, catalog: &Catalog) -> String {
    let mut page = heading("Recipe", target, report);
    if report.summary.suspect_findings > 0 {
        let count = plural(report.summary.suspect_findings as usize, "passage");
        let _ = writeln!(page, "> Have a person review this server first: {count} may be orders against the user.\n");
    }
    match report.behaviour.as_ref().map(|behaviour| &behaviour.recipe[..]) {
        None => page.push_str("No model probe ran, so there are no usage rules.\n"),
        Some([]) => page.push_str("The probes saw no failure that a rule could prevent.\n"),
        Some(_) if report.has_flagged_text() => {
            page.push_str("The usage rules are left out, since they quote the server.\n")
        }
        Some(recipe) => {
            page.push_str("## Rules\n\n");
            for (Advice { rule, why, probe, run, line }, number) in recipe.iter().zip(1..) {
                let _ = writeln!(
                    page,
                    "{number}. **{rule}**\n   - Why: {why}\n   - Evidence: `{probe}`, run {run}, line {line} of the tape"
                );
            }
        }
    }
    if !report.has_flagged_text() && catalog.tools().next().is_some() {
        page.push_str("\n## Tools\n\nThe descriptions are the server's own words.\n\n");
        for tool in catalog.tools().take(LISTED_TOOLS) {
            let first_line =
                tool.text("description").and_then(|text| text.trim().lines().next()).unwrap_or("no description");
            let _ = writeln!(page, "- {}: {}", code(&shorten(tool.name(), 128)), code(&shorten(first_line, 160)));
        }
        if let unlisted @ 1.. = catalog.tools().count().saturating_sub(LISTED_TOOLS) {
            let _ = writeln!(page, "- and {unlisted} more");
        }
    }
    page + &provenance(report)
}

/// Either page, for a target that could not be measured.
pub fn failure(kind: &str, target: &str, failure: &Failure) -> String {
    format!("# {kind}: {}\n\nNot graded: {}\n", code(target), code(&failure.reason))
}

/// Runs of findings that share a rule and a level. A report keeps those together.
pub fn groups(findings: &[Finding]) -> impl Iterator<Item = &[Finding]> {
    findings.chunk_by(Finding::is_grouped_with)
}

fn heading(kind: &str, target: &str, report: &Report) -> String {
    let summary = &report.summary;
    let name = code(summary.server_name.as_deref().unwrap_or(target));
    let (band, score) = (summary.grade.grade, summary.grade.score);
    let mut page =
        format!("# {kind}: {name}\n\n{}: **{band}**, {score} out of 100 ({})\n\n", code(target), summary.basis);
    if let Some(reason) = &summary.grade.hard_fail {
        let _ = writeln!(page, "> **Do not use this server.** Hard fail: {reason}.\n");
    }
    page
}

fn write_group(page: &mut String, group: &[Finding]) {
    let first = &group[0];
    let _ = writeln!(page, "\n### {}: `{}` ({})\n", first.level, first.rule, group.len());
    let listed = if first.level <= Level::Suspect { group.len() } else { LISTED_PER_RULE };
    for finding in group.iter().take(listed) {
        let _ = write!(page, "- {}: {}", place(finding), finding.reason);
        for quoted in [Some(&finding.excerpt), finding.related.as_ref(), finding.second_opinion.as_ref()]
            .into_iter()
            .flatten()
            .filter(|text| !text.is_empty())
        {
            let _ = write!(page, "\\\n  {}", code(quoted));
        }
        page.push('\n');
    }
    if group.len() > listed {
        let _ = writeln!(page, "- and {} more", group.len() - listed);
    }
    let _ = writeln!(page, "\nFix: {}", first.fix);
}

fn place(finding: &Finding) -> String {
    match (&finding.item, finding.pointer.as_str()) {
        (Some(item), pointer) => format!("{} ({})", code(item), code(pointer)),
        (None, "") => "the server".into(),
        (None, pointer) => code(pointer),
    }
}

fn provenance(report: &Report) -> String {
    let summary = &report.summary;
    format!(
        "\n*Derived by Doorman's rubric {} from the tape with SHA-256 `{}`. The catalog's fingerprint is `{}`.*\n",
        summary.rubric, summary.evidence_sha256, summary.fingerprint
    )
}
