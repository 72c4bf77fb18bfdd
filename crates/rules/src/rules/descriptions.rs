//! Whether an agent can tell what each item is for.

use std::collections::{HashMap, HashSet};

use doorman_api::Level;

use super::{ANY, Evidence, Rule, Scoring, Source, Tally, tally::Spot};
use crate::{
    catalog::{Item, non_blank},
    protocol::List,
    text::content_words,
};

/// How many words a description must add to the name for full credit.
const ENOUGH_NEW_WORDS: usize = 5;
/// Two descriptions are alike when they share this much of their vocabulary, in percent.
const ALIKE: usize = 90;
/// How many earlier tools that share a rare word each tool is compared with, which keeps the time linear.
const MOST_COMPARED: usize = 32;

pub const RULES: &[Rule] = &[
    Rule {
        id: "missing-description",
        level: Level::Error,
        scoring: Scoring::Earns(22),
        revisions: ANY,
        summary: "A tool has no description, or one that says little beyond its name",
        reason: "The description is all that an agent has to decide when to call a tool. Credit grows with each word \
                 that the name does not already hold, and is full at five.",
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
        reason: "An agent picks between them by chance. Descriptions that differ by a word from each tool's own name \
                 are told apart by it, and pass.",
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
                .share(lacking * 160)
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
    let tools: Vec<_> = evidence.catalog.tools().collect();
    let vocabulary = |text: &str| {
        let mut words: Vec<_> = content_words(text).collect();
        words.sort_unstable();
        words.dedup();
        words
    };
    // A description that says nothing is already charged for that.
    let described = |tool: &Item<'_>| tool.text("description").filter(|_| new_words(*tool) >= 2).map(vocabulary);
    let descriptions: Vec<_> = tools.iter().map(|tool| described(tool).unwrap_or_default()).collect();
    let names: Vec<_> = tools.iter().map(|tool| vocabulary(tool.name())).collect();
    let mut frequency = HashMap::new();
    descriptions.iter().flatten().for_each(|word| *frequency.entry(word).or_insert(0u32) += 1);

    let are_alike = |one: usize, other: usize| {
        let only_in = |a: usize, b: usize| {
            let theirs = &descriptions[b];
            descriptions[a].iter().filter(move |word| theirs.binary_search(word).is_err())
        };
        let sizes = [descriptions[one].len(), descriptions[other].len()];
        if sizes[0].min(sizes[1]) * 100 < sizes[0].max(sizes[1]) * ALIKE || tools[one].name() == tools[other].name() {
            return false;
        }
        let shared = sizes[0] - only_in(one, other).count();
        let names_itself = |a: usize, b: usize| only_in(a, b).any(|word| names[a].binary_search(word).is_ok());
        shared * 100 >= (sizes[0] + sizes[1] - shared) * ALIKE && !names_itself(one, other) && !names_itself(other, one)
    };
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
    for (index, words) in descriptions.iter().enumerate() {
        // Two sets that overlap this much must share one of the rarest few words of each.
        let mut rarest = words.clone();
        rarest.sort_by_cached_key(|word| frequency[word]);
        rarest.truncate(words.len() * (100 - ALIKE) / 100 + 1);
        let candidates = rarest.iter().filter_map(|word| holders.get(word)).flatten().take(MOST_COMPARED);
        let twin = candidates.copied().find(|&earlier| are_alike(index, earlier));
        tally.judge(twin.map(|twin| {
            Spot::at(tools[index].pointer("/description"), "another tool's description says the same")
                .related(Some(tools[twin].name()))
        }));
        rarest.into_iter().for_each(|word| holders.entry(word).or_default().push(index));
    }
}
