//! Taking a grade off the service, and putting it back.

use doorman_safety::ServerUrl;
use serde::de::IgnoredAny;

use super::{Micros, Store, nullable, results::NEXT_IN_FEED};
use crate::error::Result;

/// The audits of server `?1` that came to the same result as the one that is shown.
const ALIKE: &str = "SELECT history.audit_id FROM servers JOIN history ON server_url = url
    WHERE url = ?1 AND fingerprint = summary ->> 'fingerprint' AND rubric = summary ->> 'rubric'
    AND score = summary ->> 'score'";

impl Store {
    /// Without a reason, the grade is shown again. False if the server has none.
    pub async fn set_withdrawn(&self, url: &ServerUrl, reason: Option<&str>, now: Micros) -> Result<bool> {
        let values = [url.as_str().into(), nullable(reason), now.into()];
        let statements = vec![
            self.statement(&format!("UPDATE audits SET withdrawn = ?2 WHERE id IN ({ALIKE})"), &values[..2])?,
            self.statement(
                &format!("UPDATE history SET withdrawn = ?2 WHERE server_url = ?1 AND audit_id IN ({ALIKE})"),
                &values[..2],
            )?,
            // Moving the row tells the feed's readers. `fresh_at` keeps the grade's true age.
            self.statement(
                &format!(
                    "UPDATE servers SET withdrawn = ?2, published_at = {NEXT_IN_FEED} WHERE url = ?1 RETURNING url"
                ),
                &values,
            )?,
        ];
        Ok(!self.transaction::<IgnoredAny>(statements).await?.is_empty())
    }
}
