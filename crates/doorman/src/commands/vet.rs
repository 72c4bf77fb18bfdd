use std::time::Duration;

use clap::Args;
use doorman_api::{
    Level,
    x402::{Network, Usdc},
};
use doorman_audit::service::Service;
use doorman_gate::quoted;
use doorman_harness::{Inventory, Machine};
use doorman_model::{
    Model, ModelOptions,
    budget::{Ledger, Money},
};
use doorman_process::{Exit, Refusal};
use doorman_safety::{
    ServerUrl, secrets,
    text::{plural, printable},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    arguments::Api,
    feed::Row,
    needs, print_json, print_plain, progress, project_at, verification,
    vetting::{
        Review, Stop, candidate,
        candidate::Kind,
        fit::{Question, Verdict},
        note,
        purchase::Payer,
    },
};

#[derive(Args)]
#[command(mut_arg("model", |model| model.help("Your model for the fit step. A bare name is Anthropic's").env("DOORMAN_MODEL")))]
pub struct Arguments {
    /// A server's URL, a skill's file or folder, or a repository's folder or URL
    candidate: String,
    /// What you want it for. Only your own model is told
    #[arg(long, value_name = "TEXT")]
    needed_for: Option<String>,
    /// What it is, where its address does not say
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<Kind>,
    /// Stop before anything is spent, or sent to the service
    #[arg(long)]
    dry_run: bool,
    /// Ask only for a static audit, which is free
    #[arg(long)]
    static_only: bool,
    /// Ask for an audit even if there is a grade, or the last audit failed
    #[arg(long)]
    refresh: bool,
    /// The only chain to pay on: base or base-sepolia. The key is read from DOORMAN_WALLET_KEY
    #[arg(long, default_value = "base")]
    network: Network,
    /// How long to follow the audit
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    wait: u64,
    /// Write no review note
    #[arg(long)]
    no_note: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    api: Api,
    #[command(flatten)]
    model: ModelOptions,
}

struct Vet {
    arguments: Arguments,
    machine: Machine,
    model: Option<Model>,
    /// Its cap for the run shrinks with what is spent.
    ledger: Ledger,
    review: Review,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let kind = arguments.kind.map_or_else(|| Kind::of(&arguments.candidate), Ok)?;
    let url = (kind == Kind::McpServer)
        .then(|| ServerUrl::parse(&arguments.candidate))
        .transpose()
        .map_err(Refusal::usage)?;
    let mut vet = Vet {
        machine: project_at(".".as_ref())?,
        model: arguments.model.resolve().map_err(Refusal::usage)?.map(|(model, _)| model),
        ledger: arguments.model.ledger().map_err(Refusal::usage)?,
        review: Review::of(
            url.as_ref().map_or_else(|| secrets::mask(&arguments.candidate).into(), ToString::to_string),
            kind,
        ),
        arguments,
    };
    let (Ok(stop) | Err(stop)) = match url {
        Some(url) => vet.server(&url).await,
        None => vet.files().await,
    };
    let review = &mut vet.review;
    (review.stopped_at, review.reason) = (stop.at, stop.reason);
    if !vet.arguments.no_note && !vet.arguments.dry_run {
        // Money may have been spent, so the result is shown even if the note cannot be written.
        review.note = note::write(review, &vet.machine)
            .inspect_err(|error| crate::warn(format_args!("cannot write the note: {error}")))
            .ok();
    }
    let mut lines = vec![format!("Stopped at {}: {}", review.stopped_at, review.reason)];
    lines.extend(review.note.iter().map(|path| format!("Review note: {}", vet.machine.shown(path))));
    lines.extend(review.allow_command.iter().map(|command| format!("To let it in, a person can run: {command}")));
    let text: String = lines.iter().map(|line| format!("{}\n", printable(line))).collect();
    if vet.arguments.json { print_json(review) } else { print_plain(&text) }.map(|()| stop.exit)
}

fn say(step: &str, news: impl std::fmt::Display) {
    eprintln!("{step:7}{}", printable(&news.to_string()));
}

impl Vet {
    /// The scan comes first, so that hostile text does not go to the model.
    async fn files(&mut self) -> Result<Stop, Stop> {
        let scan = progress::show("Reading it", candidate::scan(&self.arguments.candidate, self.review.kind));
        let scanned = scan.await.map_err(|error| Stop::new("scan", Exit::NotMeasured, format!("{error:#}")))?;
        let findings =
            scanned.flagged.iter().map(|(_, finding)| finding.as_str()).take(10).collect::<Vec<_>>().join("; ");
        if scanned.flagged.iter().any(|(level, _)| *level == Level::Hostile) {
            return Err(Stop::new("scan", Exit::No, findings));
        }
        self.fit(&scanned.description).await?;
        let findings = if findings.is_empty() { "no hostile or suspect text".into() } else { findings };
        Ok(Stop::new(
            "scan",
            Exit::Fine,
            format!(
                "{findings} in {}. Its code was not read, and only servers are graded",
                plural(scanned.files, "file")
            ),
        ))
    }

    async fn server(&mut self, url: &ServerUrl) -> Result<Stop, Stop> {
        let description = if self.model.is_some() { candidate::describe_server(url).await } else { String::new() };
        self.fit(&description).await?;
        if self.arguments.dry_run {
            let cap = self.ledger.run_cap;
            return Ok(Stop::new(
                "dry-run",
                Exit::Fine,
                format!("it would look for a grade, and else queue an audit for at most {cap}"),
            ));
        }
        let service = Service::new(self.arguments.api.url.clone(), None).map_err(Stop::unmeasured("cached"))?;
        match service.get::<Value>(&["grade"], &[("server", url.as_str())]).await {
            Ok(audit) if audit["graded"] == true && audit["stale"] != true && !self.arguments.refresh => {
                return self.judge("cached", url, &audit).await;
            }
            Err(error) if error.status() != Some(404) => return Err(Stop::unmeasured("cached")(error)),
            _ if self.arguments.refresh => say("grade", "asking for a new one"),
            _ => say("grade", "none to go by"),
        }
        let id = self.buy(&service, url).await?;
        say("audit", &id);
        let follow = async {
            loop {
                // The audit is paid for, so a passing fault of the service does not end the wait.
                match service.get::<Value>(&["grade", &id], &[]).await {
                    Ok(audit) if audit["status"] == "done" || audit["status"] == "failed" => return audit,
                    _ => tokio::time::sleep(Duration::from_secs(1)).await,
                }
            }
        };
        self.review.grade = Some(Row { audit_id: Some(id.clone()), ..Row::default() });
        let waited = progress::show(
            "Waiting for the audit",
            tokio::time::timeout(Duration::from_secs(self.arguments.wait), follow),
        )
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
        self.judge("graded", url, &audit).await
    }

    async fn fit(&mut self, description: &str) -> Result<(), Stop> {
        let Some(model) = &self.model else {
            say("fit", "not measured: there is no --model");
            return Ok(());
        };
        let holdings = needs::holdings(&self.machine, &Inventory::read(&self.machine));
        let question =
            Question::new(&self.review.candidate, description, self.arguments.needed_for.as_deref(), &holdings);
        let (worst, count) = (question.worst_case(model), holdings.len());
        let sending = format!(
            "the names and descriptions of this build's {count} skills, agents and servers to {}, for at most {worst}",
            model.id
        );
        if self.arguments.dry_run && worst > Money(0) {
            say("fit", format_args!("not measured: it would send {sending}"));
            return Ok(());
        }
        say("fit", format_args!("sending {sending}"));
        let permit = self.ledger.reserve(worst).map_err(Stop::unmeasured("budget"))?;
        let answer = progress::show("Asking the model", question.ask(model, &permit)).await;
        self.record(permit.spent());
        let fit = self.review.fit.insert(answer.map_err(Stop::unmeasured("fit"))?);
        let news = format!("{}: {}", fit.verdict, fit.reason);
        if matches!(fit.verdict, Verdict::Redundant | Verdict::OutOfScope) {
            return Err(Stop::new("fit", Exit::No, news));
        }
        say("fit", news);
        Ok(())
    }

    async fn buy(&mut self, service: &Service, url: &ServerUrl) -> Result<String, Stop> {
        let stated: Value = service.get(&["price"], &[]).await.map_err(Stop::unmeasured("price-unknown"))?;
        let price = stated["price_usdc"].as_f64().and_then(Usdc::from_whole);
        let price = price.ok_or_else(|| {
            Stop::new(
                "price-unknown",
                Exit::NotMeasured,
                "the service states no price, and an unknown price is not a free one",
            )
        })?;
        self.review.price_usdc = Some(price.whole());
        say("price", price);
        let price = if self.arguments.static_only { Usdc(0) } else { price };
        if price.0 > 0 && !self.arguments.refresh {
            let history = service.get::<Value>(&["history"], &[("server", url.as_str())]).await.unwrap_or_default();
            if let Some(failure) = history["audits"][0]["failure"].as_str() {
                let reason = format!(
                    "its last audit failed: {failure}. --static-only tries again for nothing, and --refresh pays"
                );
                return Err(Stop::new("cached", Exit::NotMeasured, reason));
            }
        }
        let permit = self.ledger.reserve(Money(price.0)).map_err(Stop::unmeasured("budget"))?;
        let queued = Payer::new(&permit, Money(price.0), self.arguments.network)
            .queue(service, url, self.arguments.static_only)
            .await;
        if price.0 > 0 && queued.is_ok() {
            say("paid", Usdc(permit.spent().0));
        }
        self.record(permit.spent());
        queued.map_err(|error| Stop::new("payment", Exit::NotMeasured, format!("{error:#}")))
    }

    async fn judge(&mut self, at: &'static str, url: &ServerUrl, audit: &Value) -> Result<Stop, Stop> {
        let row = Row::deserialize(audit).ok().filter(|row| row.grade.is_some());
        let row = row.ok_or_else(|| {
            Stop::new(
                at,
                Exit::NotMeasured,
                format!("the audit gave no grade: {}", audit["failure"].as_str().unwrap_or("it was withdrawn")),
            )
        })?;
        let (row, id) = (self.review.grade.insert(row), audit["audit_id"].as_str().unwrap_or_default());
        self.review.recipe = audit["recipe_md"].as_str().unwrap_or_default().into();
        let verified = verification::published(
            &format!("{}/grade/{id}", self.arguments.api.url.as_str().trim_end_matches('/')),
            &self.arguments.api.url,
        )
        .await;
        self.review.verified = verified.as_ref().is_ok_and(|verified| {
            verified.server_url == url.as_str() && Some(verified.result.summary.grade.grade) == row.grade
        });
        let graded = row.graded();
        match verified {
            _ if row.is_blocked() => {
                return Err(Stop::new(
                    at,
                    Exit::No,
                    format!("{graded}: {}", row.hard_fail.as_deref().unwrap_or("its score is below 50")),
                ));
            }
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
        let caveat = if self.review.grade.as_ref().is_some_and(Row::is_sound) {
            ""
        } else {
            "; read its findings before you let it in"
        };
        Ok(Stop::new(at, Exit::Fine, format!("{graded}, verified from its tape{caveat}")))
    }

    fn allow_command(&self, url: &ServerUrl, id: &str) -> String {
        let inventory = Inventory::read(&self.machine);
        let configured = inventory.in_use().find(|server| server.identity.url.as_deref() == Some(url.as_str()));
        let host =
            url.as_str().split('/').nth(2).unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let server = configured
            .map_or_else(|| format!("{host} --url {}", quoted(url.as_str())), |server| quoted(&server.name).into());
        format!(
            "doorman allow {server} --audit {} --api {}",
            quoted(id),
            quoted(&secrets::mask_url(&self.arguments.api.url))
        )
    }

    fn record(&mut self, spent: Money) {
        self.ledger.run_cap = Money(self.ledger.run_cap.0.saturating_sub(spent.0));
        self.review.cost_usdc += Usdc(spent.0).whole();
    }
}
