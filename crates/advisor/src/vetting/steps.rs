//! Takes a candidate through fit, grade, price and payment. Every way through ends in a [`Stop`].

use std::{convert::Infallible, time::Duration};

use doorman_api::{
    Level, Money,
    lenient::{Audit, Audits, Price, Row},
    x402::Network,
};
use doorman_audit::{service::Service, verification};
use doorman_gate::{Subject, allow_command};
use doorman_harness::{Identity, Inventory, Launch, Machine};
use doorman_model::{Model, budget::Ledger};
use doorman_process::{Exit, Refusal};
use doorman_rules::{judge, markdown};
use doorman_safety::{
    Package, PackageCommand, ServerUrl, secrets,
    text::{plural, quoted},
};
use doorman_tape::{Header, Tape};
use url::Url;

use super::{
    Review, Stop,
    candidate::{self, Kind},
    fit::{Placement, Question},
    purchase::Payer,
};
use crate::{Observer, needs};

pub struct Options<'a> {
    pub candidate: &'a str,
    pub needed_for: Option<&'a str>,
    pub api: &'a Url,
    pub network: Network,
    pub dry_run: bool,
    pub static_only: bool,
    pub refresh: bool,
    /// How many seconds to follow the audit for.
    pub wait: u64,
}

pub struct Vet<'a, O> {
    pub options: Options<'a>,
    pub machine: &'a Machine,
    pub observer: &'a O,
    pub model: Option<Model>,
    /// Its cap for the run shrinks with what is spent.
    pub ledger: Ledger,
    pub review: Review,
}

impl<O: Observer> Vet<'_, O> {
    /// Fills in the review, and returns the exit code. `audit` is how a package is audited on this machine.
    pub async fn run(&mut self, audit: impl AsyncFnOnce(&Package) -> Tape) -> anyhow::Result<Exit> {
        let outcome = match self.review.kind {
            Kind::Package => {
                let package = Package::parse(self.options.candidate).map_err(Refusal::usage)?;
                let tape = self.observer.during("Auditing it in a sandbox", audit(&package)).await;
                self.package(&tape).await
            }
            Kind::McpServer => {
                let url = ServerUrl::parse(self.options.candidate).map_err(Refusal::usage)?;
                self.review.candidate = url.to_string();
                self.server(&url).await
            }
            Kind::Skill | Kind::Repo => self.files().await,
        };
        let Err(stop) = outcome;
        self.review.verdict = stop.verdict();
        (self.review.stopped_at, self.review.reason) = (stop.at, stop.reason);
        Ok(stop.exit)
    }

    fn say(&self, step: &str, news: impl std::fmt::Display) {
        self.observer.say(&format!("{step:7}{news}"));
    }

    /// The scan comes first, so that hostile text does not go to the model.
    async fn files(&mut self) -> Result<Infallible, Stop> {
        let scan = self.observer.during("Reading it", candidate::scan(self.options.candidate, self.review.kind));
        let scanned = scan.await.map_err(|error| Stop::new("scan", Exit::NotMeasured, format!("{error:#}")))?;
        let findings =
            scanned.flagged.iter().map(|(_, finding)| finding.as_str()).take(10).collect::<Vec<_>>().join("; ");
        if scanned.flagged.iter().any(|(level, _)| *level == Level::Hostile) {
            return Err(Stop::new("scan", Exit::No, findings));
        }
        self.fit(&scanned.description).await?;
        let findings = if findings.is_empty() { "no hostile or suspect text".into() } else { findings };
        let (grade, files) = (&scanned.grade, plural(scanned.files, "file"));
        let mut reason = format!("{} {}: {findings} in {files}", grade.grade, grade.score);
        if scanned.unread_code > 0 {
            reason +=
                &format!("; {} with code not read, which `doorman report` names", plural(scanned.unread_code, "file"));
        }
        Err(Stop::passed("scan", scanned.flagged.is_empty(), reason))
    }

    /// It is audited here, so the service is neither asked nor paid.
    async fn package(&mut self, tape: &Tape) -> Result<Infallible, Stop> {
        self.review.candidate.clone_from(&tape.header.target);
        let judged = judge(tape);
        let report = judged.report.map_err(Stop::unmeasured("graded"))?;
        let row: Row = serde_json::from_value(serde_json::json!(report.summary)).map_err(Stop::unmeasured("graded"))?;
        let (graded, failure, is_sound) = (row.graded(), failure_of(&row), row.is_sound());
        (self.review.grade, self.review.verified) = (Some(row), true);
        self.review.recipe = markdown::recipe(&tape.header.target, &report, &judged.catalog);
        if let Some(failure) = failure {
            return Err(Stop::new("graded", Exit::No, failure));
        }
        self.say("grade", &graded);
        self.fit(&candidate::describe(&report.summary)).await?;
        self.review.allow_command =
            Package::parse(&tape.header.target).ok().map(|release| self.allow_release(&release, &tape.header));
        Err(Stop::passed("graded", is_sound, format!("{graded}, audited on this machine")))
    }

    /// For the entry that runs just this version, else for a command that would.
    fn allow_release(&self, release: &Package, header: &Header) -> String {
        let inventory = Inventory::read(self.machine);
        let runs_it = |wanted: &Package| wanted.pinned().is_some() && wanted.admits(release);
        let configured = inventory.in_use().find(|server| server.identity.package.as_ref().is_some_and(runs_it));
        let start = header.package.as_ref().map(|package| package.start.clone()).unwrap_or_default();
        let launch = Launch::of_words([PackageCommand::words_for(release, &start.program), start.arguments].concat());
        let unconfigured = Subject {
            name: release.short_name().into(),
            identity: Some(Identity::of(&launch)),
            reported: Some(launch),
            ..Subject::default()
        };
        allow_command(&configured.map_or(unconfigured, Subject::from), &inventory, self.machine)
    }

    async fn server(&mut self, url: &ServerUrl) -> Result<Infallible, Stop> {
        let description = if self.model.is_some() { candidate::describe_server(url).await } else { String::new() };
        self.fit(&description).await?;
        if self.options.dry_run {
            let cap = self.ledger.run_cap;
            return Err(Stop::new(
                "dry-run",
                Exit::Fine,
                format!("it would look for a grade, and else queue an audit for at most {cap}"),
            ));
        }
        let service = Service::new(self.options.api.clone(), None).map_err(Stop::unmeasured("cached"))?;
        match service.get::<Audit>(&["grade"], &[("server", url.as_str())]).await {
            Ok(audit) if audit.graded && audit.row.stale != Some(true) && !self.options.refresh => {
                return self.judge("cached", url, audit).await;
            }
            Err(error) if error.status() != Some(404) => return Err(Stop::unmeasured("cached")(error)),
            _ if self.options.refresh => self.say("grade", "asking for a new one"),
            _ => self.say("grade", "none to go by"),
        }
        let id = self.buy(&service, url).await?;
        self.say("audit", &id);
        let follow = async {
            loop {
                // The audit is paid for, so a passing fault of the service does not end the wait.
                match service.get::<Audit>(&["grade", &id], &[]).await {
                    Ok(audit) if audit.has_ended() => return audit,
                    _ => tokio::time::sleep(Duration::from_secs(1)).await,
                }
            }
        };
        self.review.grade = Some(Row { audit_id: Some(id.clone()), ..Row::default() });
        let waited = self
            .observer
            .during("Waiting for the audit", tokio::time::timeout(Duration::from_secs(self.options.wait), follow))
            .await;
        let audit = waited.map_err(|_| {
            Stop::new(
                "queued",
                Exit::NotMeasured,
                format!(
                    "audit {id} has not finished; running this again with --refresh follows it, and costs nothing more"
                ),
            )
        })?;
        self.judge("graded", url, audit).await
    }

    async fn fit(&mut self, description: &str) -> Result<(), Stop> {
        let Some(model) = &self.model else {
            self.say("fit", "not measured: there is no --model");
            return Ok(());
        };
        let holdings = needs::holdings(self.machine, &Inventory::read(self.machine));
        let question = Question::new(&self.review.candidate, description, self.options.needed_for, &holdings);
        let (worst, count) = (question.worst_case(model), holdings.len());
        let sending = format!(
            "the names and descriptions of this build's {count} skills, agents and servers to {}, for at most {worst}",
            model.id
        );
        if self.options.dry_run && worst > Money(0) {
            self.say("fit", format_args!("not measured: it would send {sending}"));
            return Ok(());
        }
        self.say("fit", format_args!("sending {sending}"));
        let permit = self.ledger.reserve(worst).map_err(Stop::unmeasured("budget"))?;
        let answer = self.observer.during("Asking the model", question.ask(model, &permit)).await;
        self.record(permit.spent());
        let fit = self.review.fit.insert(answer.map_err(Stop::unmeasured("fit"))?);
        let news = format!("{}: {}", fit.verdict, fit.reason);
        if matches!(fit.verdict, Placement::Redundant | Placement::OutOfScope) {
            return Err(Stop::new("fit", Exit::No, news));
        }
        self.say("fit", news);
        Ok(())
    }

    async fn buy(&mut self, service: &Service, url: &ServerUrl) -> Result<String, Stop> {
        let stated: Price = service.get(&["price"], &[]).await.map_err(Stop::unmeasured("price-unknown"))?;
        let price = stated.price_usdc.and_then(Money::from_dollars);
        let price = price.ok_or_else(|| {
            Stop::new(
                "price-unknown",
                Exit::NotMeasured,
                "the service states no price, and an unknown price is not a free one",
            )
        })?;
        self.review.price_usdc = Some(price.dollars());
        self.say("price", price.in_usdc());
        let price = if self.options.static_only { Money(0) } else { price };
        if price.0 > 0 && !self.options.refresh {
            let history = service.get::<Audits>(&["history"], &[("server", url.as_str())]).await.unwrap_or_default();
            if let Some(failure) = history.audits.first().and_then(|last| last.failure.as_ref()) {
                let reason = format!(
                    "its last audit failed: {failure}. --static-only tries again for nothing, and --refresh pays"
                );
                return Err(Stop::new("cached", Exit::NotMeasured, reason));
            }
        }
        let permit = self.ledger.reserve(price).map_err(Stop::unmeasured("budget"))?;
        let queued = Payer { permit: &permit, most: price, network: self.options.network }
            .queue(service, url, self.options.static_only)
            .await;
        if price.0 > 0 && queued.is_ok() {
            self.say("paid", permit.spent().in_usdc());
        }
        self.record(permit.spent());
        queued.map_err(|error| Stop::new("payment", Exit::NotMeasured, format!("{error:#}")))
    }

    async fn judge(&mut self, at: &'static str, url: &ServerUrl, audit: Audit) -> Result<Infallible, Stop> {
        if audit.row.grade.is_none() {
            let reason = format!("the audit gave no grade: {}", audit.failure.as_deref().unwrap_or("it was withdrawn"));
            return Err(Stop::new(at, Exit::NotMeasured, reason));
        }
        let id = &audit.row.audit_id.clone().unwrap_or_default();
        let row = self.review.grade.insert(audit.row);
        self.review.recipe = audit.recipe_md.unwrap_or_default();
        let verified = verification::published(
            &format!("{}/grade/{id}", self.options.api.as_str().trim_end_matches('/')),
            self.options.api,
        )
        .await;
        self.review.verified = verified.as_ref().is_ok_and(|verified| {
            verified.server_url == url.as_str() && Some(verified.result.summary.grade.grade) == row.grade
        });
        let graded = row.graded();
        if let Some(failure) = failure_of(row) {
            return Err(Stop::new(at, Exit::No, failure));
        }
        match verified {
            Err(error) => {
                return Err(Stop::new(
                    at,
                    error.downcast_ref::<Refusal>().map_or(Exit::NotMeasured, |refusal| refusal.0),
                    format!("{graded}, but {error:#}"),
                ));
            }
            Ok(_) if !self.review.verified => {
                return Err(Stop::new(at, Exit::No, "the service gave the tape of another audit"));
            }
            Ok(_) => {}
        }
        self.review.allow_command = Some(self.allow_command(url, id));
        let is_sound = self.review.grade.as_ref().is_some_and(Row::is_sound);
        Err(Stop::passed(at, is_sound, format!("{graded}, verified from its tape")))
    }

    fn allow_command(&self, url: &ServerUrl, id: &str) -> String {
        let inventory = Inventory::read(self.machine);
        let configured = inventory.in_use().find(|server| server.identity.url.as_deref() == Some(url.as_str()));
        let host =
            url.as_str().split('/').nth(2).unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let target = Launch::of_url(url.as_str());
        let unconfigured = Subject {
            name: host,
            identity: Some(Identity { label: url.to_string(), ..Identity::of(&target) }),
            reported: Some(target),
            ..Subject::default()
        };
        let allow = allow_command(&configured.map_or(unconfigured, Subject::from), &inventory, self.machine);
        format!("{allow} --audit {} --api {}", quoted(id), quoted(&secrets::mask_url(self.options.api)))
    }

    fn record(&mut self, spent: Money) {
        self.ledger.run_cap = Money(self.ledger.run_cap.0.saturating_sub(spent.0));
        self.review.cost_usdc += spent.dollars();
    }
}

/// Why it is an F, if it is.
fn failure_of(row: &Row) -> Option<String> {
    row.is_blocked()
        .then(|| format!("{}: {}", row.graded(), row.hard_fail.as_deref().unwrap_or("its score is below 50")))
}
