//! One claimed audit, from its lease to its result.

use std::time::Duration;

use doorman_api::{Claim, ErrorCode, Lease, Outcome, Submission};
use doorman_audit::{handshake, package::Trouble, probes, probes::Prober};
use doorman_mcp::{Endpoint, Reach, Target, pace::Pace};
use doorman_model::budget::Permit;
use doorman_rules::{judge, markdown};
use doorman_safety::{ServerId, ServerUrl, text::printable};
use doorman_tape::{Tape, sha256_hex};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tracing::{info, warn};

use crate::{
    packages::{self, Found},
    poll::Poller,
};

impl Poller {
    pub async fn work(&self, claim: Claim, permit: Option<Permit>, mut giving_up: watch::Receiver<bool>) {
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
                let (tape, was_probed) = self.politely(lease, self.collect(claim, url, permit)).await?;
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
                Ok(report) => {
                    let recipe = markdown::recipe(&tape.header.target, &report, &judged.catalog);
                    Outcome::graded(report, recipe, is_latest)
                }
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

    /// Paces the requests, and passes on to the service any pause that the server asks for, so that all runners keep it.
    async fn politely(
        &self,
        lease: &Lease,
        collecting: impl Future<Output = anyhow::Result<(Tape, bool)>>,
    ) -> anyhow::Result<(Tape, bool)> {
        let pace = Pace::default();
        let pass_on = async || {
            if let Err(error) = self.service.pause_host(lease, pace.pause_left()).await {
                warn!("{}: the host's pause was not recorded: {error}", lease.audit_id);
            }
        };
        let pass_on_each = async {
            let mut known = Instant::now();
            loop {
                pace.until_paused(&mut known).await;
                pass_on().await;
            }
        };
        let (tape, was_probed) = tokio::select! {
            collected = pace.keep(collecting) => collected?,
            never = pass_on_each => never,
        };
        if !pace.pause_left().is_zero() {
            pass_on().await;
        }
        Ok(match pace.fault() {
            Some(fault) => (tape.failed(fault.to_string(), None), false),
            None => (tape, was_probed),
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
