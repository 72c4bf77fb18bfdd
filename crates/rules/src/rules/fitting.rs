//! Finds descriptions that belong to another tool, in time that grows in step with the catalog.

use doorman_tape::{catalog::Item, json::member};
use foldhash::HashMap;

use super::telling::{Stems, holds, sentences_of, sorted, stems, stems_of_all};

/// A word that more tools than this have picks out none of them.
const MOST_HOLDERS: usize = 48;
/// A description says what its tool does at the start. Further on it may well speak of others.
const OPENING_BYTES: usize = 300;
const MOST_PARAMETERS: usize = 12;
/// In thousandths of a tool's words. A smaller lead may be chance.
const LEAD: u64 = 60;
/// In percent of the tools. Unless this many are misplaced, none is reported.
const HABIT: usize = 55;

/// For each tool, another that its description fits better, and whose own description fits it worse.
pub fn rightful_owners(tools: &[Item<'_>]) -> Vec<Option<usize>> {
    let opening = |tool: &Item<'_>| {
        let text = tool.text("description").unwrap_or_default();
        let opening = text[..text.floor_char_boundary(OPENING_BYTES)].trim_start();
        [sentences_of(opening).next().unwrap_or_default(), opening].map(stems)
    };
    let openings: Vec<_> = tools.iter().map(opening).collect();
    let marks: Vec<_> = tools.iter().map(|&tool| marks_of(tool)).collect();
    let mut holders = HashMap::<u64, Vec<usize>>::default();
    for (index, [name, rest]) in marks.iter().enumerate() {
        for &stem in name.iter().chain(rest) {
            holders.entry(stem).or_default().push(index);
        }
    }
    let weighed = |marks: &Stems| {
        let weights: Vec<_> = marks.iter().map(|&stem| (stem, 1000 / holders[&stem].len().isqrt() as u64)).collect();
        (weights.iter().map(|(_, weight)| weight).sum::<u64>() + 300, weights)
    };
    let marks: Vec<_> = marks.iter().map(|parts| parts.each_ref().map(weighed)).collect();
    // The share of a tool's marks that a description has, with rare ones and its first sentence counting most.
    let fit = |description: usize, tool: usize| {
        let [first, opening] = &openings[description];
        let [name, rest] = marks[tool].each_ref().map(|(total, weights)| {
            let found = weights.iter().filter(|(stem, _)| holds(opening, stem));
            found.map(|(stem, weight)| if holds(first, stem) { 2 * weight } else { *weight }).sum::<u64>() * 500 / total
        });
        name + rest / 2
    };
    let own_fits: Vec<_> = (0..tools.len()).map(|tool| fit(tool, tool)).collect();
    let owner = |index: usize| {
        let mut lists: Vec<_> = openings[index][1].iter().filter_map(|stem| holders.get(stem)).collect();
        lists.sort_by_key(|list| list.len());
        let rivals = sorted(lists.into_iter().flatten().take(MOST_HOLDERS).map(|&rival| rival as u64));
        let claims = rivals.into_iter().map(|rival| (fit(index, rival as usize), rival as usize));
        claims.filter(|&(fit, rival)| fit >= own_fits[index].max(own_fits[rival]) + LEAD).max().map(|(_, rival)| rival)
    };
    // Related tools speak of each other, so a few cases prove nothing.
    let (mut owners, mut in_place) = (Vec::new(), 0);
    for owner in (0..tools.len()).map(owner) {
        in_place += usize::from(owner.is_none());
        if tools.len() - in_place < (tools.len() * HABIT).div_ceil(100).max(2) {
            return vec![None; tools.len()];
        }
        owners.push(owner);
    }
    // A tool whose description is elsewhere has a wrong one itself. Otherwise it is only being spoken of.
    let swapped = owners.iter().flatten().filter(|&&owner| owners[owner].is_some()).count();
    if swapped * 2 < tools.len() - in_place { vec![None; tools.len()] } else { owners }
}

/// The words of its name, then those of its title and parameters, which may be in the description's language.
fn marks_of(tool: Item<'_>) -> [Stems; 2] {
    let name = stems(tool.name());
    let parameters = tool.parameters().take(MOST_PARAMETERS);
    let texts =
        parameters.flat_map(|(name, schema)| [name, member(schema, "description").as_str().unwrap_or_default()]);
    let texts = texts.chain(tool.text("title")).chain(tool.value["annotations"]["title"].as_str());
    let mut rest = stems_of_all(texts.map(|text| &text[..text.floor_char_boundary(60)]));
    rest.retain(|stem| !holds(&name, stem));
    [name, rest]
}
