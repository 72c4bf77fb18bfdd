//! One page on an audit, for an agent. It names findings and quotes none.

use doorman_api::{Audit, AuditRef, AuditResult, Finding, Power, Status};
use doorman_safety::text::code;

use crate::views::caveats;

pub fn markdown(audit: &Audit, note: Option<&str>) -> String {
    let AuditRef { audit_id, server_url, status, depth, links } = &audit.audit;
    let mut lines = vec![format!("# Audit of {}\n", code(server_url))];
    match (&audit.result, &audit.withdrawn, status) {
        (Some(result), ..) => lines.extend(graded(result)),
        (_, Some(reason), _) => lines.push(format!("The operator withdrew this grade: {}", code(reason))),
        (.., Status::Failed) => lines.push(format!(
            "The audit failed, so there is no grade: {}. `refresh` queues another.",
            code(audit.failure.as_deref().unwrap_or_default())
        )),
        _ => lines.push(format!(
            "There is no grade yet: a {depth} audit is waiting or running. Its id gives the result later."
        )),
    }
    lines.extend(note.or(audit.note.as_deref()).map(|note| format!("\n{note}")));
    lines.push(format!(
        "\nAudit id: {audit_id}\nPage: {}\nTape, with the server's own untrusted text: {}\n",
        links.page, links.transcripts
    ));
    lines.join("\n")
}

fn graded(AuditResult { summary, standing, grade_json, .. }: &AuditResult) -> Vec<String> {
    let grade = &summary.grade;
    let cause = grade.cause().map(|cause| format!(" ({cause})")).unwrap_or_default();
    let mut lines = vec![format!("**{}**{cause}, {} out of 100 ({})\n", grade.grade, grade.score, summary.scope())];
    lines.extend(grade.hard_fail.iter().map(|reason| format!("> Hard fail: {reason}.\n")));
    lines.extend(caveats(standing).into_iter().map(|caveat| format!("> {caveat}\n")));
    lines.push(format!("- Powers: {}", Power::describe(summary.powers.as_deref())));
    lines.extend(grade.layers.described().map(|(layer, score)| format!("- {layer}: {score}")));
    lines.extend(summary.worst_failure_modes.iter().map(|mode| format!("- Fault: {mode}")));
    for group in grade_json.findings.chunk_by(Finding::is_grouped_with) {
        lines.push(format!("- {} `{}`: {}", group[0].level, group[0].rule, group[0].reason));
    }
    lines
}
