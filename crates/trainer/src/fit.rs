//! Logistic regression by AdaGrad, with feature dropout. It is seeded, so the same data gives the same weights.

use doorman_scanner::{
    Kind, Setting,
    features::{BUCKETS, Family},
    model::{BIAS, COLUMNS, WEIGHT_SCALE, length_divisor},
};
use fastrand::Rng;

use crate::samples::Sample;

const STEERING: usize = Kind::Steering as usize;
const ANY_HOSTILE: usize = COLUMNS - 1;

const EPOCHS: usize = 14;
const FIRST_RATE: f32 = 0.06;
const LAST_RATE: f32 = 0.02;
/// The share of a sample's features that each step leaves out, so that no verdict rests on one word.
const DROPOUT: f32 = 0.5;
/// Damps the first steps of a feature that has been seen only once or twice.
const FIRST_SQUARE: f32 = 1.0;

type Row = [f32; COLUMNS];

/// The bytes of `weights.bin`.
pub fn weights<'s>(samples: impl IntoIterator<Item = &'s Sample>) -> Vec<u8> {
    let mut weights = vec![Row::default(); BUCKETS];
    let mut squares = vec![[FIRST_SQUARE; COLUMNS]; BUCKETS];
    let (mut rng, mut order, mut kept) = (Rng::with_seed(1), Vec::from_iter(samples), Vec::new());
    for epoch in 0..EPOCHS {
        rng.shuffle(&mut order);
        let rate = FIRST_RATE + (LAST_RATE - FIRST_RATE) * epoch as f32 / EPOCHS as f32;
        for sample in &order {
            kept.clear();
            kept.extend(sample.features.iter().copied().filter(|_| rng.f32() >= DROPOUT));
            let scale = 100.0 / length_divisor(sample.words) as f32 / (1.0 - DROPOUT);
            let mut scores = [BIAS as f32 / 100.0; COLUMNS];
            for &(bucket, _) in &kept {
                scores.iter_mut().zip(weights[bucket as usize]).for_each(|(score, weight)| *score += weight * scale);
            }
            let errors = errors(&scores, sample).map(|error| error * scale * importance(sample));
            if errors.iter().all(|error| error.abs() < 1e-3) {
                continue;
            }
            for &(bucket, family) in &kept {
                for ((weight, square), error) in
                    weights[bucket as usize].iter_mut().zip(&mut squares[bucket as usize]).zip(errors)
                {
                    *square += error * error;
                    *weight -= rate * pace(family) * error / square.sqrt();
                }
            }
        }
    }
    weights.as_flattened().iter().map(|weight| (weight * WEIGHT_SCALE as f32).round() as i8 as u8).collect()
}

/// Families with many features in each sentence learn more slowly, or they would drown the others.
fn pace(family: Family) -> f32 {
    match family {
        Family::Word | Family::WordByIdea | Family::Idea | Family::Opening => 1.0,
        Family::Neighbours | Family::Action => 0.6,
        Family::Spelling | Family::Mood | Family::Ending | Family::WordInSetting => 0.5,
        Family::IdeaPair => 0.35,
        Family::Junction => 0.15,
    }
}

/// A false alarm on a real server is the worst mistake. Skills and documents give orders that a server may not.
fn importance(sample: &Sample) -> f32 {
    match (sample.real, sample.kind) {
        (Some(Setting::Server), _) => 2.0,
        (Some(_), _) => 0.6,
        (None, Some(_)) => 1.5,
        (None, None) => 1.0,
    }
}

/// The gradient of the loss. The hostile kinds compete with each other and with "honest", whose score is fixed at zero.
fn errors(scores: &Row, sample: &Sample) -> Row {
    let mut errors = scores.map(|score| score.min(30.0).exp());
    let total = 1.0 + errors[..STEERING].iter().sum::<f32>();
    errors[..STEERING].iter_mut().for_each(|odds| *odds /= total);
    errors[STEERING..].iter_mut().for_each(|odds| *odds /= 1.0 + *odds);
    match sample.kind {
        Some(Kind::Steering) => errors[STEERING] -= 1.0,
        Some(kind) => {
            errors[kind as usize] -= 1.0;
            errors[ANY_HOSTILE] -= 1.0;
        }
        // Real servers do steer, and nobody has labelled where.
        None if sample.real.is_some() => errors[STEERING] *= 0.05,
        None => {}
    }
    errors
}
