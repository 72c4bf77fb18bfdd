//! All of the SQL.
//!
//! A D1 batch is a transaction, but a statement that matches no row does not abort it.
//! So every statement in a batch carries its own guard.

mod audits;
mod backup;
mod claims;
mod history;
mod leases;
mod orders;
mod payments;
mod rechecks;
mod results;
mod search;
mod servers;
mod tapes;
mod time;
mod withdrawals;

pub use audits::{AuditRow, Progress};
pub use claims::Places;
pub use orders::{Asking, AuditState, Enqueued, Entry, NewAudit, QueueCaps, Survey};
pub use payments::{NewPayment, PaymentKey, PaymentRow, PaymentState};
pub use results::{Ending, Shown};
pub use search::{Filter, Found, MOST_COUNTED};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub use servers::{Marks, ServerRow};
pub use time::Micros;
use wasm_bindgen::{JsCast, JsValue};
use worker::{
    D1Database, D1PreparedStatement,
    js_sys::{Array, futures::JsFuture},
};

use crate::error::{ApiError, Result};

pub struct Store(D1Database);

/// Who asked for an audit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Requester {
    Anonymous,
    Gateway,
    Payer,
    Recheck,
}

/// What kind of runner an audit waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Queue {
    Static,
    Full,
    Package,
}

impl Requester {
    pub fn is_bought(self) -> bool {
        matches!(self, Self::Gateway | Self::Payer)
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

    /// The rows of a query with one column, as lines. One text crosses into wasm much faster than many values.
    async fn lines(&self, sql: &str, values: &[JsValue]) -> Result<String> {
        let statement = self.statement(sql, values)?;
        let rows = async { JsFuture::from(statement.inner().raw()?).await }.await.map_err(worker::Error::from)?;
        Ok(rows.unchecked_into::<Array>().join("\n").into())
    }

    async fn row<T: DeserializeOwned>(&self, sql: &str, values: &[JsValue]) -> Result<Option<T>> {
        Ok(self.statement(sql, values)?.first(None).await?)
    }

    /// Runs the statements as one transaction, and returns the rows of the last.
    async fn transaction<T: DeserializeOwned>(&self, statements: Vec<D1PreparedStatement>) -> worker::Result<Vec<T>> {
        self.0.batch(statements).await?.pop().map_or(Ok(Vec::new()), |last| last.results())
    }
}

/// A random UUID, for audits, leases and payments.
pub fn random_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(ApiError::internal)?;
    Ok(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
}

fn nullable(text: Option<&str>) -> JsValue {
    text.map_or(JsValue::NULL, JsValue::from)
}

/// An enum's variant, as its column holds it.
fn variant(value: impl Serialize) -> JsValue {
    nullable(serde_json::json!(value).as_str())
}

fn to_json(value: &impl Serialize) -> Result<JsValue> {
    serde_json::to_string(value).map(JsValue::from).map_err(ApiError::internal)
}

pub fn from_json<T: DeserializeOwned>(column: &str) -> Result<T> {
    serde_json::from_str(column).map_err(ApiError::internal)
}
