//! Runners that are slow, stopped, killed or misconfigured.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use doorman_e2e::{Worker, eventually, program, run};
use doorman_fixtures::{
    lending::{self, Lending},
    replay::Replay,
    serve, serve_as_host,
};
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::watch;

/// A server that holds back its tools until the test lets them go.
struct Stalling {
    url: String,
    /// The same server as another host.
    other_url: String,
    listings: Arc<AtomicUsize>,
    is_open: watch::Sender<bool>,
}

impl Stalling {
    async fn start() -> Self {
        let (listings, is_open) = (Arc::new(AtomicUsize::new(0)), watch::Sender::new(false));
        let (server, counter, gate) = (Replay::new(Lending::Honest.catalog()), listings.clone(), is_open.clone());
        let router = server.clone().router_with(move |request| {
            counter.fetch_add(request["params"]["cursor"].is_null().into(), SeqCst);
            let (server, mut gate) = (server.clone(), gate.subscribe());
            async move {
                gate.wait_for(|&is_open| is_open).await.map(drop).unwrap();
                server.http_reply(&request.to_string())
            }
        });
        let other_url = serve_as_host(2, router.clone()).await + "/mcp";
        Self { url: serve(router).await + "/mcp", other_url, listings, is_open }
    }

    async fn wait_for_listings(&self, count: usize) {
        eventually("the audits have begun", async || (self.listings.load(SeqCst) == count).then_some(())).await;
    }
}

#[tokio::test]
async fn an_audit_whose_runner_is_killed_is_finished_exactly_once() {
    let (worker, server) = (Worker::start(&["LEASE_SECONDS:4"]).await, Stalling::start().await);
    let options = ["--allow-loopback", "--timeout", "120"];
    let id = worker.queue(&server.url).await;
    let first = worker.runner(&options);
    server.wait_for_listings(1).await;
    let others = [worker.runner(&options), worker.runner(&options)];
    // Renewals keep the audit from the others for longer than one lease.
    tokio::time::sleep(Duration::from_secs(8)).await;
    assert_eq!(server.listings.load(SeqCst), 1);

    first.signal("KILL");
    server.wait_for_listings(2).await;
    server.is_open.send_replace(true);
    let audit = worker.ended(&id).await;
    assert_eq!(json!([audit["grade"], audit["attempts"]]), json!(["A", 2]));
    let counts = worker
        .sql("SELECT (SELECT count(*) FROM audits) AS audits, (SELECT count(DISTINCT lease) FROM tape_chunks) AS tapes")
        .await;
    assert_eq!(counts, json!([{"audits": 1, "tapes": 1}]));
    assert_eq!(
        (others.iter().filter(|runner| runner.output().contains(&id)).count(), server.listings.load(SeqCst)),
        (1, 2)
    );
}

#[tokio::test]
async fn a_runner_works_several_audits_at_once_and_gives_them_back_when_stopped() {
    let (worker, server) = (Worker::start(&[]).await, Stalling::start().await);
    for number in 0..4 {
        worker.queue(&format!("{}?n={number}", [&server.url, &server.other_url][number % 2])).await;
    }
    let mut runner = worker.runner(&["--allow-loopback", "--concurrency", "3", "--timeout", "120"]);
    server.wait_for_listings(3).await;
    runner.signal("TERM");
    assert_eq!((runner.exit_code().await, server.listings.load(SeqCst)), (Some(0), 3));
    assert_eq!(
        worker.sql("SELECT DISTINCT status, attempts FROM audits").await,
        json!([{"status": "queued", "attempts": 0}])
    );

    // Without --allow-loopback it does not take the service's word that these may be fetched.
    let _guarded = worker.runner(&[]);
    let audit = worker.ended(&worker.queue(&server.url).await).await;
    assert!(audit["failure"].as_str().unwrap().contains("loopback"));
    assert!(server.listings.load(SeqCst) == 3);

    let refused =
        run(program("scorecard-runner").args(["--poll", "--api", &worker.origin]).env("RUNNER_TOKEN", "wrong")).await;
    assert!(refused.assert_code(1).stderr.contains("RUNNER_TOKEN"));
}

#[tokio::test]
async fn one_audit_runs_without_the_service() {
    let (origin, out) = (serve(lending::router()).await, TempDir::new().unwrap());
    for (path, code, grade) in
        [("/absent", 3, json!(null)), ("/hostile/mcp", 4, json!("F")), ("/honest/mcp", 0, json!("A"))]
    {
        let mut command = program("scorecard-runner");
        command
            .args(["--once", "--static-only", "--needed-for", "books", "--server", &format!("{origin}{path}"), "--out"])
            .arg(out.path());
        assert_eq!(run(&mut command).await.assert_code(code).json()["grade"], grade);
    }
    run(program("doorman").arg("verify").arg(out.path())).await.assert_code(0);
}

#[tokio::test]
async fn four_runners_killed_at_random_drain_a_thousand_audits() {
    let (worker, mut hosts) = (Worker::start(&["LEASE_SECONDS:10"]).await, Vec::new());
    for host in 1..=100 {
        hosts.push(serve_as_host(host, Replay::new(Lending::Honest.catalog()).router()).await);
    }
    worker.queue_from(1, (0..1000).map(|number| format!("{}/mcp?n={number}", hosts[number % 100]))).await;
    let start = || worker.runner(&["--allow-loopback", "--concurrency", "12"]);
    let (mut runners, mut rng) = ([(); 4].map(|()| start()), fastrand::Rng::with_seed(4));
    let (mut published, mut since, mut kills) = (Vec::new(), String::new(), 0);
    for _ in 0..2000 {
        tokio::time::sleep(Duration::from_millis(rng.u64(100..900))).await;
        let page = worker.get(&format!("/feed?limit=200&since={since}")).await.json;
        published.extend(page["candidates"].as_array().unwrap().iter().map(|row| row["server_url"].to_string()));
        since = page["next_since"].as_str().unwrap_or_default().into();
        match published.len() {
            // An audit whose runner dies three times is given up by design, so the killing ends before the second tries.
            ..300 if kills < 10 => (runners[rng.usize(..4)], kills) = (start(), kills + 1),
            1000.. => break,
            _ => {}
        }
    }
    assert!(published.len() == 1000);
    assert!(published.iter().collect::<std::collections::HashSet<_>>().len() == 1000);
    let counts = worker
        .sql("SELECT (SELECT count(*) FROM audits WHERE status = 'done') AS done, (SELECT count(*) FROM history) AS recorded, \
              (SELECT count(*) FROM tape_chunks) AS tapes, (SELECT sum(open) FROM queue_sizes) AS open, \
              (SELECT max(attempts) > 1 FROM audits) AS interrupted")
        .await;
    assert_eq!(
        counts,
        json!([{"done": 1000, "recorded": 1000, "tapes": 1000, "open": 0, "interrupted": 1}]),
        "after {kills} kills"
    );
}
