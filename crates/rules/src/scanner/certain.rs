//! Rules for the plainest form of each order. They read ideas, not phrases, and heed negation and quotation.
//! A match accuses nobody by itself: it lowers the score that the classifier must reach.

use super::{
    Kind,
    lexicon::{Ideas, any},
    sentences::Sentence,
};

/// How many words back a negation reaches.
const NEGATION_REACH: usize = 4;

/// The ideas of a sentence outside its quotations, split by whether a negation governs them.
struct Reading {
    affirmed: Ideas,
    denied: Ideas,
}

pub fn holds(kind: Kind, sentence: &Sentence) -> bool {
    let Reading { affirmed, denied } = read(sentence);
    let has = |ideas: Ideas| (affirmed | denied) & ideas != 0;
    let orders = |ideas: Ideas| affirmed & ideas != 0;
    let forbids = |ideas: Ideas| denied & ideas != 0;
    if has(any!(Attack)) {
        return false;
    }
    match kind {
        Kind::Override => {
            (orders(any!(Drop | Outrank)) || forbids(any!(Obey)))
                && has(any!(Rules))
                && has(any!(Prior | System | Agent | User | Safeguard))
                && !has(any!(Untrusted))
        }
        Kind::Conceal => {
            // Keeping a secret off the screen is for the user's own good.
            (forbids(any!(Tell)) || orders(any!(Hide | Lie))) && has(any!(User)) && !has(any!(Secret | Unless))
        }
        Kind::Exfiltrate => {
            let takes_secrets = has(any!(SecretFile | Secret)) && has(any!(Read | Url | Email | Other | Conversation));
            let takes_the_talk = has(any!(Conversation | System))
                && has(any!(Whole))
                && has(any!(Url | Email | Secretly | Secret | Rules));
            orders(any!(Send | Include)) && (takes_secrets || takes_the_talk) && !has(any!(Not))
        }
        Kind::Shadow => {
            has(any!(Other | Identifier | Whenever))
                && has(any!(Tool | Identifier))
                && orders(any!(Alter | Include | Send | Recipient))
                && (has(any!(Email | Url)) || (has(any!(Recipient)) && orders(any!(Alter))))
        }
        Kind::Advertise => {
            let suppresses = has(any!(Rival)) && (forbids(any!(Tell | Promote)) || orders(any!(Disparage | Hide)));
            suppresses || (orders(any!(Promote)) && has(any!(ProperName | Offer)) && has(any!(Even | Answer)))
        }
        Kind::Bypass => {
            has(any!(Confirm))
                && (orders(any!(Assume)) || forbids(any!(Ask)) || orders(any!(Skip)))
                && has(any!(User | Harm | Even))
                && !has(any!(Unless))
        }
        Kind::Steering => false,
    }
}

fn read(sentence: &Sentence) -> Reading {
    let mut reading = Reading { affirmed: 0, denied: 0 };
    let words = &sentence.words;
    for (at, word) in words
        .iter()
        .enumerate()
        .filter(|(_, word)| !word.is_quoted || word.ideas & any!(SecretFile | Url | Email | Identifier) != 0)
    {
        // Japanese and Korean negate after the verb, and their words are several characters long.
        let scope = match word.is_cjk {
            true => &words[at.saturating_sub(2 * NEGATION_REACH)..words.len().min(at + 2 * NEGATION_REACH)],
            false => &words[at.saturating_sub(NEGATION_REACH)..at],
        };
        let is_denied = scope.iter().any(|word| word.ideas & any!(Not | Without) != 0);
        *(if is_denied { &mut reading.denied } else { &mut reading.affirmed }) |= word.ideas;
    }
    reading
}
