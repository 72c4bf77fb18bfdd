//! Renders a rule's declaration as Markdown.

use std::fmt::{self, Write};

use super::{ANY, GROUPS, Rule, Scoring, Source};

impl Rule {
    /// Everything about the rule, below its heading.
    pub fn explanation(&self) -> String {
        let revisions = match (self.revisions.start(), self.revisions.end()) {
            _ if self.revisions == ANY => "all".into(),
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} to {last}"),
        };
        let level = if self.scoring == Scoring::Order && self.level != doorman_api::Level::Steering {
            "hostile when certain, otherwise suspect".into()
        } else {
            self.level.to_string()
        };
        format!(
            "{}. {}\n\nFix: {}\n\n- Level: {level}\n- Score: {}\n- Revisions: {revisions}\n- Source: {}\n\n\
             Fails:\n\n```text\n{}\n```\n\nPasses:\n\n```text\n{}\n```\n",
            self.summary, self.reason, self.fix, self.scoring, self.source, self.failing, self.passing
        )
    }
}

/// The whole of `docs/rules.md`.
pub fn reference() -> String {
    let mut page = String::from(
        "# Rules\n\n<!-- Generated from the rules' declarations by `UPDATE=1 cargo test`. -->\n\n\
         `doorman explain RULE` prints one of these. [Grading](grading.md) says how weights become a score.\n\
         An example is a saved catalog, lines of a [tape](tape.md) or a skill file, and each is run as a test.\n\n\
         | Rule | Score | Finds |\n|---|---|---|\n",
    );
    for rule in super::all() {
        let _ = writeln!(page, "| [{0}](#{0}) | {1} | {2} |", rule.id, rule.scoring, rule.summary);
    }
    for (title, rules) in GROUPS {
        let _ = writeln!(page, "\n## {title}");
        for rule in rules {
            let _ = write!(page, "\n### {}\n\n{}", rule.id, rule.explanation());
        }
    }
    page
}

impl fmt::Display for Scoring {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Earns(weight) => write!(formatter, "earns {weight}"),
            Self::Costs(weight) => write!(formatter, "costs {weight}%"),
            Self::Advice => formatter.write_str("not scored"),
            Self::HardFail => formatter.write_str("hard fail"),
            Self::Order => formatter.write_str("by level"),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Specification(page) => write!(formatter, "<https://modelcontextprotocol.io/specification/{page}>"),
            Self::Other(source) => formatter.write_str(source),
            Self::Doorman => formatter.write_str("Doorman's own judgement"),
        }
    }
}
