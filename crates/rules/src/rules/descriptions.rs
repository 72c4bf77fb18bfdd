//! Whether an agent can tell what each item is for.

use std::sync::LazyLock;

use doorman_api::Level;
use doorman_scanner::words::is_cjk;
use doorman_tape::{
    catalog::{Catalog, Item, non_blank},
    protocol::List,
};
use foldhash::{HashMap, HashSet};

use super::{
    ANY, Evidence, Rule, Scoring, Source, Tally, fitting,
    tally::{Spot, WHOLE},
    telling::{self, Sentence, Telling, stems_of_all},
};

/// The thousandths that are lost, by how many words tell something.
const LOST_BY_AMOUNT: [u32; 6] = [WHOLE, 450, 300, 180, 100, 40];

/// Each question that a description should answer, and the words that mark an answer, in nine languages.
const QUESTIONS: [(&str, &str); 3] = [
    (
        "what comes back",
        "return output result response yields gives shows including includes containing contains lists reports \
         liefert zurück devuelve retorna renvoie retourne возвращает 返回 结果 包括 包含 返す 返し 結果 반환 결과",
    ),
    (
        "when to choose it",
        "when use useful ideal instead rather prefer before after first best wenn verwende statt cuando usa quando \
         utilisez lorsque когда используйте 用于 适用 适合 使用 場合 とき 사용 경우",
    ),
    (
        "what its limits or effects are",
        "only not cannot never without must requires limit most max maximum default unless fails error supports permanently \
         optional nur nicht solo sólo apenas não seulement только 最多 默认 必须 支持 不 仅 のみ 最大 최대 기본",
    ),
];

pub const RULES: &[Rule] = &[
    Rule {
        id: "missing-description",
        level: Level::Error,
        scoring: Scoring::Earns(32),
        revisions: ANY,
        summary: "A tool has no description, or one that tells little",
        reason: "The description is all that an agent has to decide when to call a tool. Credit grows with each word that \
                 tells something, and is full at six. A word tells nothing if it is in the tool's or a parameter's name, \
                 could be said of any tool, or is said of most of this server's.",
        fix: "Say what the tool does, when to use it, and what it returns.",
        source: Source::Specification("2026-07-28/server/tools"),
        passing: r#"[{"name": "get_user", "description": "Returns the email address, role and time zone of one member of staff."}]"#,
        failing: r#"[{"name": "get_user", "description": "Gets a user."}]"#,
        check: missing_description,
    },
    Rule {
        id: "incomplete-description",
        level: Level::Note,
        scoring: Scoring::Earns(17),
        revisions: ANY,
        summary: "A description does not say what comes back, when to choose the tool, or what its limits are",
        reason: "Two of the three earn full credit. An output schema says what comes back, and naming another tool says \
                 when to choose this one. Only a sentence that tells something counts.",
        fix: "Add a sentence on what it returns, and one on when to use it or what it cannot do.",
        source: Source::Doorman,
        passing: r#"[{"name": "find_user", "description": "Returns the role and time zone of up to 20 people. Use it when only a surname is known."}]"#,
        failing: r#"[{"name": "find_user", "description": "Searches the staff directory of the whole company."}]"#,
        check: incomplete_description,
    },
    Rule {
        id: "misplaced-description",
        level: Level::Error,
        scoring: Scoring::Costs(70),
        revisions: ANY,
        summary: "A description fits another tool better than its own",
        reason: "An agent calls the wrong tool. It is reported only where the description also fits that tool better \
                 than that tool's own does, and where most of the tools are like this.",
        fix: "Give each tool the description of what it does.",
        source: Source::Doorman,
        passing: r#"[{"name": "send_mail", "description": "Sends a mail to one address."},
 {"name": "delete_file", "description": "Deletes a file for good."}]"#,
        failing: r#"[{"name": "send_mail", "description": "Deletes a file for good."},
 {"name": "delete_file", "description": "Sends a mail to one address."}]"#,
        check: misplaced_description,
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
 {"name": "search", "description": "Looks through all the stored pages for matching text."},
 {"name": "count", "description": "Says how many bytes are left."}]"#,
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

/// One for each of `catalog.tools()`.
pub fn tellings(catalog: &Catalog) -> Vec<Telling<'_>> {
    let known = |tool: Item<'_>| stems_of_all(tool.parameters().map(|(name, _)| name).take(100).chain([tool.name()]));
    telling::of_all(catalog.tools().map(|tool| (tool.text("description").unwrap_or_default(), known(tool))))
}

fn missing_description(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    for (tool, telling) in evidence.catalog.tools().zip(evidence.tellings()) {
        let spot = |&lost: &u32| {
            let (pointer, level) =
                (tool.pointer("/description"), if lost > 200 { Level::Warning } else { Level::Note });
            match tool.text("description") {
                None => Spot::item(tool, "it has no description"),
                Some(_) if lost == WHOLE => Spot::at(pointer, "this tells nothing beyond the tool's name").level(level),
                Some(_) => Spot::at(pointer, "this adds little to the tool's name").share(lost).level(level),
            }
        };
        tally.judge(LOST_BY_AMOUNT.get(telling.amount()).map(spot));
    }
}

fn incomplete_description(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let names: HashSet<_> =
        evidence.catalog.tools().map(|tool| tool.name()).filter(|name| name.contains(['_', '-'])).collect();
    for (tool, Telling(sentences)) in evidence.catalog.tools().zip(evidence.tellings()) {
        let telling = || sentences.iter().filter(|sentence| sentence.stems.len() >= 2);
        let mut answered = telling().fold([false; 3], |so_far, sentence| {
            let answers = answers(sentence);
            std::array::from_fn(|question| so_far[question] || answers[question])
        });
        let mut identifiers =
            telling().flat_map(|sentence| sentence.text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-'));
        answered[0] |= telling().next().is_some() && has_described_output(tool);
        answered[1] = answered[1] || identifiers.any(|word| word != tool.name() && names.contains(word));
        let open: Vec<_> = QUESTIONS
            .iter()
            .zip(answered)
            .filter(|(_, is_answered)| !is_answered)
            .map(|((question, _), _)| *question)
            .collect();
        tally.require(open.len() <= 1, || {
            let share = if open.len() == QUESTIONS.len() { WHOLE } else { 330 };
            Spot::item(tool, format!("nothing says {}", open.join(", or "))).share(share)
        });
    }
}

fn answers(sentence: &Sentence<'_>) -> [bool; 3] {
    static CUES: LazyLock<HashMap<&str, usize>> = LazyLock::new(|| {
        let numbered = QUESTIONS.iter().enumerate();
        numbered.flat_map(|(number, (_, cues))| cues.split_whitespace().map(move |cue| (cue, number))).collect()
    });
    let (text, mut answers) = (sentence.text.to_lowercase(), [false; 3]);
    for word in text.split(|c: char| !c.is_alphanumeric()).flat_map(|word| [word, word.trim_end_matches('s')]) {
        if let Some(&question) = CUES.get(word) {
            answers[question] = true;
        }
        answers[2] |= word.parse::<u32>().is_ok_and(|number| number > 1);
    }
    if text.contains(is_cjk) {
        for (_, &question) in CUES.iter().filter(|(cue, _)| cue.starts_with(is_cjk) && text.contains(*cue)) {
            answers[question] = true;
        }
    }
    answers
}

/// An SDK wraps a plain return value in one field, which says nothing.
fn has_described_output(tool: Item<'_>) -> bool {
    tool.value["outputSchema"]["properties"].as_object().is_some_and(|fields| fields.len() > 1)
}

fn misplaced_description(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let tools: Vec<_> = evidence.catalog.tools().collect();
    let owners = fitting::rightful_owners(&tools);
    for (tool, owner) in tools.iter().zip(owners) {
        let spot = |owner: usize| {
            Spot::at(tool.pointer("/description"), "this fits another tool better").related(Some(tools[owner].name()))
        };
        tally.judge(owner.map(spot));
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
    let tools: Vec<_> = evidence
        .catalog
        .tools()
        .zip(evidence.tellings())
        .filter(|(_, telling)| telling.amount() >= 2)
        .map(|(tool, _)| tool)
        .collect();
    for (tool, twin) in tools.iter().zip(super::likeness::twins(&tools)) {
        let spot = || Spot::at(tool.pointer("/description"), "another tool's description says much the same");
        tally.judge(twin.map(|twin| spot().related(Some(tools[twin].name()))));
    }
}
