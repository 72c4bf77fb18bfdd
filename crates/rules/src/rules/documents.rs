//! Skill and agent files: Markdown with front matter.

use doorman_api::Level;

use super::{ANY, Rule, Scoring, Source, tally::Spot};

pub const RULES: &[Rule] = &[Rule {
    id: "missing-front-matter",
    level: Level::Warning,
    scoring: Scoring::Earns(40),
    revisions: ANY,
    summary: "A skill or agent file has no name or no description",
    reason: "A harness decides when to load the file from these two fields.",
    fix: "Start the file with front matter that has `name` and `description`.",
    source: Source::Doorman,
    passing: "---\nname: release-notes\ndescription: Drafts release notes from merged changes.\n---\nGroup the changes by area.",
    failing: "---\nname: release-notes\n---\nGroup the changes by area.",
    check: |evidence, tally| {
        let Some(text) = evidence.catalog.document() else { return };
        let mut lines = text.trim_start().lines().map(str::trim_end);
        let has_front_matter = lines.next() == Some("---");
        let fields =
            lines.take_while(|&line| has_front_matter && line != "---").filter_map(|line| line.split_once(':'));
        for key in ["name", "description"] {
            let is_present = fields.clone().any(|(field, _)| field.trim_matches(['"', '\'']).eq_ignore_ascii_case(key));
            // Harnesses fall back on the file's name and first lines, so a file without these still works.
            tally.require(is_present, || Spot::at("", format!("the front matter has no `{key}`")).share(250));
        }
    },
}];
