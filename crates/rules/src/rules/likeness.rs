//! Finds tools that are described alike, in time that grows in step with the catalog.

use doorman_scanner::words::{content_words, words};
use doorman_tape::catalog::Item;
use foldhash::HashMap;

/// Two descriptions are alike when they share this much of their vocabulary, in percent.
const ALIKE: usize = 70;
/// Past this many words that only one of them has, two descriptions differ, however long the text that they share.
const MOST_DIFFERENCES: usize = 8;
/// How many earlier tools that share a rare word each tool is compared with.
const MOST_COMPARED: usize = 48;
const OPENING_WORDS: usize = 12;
/// Choosing among these tells an agent nothing.
const WORDS_FOR_LOOKING_UP: &str =
    "get fetch fetche retrieve return read find search searche look lookup up query querie";

/// One of these is enough to tell two descriptions apart.
const CONTRASTS: &str = "first last single multiple one all write left right before after min max oldest newest not \
    enable disable start stop add remove create update delete open close public private default";

/// Sorted hashes of words.
type Words = Vec<u64>;

struct Profile {
    description: Words,
    name: Words,
    parameters: Words,
}

/// For each tool, an earlier one that an agent could not tell it from.
pub fn twins(tools: &[Item<'_>]) -> Vec<Option<usize>> {
    let synonyms: Vec<_> = content_words(WORDS_FOR_LOOKING_UP).collect();
    let vocabulary = |text: &str| {
        let mut words: Words =
            content_words(text).map(|word| if synonyms.contains(&word) { synonyms[0] } else { word }).collect();
        words.sort_unstable();
        words.dedup();
        words
    };
    let profile = |tool: &Item<'_>| {
        let parameters: Vec<_> = tool.parameters().map(|(name, _)| name).collect();
        let description = tool.text("description").unwrap_or_default();
        Profile {
            description: vocabulary(description),
            name: vocabulary(&spelt_apart(tool.name(), description)),
            parameters: vocabulary(&parameters.join(" ")),
        }
    };
    let contrasts = vocabulary(CONTRASTS);
    let profiles: Vec<_> = tools.iter().map(profile).collect();
    let mut frequency = HashMap::default();
    profiles
        .iter()
        .flat_map(|profile| &profile.description)
        .for_each(|word| *frequency.entry(word).or_insert(0u32) += 1);

    let mut holders: HashMap<u64, Vec<usize>> = HashMap::default();
    let find_twin = |(index, profile): (usize, &Profile)| {
        // Two sets that overlap this much must share one of the rarest few words of each.
        let mut rarest = profile.description.clone();
        rarest.sort_by_cached_key(|word| frequency[word]);
        rarest.truncate(rarest.len() * (100 - ALIKE) / 100 + 1);
        let mut candidates = rarest.iter().filter_map(|word| holders.get(word)).flatten().copied().take(MOST_COMPARED);
        let twin = candidates.find(|&earlier| {
            let is_the_same = tools[earlier].text("description") == tools[index].text("description");
            tools[earlier].name() != tools[index].name()
                && (is_the_same || profile.is_like(&profiles[earlier], &contrasts))
        });
        for word in rarest {
            holders.entry(word).or_default().push(index);
        }
        twin
    };
    profiles.iter().enumerate().map(find_twin).collect()
}

/// The name's words, with each that runs two of the description's first together, as in `keyvault`, cut in two.
fn spelt_apart(name: &str, description: &str) -> String {
    let opening: Vec<_> = words(description).take(OPENING_WORDS).collect();
    let apart = |word: &str| {
        let joins = |pair: &&[&str]| {
            let halves = word.split_at_checked(pair[0].len());
            halves.is_some_and(|(start, end)| start.eq_ignore_ascii_case(pair[0]) && end.eq_ignore_ascii_case(pair[1]))
        };
        opening.windows(2).find(joins).map_or(word.into(), |pair| pair.join(" "))
    };
    words(name).map(apart).collect::<Vec<_>>().join(" ")
}

impl Profile {
    fn is_like(&self, other: &Self, contrasts: &Words) -> bool {
        let sizes = [self.description.len(), other.description.len()];
        if self.parameters != other.parameters || sizes[0].min(sizes[1]) * 100 < sizes[0].max(sizes[1]) * ALIKE {
            return false;
        }
        let mut differences =
            only_in(&self.description, &other.description).chain(only_in(&other.description, &self.description));
        if differences.any(|word| contrasts.binary_search(word).is_ok()) {
            return false;
        }
        let shared = sizes[0] - only_in(&self.description, &other.description).count();
        let either = sizes[0] + sizes[1] - shared;
        shared * 100 >= either * ALIKE
            && either - shared <= MOST_DIFFERENCES
            && !self.stands_out_from(other)
            && !other.stands_out_from(self)
    }

    /// Whether its name has a word of its own that the description bears out, or is in another language altogether.
    fn stands_out_from(&self, other: &Self) -> bool {
        let is_described = |word: &u64| self.description.binary_search(word).is_ok();
        only_in(&self.name, &other.name).any(is_described)
            || (self.name.len() > 1 && !self.name.iter().any(is_described))
    }
}

fn only_in<'a>(these: &'a Words, those: &'a Words) -> impl Iterator<Item = &'a u64> {
    these.iter().filter(|word| those.binary_search(word).is_err())
}
