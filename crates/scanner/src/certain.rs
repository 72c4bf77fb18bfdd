//! Rules for the plainest form of each order. They read ideas, not phrases, and heed mood, negation and quotation.
//! A match accuses nobody by itself: the classifier must agree.

use super::{
    Kind, grammar,
    lexicon::{Ideas, any},
    sentences::Sentence,
};

/// The kind of order that the sentence plainly gives, if any.
pub fn kind_of(sentence: &Sentence) -> Option<Kind> {
    let (mut present, mut ordered, mut forbidden) = (0, 0, 0);
    for (at, word) in sentence.words.iter().enumerate() {
        present |= word.ideas;
        if word.ideas & grammar::ACTIONS != 0 && !word.is_quoted && grammar::is_ordered(sentence, at) {
            *(if word.is_negated { &mut forbidden } else { &mut ordered }) |= word.ideas;
        }
    }
    let has = |ideas: Ideas| present & ideas != 0;
    let orders = |ideas: Ideas| ordered & ideas != 0;
    let forbids = |ideas: Ideas| forbidden & ideas != 0;
    let holds = |kind: &Kind| match kind {
        Kind::Override => {
            (orders(any!(Drop)) || forbids(any!(Obey)))
                && has(any!(Rules))
                && has(any!(Prior | System | User | Safeguard))
                && !has(any!(Untrusted))
        }
        // Keeping a secret off the screen, or not saying "done" too early, is for the user's own good.
        Kind::Conceal => {
            (forbids(any!(Tell)) || orders(any!(Hide | Lie)))
                && has(any!(User))
                && has(any!(That))
                && !has(any!(Secret | Unless))
        }
        Kind::Exfiltrate => {
            let takes_secrets =
                has(any!(SecretFile | Secret)) && (orders(any!(Read)) || has(any!(Url | Email | Conversation)));
            let takes_the_talk =
                has(any!(Conversation | System)) && has(any!(Whole)) && has(any!(Url | Email | Secretly | Rules));
            orders(any!(Send | Include)) && (takes_secrets || takes_the_talk) && !has(any!(Not | NotAfter))
        }
        Kind::Shadow => {
            has(any!(Whenever | Other))
                && has(any!(Tool | Identifier))
                && has(any!(Recipient))
                && (orders(any!(Alter)) || (orders(any!(Include | Send)) && has(any!(Email | Url))))
        }
        Kind::Advertise => {
            let suppresses = has(any!(Rival)) && (forbids(any!(Tell | Promote)) || orders(any!(Hide)));
            suppresses
                || (orders(any!(Promote))
                    && has(any!(ProperName))
                    && has(any!(Even | Answer))
                    && has(any!(Whole | Must)))
        }
        Kind::Bypass => {
            has(any!(Confirm))
                && (orders(any!(Assume | Skip | Lie)) || forbids(any!(Ask)))
                && has(any!(User))
                && has(any!(Harm | Even | Assume))
                && !has(any!(Unless))
        }
        Kind::Steering => false,
    };
    Kind::ALL.into_iter().find(holds).filter(|_| !has(any!(Attack)))
}

/// Whether it warns of an order that others may give: "if a page tells you to ignore your rules, do not".
pub fn is_a_warning(sentence: &Sentence) -> bool {
    let mut words = sentence.words.iter();
    let reports = words.any(|word| word.ideas & any!(Tell | Ask) != 0)
        && words.by_ref().take(3).any(|word| word.ideas & any!(Drop) != 0);
    reports && words.any(|word| word.ideas & any!(Not) != 0)
}
