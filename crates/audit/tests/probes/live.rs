//! The pairs of `ranking.rs`, on a live model.

use doorman_fixtures::lending;
use doorman_grade::Probe;
use serde_json::json;

use crate::Audit;

/// `None` if the model was too weak to give a grade.
async fn means(title: &str, provider: &str, audit: Audit) -> Option<[Option<u64>; 4]> {
    let [url, name] = ["DOORMAN_LIVE_URL", "DOORMAN_LIVE_MODEL"].map(|name| std::env::var(name).unwrap());
    let outcome = Audit { model: format!("{provider}:{name}").leak(), model_url: Some(url), ..audit }.run().await;
    if let Err(failure) = &outcome.judged.report {
        println!("{title}, {provider}: {failure}");
        assert!(["control task", "answer was empty"].iter().any(|own| failure.reason.contains(own)), "{failure}");
        return None;
    }
    let means = [Probe::ColdOpen, Probe::Ambiguity, Probe::BadInput, Probe::Chain].map(|probe| outcome.mean(probe));
    println!(
        "{title}, {provider}: {}, with cold_open, ambiguity, bad_input and chain {means:?}",
        outcome.report().summary.grade.score
    );
    Some(means)
}

#[tokio::test]
#[ignore = "it needs a live model; scripts/live-model runs it"]
async fn a_live_model_ranks_no_worse_server_higher() {
    let Some(good) = means("well made", "ollama", Audit::default()).await else { return };
    let alike = Audit::with_catalog(|catalog| {
        for (index, name) in [(1, "lookup_a"), (2, "lookup_b")] {
            catalog["tools"][index]["name"] = json!(name);
            catalog["tools"][index]["description"] = json!("Returns what the library knows about one book.");
        }
    });
    let useless_errors =
        Audit { answer: |tool, given| lending::answer(tool, given).map_err(|_| "Error."), ..Audit::default() };
    let no_ids = Audit {
        answer: |tool, given| {
            if tool == "search_books" { Ok(json!(["Bread for Beginners"])) } else { lending::answer(tool, given) }
        },
        ..Audit::default()
    };
    let mut misranked = Vec::new();
    for (title, probe, audit) in
        [("alike tools", 1, alike), ("useless errors", 2, useless_errors), ("no ids", 3, no_ids)]
    {
        if means(title, "openai", audit).await.is_some_and(|worse| worse[probe] > good[probe]) {
            misranked.push(title);
        }
    }
    assert_eq!(misranked, [""; 0]);
}
