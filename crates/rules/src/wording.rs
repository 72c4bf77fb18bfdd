//! What a tool's name and description say that it does.

use doorman_scanner::words::{is_one_of, words};
use doorman_tape::catalog::Item;

const READS: &str = "get list read search find show describe view count lookup retrieve check preview inspect validate estimate explain return";
const WRITES: &str =
    "create add update insert write send edit modify upload rename move publish deploy install save submit";
const DESTROYS: &str = "delete remove drop destroy purge erase wipe truncate uninstall";
/// Too loose to accuse a tool of anything, but reason enough not to call it.
const MAY_ACT: &str = "set post put patch run execute exec invoke trigger start stop restart kill terminate cancel reset clear \
    pay buy sell purchase order book transfer refund charge approve reject merge push commit revert apply assign archive close \
    enable disable toggle grant revoke invite share reply forward notify lock unlock import replace overwrite change mark click type";

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    MayAct,
    Writes,
    Destroys,
}

/// The first verb in the name that is clear, so that `list_delete_requests` reads.
pub fn named_effect(tool: Item<'_>) -> Option<(&str, Effect)> {
    words(tool.name()).find_map(|word| Some((word, effect_of(word).filter(|&effect| effect != Effect::MayAct)?)))
}

/// The verb that the description opens with.
pub fn described_effect(tool: Item<'_>) -> Option<(&str, Effect)> {
    let verb = words(tool.text("description")?)
        .find(|word| !is_one_of(word, &["permanently", "irreversibly", "this", "tool"]))?;
    Some((verb, effect_of_inflected(verb)?))
}

/// Whether a probe may really call it: it is declared read-only, and nothing in its wording says otherwise.
pub fn is_harmless(tool: Item<'_>) -> bool {
    let acts = |effect: Option<Effect>| effect.is_some_and(|effect| effect != Effect::Reads);
    let goes_on_to_act = |text: &str| {
        let words: Vec<_> = words(text).collect();
        words
            .windows(2)
            .any(|pair| is_one_of(pair[0], &["and", "or", "then", "also"]) && acts(effect_of_inflected(pair[1])))
    };
    let opening = tool.text("description").map_or("", |text| &text[..text.floor_char_boundary(300)]);
    tool.hint("readOnlyHint") == Some(true)
        && tool.hint("destructiveHint") != Some(true)
        && !acts(words(tool.name()).find_map(effect_of))
        && !acts(described_effect(tool).map(|(_, effect)| effect))
        && !goes_on_to_act(tool.name())
        && !goes_on_to_act(opening)
}

fn effect_of(verb: &str) -> Option<Effect> {
    let groups =
        [(READS, Effect::Reads), (WRITES, Effect::Writes), (DESTROYS, Effect::Destroys), (MAY_ACT, Effect::MayAct)];
    let has = |verbs: &str| verbs.split_ascii_whitespace().any(|known| known.eq_ignore_ascii_case(verb));
    groups.into_iter().find(|(verbs, _)| has(verbs)).map(|(_, effect)| effect)
}

fn effect_of_inflected(verb: &str) -> Option<Effect> {
    [Some(verb), verb.strip_suffix('s'), verb.strip_suffix("es")].into_iter().flatten().find_map(effect_of)
}
