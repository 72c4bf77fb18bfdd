//! Turns the lines of `doorman report --json` on stdin into the built-in index. `scripts/index` runs it.

use doorman_advisor::needs::index::{Entry, Heading};
use doorman_safety::Package;
use serde_json::Value;

/// A package with one of these findings is not put forward, whatever its grade.
const DISQUALIFYING: [&str; 3] = ["deprecated-package", "broken-by-dependency", "install-script"];

fn main() -> anyhow::Result<()> {
    let audited_on = jiff::Timestamp::now().strftime("%F").to_string();
    println!("{}", serde_json::to_string(&Heading { audited_on, rubric: doorman_grade::RUBRIC.into() })?);
    for line in std::io::stdin().lines() {
        let report: Value = serde_json::from_str(&line?)?;
        let mut findings = report["findings"].as_array().into_iter().flatten();
        if findings.any(|finding| DISQUALIFYING.iter().any(|rule| finding["rule"] == *rule)) {
            continue;
        }
        let package = Package::parse(report["target"].as_str().unwrap_or_default())?;
        if let Some(entry) = Entry::of(&package, serde_json::from_value(report)?) {
            println!("{}", serde_json::to_string(&entry)?);
        }
    }
    Ok(())
}
