//! Taking a grade off the service, and putting it back.

use doorman_safety::ServerId;
use serde::de::IgnoredAny;

use super::{Micros, Store, nullable, results::NEXT_IN_FEED};
use crate::error::Result;

/// The audits in the history `?4` that came to the same result as the one that is shown for `?1`.
const ALIKE: &str = "SELECT history.audit_id FROM servers JOIN history ON server_url = ?4
    WHERE url = ?1 AND fingerprint = summary ->> 'fingerprint' AND rubric = summary ->> 'rubric'
    AND score = summary ->> 'score' AND (version IS summary ->> '$.package.version' OR history.audit_id = servers.audit_id)";

impl Store {
    /// Without a reason, the grade is shown again.
    pub async fn set_withdrawn(&self, ids: &[ServerId], reason: Option<&str>, now: Micros) -> Result<()> {
        let mut statements = Vec::new();
        for id in ids {
            let values = [id.to_string().into(), nullable(reason), now.into(), id.without_version().to_string().into()];
            statements.extend([
                self.statement(&format!("UPDATE audits SET withdrawn = ?2 WHERE id IN ({ALIKE})"), &values)?,
                self.statement(
                    &format!("UPDATE history SET withdrawn = ?2 WHERE server_url = ?4 AND audit_id IN ({ALIKE})"),
                    &values,
                )?,
                // Moving the row tells the feed's readers. `fresh_at` keeps the grade's true age.
                self.statement(
                    &format!("UPDATE servers SET withdrawn = ?2, published_at = {NEXT_IN_FEED} WHERE url = ?1"),
                    &values[..3],
                )?,
            ]);
        }
        self.transaction::<IgnoredAny>(statements).await?;
        Ok(())
    }
}
