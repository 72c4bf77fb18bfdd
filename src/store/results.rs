//! Ending an audit. Its result, its tape and the server's grade change in one transaction.

use doorman_api::{Lease, MAX_ATTEMPTS, Outcome};
use serde::de::IgnoredAny;
use wasm_bindgen::JsValue;

use super::{Micros, Store, nullable, to_json};
use crate::error::Result;

/// Guards every statement: `?1` is the audit and `?2` the lease.
const HELD: &str = "audits.id = ?1 AND audits.lease = ?2 AND audits.status = 'running'";
/// The time `?3`, unless that would not be later than every other row's.
pub(super) const NEXT_IN_FEED: &str = "max(?3, coalesce((SELECT max(published_at) FROM servers), 0) + 1)";
/// A recheck runs no model, so it does not renew a full grade.
const CONFIRMED: &str = "confirmed_at = ?3, fresh_at = iif(summary ->> 'model' IS NULL, ?3, fresh_at)";
const NO_FAILURE: &str = "failed_audit_id = NULL, failure = NULL";

pub struct Ending<'a> {
    pub lease: &'a Lease,
    pub outcome: &'a Outcome,
    /// The tape's hash and last chunk, as they were checked.
    pub tape: Option<(&'a str, u32)>,
    pub observation: &'a str,
    /// The earlier audit that found the same. Nothing of this one is then kept.
    pub same_as: Option<&'a str>,
    /// The rows of `servers` that it bears on.
    pub rows: &'a [Shown],
    /// The audit was bought, and it is our fault that it failed.
    pub is_owed: bool,
    /// A failure is shown beside the server's last grade.
    pub marks_server: bool,
    pub now: Micros,
}

pub struct Shown {
    pub url: String,
    /// The row is a package's, and the audit is of another version than its latest. It fills only an empty place.
    pub yields: bool,
}

impl Store {
    /// False when the lease was lost in the meantime, and nothing was changed.
    pub async fn finish(&self, ending: Ending<'_>) -> Result<bool> {
        let Ending { lease, outcome, same_as, now, .. } = ending;
        let guarded = |sql: String, values: &[JsValue]| {
            self.statement(&sql, &[&[(&lease.audit_id).into(), (&lease.lease).into()], values].concat())
        };
        let mut statements = Vec::new();
        for Shown { url, yields } in ending.rows {
            let on_server = |change: &str, more: &[JsValue]| {
                let sql = format!(
                    "UPDATE servers SET checked_at = ?3, {change} WHERE url = ?4 AND EXISTS (SELECT 1 FROM audits WHERE {HELD})"
                );
                guarded(sql, &[&[now.into(), url.into()], more].concat())
            };
            match outcome {
                Outcome::Failed { reason, .. } if ending.marks_server => {
                    statements.push(on_server("failed_audit_id = ?1, failure = ?5", &[reason.into()])?);
                }
                Outcome::Failed { .. } => {}
                Outcome::Graded { report, more_tool_names, .. } if same_as.is_none() => {
                    let values = [
                        now.into(),
                        to_json(&report.summary)?,
                        now.to_string().into(),
                        url.into(),
                        u32::from(*yields).into(),
                        more_tool_names.join(" ").into(),
                    ];
                    statements.push(guarded(publish_sql(), &values)?);
                    if !yields {
                        statements.push(on_server(NO_FAILURE, &[])?);
                    }
                }
                Outcome::Graded { .. } => statements.push(on_server(CONFIRMED, &[])?),
                Outcome::Unchanged { .. } => statements.push(on_server(&format!("{CONFIRMED}, {NO_FAILURE}"), &[])?),
            }
        }
        let (failure, recipe, report_json) = match outcome {
            Outcome::Failed { reason, .. } => (reason.into(), JsValue::NULL, JsValue::NULL),
            Outcome::Graded { report, recipe_md, .. } if same_as.is_none() => {
                (JsValue::NULL, recipe_md.into(), to_json(report)?)
            }
            _ => (JsValue::NULL, JsValue::NULL, JsValue::NULL),
        };
        if ending.is_owed {
            let sql = format!("INSERT OR IGNORE INTO owed_audits SELECT server_url FROM audits WHERE {HELD}");
            statements.push(guarded(sql, &[])?);
        }
        let tape = ending.tape.filter(|_| same_as.is_none());
        statements.push(guarded(
            format!(
                "DELETE FROM tape_chunks WHERE audit_id = (SELECT id FROM audits WHERE {HELD})
                 AND (lease != ?2 OR position > ?3)"
            ),
            &[tape.map_or(-1, |(_, last_position)| last_position as i32).into()],
        )?);
        statements.push(guarded(
            format!(
                "UPDATE audits SET status = iif(?4 IS NULL, 'done', 'failed'), finished_at = ?3, failure = ?4,
                   evidence_sha256 = ?5, recipe_md = ?6, report = ?7, observation = ?8, same_as = ?9,
                   attempts = min(attempts, {MAX_ATTEMPTS}), asker = NULL, turn = NULL,
                   withdrawn = (SELECT withdrawn FROM servers WHERE url = server_url AND ?7 IS NOT NULL)
                 WHERE {HELD} RETURNING id"
            ),
            &[
                now.into(),
                failure,
                nullable(tape.map(|(hash, _)| hash)),
                recipe,
                report_json,
                ending.observation.into(),
                nullable(same_as),
            ],
        )?);
        Ok(!self.transaction::<IgnoredAny>(statements).await?.is_empty())
    }
}

/// A static grade does not displace a full grade of the same catalog and rubric, unless either is a hard fail.
/// A withdrawn grade is displaced by any other result, and stays withdrawn while audits repeat it.
fn publish_sql() -> String {
    format!(
        "INSERT INTO servers (url, audit_id, published_at, fresh_at, summary, more_tool_names)
         SELECT ?6, id, {NEXT_IN_FEED}, ?3, ?4, ?8 FROM audits WHERE {HELD}
         ON CONFLICT (url) DO UPDATE SET audit_id = ?1, published_at = excluded.published_at, fresh_at = ?3,
           summary = ?4, more_tool_names = ?8, confirmed_at = NULL, withdrawn = NULL,
           previous = CASE
             WHEN withdrawn IS NOT NULL THEN NULL
             WHEN ?4 ->> 'fingerprint' = summary ->> 'fingerprint' THEN previous
             ELSE json_object('audit_id', audit_id, 'grade', summary ->> 'grade', 'score', summary -> 'score',
               'basis', summary ->> 'basis', 'fingerprint', summary ->> 'fingerprint', 'changed_at', ?5,
               'version', summary ->> '$.package.version') END
         WHERE iif(?4 ->> '$.package.version' IS NOT summary ->> '$.package.version', NOT ?7,
           ?4 ->> 'fingerprint' != summary ->> 'fingerprint' OR ?4 ->> 'rubric' != summary ->> 'rubric' OR iif(withdrawn IS NULL,
           ?4 ->> 'model' IS NOT NULL OR summary ->> 'model' IS NULL
             OR ?4 ->> 'hard_fail' IS NOT NULL OR summary ->> 'hard_fail' IS NOT NULL,
           ?4 ->> 'score' != summary ->> 'score'))"
    )
}
