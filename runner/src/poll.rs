//! Works a service's queue.

use std::{pin::pin, sync::Once, time::Duration};

use doorman_api::{Capacity, Claims, Depth};
use doorman_audit::{
    probes,
    service::{Service, ServiceError},
};
use doorman_grade::RUBRIC;
use doorman_model::{
    Model,
    budget::{BudgetError, Ledger, Permit},
};
use doorman_process::sandbox::Sandbox;
use doorman_safety::{Package, text::printable};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep, sleep_until},
};
use tracing::warn;

const SHORTEST_WAIT: Duration = Duration::from_millis(100);
/// From here on the service does the waiting, which takes far fewer requests.
const LONGEST_IDLE_WAIT: Duration = Duration::from_secs(1);
/// Beyond `concurrency`, so that one requester's slow audits never keep another's waiting.
const SPARE_PLACES: usize = 1;
const LONGEST_ERROR_WAIT: Duration = Duration::from_secs(30);
/// How long audits have to finish after a stop is asked for. Container runtimes allow ten seconds.
const STOP_GRACE: Duration = Duration::from_secs(3);

pub struct Poller {
    pub service: Service,
    pub concurrency: usize,
    pub allow_loopback: bool,
    pub time_limit: Duration,
    /// Without a model, only static audits are claimed.
    pub model: Option<(Model, Ledger)>,
    /// Without a sandbox, no package is claimed.
    pub sandbox: Option<Sandbox>,
}

impl Poller {
    /// Runs until `stop` ends, or until the service refuses this runner.
    pub async fn run(&self, stop: impl Future<Output = ()>) -> Result<(), ServiceError> {
        let (give_up, giving_up) = watch::channel(false);
        let mut stop = pin!(stop.fuse());
        let (mut wait, mut next_claim) = (SHORTEST_WAIT, Instant::now());
        let mut permit = None;
        // A package takes far longer than a URL, so one place is kept from them.
        let package_places = Semaphore::new(if self.sandbox.is_some() { (self.concurrency - 1).max(1) } else { 0 });
        let mut audits = FuturesUnordered::new();
        let outcome = loop {
            let room = self.concurrency + SPARE_PLACES - audits.len();
            self.keep_reserved(&mut permit);
            let capacity = self.capacity(room, package_places.available_permits(), permit.is_some());
            tokio::select! {
                biased;
                () = &mut stop => break Ok(()),
                Some(()) = audits.next() => {
                    // The last claim may have been empty only for want of this place, or of this host.
                    (wait, next_claim) = (Duration::ZERO, Instant::now());
                    continue;
                }
                is_due = self.until_due(next_claim, wait, &capacity), if room > 0 => if !is_due {
                    continue;
                }
            }
            // A claim is never dropped half-way unless the runner is stopping, and audits go on while it is made.
            let mut claiming = pin!(self.service.claim(&capacity));
            let claimed = loop {
                tokio::select! {
                    claimed = &mut claiming => break Some(claimed),
                    () = &mut stop => break tokio::time::timeout(STOP_GRACE, &mut claiming).await.ok(),
                    Some(()) = audits.next() => wait = Duration::ZERO,
                }
            };
            if let Some(Ok(Claims { note: Some(note), .. })) = &claimed {
                static SAID: Once = Once::new();
                SAID.call_once(|| warn!("the service says: {}", printable(note)));
            }
            wait = match claimed.map(|claimed| claimed.map(|claims| claims.audits)) {
                Some(Ok(claims)) if claims.is_empty() => (wait * 2).clamp(SHORTEST_WAIT, LONGEST_IDLE_WAIT),
                Some(Ok(claims)) => {
                    audits.extend(claims.into_iter().take(room).map(|claim| {
                        let permit = permit.take_if(|_| claim.depth == Depth::Full);
                        let place = Package::is_meant_by(&claim.server_url).then(|| package_places.try_acquire());
                        self.work(claim, permit, giving_up.clone()).map(move |()| drop(place))
                    }));
                    Duration::ZERO
                }
                Some(Err(error)) if error.is_retryable() => {
                    warn!("{error}; trying again");
                    (wait * 2).clamp(SHORTEST_WAIT, LONGEST_ERROR_WAIT)
                }
                Some(Err(error)) => break Err(error),
                None => Duration::ZERO,
            };
            if futures_util::future::FusedFuture::is_terminated(&stop) {
                break Ok(());
            }
            // Jitter keeps several runners from asking in step.
            next_claim = Instant::now() + wait.mul_f32(0.5 + fastrand::f32() / 2.0);
        };
        let mut finished = pin!(audits.collect::<()>());
        if tokio::time::timeout(STOP_GRACE, &mut finished).await.is_err() {
            give_up.send_replace(true);
            // If the service cannot be told, the leases expire by themselves.
            let _ = tokio::time::timeout(STOP_GRACE, finished).await;
        }
        outcome
    }

    fn capacity(&self, room: usize, packages: usize, has_permit: bool) -> Capacity {
        let model = self.model.as_ref().filter(|_| has_permit).map(|(model, _)| model.id.to_string());
        // One permit pays for one audit, so with one in hand, one audit is claimed at a time.
        let limit = if model.is_some() { room.min(1) } else { room };
        let spare = limit.saturating_sub(room.saturating_sub(SPARE_PLACES));
        let [limit, spare, packages] = [limit, spare, packages].map(|count| Some(count as u32));
        Capacity { limit, spare, packages, model, rubric: Some(RUBRIC.into()) }
    }

    /// False if the service has waited as long as it does, and still has nothing.
    async fn until_due(&self, next_claim: Instant, wait: Duration, capacity: &Capacity) -> bool {
        sleep_until(next_claim).await;
        if wait != LONGEST_IDLE_WAIT {
            return true;
        }
        match self.service.wait(capacity).await {
            Ok(is_ready) => is_ready,
            // The claim will say what is wrong.
            Err(_) => sleep(LONGEST_IDLE_WAIT).map(|()| true).await,
        }
    }

    /// Holds the budget for the next full audit. While there is none to be had, full audits wait in the queue.
    fn keep_reserved(&self, permit: &mut Option<Permit>) {
        let Some((model, ledger)) = &self.model else { return };
        permit.take_if(|permit| !ledger.is_current(permit));
        if permit.is_none() {
            *permit = ledger.reserve(probes::worst_case_of_any(model)).inspect_err(say_once).ok();
        }
    }
}

/// The runner asks again at every poll, and the log needs it only once.
fn say_once(error: &BudgetError) {
    static SAID: Once = Once::new();
    SAID.call_once(|| warn!("claiming no full audits for now: {error}"));
}
