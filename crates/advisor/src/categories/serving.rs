//! Which needs a server really serves. What it says of itself is never enough: its tools must say so too.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::{CATEGORIES, lexicon::extended, words::stem};

const LONGEST_PHRASE: usize = 3;
/// A description says what the server is for in its first words, and mentions much else later.
const DESCRIPTION_BYTES: usize = 160;
const SHOWN_TOOLS: usize = 3;
/// This many telling tools are enough in a server of any size.
const ENOUGH_SIGNS: usize = 3;

/// Why a server is thought to serve one need.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Service {
    /// The most telling first. Empty only where no tool is known.
    pub tools: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Product,
    Job,
    Sign,
    Object,
    Unless,
}

/// A category, what a phrase means for it, and the phrase.
type Mention = (usize, Role, u64);

static PHRASES: LazyLock<HashMap<u64, Vec<Mention>>> = LazyLock::new(|| parse(include_str!("serving.txt")));

/// `tools` is `None` for a directory's listing that gives none.
pub fn served_by(name: &str, description: &str, tools: Option<&[String]>) -> [Option<Service>; 12] {
    let (in_name, in_description) =
        (mentions(name), mentions(&description[..description.floor_char_boundary(DESCRIPTION_BYTES)]));
    let in_tools: Vec<_> = tools.unwrap_or_default().iter().map(|tool| (tool, mentions(tool))).collect();
    std::array::from_fn(|category| {
        let has = |mentions: &[Mention], roles: &[Role]| {
            mentions.iter().any(|(of, role, _)| *of == category && roles.contains(role))
        };
        let (is_named, is_described) =
            (has(&in_name, &[Role::Product, Role::Job]), has(&in_description, &[Role::Product]));
        let has_other_sense = has(&in_name, &[Role::Unless])
            || (has(&in_description, &[Role::Unless]) && !has(&in_name, &[Role::Product]));
        if has_other_sense {
            return None;
        }
        let Some(tools) = tools else { return (is_named || is_described).then(Service::default) };
        let with = |role| in_tools.iter().filter(move |(_, found)| has(found, &[role])).map(|(tool, _)| *tool);
        let signs: Vec<_> = with(Role::Sign).collect();
        let mut telling = signs.clone();
        telling.extend(with(Role::Object).filter(|tool| !signs.contains(tool)));
        // A product's name on a tool says which product, and the object what is done with it.
        let of_a_product = with(Role::Product).filter(|tool| telling.contains(tool)).count();
        let is_a_theme = |count: usize, one_in: usize| count > 0 && count * one_in >= tools.len();
        let serves = (is_named && !telling.is_empty())
            || (is_described && is_a_theme(telling.len(), 3))
            || is_a_theme(signs.len().max(of_a_product), 3)
            || (signs.len().max(of_a_product) >= ENOUGH_SIGNS && is_a_theme(signs.len().max(of_a_product), 12));
        serves.then(|| Service { tools: telling.into_iter().take(SHOWN_TOOLS).cloned().collect() })
    })
}

/// Whether the two texts name the same product of this category.
pub fn share_a_product(category: usize, one: &str, other: &str) -> bool {
    let theirs = mentions(other);
    mentions(one).iter().any(|mention| mention.0 == category && mention.1 == Role::Product && theirs.contains(mention))
}

fn mentions(text: &str) -> Vec<Mention> {
    let whole: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    // `createIssue` is two words, and `GitHub` one.
    let split: Vec<_> = whole.iter().flat_map(|word| humps(word)).collect();
    let mut found = Vec::new();
    for words in if split.len() == whole.len() { vec![whole] } else { vec![whole, split] } {
        let stems: Vec<_> = words.into_iter().map(stem).collect();
        for start in 0..stems.len() {
            let phrases = stems[start..].iter().take(LONGEST_PHRASE).scan(0, |phrase, word| {
                *phrase = extended(*phrase, *word);
                Some(*phrase)
            });
            found.extend(phrases.filter_map(|phrase| PHRASES.get(&phrase)).flatten());
        }
    }
    found
}

fn humps(word: &str) -> impl Iterator<Item = &str> {
    let parts = word.as_bytes().chunk_by(|one, next| !(one.is_ascii_lowercase() && next.is_ascii_uppercase()));
    parts.filter_map(|part| str::from_utf8(part).ok())
}

fn parse(text: &str) -> HashMap<u64, Vec<Mention>> {
    let (mut phrases, mut category) = (HashMap::<_, Vec<_>>::default(), 0);
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let Some((role, list)) = line.split_once(": ") else {
            category = CATEGORIES
                .iter()
                .position(|known| known.id == line.trim_matches(['[', ']']))
                .expect("a known category");
            continue;
        };
        let role = match role {
            "product" => Role::Product,
            "job" => Role::Job,
            "sign" => Role::Sign,
            "object" => Role::Object,
            _ => Role::Unless,
        };
        for phrase in list.split(", ") {
            let mut spellings = vec![0];
            for choices in phrase.split(' ') {
                // The stem of a short word keeps its plural.
                let stems: Vec<_> =
                    choices.split('|').flat_map(|word| [stem(word), stem(&format!("{word}s"))]).collect();
                spellings =
                    spellings.iter().flat_map(|start| stems.iter().map(|word| extended(*start, *word))).collect();
            }
            for spelling in spellings {
                phrases.entry(spelling).or_default().push((category, role, spelling));
            }
        }
    }
    phrases
}

#[cfg(test)]
mod tests {
    use super::*;

    fn served(name: &str, description: &str, tools: &str) -> Vec<String> {
        let tools: Vec<_> = tools.split_whitespace().map(String::from).collect();
        let found = CATEGORIES.iter().zip(served_by(name, description, Some(&tools)));
        found.filter_map(|(category, service)| Some(format!("{} {}", category.id, service?.tools.join(" ")))).collect()
    }

    #[test]
    fn a_server_serves_what_its_tools_do_and_not_what_it_mentions() {
        assert_eq!(served("forge", "", "listPullRequests get_user"), ["code-host listPullRequests"]);
        assert_eq!(served("tiny-postgres", "", "query ping"), ["database query"]);
        for (name, description, tools) in [
            ("lunch", "Order meals. Deploy it on Kubernetes with Helm.", "list_restaurants place_order"),
            ("root-shell", "Runs commands. Pull requests are welcome on GitHub.", "run_command"),
            ("slack", "Posts to Slack.", ""),
            ("gene-db", "Looks up genes.", "find_gene find_protein"),
        ] {
            assert_eq!(served(name, description, tools), [""; 0], "{name}");
        }
    }
}
