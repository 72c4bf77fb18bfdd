//! `report --model`, with a stand-in for the model. The probes themselves are tested in the runner.

use std::process::Command;

use doorman_fixtures::{lending, serve, stand_in::StandIn};

use crate::{DOORMAN, Desk, Run};

fn report(desk: &Desk, arguments: &str) -> Run {
    desk.run(
        Command::new(DOORMAN).arg("report").args(arguments.split(' ')).env_clear().env("DOORMAN_HOME", desk.path("")),
    )
}

#[tokio::test]
async fn a_full_report_is_estimated_paid_for_and_verified() {
    let stand_in = StandIn::default();
    let (server, model) = (serve(lending::router()).await, serve(stand_in.router()).await);
    let journey = move || {
        let (desk, full) =
            (Desk::new(), format!("{server}/honest/mcp --model openai:stand-in --model-url {model} --price 2/10"));
        report(&desk, &format!("{full} --estimate")).assert(0, "chain: three runs");
        let worst = report(&desk, &format!("{full} --estimate --json")).json()["worst_case_usd"].as_f64().unwrap();
        assert!(stand_in.requests.lock().unwrap().is_empty());
        assert!(!desk.path(".doorman").exists());

        let today = format!("--max-usd-day {}", worst + 0.001);
        report(&desk, &format!("{full} {today} --needed-for copies --out audit"))
            .assert(0, "The model probes cost $0.0");
        desk.doorman("verify audit").assert(0, "A 100 (openai:stand-in)");
        assert!(desk.read("audit/report.md").contains("| `chain` | 100 (runs 100, 100, 100; spread 0) |"));
        assert!(
            stand_in.requests.lock().unwrap().iter().any(|request| request.to_string().contains("The user's work is"))
        );
        report(&desk, &format!("{full} {today}")).assert(3, "is left of today's cap");
        report(&desk, &format!("honest.json --model openai:stand-in --model-url {model}"))
            .assert(0, "a saved catalog cannot be called");
    };
    tokio::task::spawn_blocking(journey).await.unwrap();
}

#[test]
fn with_no_key_price_or_model_there_is_no_grade() {
    let desk = Desk::new();
    report(&desk, "honest.json --model anthropic:claude-haiku-5-5").assert(3, "needs ANTHROPIC_API_KEY");
    report(&desk, "honest.json --model openai:unheard-of").assert(2, "--price");
    report(&desk, "honest.json --model ollama:any --model-url http://127.0.0.1:9")
        .assert(3, "the model could not be reached");
}
