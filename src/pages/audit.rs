use askama::Template;
use doorman_api::{Audit, Finding, PastAudit, Status};
use doorman_grade::{Layers, Score};
use doorman_safety::{ServerId, text::printable};

use super::{Page, render};
use crate::{
    context::{Context, encoded},
    error::{Result, no_such_audit},
    extract::Path,
    store::Micros,
    views::{Views, caveats},
};

const LISTED_HISTORY: u32 = 20;

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    audit: Audit,
    history: Vec<PastAudit>,
    history_of: String,
    server_page: String,
    /// The server's grade is now that of another audit.
    is_superseded: bool,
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
    let whole = ServerId::parse(&row.server_url)?.without_version();
    let history = context.store.history(&whole, Micros::NEVER, LISTED_HISTORY).await?;
    render(&AuditPage {
        is_superseded: row.report.is_some() && row.fresh_at.is_none(),
        server_page: context.server_page(&row.server_url),
        history_of: whole.to_string(),
        history: history.into_iter().map(Into::into).collect(),
        audit: Views::new(&context)?.audit(row, true)?,
    })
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

fn groups(findings: &[Finding]) -> impl Iterator<Item = &[Finding]> {
    findings.chunk_by(Finding::is_grouped_with)
}

/// The excerpt before, in and after its mark.
fn marked(finding: &Finding) -> [&str; 3] {
    let (text, [start, end]) = (&finding.excerpt, finding.mark.unwrap_or_default().map(|at| at as usize));
    match (text.get(..start), text.get(start..end), text.get(end..)) {
        (Some(before), Some(mark), Some(after)) => [before, mark, after],
        _ => [text, "", ""],
    }
}
