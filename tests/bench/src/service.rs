//! The Worker on a large database: the rows that it reads, and its speed beside a minimal JavaScript Worker.

use std::time::Instant;

use anyhow::ensure;
use doorman_e2e::{Reply, TOKEN, Worker};
use doorman_fixtures::lending::Lending;
use doorman_rules::{judge, markdown};
use doorman_tape::Tape;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::{Client, Method};
use serde_json::{Value, json};

use crate::{
    measure::{median, millis_since},
    table::Table,
};

const SERVERS: usize = 100_000;
const AUDITS_OF_EACH: usize = 10;
const QUEUED: usize = 5_000;
const ROUNDS: usize = 9;
const REQUESTS: usize = 200;
const AT_ONCE: usize = 8;
const COUNTED_MATCHES: f64 = 300.0;

/// A route: its name, the rows that it returns, and for a server's number its path and its query's parameters.
type Read = (&'static str, usize, fn(usize) -> (String, Value));

const READS: [Read; 4] = [
    ("lookup", 1, |number| (format!("/grade?server={}", url(number)), json!([url(number)]))),
    ("badge", 1, |number| (format!("/badge/https%3A%2F%2Fs{number}.example%2Fmcp.svg"), json!([url(number)]))),
    ("feed of 50", 50, |number| feed(number, 50)),
    ("feed of 200", 200, |number| feed(number, 200)),
];

fn url(number: usize) -> String {
    format!("https://s{number}.example/mcp")
}

/// A server's number is its `published_at`.
fn feed(number: usize, limit: usize) -> (String, Value) {
    (format!("/feed?limit={limit}&since=1970-01-01T00:00:00.{number:06}Z"), json!([number, limit + 1, 0]))
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(table: &mut Table) -> anyhow::Result<()> {
    // wrangler emulates a rate limit with a round trip of its own, which the minimal Worker would not make.
    let settings = [&*format!("RUNNER_TOKEN:{TOKEN}"), "RATE_LIMITS:off"];
    let worker = Worker::launch("tests/bench/measured-worker.mjs", &settings, tempfile::tempdir()?).await;
    seed(&worker, SERVERS, QUEUED).await?;
    // No server is asked for twice, so nothing is answered from memory.
    let mut numbers: Vec<_> = (1..SERVERS - 1000).collect();
    fastrand::Rng::with_seed(6).shuffle(&mut numbers);
    let client = Client::builder().no_proxy().build()?;
    for (name, returned, request) in READS {
        let path = request(numbers.pop().unwrap_or_default()).0;
        table.within(&format!("{name}: rows read"), "rows", rows_read(&worker, &path).await?, most_rows(returned));
        let mut times = [Vec::new(), Vec::new()];
        for round in 0..ROUNDS * 2 {
            let is_minimal = round % 2 == 1;
            let requests = numbers.split_off(numbers.len() - REQUESTS).into_iter().map(|number| {
                let (path, values) = request(number);
                let request = client.get(format!("{}{path}", worker.origin));
                let request = if is_minimal { request.header("x-minimal", values.to_string()) } else { request };
                async { request.send().await?.error_for_status()?.bytes().await }
            });
            let started = Instant::now();
            let replies: Vec<_> = stream::iter(requests).buffer_unordered(AT_ONCE).try_collect().await?;
            times[usize::from(is_minimal)].push(millis_since(started) / REQUESTS as f64);
            let is_whole = |body: &[u8]| String::from_utf8_lossy(body).matches("static only").count() >= returned;
            ensure!(replies.iter().all(|body| is_whole(body)), "{name} gave too few rows");
        }
        let [ours, minimal] = times.map(median);
        table.at_least(&format!("{name}: a minimal JavaScript Worker's time"), "ms", ours, minimal, 0.8);
    }
    let badge = READS[1].2(SERVERS).0;
    rows_read(&worker, &badge).await?;
    table.within("badge, repeated: rows read", "rows", rows_read(&worker, &badge).await?, 0.0);
    for (name, path, most) in [
        ("claim of 1", "/api/pending?limit=1", most_rows(1)),
        ("claim of 64", "/api/pending?limit=64", most_rows(64)),
        ("history", &format!("/history?server={}", url(7)), most_rows(AUDITS_OF_EACH)),
        ("list page", "/servers", most_rows(30)),
        ("search page", "/servers?q=library", most_rows(30) + COUNTED_MATCHES),
    ] {
        table.within(&format!("{name}: rows read"), "rows", rows_read(&worker, path).await?, most);
    }
    Ok(())
}

fn most_rows(returned: usize) -> f64 {
    (2 * returned + 10) as f64
}

async fn rows_read(worker: &Worker, path: &str) -> anyhow::Result<f64> {
    let reply = Reply::to(worker.request(Method::GET, path).header("x-count", "").bearer_auth(TOKEN)).await;
    ensure!(reply.status == 200 && reply.text.len() > 100, "{path}: {}", reply.text);
    Ok(reply.headers["x-rows-read"].to_str()?.parse()?)
}

/// Only the audits that are shown get a report, which keeps the file under a gigabyte.
pub async fn seed(worker: &Worker, servers: usize, queued: usize) -> anyhow::Result<()> {
    let audits = servers * AUDITS_OF_EACH;
    let judged = judge(&Tape::of_saved(url(0), &Lending::Honest.catalog().to_string())?);
    let report = judged.report?;
    let texts = [
        json!(report).to_string(),
        json!(report.summary).to_string(),
        markdown::recipe(&url(0), &report, &judged.catalog),
    ];
    let [report, summary, recipe] = texts.map(|text| text.replace('\'', "''"));
    let numbers = |count: usize| {
        format!("WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})")
    };
    let url = format!("'https://s' || ((n - 1) % {servers} + 1) || '.example/mcp'");
    for sql in [
        format!(
            "{} INSERT INTO audits (id, server_url, depth, status, queued_at, claimable_at, finished_at, report, recipe_md, asker)
             SELECT 'audit-' || n, {url}, 'static', iif(n > {audits}, 'queued', 'done'), n, n, iif(n > {audits}, NULL, n),
               iif(n <= {servers}, '{report}', NULL), iif(n <= {servers}, '{recipe}', NULL),
               iif(n > {audits}, 'asker', NULL) FROM numbers",
            numbers(audits + queued)
        ),
        format!("{} INSERT INTO servers (url, audit_id, published_at, summary) SELECT {url}, 'audit-' || n, n, '{summary}' FROM numbers", numbers(servers)),
        "INSERT INTO history SELECT * FROM ended_audits".into(),
    ] {
        worker.sql(&sql).await;
    }
    Ok(())
}
