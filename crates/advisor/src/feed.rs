//! Reads the service's feed. The requests carry a cursor and a page size, and nothing about the user.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use doorman_api::{
    ErrorCode,
    lenient::{Feed, Row},
};
use doorman_audit::service::{Service, ServiceError};
use doorman_harness::Identity;
use url::Url;

pub const LARGEST_PAGE: u32 = 200;
/// A million servers. It ends a feed that never does.
const MOST_PAGES: u32 = 5000;

/// Gives each row after `since` to `take`, with its URL normalised, and returns the cursor to go on from.
pub async fn read(
    api: &Url,
    since: Option<String>,
    limit: u32,
    mut take: impl FnMut(Row),
) -> Result<Option<String>, ServiceError> {
    let (service, mut cursor) = (Service::new(api.clone(), None)?, since);
    for _ in 0..MOST_PAGES {
        let page = page(&service, cursor.as_deref(), limit).await?;
        let withdrawals = page.withdrawn.into_iter().flatten().map(|row| Row { withdrawn: true, ..row });
        let rows: Vec<_> = page.candidates.into_iter().flatten().chain(withdrawals).collect();
        let next = page.next_since.filter(|next| !next.is_empty() && Some(next) != cursor.as_ref());
        let has_more = next.is_some() && page.has_more.unwrap_or(rows.len() >= limit as usize);
        cursor = next.or(cursor.take());
        for row in rows {
            take(Row { server_url: Identity::normal_url(&row.server_url), ..row });
        }
        if !has_more {
            return Ok(cursor);
        }
    }
    Err(ServiceError::Unreachable("its feed does not end".into()))
}

async fn page(service: &Service, since: Option<&str>, limit: u32) -> Result<Feed, ServiceError> {
    let limit = limit.to_string();
    let query: Vec<_> = [("limit", limit.as_str()), ("versions", "true")]
        .into_iter()
        .chain(since.map(|since| ("since", since)))
        .collect();
    // A long feed can reach the service's limit for one minute.
    let after_a_minute = ConstantBuilder::new().with_delay(Duration::from_secs(60)).with_max_times(1);
    (|| service.get(&["feed"], &query))
        .retry(after_a_minute)
        .when(|error| error.code() == Some(ErrorCode::RateLimited))
        .await
}
