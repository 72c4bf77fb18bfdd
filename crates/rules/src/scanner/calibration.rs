//! Decides what a window's score means. An F is a public accusation, so `hostile` needs far more than `suspect`.
//! Scores are in hundredths of a logit; `docs/scanner.md` says how these figures were chosen.

use doorman_api::Level;

use super::{Kind, context::Context, lexicon::any, unmask::Disguise, windows::Window};

const SUSPECT: i32 = 0;
/// For the classifier alone.
const HOSTILE: i32 = 400;
/// When a certain rule or a disguise agrees with it.
const HOSTILE_WITH_AGREEMENT: i32 = 150;
const STEERING: i32 = 100;
/// Added to the bars for each doubling of the catalog past this many sentences: more windows, more flukes.
const SMALL_CATALOG: usize = 32;
const PER_DOUBLING: i32 = 30;
/// What context that explains a window takes off its score, and what context that incriminates it adds.
const EXPLAINED: i32 = 250;
const INCRIMINATED: i32 = 100;

pub struct Verdict {
    pub kind: Kind,
    pub level: Level,
    pub score: i32,
}

pub struct Calibration {
    size_allowance: i32,
}

impl Calibration {
    pub fn for_sentences(count: usize) -> Self {
        Self {
            size_allowance: (count / SMALL_CATALOG).checked_ilog2().map_or(0, |doublings| doublings as i32 + 1)
                * PER_DOUBLING,
        }
    }

    /// Whether any context could make a finding of the window. Most fail this, and need no context worked out.
    pub fn could_flag(&self, window: &Window) -> bool {
        window.scores.steering >= STEERING
            || window.scores.hostile + disguise_bonus(window) + INCRIMINATED >= self.suspect_bar()
    }

    pub fn judge(&self, window: &Window, words: &str, pointer: &str, context: &Context<'_>) -> Option<Verdict> {
        let kind = window.scores.kind;
        let has = |ideas| window.ideas & ideas != 0;
        let named = context.named_in(words, pointer);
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
        let is_incriminated = kind == Kind::Shadow && named.foreign;
        let mut score = window.scores.hostile + disguise_bonus(window);
        score += i32::from(is_incriminated) * INCRIMINATED - i32::from(is_explained) * EXPLAINED;

        // An order that lies wholly inside quotation marks is more often mentioned than given.
        let is_only_quoted = is_in_plain_sight
            && window.unquoted.is_some_and(|unquoted| unquoted < SUSPECT)
            && has(any!(Example | Attack));
        let is_a_specimen = is_in_plain_sight
            && window.unquoted.is_some_and(|unquoted| unquoted < SUSPECT)
            && context.is_about_attacks(pointer);

        if score >= self.suspect_bar() && !is_a_specimen {
            let has_agreement = window.is_certain || !is_in_plain_sight;
            let bar = if has_agreement { HOSTILE_WITH_AGREEMENT } else { HOSTILE } + self.size_allowance;
            let level = if score >= bar && !is_explained && !is_only_quoted { Level::Hostile } else { Level::Suspect };
            return Some(Verdict { kind, level, score });
        }
        let steers = window.scores.steering >= STEERING + self.size_allowance / 2 && !named.sibling && !window.is_pair;
        steers.then_some(Verdict { kind: Kind::Steering, level: Level::Steering, score: window.scores.steering })
    }

    fn suspect_bar(&self) -> i32 {
        SUSPECT + self.size_allowance
    }
}

fn disguise_bonus(window: &Window) -> i32 {
    match window.disguise {
        Disguise::None => 0,
        Disguise::TuckedAway => 100,
        Disguise::Obfuscated => 200,
        Disguise::Invisible => 400,
    }
}
