//! Keeps an audit of a stranger's server slow enough to be polite, and waits when the server asks.
//! It applies to whatever runs inside [`Pace::keep`], however many connections that opens.

use std::{pin::pin, sync::Arc, time::Duration};

use reqwest::{Response, StatusCode, header::RETRY_AFTER};
use tokio::{
    sync::watch,
    time::{Instant, error::Elapsed, sleep_until, timeout_at},
};

use crate::Fault;

/// Two audits of one host then send it under 50 requests a second.
const BETWEEN_REQUESTS: Duration = Duration::from_millis(45);
/// In all. It outlasts a limit that counts by the minute.
const MOST_WAITED: Duration = Duration::from_secs(65);
const LONGEST_ASKED: Duration = Duration::from_secs(24 * 3600);

tokio::task_local! {
    static PACE: Pace;
}

#[derive(Clone)]
pub struct Pace(Arc<watch::Sender<State>>);

#[derive(Clone, Copy)]
struct State {
    last_request: Instant,
    paused_until: Instant,
    waited: Duration,
    has_given_up: bool,
}

impl Default for Pace {
    /// The audit before this one may have sent a request just now.
    fn default() -> Self {
        let now = Instant::now();
        let state = State { last_request: now, paused_until: now, waited: Duration::ZERO, has_given_up: false };
        Self(watch::Sender::new(state).into())
    }
}

impl Pace {
    pub async fn keep<T>(&self, work: impl Future<Output = T>) -> T {
        PACE.scope(self.clone(), work).await
    }

    /// Ends when the server next asks for a pause.
    pub async fn until_paused(&self, known: &mut Instant) {
        if let Ok(state) = self.0.subscribe().wait_for(|state| state.paused_until > *known).await {
            *known = state.paused_until;
        }
    }

    /// What is left of the pause that the server asked for.
    pub fn pause_left(&self) -> Duration {
        self.0.borrow().paused_until - Instant::now()
    }

    /// Set if the audit was cut short because the server kept turning it away.
    pub fn fault(&self) -> Option<Fault> {
        self.0.borrow().has_given_up.then_some(Fault::Busy)
    }
}

/// Waits until the next request may be sent.
pub(crate) async fn turn() -> Result<(), Fault> {
    let Ok(pace) = PACE.try_get() else { return Ok(()) };
    loop {
        pace.fault().map_or(Ok(()), Err)?;
        let State { last_request, paused_until, .. } = *pace.0.borrow();
        let due = paused_until.max(last_request + BETWEEN_REQUESTS);
        if due <= Instant::now() {
            pace.0.send_modify(|state| state.last_request = Instant::now());
            return Ok(());
        }
        sleep_until(due).await;
    }
}

/// Takes note of a reply's `Retry-After`. True if the request should be sent again.
pub(crate) fn must_repeat(response: &Response, is_a_repeat: bool) -> bool {
    let (Ok(pace), Some(wait)) = (PACE.try_get(), asked_wait(response)) else { return false };
    let is_limited = response.status() == StatusCode::TOO_MANY_REQUESTS;
    pace.0.send_modify(|state| {
        let (now, until) = (Instant::now(), Instant::now() + wait.min(LONGEST_ASKED));
        state.waited += until - state.paused_until.max(now);
        state.paused_until = state.paused_until.max(until);
        // A limit on our rate is no fault of the server's, and so must not reach the rules.
        state.has_given_up |= state.waited > MOST_WAITED || (is_a_repeat && is_limited);
    });
    !is_a_repeat || pace.fault().is_some()
}

/// The wait that a refusal asks for, in seconds or as a date.
pub fn asked_wait(response: &Response) -> Option<Duration> {
    let is_a_refusal = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE].contains(&response.status());
    let text = response.headers().get(RETRY_AFTER).filter(|_| is_a_refusal)?.to_str().ok()?.trim();
    let until_date =
        || Some(httpdate::parse_http_date(text).ok()?.duration_since(std::time::SystemTime::now()).unwrap_or_default());
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}

/// A time limit that does not count the pauses which the server asked for.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Elapsed> {
    let Ok(pace) = PACE.try_get() else { return tokio::time::timeout(limit, work).await };
    let (mut work, waited) = (pin!(work), || pace.0.borrow().waited.min(MOST_WAITED));
    let (start, waited_before) = (Instant::now() + pace.pause_left().min(MOST_WAITED), waited());
    loop {
        let counted = waited();
        match timeout_at(start + limit + (counted - waited_before), &mut work).await {
            Err(_) if waited() > counted => {}
            outcome => return outcome,
        }
    }
}
