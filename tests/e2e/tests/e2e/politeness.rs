//! What runners, together, ask of one host.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    Router,
    http::{StatusCode, Uri},
    response::IntoResponse,
};
use doorman_e2e::Worker;
use doorman_fixtures::{lending::Lending, replay::Replay, serve_as_host};

type Log = Arc<Mutex<Vec<(Instant, String)>>>;

/// `refusal` is given how many requests came before, and may answer 429 with a `Retry-After`.
async fn host(number: u8, refusal: fn(usize) -> Option<&'static str>) -> (String, Log) {
    let (log, server) = (Log::default(), Replay::new(Lending::Honest.catalog()));
    let shared = log.clone();
    let answer = async move |address: Uri, message: String| {
        let mut log = shared.lock().unwrap();
        log.push((Instant::now(), address.path().into()));
        match refusal(log.len() - 1) {
            Some(wait) => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", wait)]).into_response(),
            None => server.http_reply(&message),
        }
    };
    (serve_as_host(number, Router::new().fallback(answer)).await, log)
}

#[tokio::test]
async fn a_host_gets_two_audits_at_a_time_and_under_fifty_requests_a_second() {
    let (worker, (origin, log)) = tokio::join!(Worker::start(&[]), host(1, |_| None));
    let _runners = [(); 3].map(|()| worker.runner(&["--allow-loopback"]));
    let mut ids = Vec::new();
    for requester in 1..=3 {
        ids.extend(worker.queue_from(requester, (0..4).map(|number| format!("{origin}/{requester}-{number}"))).await);
    }
    for id in ids {
        assert_eq!(worker.ended(&id).await["graded"], true);
    }
    let log = log.lock().unwrap();
    assert!(log.len() > 100 && log.windows(50).all(|run| run[49].0 - run[0].0 > Duration::from_secs(1)));
    let mut spans = BTreeMap::new();
    for (at, path) in log.iter() {
        spans.entry(path).or_insert((at, at)).1 = at;
    }
    let at_once = |at: &Instant| spans.values().filter(|(first, last)| (*first..=*last).contains(&at)).count();
    assert!(log.iter().all(|(at, _)| at_once(at) <= 2));
}

#[tokio::test]
async fn retry_after_is_honoured_and_never_lowers_a_grade() {
    let worker = Worker::start(&[]).await;
    let _runner = worker.runner(&["--allow-loopback"]);
    let (plain, _) = host(1, |_| None).await;
    let score = worker.ended(&worker.queue(&plain).await).await["score"].take();

    // The pause is longer than the time that a check is given.
    let (limited, log) = host(2, |earlier| (earlier == 9).then_some("4")).await;
    assert_eq!(worker.ended(&worker.queue(&limited).await).await["score"], score);
    let times: Vec<_> = log.lock().unwrap().iter().map(|(at, _)| *at).collect();
    assert!(times.windows(2).any(|pair| pair[1] - pair[0] > Duration::from_secs(3)));

    for (number, refusal) in [(3, (|_| Some("900")) as fn(_) -> _), (4, |_| Some("Fri, 01 Jan 2100 00:00:00 GMT"))] {
        let (closed, log) = host(number, refusal).await;
        let refused = worker.ended(&worker.queue(&closed).await).await;
        assert!(refused["failure"].as_str().unwrap().contains("limits requests"), "{refused}");
        let held = worker.queue_from(2, [format!("{closed}/other")]).await.remove(0);
        worker.ended(&worker.queue(&plain).await).await;
        assert!(worker.audit(&held).await["note"].as_str().unwrap().contains("asked for a pause"));
        assert_eq!(log.lock().unwrap().len(), 1);
    }
}
