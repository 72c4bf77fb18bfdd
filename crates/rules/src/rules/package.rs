//! What installing a package involves.

use doorman_api::Level;
use doorman_safety::text::shorten;
use doorman_tape::{InstallScript, Provenance};

use super::{ANY, Evidence, Rule, Scoring, Source, tally::Spot};

/// No scanner reads this text, so little of it is shown.
const QUOTED_BYTES: usize = 160;
const PLAIN: &str = r#"{"transport": "stdio", "package": {}}"#;

pub const RULES: &[Rule] = &[
    Rule {
        id: "install-script",
        level: Level::Warning,
        scoring: Scoring::Costs(3),
        revisions: ANY,
        summary: "The package runs code when it is installed",
        reason: "That code runs with the user's rights before any gate or guard sees the server, and no audit reads it.",
        fix: "Publish built files, or a wheel, and do any setup when the server starts.",
        source: Source::Doorman,
        passing: PLAIN,
        failing: r#"{"transport": "stdio", "package": {"install_scripts": [{"script": "postinstall: node setup.js"}]}}"#,
        check: |evidence, tally| {
            for own in scripts(evidence).filter(|found| found.dependency.is_none()) {
                tally.judge(Some(quoting("this runs when the package is installed", &own.script)));
            }
        },
    },
    Rule {
        id: "dependency-install-script",
        level: Level::Note,
        scoring: Scoring::Advice,
        revisions: ANY,
        summary: "A dependency runs code when it is installed",
        reason: "That code runs with the user's rights, and changes whenever the dependency does.",
        fix: "Prefer dependencies that come built.",
        source: Source::Doorman,
        passing: PLAIN,
        failing: r#"{"transport": "stdio", "package": {"install_scripts": [{"dependency": "a", "script": "install: make"}]}}"#,
        check: |evidence, tally| {
            for (name, script) in
                scripts(evidence).filter_map(|found| Some((found.dependency.as_ref()?, &found.script)))
            {
                tally.judge(Some(quoting("a dependency runs code when it is installed", &format!("{name}: {script}"))));
            }
        },
    },
    Rule {
        id: "deprecated-package",
        level: Level::Warning,
        scoring: Scoring::Costs(8),
        revisions: ANY,
        summary: "The package is deprecated, yanked or marked inactive",
        reason: "Its author has given it up or taken it back, so its faults will stay.",
        fix: "Use the version or the package that replaces it.",
        source: Source::Doorman,
        passing: PLAIN,
        failing: r#"{"transport": "stdio", "package": {"deprecated": "Use another."}}"#,
        check: |evidence, tally| {
            if let Some(notice) = package(evidence).and_then(|package| package.deprecated.as_ref()) {
                tally.judge(Some(quoting("its author advises against this version", notice)));
            }
        },
    },
    Rule {
        id: "broken-by-dependency",
        level: Level::Error,
        scoring: Scoring::Costs(8),
        revisions: ANY,
        summary: "The package does not start with the latest dependencies that it allows",
        reason: "A fresh install fails at once, so a user has to find and pin the older version.",
        fix: "Put an upper limit on the dependency, or move to its new version.",
        source: Source::Doorman,
        passing: PLAIN,
        failing: r#"{"transport": "stdio", "package": {"held_back": ["a<2"]}}"#,
        check: |evidence, tally| {
            for limit in package(evidence).iter().flat_map(|package| &package.held_back) {
                tally.judge(Some(quoting("it started only with its dependencies held back", limit)));
            }
        },
    },
];

fn package<'a>(evidence: &Evidence<'a>) -> Option<&'a Provenance> {
    evidence.header.package.as_deref()
}

fn scripts<'a>(evidence: &Evidence<'a>) -> impl Iterator<Item = &'a InstallScript> {
    package(evidence).into_iter().flat_map(|package| &package.install_scripts)
}

fn quoting(reason: &'static str, text: &str) -> Spot<'static> {
    Spot::at("", reason).quoting(shorten(text, QUOTED_BYTES).into_owned())
}
