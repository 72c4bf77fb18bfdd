//! All of the SQL.
//!
//! A D1 batch is a transaction, but a statement that matches no row does not abort it.
//! So every statement in a batch carries its own guard.

mod audits;
mod queue;
mod results;
mod servers;
mod tapes;

use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use wasm_bindgen::JsValue;
use worker::{D1Database, D1PreparedStatement};

pub use audits::AuditRow;
pub use results::Ending;
pub use servers::ServerRow;

use crate::error::{ApiError, Result};

pub struct Store(D1Database);

/// Microseconds since 1970.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Micros(pub i64);

impl Micros {
    pub fn from_millis(millis: u64) -> Self {
        Self(millis as i64 * 1000)
    }

    pub fn plus_seconds(self, seconds: u32) -> Self {
        Self(self.0 + i64::from(seconds) * 1_000_000)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).unwrap_or(Timestamp::UNIX_EPOCH)
    }
}

impl From<Micros> for JsValue {
    /// D1 refuses the BigInt that an `i64` would become.
    fn from(time: Micros) -> Self {
        (time.0 as f64).into()
    }
}

impl Store {
    pub fn new(database: D1Database) -> Self {
        Self(database)
    }

    fn statement(&self, sql: &str, values: &[JsValue]) -> Result<D1PreparedStatement> {
        Ok(self.0.prepare(sql).bind(values)?)
    }

    async fn rows<T: DeserializeOwned>(&self, sql: &str, values: &[JsValue]) -> Result<Vec<T>> {
        Ok(self.statement(sql, values)?.all().await?.results()?)
    }

    async fn row<T: DeserializeOwned>(&self, sql: &str, values: &[JsValue]) -> Result<Option<T>> {
        Ok(self.statement(sql, values)?.first(None).await?)
    }

    /// Runs the statements as one transaction, and returns the rows of the last.
    async fn transaction<T: DeserializeOwned>(&self, statements: Vec<D1PreparedStatement>) -> Result<Vec<T>> {
        let last = self.0.batch(statements).await?.pop().ok_or_else(|| ApiError::internal("an empty batch"))?;
        Ok(last.results()?)
    }
}

/// A random UUID, for audits and leases.
fn random_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(ApiError::internal)?;
    Ok(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
}

fn nullable(text: Option<&str>) -> JsValue {
    text.map_or(JsValue::NULL, JsValue::from)
}

fn to_json(value: &impl serde::Serialize) -> Result<JsValue> {
    serde_json::to_string(value).map(JsValue::from).map_err(ApiError::internal)
}

pub fn from_json<T: DeserializeOwned>(column: &str) -> Result<T> {
    serde_json::from_str(column).map_err(ApiError::internal)
}
