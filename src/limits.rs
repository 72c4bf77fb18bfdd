//! What one caller, and anonymous callers together, may use.

use doorman_api::ErrorCode;

use crate::{
    config::misconfigured,
    context::Context,
    error::{ApiError, Result},
    store::Requester,
};

/// The period of the limits in `wrangler.toml`.
const PERIOD_SECONDS: u32 = 60;

#[derive(Clone, Copy)]
pub enum Rate {
    Orders,
    /// Reads of many rows, or of a tape.
    BulkReads,
}

impl Context {
    /// A gateway is exempt, since all of its users share its address.
    pub async fn limit(&self, rate: Rate) -> Result<()> {
        if self.is_gateway() || !self.config.switch("RATE_LIMITS", true)? {
            return Ok(());
        }
        let binding = match rate {
            Rate::Orders => "ORDER_LIMIT",
            Rate::BulkReads => "BULK_LIMIT",
        };
        let missing = |_| misconfigured(format!("wrangler.toml needs the rate limit {binding}, or RATE_LIMITS=off"));
        if self.config.0.rate_limiter(binding).map_err(missing)?.limit(self.caller.subscriber()).await?.success {
            return Ok(());
        }
        Err(ApiError::new(ErrorCode::RateLimited, "too many requests from this address").retry_after(PERIOD_SECONDS))
    }

    /// Stands for the caller's address in the queue. Without the key, an IPv4 address could be found from its hash.
    pub fn asker(&self) -> String {
        let key = self.config.text("RUNNER_TOKEN").unwrap_or_default();
        doorman_tape::sha256_hex(format!("{key} {}", self.caller.subscriber()))[..16].into()
    }

    pub fn is_gateway(&self) -> bool {
        self.config.text("GRADE_TOKEN").is_some_and(|key| self.caller.holds_key(&key))
    }

    /// Rechecks have an allowance of their own, so that strangers cannot stop them by using up theirs.
    pub async fn require_storage(&self, requester: Requester) -> Result<()> {
        if requester.is_bought()
            || self.store.bytes_stored_today(requester, self.now).await? < self.config.anonymous_bytes_per_day()?
        {
            return Ok(());
        }
        let error = ApiError::new(ErrorCode::StorageUsedUp, "today's storage for free audits is used up");
        Err(error.retry_after(self.now.seconds_until(self.now.next_midnight())))
    }
}
