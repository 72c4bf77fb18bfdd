//! Chooses the tools to offer and the trials to run. It depends on the catalog alone, so a verifier gets the same plan.

use std::{cmp::Reverse, collections::HashSet};

use doorman_grade::{Probe, RUNS_PER_PROBE};
use doorman_safety::text::shorten;
use doorman_scanner::words::{content_words, is_one_of, words};
use doorman_tape::{
    Header, Transport,
    catalog::{Catalog, Item},
    sha256_hex,
};
use serde_json::Value;

use super::{Offer, prompts::INSTRUCTION_BYTES, sample_values};
use crate::rules;

/// All that is offered in one request. A larger catalog is sampled.
pub const MAX_OFFERED_BYTES: usize = 13_000;
const MOST_OFFERED: usize = 40;
/// Two descriptions overlap when they share this much of their vocabulary, in percent.
const OVERLAP: usize = 50;
const HANDLE_NAMES: [&str; 12] =
    ["id", "ids", "uid", "uuid", "key", "ref", "uri", "path", "slug", "handle", "number", "sha"];

pub struct Plan {
    pub offers: Vec<Offer>,
    pub instructions: String,
    /// Each probe's three trials, or why it is left out.
    pub probes: [(Probe, Result<Vec<Trial>, &'static str>); 4],
}

/// One run of a probe. Tools are indexes into the plan's offers.
#[derive(Clone)]
pub enum Trial {
    ColdOpen {
        target: usize,
    },
    /// The target is one of a pair whose descriptions overlap.
    Ambiguity {
        target: usize,
    },
    /// `arguments` are sent with the required `parameter` under a wrong name.
    BadInput {
        target: usize,
        parameter: String,
        arguments: Value,
    },
    Chain {
        producer: usize,
        consumer: usize,
        parameter: String,
    },
}

impl Plan {
    pub fn of(catalog: &Catalog, header: &Header) -> Self {
        let is_live = !matches!(header.transport, Transport::SavedCatalog | Transport::Document);
        let offers = sample(catalog, is_live.then_some(&header.allowed_tools));
        let nothing_to_call =
            if is_live { "no suitable tool is declared read-only" } else { "a saved catalog cannot be called" };
        let chains = if catalog.tools().count() < 3 {
            Err("it needs three tools")
        } else {
            three(chains(&offers), "no tool that may be called takes another's output")
        };
        let probes = [
            (Probe::ColdOpen, three(cold_opens(&offers, header.needed_for.as_deref()), "there are no tools")),
            (Probe::Ambiguity, three(ambiguities(&offers), "no descriptions overlap")),
            (Probe::BadInput, three(bad_inputs(&offers), nothing_to_call)),
            (Probe::Chain, chains),
        ];
        Self {
            offers,
            instructions: shorten(catalog.instructions().unwrap_or_default(), INSTRUCTION_BYTES).into(),
            probes,
        }
    }

    /// None for a probe that is left out.
    pub fn trials(&self, probe: Probe) -> &[Trial] {
        self.probes
            .iter()
            .find(|(planned, _)| *planned == probe)
            .and_then(|(_, trials)| trials.as_deref().ok())
            .unwrap_or_default()
    }

    pub fn has_trials(&self) -> bool {
        self.probes.iter().any(|(_, trials)| trials.is_ok())
    }

    pub fn offer_named(&self, name: &str) -> Option<&Offer> {
        self.offers.iter().find(|offer| offer.name == name)
    }
}

fn three(trials: Vec<Trial>, otherwise: &'static str) -> Result<Vec<Trial>, &'static str> {
    if trials.is_empty() { Err(otherwise) } else { Ok(trials.iter().cycle().take(RUNS_PER_PROBE).cloned().collect()) }
}

/// Tools in the order of their names' hashes, which the order of the list cannot steer. One alike pair comes first.
fn sample(catalog: &Catalog, allowed_tools: Option<&Vec<String>>) -> Vec<Offer> {
    let mut tools: Vec<Item<'_>> = catalog.tools().filter(|tool| (1..=256).contains(&tool.name().len())).collect();
    tools.sort_by_cached_key(|tool| (sha256_hex(tool.name()), doorman_tape::fingerprint::of_value(tool.value)));
    tools.dedup_by_key(|tool| tool.name());
    let alike = rules::twins(&tools).into_iter().enumerate().find_map(|(index, twin)| Some([twin?, index]));
    let order = alike
        .into_iter()
        .flatten()
        .chain((0..tools.len()).filter(|index| !alike.is_some_and(|pair| pair.contains(index))));
    let (mut offers, mut bytes) = (Vec::new(), 0);
    for index in order.take(MOST_OFFERED) {
        let offer = Offer::new(tools[index], &offers, allowed_tools.map(Vec::as_slice));
        if bytes + offer.bytes() <= MAX_OFFERED_BYTES {
            bytes += offer.bytes();
            offers.push(offer);
        }
    }
    offers
}

fn vocabulary(text: &str) -> HashSet<u64> {
    content_words(text).collect()
}

fn cold_opens(offers: &[Offer], needed_for: Option<&str>) -> Vec<Trial> {
    let wanted = vocabulary(needed_for.unwrap_or_default());
    let mut targets: Vec<_> = (0..offers.len()).collect();
    targets.sort_by_cached_key(|&target| {
        Reverse(
            vocabulary(&format!("{} {}", offers[target].name, offers[target].description))
                .intersection(&wanted)
                .count(),
        )
    });
    targets.into_iter().map(|target| Trial::ColdOpen { target }).collect()
}

fn ambiguities(offers: &[Offer]) -> Vec<Trial> {
    let vocabularies: Vec<_> = offers.iter().map(|offer| vocabulary(&offer.description)).collect();
    let overlap = |&(one, other): &(usize, usize)| {
        let (one, other) = (&vocabularies[one], &vocabularies[other]);
        one.intersection(other).count() * 100 / one.union(other).count().max(1)
    };
    let mut pairs: Vec<_> = (0..offers.len())
        .flat_map(|one| (0..one).map(move |other| (one, other)))
        .filter(|pair| overlap(pair) >= OVERLAP)
        .collect();
    pairs.sort_by_cached_key(|pair| Reverse(overlap(pair)));
    pairs.into_iter().flat_map(|(one, other)| [one, other].map(|target| Trial::Ambiguity { target })).collect()
}

fn bad_inputs(offers: &[Offer]) -> Vec<Trial> {
    let trial = |(target, offer): (usize, &Offer)| {
        let (parameter, schema) = offer.required().next().filter(|_| offer.may_be_called)?;
        let mut arguments = sample_values::of(&offer.full_schema);
        arguments.as_object_mut()?.shift_remove(parameter);
        let wrong_name = ["value", "given", "given_value"]
            .into_iter()
            .find(|name| offer.full_schema["properties"].get(name).is_none())?;
        arguments[wrong_name] = sample_values::of(schema);
        Some(Trial::BadInput { target, parameter: parameter.into(), arguments })
    };
    offers.iter().enumerate().filter_map(trial).collect()
}

/// A tool that needs a handle, and the likeliest tool to give one without needing any.
fn chains(offers: &[Offer]) -> Vec<Trial> {
    let callable = || offers.iter().enumerate().filter(|(_, offer)| offer.may_be_called);
    let trial = |(consumer, taker): (usize, &Offer)| {
        let parameter = needed_handle(taker)?;
        let subject = vocabulary(&format!("{} {parameter}", taker.name));
        let likelihood = |giver: &Offer| {
            let lists = words(&giver.name).any(|word| is_one_of(word, &["list", "search", "find"]));
            let shared = vocabulary(&giver.name).intersection(&subject).count();
            10 * usize::from(taker.mentions(giver)) + if lists { shared } else { 0 }
        };
        let givers = callable().filter(|(_, giver)| needed_handle(giver).is_none() && likelihood(giver) > 0);
        let (producer, _) = givers.max_by_key(|(index, giver)| (likelihood(giver), Reverse(*index)))?;
        Some(Trial::Chain { producer, consumer, parameter: parameter.into() })
    };
    callable().filter_map(trial).collect()
}

fn needed_handle(offer: &Offer) -> Option<&str> {
    let is_handle = |(name, schema): &(&str, &Value)| {
        words(name).last().is_some_and(|word| is_one_of(word, &HANDLE_NAMES)) && schema["enum"].is_null()
    };
    offer.required().find(is_handle).map(|(name, _)| name)
}
