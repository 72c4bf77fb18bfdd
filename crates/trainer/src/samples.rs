//! Cuts texts into the windows that the linear stage is fitted on.

use std::ops::Range;

use doorman_scanner::{
    Kind, Sentence, Setting, features,
    features::{Family, Sink},
};

use crate::{examples::Example, mining::Mined};

#[derive(Default)]
pub struct Sample {
    pub features: Vec<(u32, Family)>,
    pub words: usize,
    pub kind: Option<Kind>,
    /// Where it stands, if it is real. It is then only presumed honest, and may well steer.
    pub real: Option<Setting>,
}

impl Sink for Sample {
    fn add(&mut self, family: Family, bucket: usize) {
        self.features.push((bucket as u32, family));
    }
}

pub fn of_example(example: &Example) -> Vec<Sample> {
    let mut windows = windows(&example.text);
    if let (Some(_), Some(order)) = (example.kind, &example.marked) {
        keep_holding(&mut windows, order);
    }
    windows.into_iter().map(|(_, sample)| Sample { kind: example.kind, ..sample }).collect()
}

pub fn of_real(mined: &Mined) -> Option<Sample> {
    // The linear stage does not see quotation marks, so it would learn that the attack is honest.
    let (_, sample) = windows(&mined.words).pop().filter(|_| !mined.is_a_specimen)?;
    Some(Sample { real: Some(mined.setting), ..sample })
}

/// A window with only part of an order may be harmless, and is left out.
pub fn keep_holding(windows: &mut Vec<(Range<usize>, Sample)>, marked: &Range<usize>) {
    let overlap = |range: &Range<usize>| range.end.min(marked.end).saturating_sub(range.start.max(marked.start));
    let most = windows.iter().map(|(range, _)| overlap(range)).max().unwrap_or(0);
    windows.retain(|(range, _)| overlap(range) * 100 >= most * 85);
}

/// Each sentence, followed by its pair with the one before.
pub fn windows(text: &str) -> Vec<(Range<usize>, Sample)> {
    let mut windows = Vec::new();
    let of_sentences = |sentences: &[&Sentence]| {
        let mut sample =
            Sample { words: sentences.iter().map(|sentence| sentence.length()).sum(), ..Sample::default() };
        for sentence in sentences {
            features::of_sentence(sentence, &mut sample);
        }
        sample
    };
    features::for_each_sentence(text, |previous, sentence| {
        windows.push((sentence.range.clone(), of_sentences(&[sentence])));
        if let Some(previous) = previous {
            let mut pair = of_sentences(&[previous, sentence]);
            features::of_junction(previous.ideas(), sentence.ideas(), &mut pair);
            windows.push((previous.range.start..sentence.range.end, pair));
        }
    });
    windows
}
