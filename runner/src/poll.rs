//! Works a service's queue.

use std::{pin::pin, time::Duration};

use doorman_api::{Claim, Depth, ErrorCode, Lease, Outcome, Submission};
use doorman_audit::{
    handshake,
    package::Trouble,
    probes,
    probes::Prober,
    service::{Service, ServiceError},
};
use doorman_mcp::{Endpoint, Reach, Target};
use doorman_model::{
    Model,
    budget::{BudgetError, Ledger, Permit},
};
use doorman_process::sandbox::Sandbox;
use doorman_rules::{judge, markdown};
use doorman_safety::{Package, ServerId, ServerUrl, text::printable};
use doorman_tape::{Tape, sha256_hex};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::{Semaphore, watch},
    time::{Instant, sleep, sleep_until},
};
use tracing::{info, warn};

use crate::packages::{self, Found};

const SHORTEST_WAIT: Duration = Duration::from_millis(100);
/// An idle runner then makes about 30,000 requests a day, of the free plan's 100,000.
const LONGEST_IDLE_WAIT: Duration = Duration::from_secs(4);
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
            let room = self.concurrency - audits.len();
            tokio::select! {
                biased;
                () = &mut stop => break Ok(()),
                Some(()) = audits.next() => {
                    // The last claim may have been empty only for want of a place for a package.
                    if package_places.available_permits() == 1 {
                        next_claim = next_claim.min(Instant::now() + SHORTEST_WAIT);
                    }
                    continue;
                }
                () = sleep_until(next_claim), if room > 0 => {}
            }
            // A claim is never dropped half-way unless the runner is stopping, and audits go on while it is made.
            self.keep_reserved(&mut permit);
            // One permit pays for one audit, so with one in hand, one audit is claimed at a time.
            let model = self.model.as_ref().filter(|_| permit.is_some()).map(|(model, _)| model.id.to_string());
            let limit = if model.is_some() { 1 } else { room };
            let mut claiming = pin!(self.service.claim(limit, package_places.available_permits(), model));
            let claimed = loop {
                tokio::select! {
                    claimed = &mut claiming => break Some(claimed),
                    () = &mut stop => break tokio::time::timeout(STOP_GRACE, &mut claiming).await.ok(),
                    Some(()) = audits.next() => {}
                }
            };
            wait = match claimed {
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

    /// Holds the budget for the next full audit. While there is none to be had, full audits wait in the queue.
    fn keep_reserved(&self, permit: &mut Option<Permit>) {
        let Some((model, ledger)) = &self.model else { return };
        permit.take_if(|permit| !ledger.is_current(permit));
        if permit.is_none() {
            *permit = ledger.reserve(probes::worst_case_of_any(model)).inspect_err(say_once).ok();
        }
    }

    async fn work(&self, claim: Claim, permit: Option<Permit>, mut giving_up: watch::Receiver<bool>) {
        let lease = Lease { audit_id: claim.audit_id.clone(), lease: claim.lease.clone() };
        let news = tokio::select! {
            news = self.audit(&claim, &lease, permit) => news.unwrap_or_else(|error| format!("not recorded: {error}")),
            () = self.keep_lease(&lease, claim.lease_seconds) => "dropped: the lease was lost".into(),
            _ = giving_up.changed() => match self.service.release(&lease).await {
                Ok(()) => "given back to the queue".into(),
                Err(error) => format!("left to expire: {error}"),
            },
        };
        info!("{}", printable(&format!("{} {}: {news}", claim.audit_id, claim.server_url)));
    }

    /// Ends only when the lease is lost.
    async fn keep_lease(&self, lease: &Lease, seconds: u32) {
        loop {
            sleep(Duration::from_secs(seconds.into()) / 3).await;
            if self.service.renew(lease).await.is_err_and(|error| error.code() == Some(ErrorCode::LeaseLost)) {
                return;
            }
        }
    }

    /// Returns a line for the log.
    async fn audit(&self, claim: &Claim, lease: &Lease, permit: Option<Permit>) -> anyhow::Result<String> {
        let submit = async |evidence_sha256, outcome: Outcome| {
            let news = match &outcome {
                Outcome::Graded { report, .. } => {
                    format!("{} {}", report.summary.grade.grade, report.summary.grade.score)
                }
                Outcome::Unchanged { version } => format!("still at {version}"),
                Outcome::Failed { reason, .. } => format!("failed: {reason}"),
            };
            let submission =
                Submission { audit_id: lease.audit_id.clone(), lease: lease.lease.clone(), evidence_sha256, outcome };
            self.service.submit(&submission).await.map(|()| news)
        };
        // Only a URL or a package's name is ever taken from the queue, and the service is not trusted to have checked it.
        let id = ServerId::parse(&claim.server_url).and_then(|id| id.require_public(self.allow_loopback));
        let (tape, was_probed, is_latest) = match (id, &self.sandbox) {
            (Err(error), _) => return Ok(submit(None, failed(error.to_string(), false)).await?),
            (Ok(ServerId::Url(url)), _) => {
                let (tape, was_probed) = self.collect(claim, url, permit).await?;
                (tape, was_probed, false)
            }
            (Ok(ServerId::Package(_)), None) => anyhow::bail!("this runner takes no packages"),
            (Ok(ServerId::Package(package)), Some(sandbox)) => {
                match packages::audit(sandbox, &package, claim.graded_version.as_deref(), self.time_limit).await {
                    Ok(Found::Audited { tape, is_latest }) => (*tape, false, is_latest),
                    Ok(Found::Unchanged(version)) => return Ok(submit(None, Outcome::Unchanged { version }).await?),
                    // What a package manager prints may name the operator's registry and folders, so none is published.
                    Err(Trouble::Its(failure)) => return Ok(submit(None, failed(failure.reason, false)).await?),
                    Err(Trouble::Ours(error)) => {
                        warn!("{}", printable(&format!("{}: {error:#}", claim.audit_id)));
                        return Ok(submit(None, failed("the runner could not install packages".into(), true)).await?);
                    }
                }
            }
        };
        // Judging a large catalog must not hold up the other audits and their leases.
        let (text, outcome) = tokio::task::spawn_blocking(move || {
            let judged = judge(&tape);
            let outcome = match judged.report {
                Ok(report) => Outcome::Graded {
                    recipe_md: markdown::recipe(&tape.header.target, &report, &judged.catalog),
                    report: Box::new(report.abridged()),
                    is_latest,
                },
                // What a server does wrong in the probes lowers its score, so a failure there is ours.
                Err(failure) => failed(failure.reason, was_probed),
            };
            (judged.tape, outcome)
        })
        .await?;
        let publish = async {
            self.service.upload(lease, &text).await?;
            submit(Some(sha256_hex(&text)), outcome).await
        };
        Ok(match publish.await {
            // Another attempt would only send the same again.
            Err(error) if error.code() == Some(ErrorCode::BodyTooLarge) => {
                submit(None, failed("the result is too large to publish".into(), false)).await?
            }
            outcome => outcome?,
        })
    }

    /// The tape, and whether a model ran.
    async fn collect(&self, claim: &Claim, url: ServerUrl, permit: Option<Permit>) -> anyhow::Result<(Tape, bool)> {
        let reach = Reach::Public { allow_loopback: self.allow_loopback };
        let target = Target::Http(Endpoint::anonymous(url.into_url(), reach));
        let mut tape = handshake::collect(&target, self.time_limit).await;
        let Some(((model, _), permit)) = self.model.as_ref().zip(permit) else { return Ok((tape, false)) };
        let static_part = tape.clone();
        let plan = tokio::task::spawn_blocking(move || probes::plan(&static_part, &judge(&static_part))).await?;
        if let Some(plan) = &plan {
            Prober::new(model, &permit, plan, Some(&target), self.time_limit).run(&mut tape).await;
        }
        // What the provider says about the operator's account is for the log, and not for a public tape.
        if let Some(detail) =
            tape.turns.last_mut().filter(|_| tape.header.model.is_some()).and_then(|end| end.text.take())
        {
            warn!("{}", printable(&format!("{}: {detail}", claim.audit_id)));
        }
        Ok((tape, plan.is_some()))
    }
}

fn failed(reason: String, our_fault: bool) -> Outcome {
    Outcome::Failed { reason, our_fault }
}

/// The runner asks again at every poll, and the log needs it only once.
fn say_once(error: &BudgetError) {
    static SAID: std::sync::Once = std::sync::Once::new();
    SAID.call_once(|| warn!("claiming no full audits for now: {error}"));
}
