//! Reading the grades that are shown.

use doorman_api::ServerUrl;
use serde::Deserialize;

use super::{Micros, Store};
use crate::error::Result;

#[derive(Deserialize)]
pub struct ServerRow {
    pub url: String,
    pub audit_id: String,
    pub published_at: Micros,
    pub failed_audit_id: Option<String>,
    pub failure: Option<String>,
    pub summary: String,
}

impl Store {
    pub async fn server(&self, url: &ServerUrl) -> Result<Option<ServerRow>> {
        self.row("SELECT * FROM servers WHERE url = ?1", &[url.as_str().into()]).await
    }

    pub async fn published_after(&self, since: Micros, limit: u32) -> Result<Vec<ServerRow>> {
        let sql = "SELECT * FROM servers WHERE published_at > ?1 ORDER BY published_at LIMIT ?2";
        self.rows(sql, &[since.into(), limit.into()]).await
    }

    pub async fn owned_by(&self, owner: &str, after_url: &str, limit: u32) -> Result<Vec<ServerRow>> {
        let sql = "SELECT servers.* FROM owned_servers CROSS JOIN servers ON url = server_url
                   WHERE owner = ?1 AND server_url > ?2 ORDER BY server_url LIMIT ?3";
        self.rows(sql, &[owner.into(), after_url.into(), limit.into()]).await
    }
}
