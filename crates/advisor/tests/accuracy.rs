use doorman_advisor::categories::{CATEGORIES, asked_for, offered_by};
use serde_json::Value;

fn needs_of(prompt: &str) -> Vec<&'static str> {
    CATEGORIES.iter().zip(asked_for(prompt)).filter_map(|(category, found)| found.map(|_| category.id)).collect()
}

/// Precision and recall over every pair of a prompt and a need.
fn measure(name: &str, lines: &str) -> [f64; 2] {
    let (mut right, mut found, mut labelled) = (0, 0, 0);
    for case in lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (needs, labels) = (needs_of(case["text"].as_str().unwrap()), case["needs"].as_array().unwrap());
        let agreed = labels.iter().filter(|label| needs.contains(&label.as_str().unwrap())).count();
        (right, found, labelled) = (right + agreed, found + needs.len(), labelled + labels.len());
        if name == "seen" && agreed < needs.len().max(labels.len()) {
            println!("{needs:?} for {}: {}", case["needs"], case["text"]);
        }
    }
    println!("{name}: {right} right of {found} found, and of {labelled} labelled");
    [right as f64 / found as f64, right as f64 / labelled as f64]
}

#[test]
fn the_prompts_that_the_lexicon_was_tuned_on_stay_right() {
    let [precision, recall] = measure("seen", include_str!("../data/prompts-seen.jsonl"));
    assert!(precision >= 0.9, "{precision} {recall}");
    assert!(recall >= 0.8, "{precision} {recall}");
}

/// Its mistakes are not printed, so that nobody tunes on them.
#[test]
fn the_held_out_prompts_meet_the_target() {
    let sets = [include_str!("../data/prompts-unseen-1.jsonl"), include_str!("../data/prompts-unseen-2.jsonl")];
    for (name, set) in ["unseen 1", "unseen 2"].into_iter().zip(sets) {
        measure(name, set);
    }
    let [precision, recall] = measure("both unseen sets", &sets.concat());
    assert!(precision >= 0.9, "{precision} {recall}");
    assert!(recall >= 0.8, "{precision} {recall}");
}

#[test]
fn products_count_and_refusals_and_lookalikes_do_not() {
    for (prompt, needs) in [
        ("what is the current branch name", &[][..]),
        ("I don't want to use stripe", &[]),
        ("tidy up src/stripe/util.ts", &[]),
        ("this should run in linear time", &[]),
        ("move the Jira card to done", &["code-host"]),
        ("Check Linear for my open issues", &["code-host"]),
        ("list what is running in AWS", &["cloud-deploy"]),
        ("the Kubernetes rollout isn't working", &["cloud-deploy"]),
        ("don’t touch stripe, just look in MySQL", &["database"]),
        ("post the summary to slack", &["comms"]),
        ("open a pull\u{a0}request", &["code-host"]),
    ] {
        assert_eq!(needs_of(prompt), needs, "{prompt}");
    }
}

#[test]
fn a_server_is_known_by_its_package_or_its_tools() {
    let offers = |name, description| {
        CATEGORIES
            .iter()
            .zip(offered_by(name, description))
            .filter_map(|(category, offers)| offers.then_some(category.id))
            .collect::<Vec<_>>()
    };
    assert_eq!(offers("main npx -y @modelcontextprotocol/server-postgres", ""), ["database"]);
    assert_eq!(offers("acme", "browser_navigate browser_click take_screenshot"), ["browser-automation"]);
    assert_eq!(offers("library", "Finds books by words in their title. search_books get_book"), [""; 0]);
}

#[test]
fn any_text_gives_ranges_that_lie_in_it() {
    let pieces = ["stripe", " ", "é", "漢", "://", ".", "/", "#", "-", "1", "no", "\n", "db", "’", ".csv", "AB"];
    let mut rng = fastrand::Rng::with_seed(8);
    for round in 0..2000 {
        let text: String =
            (0..if round % 100 == 0 { 2000 } else { 12 }).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        assert!(asked_for(&text).into_iter().flatten().all(|range| text.get(range).is_some()), "{text}");
    }
}
