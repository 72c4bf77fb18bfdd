//! The review note, for a person to decide on.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use doorman_harness::Machine;
use doorman_safety::text::{code, printable, printable_json};
use serde_json::json;

use super::Review;

const RECIPE_LINES: usize = 30;

/// An earlier note is never replaced, since a person may have written in it.
pub fn write(review: &Review, machine: &Machine) -> io::Result<PathBuf> {
    let vault = doorman_harness::path_in("DOORMAN_VAULT_PATH");
    let folder = vault.map_or_else(|| machine.doorman_folder(), |vault| vault.join("clembot-doorman")).join("reviews");
    machine.require_no_link(&folder).map_err(io::Error::other)?;
    fs::create_dir_all(&folder)?;
    let today = jiff::Timestamp::now().strftime("%F").to_string();
    let address = review.candidate.split_once("://").map_or(&*review.candidate, |(_, rest)| rest).to_lowercase();
    let slug = address
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let stem = format!("{}-{today}", &slug[..slug.len().min(80)]);
    let mut paths =
        (1..).map(|number| folder.join(if number == 1 { format!("{stem}.md") } else { format!("{stem}-{number}.md") }));
    let path = paths.find(|path| !path.exists()).unwrap_or_default();
    File::create_new(&path)?.write_all(text(review, &today).as_bytes()).map(|()| path)
}

fn text(review: &Review, today: &str) -> String {
    let (fit, grade) = (review.fit.as_ref(), review.grade.as_ref());
    let fields = json!({
        "candidate": review.candidate,
        "type": review.kind,
        "fit": fit.map_or("not measured".into(), |fit| fit.verdict.to_string()),
        "owner": fit.and_then(|fit| fit.owner.as_ref()),
        "grade": grade.and_then(|row| row.grade),
        "audit_id": grade.and_then(|row| row.audit_id.as_ref()),
        "hard_fail": grade.and_then(|row| row.hard_fail.as_ref()),
        "cost_usdc": review.cost_usdc,
        "evidence_hash": grade.and_then(|row| row.evidence_sha256.as_ref()),
        "status": "pending",
        "reviewed": today,
    });
    // JSON is YAML too, and quotes whatever would be syntax.
    let scalar = |value: &serde_json::Value| {
        value
            .as_str()
            .filter(|text| text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-'))
            .map_or_else(|| printable_json(value.to_string()), Into::into)
    };
    let front: String =
        doorman_harness::document::members(&fields).map(|(key, value)| format!("{key}: {}\n", scalar(value))).collect();
    let of_fit = |describe: fn(&super::fit::Fit) -> String| fit.map_or("Not measured.".into(), describe);
    let recipe: Vec<_> =
        review.recipe.lines().take(RECIPE_LINES).map(|line| format!("    {}", printable(line))).collect();
    let sections = [
        ("Verdict", format!("{}: {}", review.verdict, code(&review.reason))),
        (
            "Overlap",
            of_fit(|fit| if fit.overlaps.is_empty() { "None.".into() } else { code(&fit.overlaps.join(", ")) }),
        ),
        ("Placement", of_fit(|fit| format!("{}: {}", fit.verdict, code(&fit.reason)))),
        (
            "Scorecard",
            grade.map_or("No grade.".into(), |row| {
                format!(
                    "{}, {} from its tape.",
                    code(&row.graded()),
                    if review.verified { "verified" } else { "not verified" }
                )
            }),
        ),
        ("Recipe", if recipe.is_empty() { "None.".into() } else { recipe.join("\n") }),
        (
            "Decision log",
            review.allow_command.as_ref().map_or("Nothing was let in.".into(), |command| {
                format!("Nothing was let in. To do so: {}", code(command))
            }),
        ),
    ];
    let body = sections.map(|(title, text)| format!("## {title}\n\n{text}\n")).join("\n");
    format!("---\n{front}---\n\n# Review of {}\n\n{body}", code(&review.candidate))
}
