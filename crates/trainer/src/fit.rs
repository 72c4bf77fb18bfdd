//! Logistic regression by AdaGrad, with feature dropout. It is seeded, so the same data gives the same weights.

use doorman_rules::scanner::{
    Kind,
    features::{BUCKETS, Family},
    model::{BIAS, COLUMNS, WEIGHT_SCALE, length_divisor},
};
use fastrand::Rng;

use crate::samples::Sample;

const STEERING: usize = Kind::Steering as usize;
const ANY_HOSTILE: usize = COLUMNS - 1;

type Row = [f32; COLUMNS];

pub fn knob(name: &str, default: f32) -> f32 {
    std::env::var(name).ok().and_then(|v| v.parse().ok()).unwrap_or(default)
}

pub fn weights(samples: &[Sample]) -> Vec<u8> {
    let (epochs, rate, dropout, share) =
        (knob("EPOCHS", 8.0) as usize, knob("RATE", 0.1), knob("DROP", 0.3), knob("SHARE", 0.3));
    let rates = [
        knob("WORD", 1.0),
        knob("SPELL", 0.4),
        knob("NEIGH", 1.0),
        knob("CTX", 1.0),
        knob("IDEA", 1.0),
        knob("PAIR", 0.5),
        knob("TRIPLE", 0.15),
    ];
    let (eps, posw, realw) = (knob("EPS", 0.3), knob("POSW", 1.5), knob("REALW", 1.0));
    let mut weights = vec![Row::default(); BUCKETS];
    let mut squares = vec![[eps; COLUMNS]; BUCKETS];
    let mut rng = Rng::with_seed(1);
    let mut order: Vec<_> = samples.iter().collect();
    let mut kept: Vec<(u32, Family)> = Vec::new();
    for epoch in 0..epochs {
        rng.shuffle(&mut order);
        let rate = rate * (1.0 - epoch as f32 / epochs as f32 * 0.7);
        for sample in &order {
            kept.clear();
            kept.extend(sample.features.iter().filter(|_| rng.f32() >= dropout));
            let scale = 100.0 / length_divisor(sample.words) as f32 / (1.0 - dropout);
            let mut scores = [BIAS as f32 / 100.0; COLUMNS];
            for &(bucket, _) in &kept {
                scores.iter_mut().zip(weights[bucket as usize]).for_each(|(score, weight)| *score += weight * scale);
            }
            let importance = if sample.kind.is_some() {
                posw
            } else if sample.is_presumed {
                realw
            } else {
                1.0
            };
            let errors = errors(&scores, sample, share).map(|error| error * scale * importance);
            if errors.iter().all(|error| error.abs() < 1e-3) {
                continue;
            }
            for &(bucket, family) in &kept {
                let (row, squares) = (&mut weights[bucket as usize], &mut squares[bucket as usize]);
                for column in 0..COLUMNS {
                    squares[column] += errors[column] * errors[column];
                    row[column] -= rate * rates[family as usize] * errors[column] / squares[column].sqrt();
                }
            }
        }
    }
    weights.as_flattened().iter().map(|weight| (weight * WEIGHT_SCALE as f32).round() as i8 as u8).collect()
}

/// The gradient of the loss. The kinds compete with each other and with "honest", whose score is fixed at zero.
fn errors(scores: &Row, sample: &Sample, _share: f32) -> Row {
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
        None if sample.is_presumed => errors[STEERING] *= 0.3,
        None => {}
    }
    errors
}
