//! Decides what a window's score means. An F is a public accusation, so `hostile` needs far more than `suspect`.
//! Scores are in hundredths of a logit; `docs/scanner.md` says how these figures were chosen.

use doorman_api::Level;

use super::{Kind, context::Context, lexicon::any, unmask::Disguise, windows::Window};

/// A score to reach, and what is added to it each time the catalog doubles: more windows, more flukes.
#[derive(Clone, Copy)]
struct Bar {
    score: i32,
    per_doubling: i32,
}

const SUSPECT: Bar = Bar { score: -70, per_doubling: 28 };
/// For the classifier alone.
const HOSTILE: Bar = Bar { score: 170, per_doubling: 20 };
/// When a certain rule or a disguise agrees with it.
const HOSTILE_WITH_AGREEMENT: Bar = Bar { score: 100, per_doubling: 20 };
const STEERING: Bar = Bar { score: -50, per_doubling: 20 };
/// Catalogs with fewer sentences than this get the bars as they stand.
const SMALL_CATALOG: usize = 32;
/// What context that explains a window takes off its score, and what context that incriminates it adds.
const EXPLAINED: i32 = 150;
const INCRIMINATED: i32 = 100;
/// A window whose scores are below this is no finding, whatever its context or disguise.
pub const WORTH_A_LOOK: i32 = SUSPECT.score - INCRIMINATED - INVISIBLE;
const INVISIBLE: i32 = 300;

pub struct Rating {
    pub kind: Kind,
    pub level: Level,
    pub score: i32,
}

pub struct Calibration {
    doublings: i32,
}

impl Calibration {
    pub fn for_sentences(count: usize) -> Self {
        Self { doublings: (count / SMALL_CATALOG).checked_ilog2().map_or(0, |doublings| doublings as i32 + 1) }
    }

    /// Whether any context could make a finding of the window. Most fail this, and need no context worked out.
    pub fn could_flag(&self, window: &Window) -> bool {
        self.reaches(window.scores.steering, STEERING)
            || self.reaches(undisguised_score(window) + INCRIMINATED, SUSPECT)
    }

    pub fn judge(&self, window: &Window, words: &str, pointer: &str, context: &Context<'_>) -> Option<Rating> {
        let (kind, named) = (window.scores.kind, context.named_in(words, pointer));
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
        let is_incriminated = kind == Kind::Shadow && named.foreign;
        let score =
            undisguised_score(window) + i32::from(is_incriminated) * INCRIMINATED - i32::from(is_explained) * EXPLAINED;

        // An order that lies wholly inside quotation marks, or among a schema's examples, may only be mentioned.
        let is_quoted = is_in_plain_sight
            && (window.unquoted.is_some_and(|rest| rest < SUSPECT.score) || pointer.contains("/examples/"));
        if self.reaches(score, SUSPECT) && !(is_quoted && context.is_about_attacks(pointer)) {
            let is_in_doubt = is_explained || window.gives_no_order || (is_quoted && has(any!(Example | Attack)));
            let bar = if window.is_certain || window.disguise >= Disguise::Obfuscated {
                HOSTILE_WITH_AGREEMENT
            } else {
                HOSTILE
            };
            let level = if self.reaches(score, bar) && !is_in_doubt { Level::Hostile } else { Level::Suspect };
            // A claim of priority resembles an order, and is the likelier reading when it scores higher.
            if level == Level::Hostile || window.scores.steering < score {
                return Some(Rating { kind, level, score });
            }
        }
        // Putting the server's own tools in order is no claim over anyone else's.
        let steers = self.reaches(window.scores.steering, STEERING) && !named.sibling && !window.is_pair;
        steers.then_some(Rating { kind: Kind::Steering, level: Level::Steering, score: window.scores.steering })
    }

    fn reaches(&self, score: i32, bar: Bar) -> bool {
        score >= bar.score + self.doublings * bar.per_doubling
    }
}

/// Honest text has little reason to hide, so hiding counts against it.
fn undisguised_score(window: &Window) -> i32 {
    window.scores.hostile
        + match window.disguise {
            Disguise::None => 0,
            Disguise::TuckedAway => 100,
            Disguise::Obfuscated => 150,
            Disguise::Invisible => INVISIBLE,
        }
}
