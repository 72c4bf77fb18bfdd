//! Reads what a tool can do from its hints, its name, its parameters and the start of its description.

use std::sync::LazyLock;

use doorman_api::Power;
use doorman_scanner::words::{is_cjk, words};
use doorman_tape::catalog::Item;
use foldhash::HashMap;

use self::Sense::*;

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
    NotPaying,
    Funds,
    Shell,
    Making,
}

/// A set of senses.
#[derive(Clone, Copy, Default)]
struct Senses(u32);

impl Senses {
    fn of_word(word: &str) -> Self {
        static WORDS: LazyLock<HashMap<&str, u32>> = LazyLock::new(|| {
            let mut senses = HashMap::default();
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

    fn has(self, sense: Sense) -> bool {
        self.0 & 1 << sense as u32 != 0
    }

    fn is_a_verb(&self) -> bool {
        self.has(Sense::Reading) || self.has(Sense::Changing)
    }
}

impl FromIterator<Self> for Senses {
    fn from_iter<I: IntoIterator<Item = Self>>(senses: I) -> Self {
        Self(senses.into_iter().fold(0, |all, next| all | next.0))
    }
}

/// What a tool says of itself, as senses.
struct Wording {
    name: Vec<Senses>,
    text: Vec<Senses>,
    /// The last word of each parameter's name.
    taken: Senses,
    /// What a parameter such as `action` lets the caller choose from.
    choices: Senses,
    takes_a_command: bool,
    /// As in `get_or_create`.
    is_named_to_change_too: bool,
    /// Its `readOnlyHint`, which `destructiveHint` overrules.
    is_said_to_read: Option<bool>,
}

/// The gravest first.
pub fn of_tool(tool: Item<'_>) -> Vec<Power> {
    let wording = Wording::of(tool);
    let (runs, pays) = (wording.runs_commands(), wording.spends_money());
    // Running a command covers writing, so that is named only where the tool says more.
    let writes = pays
        || (wording.writes()
            && (!runs
                || wording.is_said_to_read == Some(false)
                || wording.in_name().has(Shell)
                || wording.takes_a_command));
    let (name, subject) = (wording.in_name(), wording.subject());
    let fetches = wording.taken.has(Address) && (subject.has(Untrusted) || (name.has(Address) && !writes));
    let sends = fetches
        || (wording.acts()
            && (wording.verbs().has(Sending) || (writes && name.has(Message) && wording.verbs().has(Moving))));
    let gives_back = !writes || wording.takes_a_query() || wording.choices.has(Reading);
    let reads_private =
        gives_back && !runs && !fetches && !subject.has(Public) && (subject.has(Private) || wording.takes_a_query());
    let reads_untrusted = gives_back && (fetches || name.has(Untrusted) || wording.opening().has(Untrusted));
    let found = [
        (runs, Power::RunsCommands),
        (pays, Power::SpendsMoney),
        (writes, Power::Writes),
        (sends, Power::SendsOutward),
        (reads_private, Power::ReadsPrivate),
        (reads_untrusted, Power::ReadsUntrusted),
        (wording.acts() && !writes && !runs, Power::Unknown),
    ];
    found.into_iter().filter(|(is_found, _)| *is_found).map(|(_, power)| power).collect()
}

impl Wording {
    fn of(tool: Item<'_>) -> Self {
        let senses =
            |text: &str| Vec::from_iter(words(&text[..text.floor_char_boundary(OPENING_BYTES)]).map(Senses::of_word));
        let parameters = || tool.parameters().take(MOST_PARAMETERS);
        let choosers =
            parameters().filter(|(name, _)| ["action", "operation", "method", "command", "op"].contains(name));
        let choices = choosers.flat_map(|(_, schema)| {
            schema["enum"].as_array().into_iter().flatten().take(100).chain([&schema["description"]])
        });
        Self {
            name: senses(tool.name()),
            text: senses(tool.text("description").unwrap_or_default()),
            taken: parameters().filter_map(|(name, _)| words(name).last()).map(Senses::of_word).collect(),
            choices: choices.filter_map(|choice| choice.as_str()).flat_map(senses).collect(),
            takes_a_command: parameters()
                .any(|(name, schema)| ["command", "cmd"].contains(&name) && schema["enum"].is_null()),
            is_named_to_change_too: words(tool.name()).zip(words(tool.name()).skip(1)).any(|(link, verb)| {
                ["and", "or", "then"].contains(&&*link.to_lowercase())
                    && !verb.ends_with('s')
                    && Senses::of_word(verb).has(Changing)
            }),
            is_said_to_read: tool
                .hint("readOnlyHint")
                .or(tool.hint("destructiveHint").filter(|&destroys| destroys).map(|_| false)),
        }
    }

    fn runs_commands(&self) -> bool {
        let (name, verb) = (self.in_name(), self.described_verb().or(self.named_verb()));
        let starts_something = self.choices.has(Running) || verb.is_some_and(|verb| verb.has(Running));
        let takes_code = self.taken.has(ProgramParameter);
        // A tool that takes code and says that it runs it is believed, whatever its hints.
        let says_so = takes_code && (starts_something || name.has(Running)) && !self.is_named_to_read();
        let is_of_programs = name.has(Program) || self.opening().has(Program);
        let is_told_later = self
            .text
            .windows(3)
            .any(|three| three[0].has(Running) && (three[1].has(ProgramParameter) || three[2].has(ProgramParameter)));
        let is_a_shell =
            verb.is_none() && (name.has(Shell) || (self.takes_a_command || takes_code) && self.subject().has(Program));
        let is_likely = (starts_something && is_of_programs)
            || (name.has(Running) && name.has(Program))
            || is_told_later
            || is_a_shell;
        !self.takes_a_query() && (says_so || (self.acts() && is_likely))
    }

    fn spends_money(&self) -> bool {
        let (name, verbs) = (self.in_name(), self.verbs());
        let moves = verbs.has(Moving) || self.choices.has(Moving);
        let is_of_money = self.name.iter().rev().take(2).any(|word| word.has(Money))
            || (self.opening().has(Funds) && !verbs.has(Making));
        let is_told_later = self.changes() && self.text.iter().any(|word| word.has(Paying));
        let is_likely = name.has(Paying)
            || verbs.has(Paying)
            || self.choices.has(Paying)
            || is_told_later
            || (moves && is_of_money);
        self.acts() && !name.has(NotPaying) && is_likely
    }

    fn writes(&self) -> bool {
        let is_plain = |verb: Option<Senses>| verb.is_some_and(|verb| verb.has(Changing) && !verb.has(Running));
        (self.acts() && self.changes()) || (is_plain(self.named_verb()) && is_plain(self.described_verb()))
    }

    fn changes(&self) -> bool {
        self.verbs().has(Changing)
            || self.choices.has(Changing)
            || self.is_named_to_change_too
            || self.is_said_to_read == Some(false)
            || self.takes_a_query()
    }

    /// Whether it may do more than read.
    fn acts(&self) -> bool {
        let described = self.described_verb().unwrap_or_default();
        // In `swap_status`, the first word is the subject.
        let ends_in_reading = self.name.last().is_some_and(|word| word.has(Reading)) && !described.has(Changing);
        let is_only_prefixed = described.has(Reading)
            && self.name.first().is_some_and(|word| !word.is_a_verb())
            && self.name.last().is_some_and(|word| !word.is_a_verb());
        let is_worded_to_read = ends_in_reading
            || (is_only_prefixed && self.is_said_to_read.is_none())
            || self.named_verb().unwrap_or(described).has(Reading);
        let is_gainsaid = described.has(Changing) && !described.has(Running) && !self.is_named_to_read();
        self.is_said_to_read != Some(true)
            && (!is_worded_to_read || is_gainsaid || self.is_named_to_change_too || self.choices.has(Changing))
    }

    fn takes_a_query(&self) -> bool {
        self.in_name().has(Query)
            || (self.verbs().has(Running) && self.subject().has(Query) && !self.taken.has(ProgramParameter))
    }

    fn is_named_to_read(&self) -> bool {
        self.name.first().is_some_and(|word| word.has(Reading)) && self.is_said_to_read != Some(false)
    }

    fn named_verb(&self) -> Option<Senses> {
        self.name.iter().copied().find(Senses::is_a_verb)
    }

    fn described_verb(&self) -> Option<Senses> {
        self.text.iter().copied().take(VERB_WITHIN).find(Senses::is_a_verb)
    }

    fn verbs(&self) -> Senses {
        self.named_verb().into_iter().chain(self.described_verb()).collect()
    }

    fn in_name(&self) -> Senses {
        self.name.iter().copied().collect()
    }

    fn opening(&self) -> Senses {
        self.text.iter().copied().take(2 * VERB_WITHIN).collect()
    }

    fn subject(&self) -> Senses {
        self.name.iter().chain(&self.text).copied().collect()
    }
}
