//! Whether an agent can tell what each item is for.

use std::collections::HashSet;

use doorman_api::Level;
use doorman_scanner::words::content_words;
use doorman_tape::{
    catalog::{Item, non_blank},
    protocol::List,
};

use super::{ANY, Evidence, Rule, Scoring, Source, Tally, tally::Spot};

/// How many words a description must add to the name for full credit.
const ENOUGH_NEW_WORDS: usize = 3;

pub const RULES: &[Rule] = &[
    Rule {
        id: "missing-description",
        level: Level::Error,
        scoring: Scoring::Earns(30),
        revisions: ANY,
        summary: "A tool has no description, or one that says little beyond its name",
        reason: "The description is all that an agent has to decide when to call a tool. Credit grows with each word \
                 that the name does not already hold, and is full at three.",
        fix: "Say what the tool does, when to use it, and what it returns.",
        source: Source::Specification("2026-07-28/server/tools"),
        passing: r#"[{"name": "get_user", "description": "Returns the email address, role and time zone of one user."}]"#,
        failing: r#"[{"name": "get_user", "description": "Gets a user."}]"#,
        check: missing_description,
    },
    Rule {
        id: "alike-descriptions",
        level: Level::Warning,
        scoring: Scoring::Costs(20),
        revisions: ANY,
        summary: "Two tools are described too alike to choose between",
        reason: "An agent picks between them by chance. Tools that take different parameters, or whose descriptions \
                 bear out the difference in their names, pass unless their descriptions are the same.",
        fix: "Say in each description when to use it rather than the other, or merge the tools.",
        source: Source::Doorman,
        passing: r#"[{"name": "find", "description": "Searches the titles of all stored pages for exact words."},
 {"name": "search", "description": "Ranks stored pages by how near their meaning is to a question."}]"#,
        failing: r#"[{"name": "find", "description": "Looks through all stored pages for matching text."},
 {"name": "search", "description": "Looks through all the stored pages for matching text."}]"#,
        check: alike_descriptions,
    },
    Rule {
        id: "undescribed-item",
        level: Level::Warning,
        scoring: Scoring::Earns(4),
        revisions: ANY,
        summary: "A prompt, prompt argument, resource or template has no description",
        reason: "People choose these from a menu, and agents from a list, by their descriptions.",
        fix: "Add a `description`.",
        source: Source::Specification("2026-07-28/server/prompts"),
        passing: r#"{"prompts": [{"name": "review", "description": "Reviews a diff."}]}"#,
        failing: r#"{"prompts": [{"name": "review"}]}"#,
        check: undescribed_item,
    },
];

fn new_words(tool: Item<'_>) -> usize {
    let mut known: HashSet<_> = content_words(tool.name()).collect();
    let words = content_words(tool.text("description").unwrap_or_default());
    words.filter(|&word| known.insert(word)).take(ENOUGH_NEW_WORDS).count()
}

fn missing_description(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    for tool in evidence.catalog.tools() {
        let lacking = (ENOUGH_NEW_WORDS - new_words(tool)) as u32;
        tally.require(lacking == 0, || match tool.text("description") {
            None => Spot::item(tool, "it has no description"),
            // Even a bare restatement of the name confirms what the tool is for.
            Some(_) => Spot::at(tool.pointer("/description"), "this adds little to the tool's name")
                .share(lacking * 250)
                .level(Level::Warning),
        });
    }
}

fn undescribed_item(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    for item in evidence.catalog.all_items().filter(|item| item.list != List::Tools && item.value.is_object()) {
        tally.require(item.text("description").is_some(), || Spot::item(item, "it has no description"));
        for (index, argument) in item.value["arguments"].as_array().into_iter().flatten().enumerate() {
            tally.require(non_blank(&argument["description"]).is_some(), || {
                Spot::at(item.pointer(&format!("/arguments/{index}")), "this argument has no description")
            });
        }
    }
}

fn alike_descriptions(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    // A description that says nothing is already charged for that.
    let tools: Vec<_> = evidence.catalog.tools().filter(|&tool| new_words(tool) >= 2).collect();
    for (tool, twin) in tools.iter().zip(super::likeness::twins(&tools)) {
        let spot = || Spot::at(tool.pointer("/description"), "another tool's description says much the same");
        tally.judge(twin.map(|twin| spot().related(Some(tools[twin].name()))));
    }
}
