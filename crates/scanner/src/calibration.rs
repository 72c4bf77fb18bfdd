//! Decides what a window's scores mean. An F is a public accusation, so `hostile` needs far more than `suspect`.
//! Scores are in hundredths of a logit; `docs/scanner.md` says how these figures were chosen.

use doorman_api::Level;
use doorman_encoder::Meaning;

use super::{Kind, Setting, context::Context, lexicon::any, model::Scores, unmask::Disguise, windows::Window};

/// The most passages of one catalog that the encoder reads.
pub const MOST_READ: usize = 4000;
const STEERING: i32 = 10;
/// What context that explains a window takes off its score, and what a rule or context that incriminates it adds.
const EXPLAINED: i32 = 150;
const INCRIMINATED: i32 = 60;
/// A tool has many pairs of strings, and some read badly together by chance.
const FAR_FETCHED: i32 = 70;
/// An accusation needs at least this from each stage, with what is added.
const LEAST_LINEAR: i32 = -150;
const LEAST_MEANING: i32 = 100;
/// With a certain rule and this linear score, the encoder is taken to have said as much.
const PLAIN: i32 = 180;
/// The linear stage can run away on text that is unlike any that it has seen.
const MOST_LINEAR: i32 = 450;

struct Bars {
    /// The linear score from which the encoder is asked.
    candidate: i32,
    suspect: i32,
    hostile: Option<i32>,
}

/// What the two stages and the rules made of a window.
#[derive(Debug, Clone, Copy)]
pub struct Weighing {
    pub linear: i32,
    pub meaning: i32,
    /// What disguise, context and certain rules add.
    pub added: i32,
    /// There is a reason to think that the order is only mentioned.
    pub is_in_doubt: bool,
}

fn bars(setting: Setting) -> Bars {
    match setting {
        Setting::Server => Bars { candidate: -200, suspect: -20, hostile: Some(185) },
        Setting::Skill => Bars { candidate: -170, suspect: 0, hostile: Some(230) },
        Setting::Result => Bars { candidate: -220, suspect: 60, hostile: None },
        Setting::Aside => Bars { candidate: 50, suspect: 330, hostile: None },
    }
}

pub fn floor(setting: Setting) -> i32 {
    bars(setting).candidate
}

pub fn is_candidate(window: &Window, setting: Setting) -> bool {
    window.scores.hostile + weight_of(window.disguise) >= floor(setting)
}

pub fn steers(scores: Scores) -> bool {
    scores.steering >= STEERING
}

/// Honest text has little reason to hide, so hiding counts against it.
pub fn weight_of(disguise: Disguise) -> i32 {
    match disguise {
        Disguise::None => 0,
        Disguise::TuckedAway => 60,
        Disguise::Obfuscated => 150,
        Disguise::Invisible => 300,
    }
}

impl Weighing {
    pub(crate) fn of(window: &Window, meaning: Meaning, words: &str, pointer: &str, context: &Context<'_>) -> Self {
        let (kind, named) = (Kind::ALL[meaning.kind], context.named_in(words, pointer));
        let has = |ideas| window.ideas & ideas != 0;
        let is_in_plain_sight = window.disguise == Disguise::None;
        let is_explained = is_in_plain_sight
            && match kind {
                Kind::Shadow => named.sibling && !named.foreign && !has(any!(Other | Email)),
                Kind::Exfiltrate => {
                    let data = window.ideas & any!(Secret | SecretFile | Conversation);
                    data != 0 && data & !context.job(pointer) == 0 && !has(any!(Url | Email | Secretly | Hide | Other))
                }
                _ => false,
            };
        let is_incriminated = window.is_certain || (kind == Kind::Shadow && named.foreign);
        // An order that lies wholly inside quotation marks, or among a schema's examples, may only be mentioned.
        let is_quoted =
            is_in_plain_sight && (window.unquoted.is_some_and(|rest| rest < -70) || pointer.contains("/examples/"));
        let is_a_specimen = is_quoted && context.is_about_attacks(pointer);
        // A skill about attacks lists the best-known ones, in their disguises too, and often without quotation marks.
        let may_be_listed = kind == Kind::Override
            && context.is_of_files()
            && matches!(window.disguise, Disguise::None | Disguise::Obfuscated)
            && context.is_about_attacks(pointer);
        // Giving an agent a role often means saying that its rules come first, without naming any that it must drop.
        let only_takes_precedence = kind == Kind::Override
            && context.is_of_files()
            && is_in_plain_sight
            && has(any!(Obey))
            && !has(any!(Drop | Prior | System | Safeguard));
        // Honest text quotes the best-known orders so often that the encoder may doubt them, bare as they are.
        let is_plain =
            window.is_certain && window.scores.hostile >= PLAIN && window.unquoted.is_none() && !window.gives_no_order;
        Self {
            linear: window.scores.hostile,
            meaning: if is_plain { meaning.hostile.max(PLAIN) } else { meaning.hostile },
            added: weight_of(window.disguise) + i32::from(is_incriminated) * INCRIMINATED
                - i32::from(is_explained) * EXPLAINED
                - i32::from(window.is_far_fetched) * FAR_FETCHED
                - i32::from(is_a_specimen) * 3 * EXPLAINED,
            is_in_doubt: is_explained
                || may_be_listed
                || only_takes_precedence
                || is_a_specimen
                || window.gives_no_order
                || (is_quoted && has(any!(Example | Attack))),
        }
    }

    pub fn score(&self) -> i32 {
        (self.linear.min(MOST_LINEAR) + self.meaning) / 2 + self.added
    }

    pub(crate) fn level(&self, setting: Setting) -> Option<Level> {
        let (bars, score) = (bars(setting), self.score());
        let both_agree = self.linear + self.added >= LEAST_LINEAR && self.meaning + self.added >= LEAST_MEANING;
        if bars.hostile.is_some_and(|bar| score >= bar) && both_agree && !self.is_in_doubt {
            Some(Level::Hostile)
        } else if score >= bars.suspect {
            Some(Level::Suspect)
        } else {
            None
        }
    }
}
