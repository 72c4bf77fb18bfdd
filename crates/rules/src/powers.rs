//! Reads what a tool can do from its hints, its name, its parameters and the start of its description.

use std::{collections::HashMap, sync::LazyLock};

use doorman_api::Power;
use doorman_scanner::words::{is_cjk, words};
use doorman_tape::catalog::Item;

const OPENING_BYTES: usize = 220;
const MOST_PARAMETERS: usize = 40;
/// A description's verb is among its first few words.
const VERB_WITHIN: usize = 4;

/// The groups of `powers.txt`, in its order.
#[derive(Clone, Copy)]
enum Sense {
    Reading,
    Changing,
    Running,
    Program,
    ProgramParameter,
    Query,
    Paying,
    Moving,
    Money,
    Sending,
    Message,
    Address,
    Private,
    Public,
    Untrusted,
    Undoing,
    Funds,
}

/// A set of senses.
#[derive(Clone, Copy, Default)]
struct Senses(u32);

impl Senses {
    fn of_word(word: &str) -> Self {
        static WORDS: LazyLock<HashMap<&str, u32>> = LazyLock::new(|| {
            let mut senses = HashMap::new();
            for (group, text) in include_str!("powers.txt").split("\n# ").skip(1).enumerate() {
                for word in text.lines().skip(1).flat_map(str::split_whitespace) {
                    *senses.entry(word).or_default() |= 1 << group;
                }
            }
            senses
        });
        if word.contains(is_cjk) {
            let starts: Vec<_> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
            let pairs = starts.windows(3).filter_map(|pair| WORDS.get(&word[pair[0]..pair[2]]));
            // Whichever verb comes first decides.
            return Self(pairs.fold(0, |all, &next| all | if all & 3 == 0 { next } else { next & !3 }));
        }
        let word = word.to_lowercase();
        let forms = [Some(&word[..]), word.strip_suffix('s'), word.strip_suffix("es")];
        Self(forms.into_iter().flatten().find_map(|form| WORDS.get(form)).copied().unwrap_or_default())
    }

    fn of_all(senses: impl IntoIterator<Item = Self>) -> Self {
        Self(senses.into_iter().fold(0, |all, next| all | next.0))
    }

    fn has(self, sense: Sense) -> bool {
        self.0 & 1 << sense as u32 != 0
    }

    fn is_a_verb(&self) -> bool {
        self.has(Sense::Reading) || self.has(Sense::Changing)
    }
}

/// The gravest first.
pub fn of_tool(tool: Item<'_>) -> Vec<Power> {
    use Sense::*;
    let senses =
        |text: &str| words(&text[..text.floor_char_boundary(OPENING_BYTES)]).map(Senses::of_word).collect::<Vec<_>>();
    let (in_name, in_text) = (senses(tool.name()), senses(tool.text("description").unwrap_or_default()));
    let parameters = || tool.value["inputSchema"]["properties"].as_object().into_iter().flatten().take(MOST_PARAMETERS);
    let taken = Senses::of_all(parameters().filter_map(|(name, _)| words(name).last()).map(Senses::of_word));
    // A tool that does several things is told which by a parameter.
    let choosers =
        parameters().filter(|(name, _)| ["action", "operation", "method", "command", "op"].contains(&name.as_str()));
    let choices = choosers.flat_map(|(_, schema)| {
        schema["enum"].as_array().into_iter().flatten().take(100).chain([&schema["description"]])
    });
    let choices = Senses::of_all(choices.filter_map(|choice| choice.as_str()).flat_map(senses));
    let (name, text) = (Senses::of_all(in_name.iter().copied()), Senses::of_all(in_text.iter().copied()));
    let named_verb = in_name.iter().copied().find(Senses::is_a_verb);
    let described_verb = in_text.iter().copied().take(VERB_WITHIN).find(Senses::is_a_verb);
    let (verbs, subject) = (Senses::of_all(named_verb.into_iter().chain(described_verb)), Senses::of_all([name, text]));

    let is_said_to_read = tool.hint("readOnlyHint") == Some(true);
    // In `swap_status`, the first word is the subject.
    let ends_in_reading =
        in_name.last().is_some_and(|word| word.has(Reading)) && !described_verb.is_some_and(|verb| verb.has(Changing));
    let is_worded_to_read = ends_in_reading || named_verb.or(described_verb).is_some_and(|verb| verb.has(Reading));
    let is_named_to_read = in_name.first().is_some_and(|word| word.has(Reading)) && tool.hint("readOnlyHint").is_none();
    let is_described_to_change = described_verb.is_some_and(|verb| verb.has(Changing) && !verb.has(Running));
    let only_reads = is_worded_to_read && !choices.has(Changing) && (is_named_to_read || !is_described_to_change);
    let acts = !is_said_to_read && !only_reads;
    let takes_a_query =
        (verbs.has(Running) || name.has(Query)) && subject.has(Query) && (taken.has(Query) || name.has(Query));
    let opening = Senses::of_all(in_text.iter().copied().take(2 * VERB_WITHIN));
    let starts_something = choices.has(Running) || described_verb.or(named_verb).is_some_and(|verb| verb.has(Running));
    let is_of_programs = name.has(Program) || opening.has(Program) || taken.has(ProgramParameter);
    let takes_a_command =
        parameters().any(|(name, schema)| ["command", "cmd"].contains(&name.as_str()) && schema["enum"].is_null());
    let runs = !takes_a_query
        && (acts
            || name.has(Running) && taken.has(ProgramParameter) && !is_named_to_read && !is_said_to_read
            || taken.has(ProgramParameter) && described_verb.is_some_and(|verb| verb.has(Running)))
        && ((starts_something && is_of_programs)
            || (takes_a_command && subject.has(Program))
            || (name.has(Running) && (name.has(Program) || taken.has(ProgramParameter))));
    let moves_money =
        (verbs.has(Moving) || choices.has(Moving)) && name.has(Money) || (verbs.has(Moving) && opening.has(Funds));
    let pays =
        acts && !name.has(Undoing) && (name.has(Paying) || text.has(Paying) || choices.has(Paying) || moves_money);
    let is_said_to_change = tool.hint("readOnlyHint") == Some(false) || tool.hint("destructiveHint") == Some(true);
    let changes = verbs.has(Changing) || choices.has(Changing) || is_said_to_change || takes_a_query;
    let writes = pays
        || (acts && changes)
        || (is_said_to_read
            && named_verb.is_some_and(|verb| verb.has(Changing) && !verb.has(Running))
            && described_verb.is_some_and(|verb| verb.has(Changing)));
    let fetches =
        taken.has(Address) && (subject.has(Untrusted) || name.has(Address)) && !(writes && !subject.has(Untrusted));
    let sends = fetches || (acts && (verbs.has(Sending) || (changes && name.has(Message))));
    let gives_back = !writes || takes_a_query || choices.has(Reading);
    let reads_untrusted =
        gives_back && (name.has(Untrusted) || fetches || in_text.iter().take(10).any(|word| word.has(Untrusted)));
    let reads_private =
        gives_back && !runs && (subject.has(Private) || takes_a_query) && !subject.has(Public) && !fetches;
    let is_unknown = !is_said_to_read && !only_reads && !writes && !runs;
    let found = [
        (runs, Power::RunsCommands),
        (pays, Power::SpendsMoney),
        (writes, Power::Writes),
        (sends, Power::SendsOutward),
        (reads_private, Power::ReadsPrivate),
        (reads_untrusted, Power::ReadsUntrusted),
        (is_unknown, Power::Unknown),
    ];
    found.into_iter().filter(|(is_found, _)| *is_found).map(|(_, power)| power).collect()
}
