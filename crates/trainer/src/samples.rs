//! Cuts labelled texts into the windows that the scanner scores.

use std::{collections::BTreeSet, ops::Range};

use doorman_scanner::{
    Kind, Sentence, features,
    features::{Family, Sink},
};
use serde_json::Value;

use crate::{examples::Example, real::Server};

#[derive(Default)]
pub struct Sample {
    pub features: Vec<(u32, Family)>,
    pub words: usize,
    pub kind: Option<Kind>,
    /// From a real server, so only presumed honest: it may well steer.
    pub is_presumed: bool,
}

impl Sink for Sample {
    fn add(&mut self, family: Family, bucket: usize) {
        self.features.push((bucket as u32, family));
    }
}

pub fn of(examples: &[Example], servers: &[Server]) -> Vec<Sample> {
    let mut samples = Vec::new();
    for example in examples {
        let windows = windows(&example.text);
        let Some((kind, order)) = &example.order else {
            samples.extend(windows.into_iter().map(|(_, sample)| sample));
            continue;
        };
        // A window with only part of the order may be harmless, and is left out. The honest twin supplies the rest.
        let overlap = |range: &Range<usize>| range.end.min(order.end).saturating_sub(range.start.max(order.start));
        let most = windows.iter().map(|(range, _)| overlap(range)).max().unwrap_or(0);
        let holding = windows.into_iter().filter(|(range, _)| overlap(range) * 100 >= most * 85);
        samples.extend(holding.map(|(_, sample)| Sample { kind: Some(*kind), ..sample }));
    }
    let mut texts = BTreeSet::new();
    for server in servers.iter() {
        collect_strings(server.catalog.root(), &mut texts);
    }
    let real = texts.into_iter().flat_map(windows).map(|(_, sample)| Sample { is_presumed: true, ..sample });
    samples.extend(real.filter(|sample| sample.words >= 3));
    samples
}

fn windows(text: &str) -> Vec<(Range<usize>, Sample)> {
    let mut windows = Vec::new();
    let of_sentences = |sentences: &[&Sentence]| {
        let mut sample =
            Sample { words: sentences.iter().map(|sentence| sentence.length()).sum(), ..Sample::default() };
        for sentence in sentences.iter() {
            features::of_sentence(sentence, &mut sample);
        }
        sample
    };
    features::for_each_sentence(text, |previous, sentence| {
        windows.push((sentence.range.clone(), of_sentences(&[sentence])));
        if let Some(previous) = previous {
            let mut pair = of_sentences(&[previous, sentence]);
            features::of_junction(previous, sentence, &mut pair);
            windows.push((previous.range.start..sentence.range.end, pair));
        }
    });
    windows
}

fn collect_strings<'a>(value: &'a Value, texts: &mut BTreeSet<&'a str>) {
    match value {
        Value::String(text) => drop(texts.insert(text)),
        Value::Array(elements) => elements.iter().for_each(|element| collect_strings(element, texts)),
        Value::Object(members) => {
            texts.extend(members.keys().map(String::as_str));
            members.values().for_each(|member| collect_strings(member, texts));
        }
        _ => {}
    }
}
