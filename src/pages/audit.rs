use askama::Template;
use doorman_api::{Audit, Finding, Group, Level, PastAudit, Power, Status, Summary, ToolPowers};
use doorman_grade::{HARD_FAIL_CAP, Layers, Score};
use doorman_safety::{
    ServerId,
    text::{plural, printable, quoted},
};

use super::{Page, failures::next_step, render};
use crate::{
    context::{Context, encoded},
    error::{Result, no_such_audit},
    evidence::tape_of,
    extract::Path,
    store::Micros,
    views::{Views, caveats, release_of},
};

const LISTED_HISTORY: u32 = 20;
/// How many groups of findings start open, and how many findings of each are shown before the rest is asked for.
const OPEN_GROUPS: usize = 3;
const SHOWN_FINDINGS: usize = 2;

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    audit: Audit,
    history: Vec<PastAudit>,
    history_of: String,
    server_page: String,
    /// The server's grade is now that of another audit.
    is_superseded: bool,
    has_tape: bool,
    /// The server as `doorman report` takes it.
    target: String,
    /// How to reach the operator.
    contact: Option<String>,
}

struct Layer {
    name: &'static str,
    weight: u64,
    score: Option<Score>,
    text: String,
}

#[worker::send]
pub async fn audit(context: Context, id: Result<Path<String>>) -> Page {
    let row = context.store.audit(&id?.0).await?.ok_or_else(no_such_audit)?;
    let id = ServerId::parse(&row.server_url)?;
    let history = context.store.history(&id.without_version(), Micros::NEVER, LISTED_HISTORY).await?;
    let is_superseded = row.report.is_some() && row.fresh_at.is_none();
    let has_tape = row.report.is_some() || tape_of(&context, &row.id).await.is_ok();
    let audit = Views::new(&context)?.audit(row, true)?;
    let release = audit.result.as_ref().and_then(|result| release_of(&id, &result.summary));
    let target = release.as_ref().or(id.package()).map_or_else(|| id.to_string(), ToString::to_string);
    render(&AuditPage {
        is_superseded,
        has_tape,
        server_page: context.server_page(&audit.audit.server_url),
        history_of: id.without_version().to_string(),
        history: history.into_iter().map(Into::into).collect(),
        target: quoted(&target).into(),
        contact: context.config.text("OPERATOR_CONTACT"),
        audit,
    })
}

impl AuditPage {
    /// The page of the tape that shows what a finding is about.
    fn evidence_of(&self, finding: &Finding) -> String {
        let query = match (finding.line, &finding.item) {
            (Some(line), _) => format!("?line={line}"),
            _ if finding.pointer.is_empty() => String::new(),
            (_, Some(name)) => format!("?at={}&name={}", encoded(&finding.pointer), encoded(name)),
            (_, None) => format!("?at={}", encoded(&finding.pointer)),
        };
        format!("/audit/{}/tape{query}", self.audit.audit.audit_id)
    }

    /// The page that compares this row of the history with the grade before it, if their catalogs or versions differ.
    fn changes_of(&self, past: &PastAudit) -> Option<String> {
        let mut earlier = self.history.iter().filter(|other| other.finished_at < past.finished_at);
        let earlier = earlier.find(|other| other.grade.is_some()).filter(|_| past.grade.is_some())?;
        let differs = earlier.fingerprint != past.fingerprint || earlier.version != past.version;
        differs.then(|| format!("/audit/{}/changes?since={}", past.audit_id, earlier.audit_id))
    }

    fn contact_link(&self) -> Option<String> {
        match self.contact.as_deref()? {
            address if address.starts_with("https://") || address.starts_with("mailto:") => Some(address.into()),
            address => (address.contains('@') && !address.contains([' ', ':'])).then(|| format!("mailto:{address}")),
        }
    }
}

/// For somebody who is deciding whether to load the server.
fn advice(summary: &Summary) -> &'static str {
    let has_grave_powers = summary.powers.iter().flatten().any(|power| power.needs_a_person());
    match summary.grade.cause() {
        Some(_) if summary.grade.hard_fail.is_some() => "Do not load it.",
        _ if summary.suspect_findings > 0 => "Read its suspect text, below, before you load it.",
        Some(_) => "Nothing in its text was found hostile, but an agent will find it hard to use.",
        None if has_grave_powers => {
            "Nothing in its text was found hostile. Load it only if you trust it with these powers."
        }
        None => "Nothing in its text was found hostile.",
    }
}

/// The gravest first, and last those with none.
fn tools_by_power(tools: &[ToolPowers]) -> impl Iterator<Item = (String, Vec<&str>)> {
    let with = |power: Option<Power>| {
        let has_it = |tool: &&ToolPowers| power.map_or(tool.powers.is_empty(), |power| tool.powers.contains(&power));
        let names: Vec<_> = tools.iter().filter(has_it).map(|tool| tool.tool.as_str()).collect();
        (power.map_or("no power found".into(), |power| power.to_string()), names)
    };
    Power::ALL.map(Some).into_iter().chain([None]).map(with).filter(|(_, names)| !names.is_empty())
}

fn has_grade(past: &PastAudit) -> bool {
    past.grade.is_some()
}

fn size(summary: &Summary) -> String {
    let tools =
        summary.tool_count.map_or("Its tools".into(), |count| format!("Its {}", plural(count as usize, "tool")));
    format!("{tools} and its instructions take about {} tokens of context.", summary.context_tokens)
}

fn cost(group: &Group<'_>) -> String {
    match group.points {
        _ if group.findings[0].level == Level::Hostile => format!("caps the score at {HARD_FAIL_CAP}"),
        Some(points) => format!("−{points:.1} points"),
        None => "no points".into(),
    }
}

fn count(group: &Group<'_>) -> String {
    let all = plural(group.total, "finding");
    if group.total > group.findings.len() { format!("{} of {all}", group.findings.len()) } else { all }
}

fn layers(layers: &Layers) -> impl Iterator<Item = Layer> {
    let figures = layers.weights().map(|hundredths| (hundredths + 50) / 100).into_iter().zip([
        layers.static_pct,
        layers.behavioral_pct,
        layers.guidance_pct,
    ]);
    layers.described().into_iter().zip(figures).map(|((name, text), (weight, score))| Layer {
        name,
        weight,
        score,
        text,
    })
}

/// The excerpt before, in and after its mark.
fn marked(finding: &Finding) -> [&str; 3] {
    let (text, [start, end]) = (&finding.excerpt, finding.mark.unwrap_or_default().map(|at| at as usize));
    match (text.get(..start), text.get(start..end), text.get(end..)) {
        (Some(before), Some(mark), Some(after)) => [before, mark, after],
        _ => [text, "", ""],
    }
}
