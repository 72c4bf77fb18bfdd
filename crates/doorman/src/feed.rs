//! Reads the service's feed. The requests carry a cursor and a page size, and nothing about the user.

use std::time::Duration;

use doorman_api::{ErrorCode, Summary};
use doorman_audit::service::{Service, ServiceError};
use doorman_grade::Band;
use doorman_harness::Identity;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::progress;

pub const LARGEST_PAGE: u32 = 200;
/// A million servers. It ends a feed that never does.
const MOST_PAGES: u32 = 5000;

/// Every field is optional, so that any service with this feed can be read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub server_url: String,
    pub server_name: Option<String>,
    pub audit_id: Option<String>,
    pub grade: Option<Band>,
    pub score: Option<f64>,
    pub hard_fail: Option<String>,
    pub model: Option<String>,
    pub fingerprint: Option<String>,
    pub evidence_sha256: Option<String>,
    pub suspect_findings: Option<u32>,
    pub stale: Option<bool>,
    pub is_fixture: Option<bool>,
    pub self_graded: Option<bool>,
    pub last_failure: Option<serde_json::Value>,
    #[serde(skip_serializing)]
    pub description: Option<String>,
    #[serde(skip_serializing)]
    pub tool_names: Option<Vec<String>>,
    pub catalog_changed: Option<bool>,
    pub previous: Option<Box<Row>>,
    /// Not the service's field: the row stands for a withdrawal.
    #[serde(skip_deserializing)]
    pub withdrawn: bool,
}

#[derive(Deserialize)]
struct Page {
    candidates: Option<Vec<Row>>,
    withdrawn: Option<Vec<Row>>,
    next_since: Option<String>,
    has_more: Option<bool>,
}

impl Row {
    pub fn is_blocked(&self) -> bool {
        self.grade == Some(Band::F) || self.hard_fail.is_some()
    }

    pub fn is_the_operators(&self) -> bool {
        self.is_fixture == Some(true) || self.self_graded == Some(true)
    }

    /// An A or a B with no suspect text.
    pub fn is_sound(&self) -> bool {
        matches!(self.grade, Some(Band::A | Band::B)) && !self.is_blocked() && self.suspect_findings.unwrap_or(0) == 0
    }

    /// The grade, and what it rests on.
    pub fn graded(&self) -> String {
        match (self.grade, self.score) {
            _ if self.withdrawn => "withdrawn".into(),
            (Some(band), Some(score)) => format!("{band} {score} ({})", Summary::basis_of(self.model.as_deref())),
            _ => "not graded".into(),
        }
    }
}

/// Gives each row after `since` to `take`, with its URL normalised, and returns the cursor to go on from.
pub async fn read(
    api: &Url,
    since: Option<String>,
    limit: u32,
    mut take: impl FnMut(Row),
) -> Result<Option<String>, ServiceError> {
    let (service, mut cursor) = (Service::new(api.clone(), None)?, since);
    let pages = async {
        for _ in 0..MOST_PAGES {
            let page = page(&service, cursor.as_deref(), limit).await?;
            let withdrawals = page.withdrawn.into_iter().flatten().map(|row| Row { withdrawn: true, ..row });
            let rows: Vec<_> = page.candidates.into_iter().flatten().chain(withdrawals).collect();
            let next = page.next_since.filter(|next| !next.is_empty() && Some(next) != cursor.as_ref());
            let has_more = next.is_some() && page.has_more.unwrap_or(rows.len() >= limit as usize);
            cursor = next.or(cursor.take());
            rows.into_iter().for_each(|row| take(Row { server_url: Identity::normal_url(&row.server_url), ..row }));
            if !has_more {
                return Ok(cursor);
            }
        }
        Err(ServiceError::Unreachable("its feed does not end".into()))
    };
    progress::show("Reading the feed", pages).await
}

/// A long feed can reach the service's limit for one minute.
async fn page(service: &Service, since: Option<&str>, limit: u32) -> Result<Page, ServiceError> {
    let limit = limit.to_string();
    let query: Vec<_> = [("limit", limit.as_str())].into_iter().chain(since.map(|since| ("since", since))).collect();
    match service.get(&["feed"], &query).await {
        Err(error) if error.code() == Some(ErrorCode::RateLimited) => {
            tokio::time::sleep(Duration::from_secs(60)).await;
            service.get(&["feed"], &query).await
        }
        outcome => outcome,
    }
}
