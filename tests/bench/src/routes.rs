//! Every route, and every command that reads the service, with 100 servers in the database and with 10,000.

use std::time::Instant;

use anyhow::ensure;
use doorman_api::{Outcome, Submission};
use doorman_e2e::{Reply, TOKEN, Worker};
use doorman_fixtures::lending::Lending;
use doorman_rules::{Judged, judge};
use doorman_tape::Tape;
use serde_json::{Value, json};

use crate::{
    commands::doorman,
    gate::home_with,
    measure::{in_turn, median, millis_since, tool_call},
    service::seed,
    table::{LINEAR, Table},
};

const ROUNDS: usize = 31;
/// A route's time should not depend on the size of the database.
const FLAT: f64 = 2.0;
const READS: &str = "/ /assets/flow.js /assets/icon.svg /assets/site.css /embed/flow.html /openapi.json /openapi-3.0.json \
    /price /feed /servers /servers?q=library /allowlist/anonymous /grade?server={url} /history?server={url} \
    /badge.svg?server={url} /badge/{url}.svg /server?url={url} /grade/{id} /grade/{id}/transcripts /audit/{id} /audit/{id}/tape";
const COMMANDS: [(&str, &str); 8] = [
    ("needs --json", "feed_rows"),
    ("watch --all", "new grades"),
    ("audit", "doorman"),
    ("sync", ""),
    ("notify refresh --json", "rows"),
    ("notify consume", ""),
    ("vet https://new0.example/mcp --no-note", "verified"),
    ("verify {id}", "erified"),
];

/// One audit's life, from its order to its withdrawal, and the time of each request on the way.
struct Round<'a> {
    worker: &'a Worker,
    client: &'a reqwest::Client,
    url: String,
    id: String,
    times: Vec<(String, f64)>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(table: &mut Table) -> anyhow::Result<()> {
    let settings = [&*format!("OPERATOR_TOKEN:{TOKEN}-2"), "RATE_LIMITS:off"];
    let (workers, client) = (
        [Worker::start(&settings).await, Worker::start(&settings).await],
        reqwest::Client::builder().no_proxy().build()?,
    );
    for (worker, servers) in workers.iter().zip([100, 10_000]) {
        seed(worker, servers, 0).await?;
    }
    let mut rounds = [Vec::new(), Vec::new()];
    for (number, side) in (0..ROUNDS).flat_map(|number| [(number, 0), (number, 1)]) {
        let url = format!("https://new{number}.example/mcp");
        let judged = judge(&Tape::of_saved(url.clone(), &Lending::Honest.catalog().to_string())?);
        let mut round = Round { worker: &workers[side], client: &client, url, id: String::new(), times: Vec::new() };
        round.play(judged).await?;
        rounds[side].push(round);
    }
    for (step, (name, _)) in rounds[0][0].times.iter().enumerate() {
        let [small, large] =
            rounds.each_ref().map(|side| median(side.iter().map(|round| round.times[step].1).collect()));
        table.at_most(&format!("{name}: small, then large"), "ms", small, large, FLAT);
    }

    let home = home_with(10, 4)?;
    for (arguments, proof) in COMMANDS {
        let [small, large] = rounds.each_ref().map(|side| {
            let mut command = doorman(home.path(), &arguments.replace("{id}", &side[0].id))?;
            command.env("SCORECARD_API", &side[0].worker.origin);
            anyhow::Ok(command)
        });
        let [small, large] = in_turn([(&mut small?, proof), (&mut large?, proof)])?;
        table.at_most(&format!("{arguments}: small, then large"), "ms", small.millis, large.millis, LINEAR);
    }
    Ok(())
}

impl Round<'_> {
    async fn play(&mut self, judged: Judged) -> anyhow::Result<()> {
        self.send("POST /grade", json!({"url": self.url})).await?;
        let lease = self.send("GET /api/pending?limit=1", "").await?["audits"][0].take();
        self.send("POST /api/renew", &lease).await?;
        self.send("POST /api/release", &lease).await?;
        let claim = self.send("GET /api/pending?limit=1", "").await?["audits"][0].take();
        let [audit_id, lease] = ["audit_id", "lease"].map(|key| claim[key].as_str().unwrap_or_default().to_owned());
        self.id.clone_from(&audit_id);
        self.send(&format!("PUT /api/tape?audit_id={{id}}&position=0&lease={lease}"), &judged.tape).await?;
        let report = judged.report?;
        let evidence_sha256 = Some(report.summary.evidence_sha256.clone());
        let outcome = Outcome::graded(report, "# Recipe".into(), false);
        self.send("POST /api/result", json!(Submission { audit_id, lease, evidence_sha256, outcome })).await?;
        for path in READS.split_whitespace() {
            self.send(&format!("GET {path}"), "").await?;
        }
        let mut call = tool_call(1, "grade", json!({"url": self.url}));
        call["params"]["_meta"] = json!({});
        self.send("POST /mcp", call).await?;
        self.send("POST /api/withdrawal", json!({"server_url": self.url, "reason": "to time it"})).await?;
        self.send("DELETE /api/withdrawal?server={url}", "").await.map(drop)
    }

    async fn send(&mut self, line: &str, body: impl ToString) -> anyhow::Result<Value> {
        let (method, path) = line.split_once(' ').expect("a method and a path");
        let path = path.replace("{id}", &self.id).replace("{url}", &self.url.replace(':', "%3A").replace('/', "%2F"));
        let request =
            self.client.request(method.parse()?, format!("{}{path}", self.worker.origin)).body(body.to_string());
        let request = match &*path {
            path if path.starts_with("/api/withdrawal") => request.bearer_auth(format!("{TOKEN}-2")),
            path if path.starts_with("/api/") => request.bearer_auth(TOKEN),
            _ => request,
        };
        let started = Instant::now();
        let reply = Reply::to(request).await;
        self.times.push((line.split('&').next().unwrap_or_default().into(), millis_since(started)));
        ensure!(reply.status < 300, "{line}: {}", reply.text);
        Ok(reply.json)
    }
}
