//! Reading the grades that are shown.

use doorman_safety::ServerId;
use serde::Deserialize;
use wasm_bindgen::JsValue;

use super::{Micros, Store, from_json};
use crate::error::Result;

/// Two lines for each server: the fields of [`ServerRow`] in order, and its summary, which then needs no unescaping.
const SELECT: &str = "SELECT json_array(url, audit_id, published_at, fresh_at, withdrawn, failed_audit_id, failure,
    confirmed_at, previous) || char(10) || summary AS lines";

#[derive(Deserialize)]
pub struct ServerRow {
    pub url: String,
    pub audit_id: String,
    pub published_at: Micros,
    pub fresh_at: Micros,
    pub withdrawn: Option<String>,
    failed_audit_id: Option<String>,
    failure: Option<String>,
    confirmed_at: Option<Micros>,
    previous: Option<String>,
    #[serde(skip)]
    pub summary: String,
}

/// What has been learnt of a server since its grade was published, and what came before that grade.
pub struct Marks {
    /// An audit's id, and why it failed.
    pub failure: Option<(String, String)>,
    pub confirmed_at: Option<Micros>,
    pub previous: Option<String>,
}

impl ServerRow {
    pub fn take_marks(&mut self) -> Marks {
        let failure = self.failed_audit_id.take().zip(self.failure.take());
        Marks { failure, confirmed_at: self.confirmed_at, previous: self.previous.take() }
    }
}

impl Store {
    /// The row may be of a withdrawn grade.
    pub async fn server(&self, url: &ServerId) -> Result<Option<ServerRow>> {
        Ok(self.servers("FROM servers WHERE url = ?1", &[url.to_string().into()]).await?.pop())
    }

    /// Withdrawals included.
    pub async fn published_after(&self, since: Micros, limit: u32, with_versions: bool) -> Result<Vec<ServerRow>> {
        let sql =
            "FROM servers WHERE published_at > ?1 AND (?3 OR recheck_queue IS NOT NULL) ORDER BY published_at LIMIT ?2";
        self.servers(sql, &[since.into(), limit.into(), u32::from(with_versions).into()]).await
    }

    pub async fn owned_by(&self, owner: &str, after_url: &str, limit: u32) -> Result<Vec<ServerRow>> {
        let sql = "FROM owned_servers CROSS JOIN servers ON url = server_url
                   WHERE owner = ?1 AND server_url > ?2 AND withdrawn IS NULL ORDER BY server_url LIMIT ?3";
        self.servers(sql, &[owner.into(), after_url.into(), limit.into()]).await
    }

    pub(super) async fn servers(&self, from: &str, values: &[JsValue]) -> Result<Vec<ServerRow>> {
        let text = self.lines(&format!("{SELECT} {from}"), values).await?;
        let mut lines = text.lines();
        let pairs = std::iter::from_fn(|| lines.next().zip(lines.next()));
        pairs.map(|(fields, summary)| Ok(ServerRow { summary: summary.into(), ..from_json(fields)? })).collect()
    }
}
