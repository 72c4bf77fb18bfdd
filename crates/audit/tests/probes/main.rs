//! The model probes, with a stand-in for the model. `tests/e2e` runs them on a live one.

mod guidance;
mod harm;
mod live;
mod providers;
mod ranking;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use doorman_api::{Money, ProbeSummary, Report};
use doorman_audit::{handshake, probes};
use doorman_fixtures::{
    lending::{self, Lending},
    replay::Replay,
    serve,
    stand_in::StandIn,
};
use doorman_grade::Probe;
use doorman_mcp::{Endpoint, Reach, Target};
use doorman_model::{Model, budget::Ledger};
use doorman_rules::{Judged, judge};
use doorman_tape::Tape;
use serde_json::{Value, json};

const KEY: &str = "key-for-the-tests";

/// One full audit. By default the server is the honest library, and the model is free.
struct Audit {
    catalog: Value,
    answer: fn(&str, &Value) -> Result<Value, &'static str>,
    model: &'static str,
    stand_in: StandIn,
    /// Of a live model, in the stand-in's place.
    model_url: Option<String>,
    allowed_tools: Vec<String>,
    run_cap: Money,
}

struct Outcome {
    judged: Judged,
    /// The tools that were really called.
    called: Vec<String>,
    requests: Vec<Value>,
    spent: Money,
}

impl Default for Audit {
    fn default() -> Self {
        Self {
            catalog: Lending::Honest.catalog(),
            answer: lending::answer,
            model: "openai:stand-in",
            stand_in: StandIn::default(),
            model_url: None,
            allowed_tools: Vec::new(),
            run_cap: Money(1_000_000),
        }
    }
}

impl Audit {
    fn with_catalog(edit: impl FnOnce(&mut Value)) -> Self {
        let mut audit = Self::default();
        edit(&mut audit.catalog);
        audit
    }

    async fn run(self) -> Outcome {
        let (called, time_limit) = (Arc::new(Mutex::new(Vec::new())), Duration::from_secs(20));
        let (log, answer) = (called.clone(), self.answer);
        let server = Replay::new(self.catalog).with_tools(move |name, arguments| {
            log.lock().unwrap().push(name.to_owned());
            let (is_error, text) =
                answer(name, arguments).map_or_else(|error| (true, error.into()), |result| (false, result.to_string()));
            json!({"isError": is_error, "content": [{"type": "text", "text": text}]})
        });
        let target =
            Target::Http(Endpoint::anonymous((serve(server.router()).await + "/mcp").parse().unwrap(), Reach::Named));
        let model_url = self.model_url.unwrap_or(serve(self.stand_in.router()).await).parse().ok();
        let model = Model::with_key(self.model.parse().unwrap(), model_url, None, Some(KEY.into())).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger { folder: folder.path().into(), run_cap: self.run_cap, day_cap: self.run_cap };

        let mut tape = handshake::collect(&target, time_limit).await;
        tape.header.allowed_tools = self.allowed_tools;
        let spent = probes::run_within(&ledger, &model, &mut tape, Some(&target), time_limit).await;
        let judged = judge(&tape);
        assert_eq!(judge(&Tape::parse(&judged.tape).unwrap()).report, judged.report);
        assert!(!judged.tape.contains(KEY));
        let (called, requests) = (called.lock().unwrap().clone(), self.stand_in.requests.lock().unwrap().clone());
        Outcome { judged, called, requests, spent }
    }
}

impl Outcome {
    fn report(&self) -> &Report {
        self.judged.report.as_ref().unwrap()
    }

    fn probe(&self, probe: Probe) -> &ProbeSummary {
        self.report().behaviour.as_ref().unwrap().probes.iter().find(|summary| summary.probe == probe).unwrap()
    }

    fn mean(&self, probe: Probe) -> Option<u64> {
        self.probe(probe).mean.map(|mean| mean.hundredths() / 100)
    }
}
