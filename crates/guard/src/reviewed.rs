//! A hash for each item of a catalog that is the same on every machine, by which a team can share one review.

use std::collections::BTreeMap;

use doorman_safety::{secrets, text::shorten};
use doorman_tape::{
    catalog::{Catalog, SECOND_CONNECTION},
    fingerprint,
};
use serde_json::Value;

use crate::{Part, prose::GAP, volatile::Surroundings};

/// By a name such as `tool read_file`. An item that has several forms has a space between their hashes.
pub type Hashes = BTreeMap<String, String>;

const LONGEST_NAME: usize = 200;

pub fn hashes_of(catalog: &Catalog, surroundings: &Surroundings) -> Hashes {
    let mut all = BTreeMap::<String, Vec<String>>::new();
    for part in Part::of_a_catalog() {
        for root in [catalog.root(), &catalog.root()[SECOND_CONNECTION]] {
            for item in part.items_in(root) {
                let (name, hash) = name_and_hash(part, item, surroundings);
                all.entry(name).or_default().push(hash);
            }
        }
    }
    let joined = |(name, mut hashes): (String, Vec<String>)| {
        hashes.sort();
        hashes.dedup();
        (name, hashes.join(" "))
    };
    all.into_iter().map(joined).collect()
}

pub fn is_among(hashes: &Hashes, part: Part, item: &Value, surroundings: &Surroundings) -> bool {
    if hashes.is_empty() {
        return false;
    }
    let (name, hash) = name_and_hash(part, item, surroundings);
    hashes.get(&name).is_some_and(|known| known.split(' ').any(|known| known == hash))
}

fn name_and_hash(part: Part, item: &Value, surroundings: &Surroundings) -> (String, String) {
    let shape = surroundings.shape(part, item);
    let name = match part {
        Part::List(list) => format!("{} {}", list.noun(), part.name_of(&shape).replace(GAP, "%")),
        _ => part.name_of(&shape).into(),
    };
    (shorten(&secrets::mask(&name), LONGEST_NAME).into(), hex::encode(fingerprint::of_value(&shape)))
}
