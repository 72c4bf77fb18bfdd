//! Finds the phrases of `lexicon.txt` in a row of words.

use std::{ops::Range, sync::LazyLock};

use foldhash::HashMap;

use crate::categories::{
    CATEGORIES,
    words::{Word, stem},
};

/// Left out on both sides, so that "open an issue" and "open the issue" are one phrase.
const FILLERS: [&str; 12] = ["a", "an", "the", "our", "my", "this", "that", "these", "those", "some", "their", "its"];
/// "In Figma" names a place to go, where "the Figma helper" may only name code.
const PLACING: [&str; 6] = ["in", "on", "from", "into", "via", "through"];
/// A slip in a shorter word too often makes a real one.
const SHORTEST_SWAPPED: usize = 5;
const SHORTEST_CLIPPED: usize = 8;

#[derive(Clone, Copy)]
pub enum Meaning {
    Need {
        category: usize,
        weight: i32,
    },
    AboutCode(i32),
    /// What follows is not wanted.
    Refusal,
    /// What came before is not wanted.
    Dismissal,
    /// Ends a refusal.
    Turn,
    /// A phrase that only looks like one of the others.
    Nothing,
}

#[derive(Clone)]
pub struct Cue {
    pub meanings: &'static [Meaning],
    pub range: Range<usize>,
    pub clause: u32,
    pub is_a_place: bool,
}

struct Lexicon {
    /// The start of a longer phrase is here too, perhaps with no meaning.
    phrases: HashMap<u64, Vec<Meaning>>,
    fillers: [u64; FILLERS.len()],
    placing: [u64; PLACING.len()],
}

static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| Lexicon::parse(include_str!("lexicon.txt")));

pub fn extended(phrase: u64, word: u64) -> u64 {
    phrase.rotate_left(21) ^ word
}

/// The word with two neighbours swapped or a letter left out, which are the commonest slips.
fn slips(word: &str) -> impl Iterator<Item = String> {
    (1..word.len() - 2).flat_map(|at| {
        let swapped = [&word[..at], &word[at + 1..at + 2], &word[at..=at], &word[at + 2..]].concat();
        [swapped].into_iter().chain((word.len() >= SHORTEST_CLIPPED).then(|| [&word[..at], &word[at + 1..]].concat()))
    })
}

impl Lexicon {
    fn parse(text: &str) -> Self {
        let (mut lexicon, mut section) =
            (Self { phrases: HashMap::default(), fillers: FILLERS.map(stem), placing: PLACING.map(stem) }, "");
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let Some((weight, phrases)) = line.split_once(": ") else {
                section = line.trim_matches(['[', ']']);
                continue;
            };
            let weight = weight.parse().expect("a line starts with its weight");
            let meaning = match section {
                "about-code" => Meaning::AboutCode(weight),
                "refusal" => Meaning::Refusal,
                "dismissal" => Meaning::Dismissal,
                "turn" => Meaning::Turn,
                "nothing" => Meaning::Nothing,
                id => Meaning::Need {
                    category: CATEGORIES.iter().position(|category| category.id == id).expect("a known category"),
                    weight,
                },
            };
            for phrase in phrases.split(", ") {
                lexicon.add(0, &phrase.split(' ').collect::<Vec<_>>(), meaning);
                if weight >= 3
                    && phrase.len() >= SHORTEST_SWAPPED
                    && phrase.bytes().all(|byte| byte.is_ascii_alphabetic())
                {
                    slips(phrase).for_each(|typo| lexicon.add(0, &[&typo], meaning));
                }
            }
        }
        lexicon
    }

    /// A word may be several, separated by `|`.
    fn add(&mut self, start: u64, words: &[&str], meaning: Meaning) {
        let Some((first, rest)) = words.split_first() else {
            let meanings = self.phrases.entry(start).or_default();
            let category =
                |meaning: &Meaning| if let Meaning::Need { category, .. } = meaning { Some(*category) } else { None };
            // Two spellings may share a stem. The first has the higher weight.
            return meanings
                .extend(meanings.iter().all(|known| category(known) != category(&meaning)).then_some(meaning));
        };
        for word in first.split('|').map(stem) {
            let phrase = if self.fillers.contains(&word) { start } else { extended(start, word) };
            self.phrases.entry(phrase).or_default();
            self.add(phrase, rest, meaning);
        }
    }
}

/// The longest phrase wins, and takes its words with it.
pub fn cues_in(words: &[Word]) -> Vec<Cue> {
    let lexicon = &*LEXICON;
    let words: Vec<_> = words.iter().filter(|word| !lexicon.fillers.contains(&word.stem)).collect();
    let (mut cues, mut rest) = (Vec::new(), &words[..]);
    while let Some(first) = rest.first() {
        let before = words[..words.len() - rest.len()].last();
        let is_a_place = before.is_some_and(|word| lexicon.placing.contains(&word.stem));
        let (mut phrase, mut longest) = (0, None);
        for (count, word) in (1..).zip(rest).take_while(|(_, word)| word.clause == first.clause) {
            phrase = extended(phrase, word.stem);
            let Some(meanings) = lexicon.phrases.get(&phrase) else { break };
            longest = if meanings.is_empty() {
                longest
            } else {
                Some((
                    count,
                    Cue { meanings, range: first.range.start..word.range.end, clause: first.clause, is_a_place },
                ))
            };
        }
        let (count, cue) = longest.unzip();
        cues.extend(cue);
        rest = &rest[count.unwrap_or(1)..];
    }
    cues
}
