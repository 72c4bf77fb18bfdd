//! Every row that cannot be derived from others, out and in again.

use doorman_api::Rows;
use serde::Deserialize;
use serde_json::{Value, json};
use wasm_bindgen::JsValue;

use super::{Store, to_json};
use crate::error::{ApiError, Result};

/// The number of the last migration.
const SCHEMA: u32 = 5;
/// Each with its key. While the service runs, a row that is read first can then only refer to rows that are read later.
const TABLES: [(&str, &[&str]); 8] = [
    ("servers", &["rowid"]),
    ("history", &["server_url", "finished_at", "audit_id"]),
    ("payments", &["rowid"]),
    ("owed_audits", &["server_url"]),
    ("stored_bytes", &["day", "requester"]),
    ("owned_servers", &["owner", "server_url"]),
    ("audits", &["rowid"]),
    ("tape_chunks", &["rowid"]),
];
/// Triggers give an open audit its place again.
const DERIVED_COLUMNS: [&str; 2] = ["turn", "is_parked"];
const PAGE_ROWS: u32 = 200;
const PAGE_BYTES: f64 = 1e6;

impl Store {
    /// `after` is a JSON list of a table's number and a key in it.
    pub async fn backup_page(&self, after: Option<&str>) -> Result<Rows> {
        #[derive(Deserialize)]
        struct Size {
            cursor: String,
            bytes: f64,
        }
        let wrong = || ApiError::invalid("after: send an earlier `next_after`");
        let after: Vec<Value> = serde_json::from_str(after.unwrap_or("[0]")).map_err(|_| wrong())?;
        let number = after.first().and_then(Value::as_u64).ok_or_else(wrong)? as usize;
        let (table, key) = TABLES.get(number).ok_or_else(wrong)?;
        let columns = self.columns_of(table).await?;
        let last: Vec<_> = (1..=key.len()).map(|at| format!("coalesce(?1 ->> {at}, -1)")).collect();
        let (key, last) = (key.join(", "), last.join(", "));
        let page = format!("FROM {table} WHERE ({key}) > ({last}) ORDER BY {key} LIMIT ?2");
        let bytes: Vec<_> = columns.iter().map(|column| format!("coalesce(octet_length({column}), 0)")).collect();
        let sql = format!("SELECT json_array({number}, {key}) AS cursor, {} AS bytes {page}", bytes.join(" + "));
        let mut sizes: Vec<Size> = self.rows(&sql, &[to_json(&after)?, PAGE_ROWS.into()]).await?;
        let mut total = 0.0;
        sizes.retain(|size| {
            total += size.bytes;
            total - size.bytes < PAGE_BYTES
        });
        // Up to the key, and not a count, so that a row written in between cannot push another off the page.
        let Some(Size { cursor, .. }) = sizes.pop() else {
            let next_after = (number + 1 < TABLES.len()).then(|| json!([number + 1]).to_string());
            return Ok(Rows { schema: SCHEMA, table: table.to_string(), columns, rows: Vec::new(), next_after });
        };
        let sql = format!(
            "SELECT {} FROM {table} WHERE ({key}) > ({last}) AND ({key}) <= ({}) ORDER BY {key}",
            columns.join(", "),
            last.replace("?1", "?2")
        );
        let rows = self.statement(&sql, &[to_json(&after)?, cursor.as_str().into()])?.raw().await?;
        Ok(Rows { schema: SCHEMA, table: table.to_string(), columns, rows, next_after: Some(cursor) })
    }

    /// A row that is there already is left as it is. Returns how many were added.
    pub async fn restore(&self, Rows { schema, table, columns, rows, .. }: &Rows) -> Result<usize> {
        if *schema > SCHEMA {
            return Err(ApiError::invalid("this backup is of a newer release; upgrade the service first"));
        }
        let is_known = TABLES.iter().any(|(name, _)| name == table);
        let known = if is_known { self.columns_of(table).await? } else { Vec::new() };
        let fits = columns.iter().all(|name| known.contains(name)) && rows.iter().all(|row| row.len() == columns.len());
        if columns.is_empty() || rows.is_empty() || !fits {
            return Err(ApiError::invalid("these are not rows of a backup"));
        }
        // An audit that was queued during the backup may have left only its tape in it.
        let guard = match columns.iter().position(|name| table == "tape_chunks" && name == "audit_id") {
            Some(at) => format!("EXISTS (SELECT 1 FROM audits WHERE id = ?{})", at + 1),
            None => "true".into(),
        };
        let values = vec!["?"; columns.len()].join(", ");
        let sql = format!("INSERT OR IGNORE INTO {table} ({}) SELECT {values} WHERE {guard}", columns.join(", "));
        let bound = |value: &Value| match value {
            Value::String(text) => text.into(),
            other => other.as_f64().map_or(JsValue::NULL, JsValue::from),
        };
        let inserts = rows.iter().map(|row| self.statement(&sql, &row.iter().map(bound).collect::<Vec<_>>()));
        let results = self.0.batch(inserts.collect::<Result<_>>()?).await?;
        Ok(results.iter().filter(|result| result.meta().ok().flatten().and_then(|meta| meta.changes) > Some(0)).count())
    }

    /// Without those that are generated or derived.
    async fn columns_of(&self, table: &str) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Column {
            name: String,
        }
        let columns: Vec<Column> = self.rows(&format!("PRAGMA table_info({table})"), &[]).await?;
        Ok(columns.into_iter().map(|column| column.name).filter(|name| !DERIVED_COLUMNS.contains(&&**name)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn migrations() -> Vec<String> {
        let files = doorman_fixtures::project_root().join("migrations").read_dir().unwrap();
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }

    #[test]
    fn every_table_is_backed_up_or_derived() {
        assert_eq!(migrations().len(), SCHEMA as usize);
        for rest in migrations().concat().split("CREATE TABLE ").skip(1) {
            let name = rest.split(' ').next().unwrap();
            let is_derived = ["queue_sizes", "listed", "paused_hosts"].contains(&name);
            assert!(is_derived || TABLES.iter().any(|(table, _)| *table == name), "{name}");
        }
    }

    /// Cloudflare splits a remote migration into statements with a parser that has been misled by these.
    #[test]
    fn no_comment_in_a_migration_has_a_quote_or_a_semicolon() {
        for comment in migrations().concat().lines().filter_map(|line| line.split_once("--")) {
            assert!(!comment.1.contains(['\'', '"', '`', ';']), "{}", comment.1);
        }
    }
}
