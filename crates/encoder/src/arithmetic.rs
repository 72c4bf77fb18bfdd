//! Floating-point functions that give the same bits everywhere, unlike the platform's own.
//! They are inlined so that they are compiled for the widest vectors of the machine at hand.

/// Sums run in this many lanes on every machine, so that their order does not depend on its vectors.
const LANES: usize = 16;
/// Adding this to a small float leaves the nearest integer in its low bits.
const ROUNDER: f32 = 12_582_912.0;

#[inline(always)]
fn fold_lanes(values: &[f32], combine: impl Fn(f32, f32) -> f32, term: impl Fn(f32) -> f32) -> f32 {
    let (mut lanes, (chunks, rest)) = ([0.0; LANES], values.as_chunks::<LANES>());
    for chunk in chunks {
        for (lane, &value) in lanes.iter_mut().zip(chunk) {
            *lane = combine(*lane, term(value));
        }
    }
    lanes.into_iter().chain(rest.iter().map(|&value| term(value))).fold(0.0, &combine)
}

#[inline(always)]
fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    fold_lanes(values, |sum, value| sum + value, term)
}

#[inline(always)]
fn larger(one: f32, other: f32) -> f32 {
    if one > other { one } else { other }
}

#[inline(always)]
pub fn exp(power: f32) -> f32 {
    let in_twos = -larger(-larger(power, -80.0), -80.0) * std::f32::consts::LOG2_E;
    let shifted = in_twos + ROUNDER;
    let rest = (in_twos - (shifted - ROUNDER)) * std::f32::consts::LN_2;
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// The usual approximation by `tanh`.
#[inline(always)]
pub fn gelu(value: f32) -> f32 {
    value / (1.0 + exp(-1.595_769 * (value + 0.044_715 * value * value * value)))
}

#[inline(always)]
pub fn softmax(values: &mut [f32]) {
    let most = values.iter().copied().fold(f32::MIN, larger);
    for value in values.iter_mut() {
        *value = exp(*value - most);
    }
    let share = 1.0 / sum_of(values, |value| value);
    for value in values {
        *value *= share;
    }
}

#[inline(always)]
pub fn normalise(row: &mut [f32], scale: &[f32], shift: &[f32]) {
    let mean = sum_of(row, |value| value) / row.len() as f32;
    let variance = sum_of(row, |value| (value - mean) * (value - mean)) / row.len() as f32;
    let factor = 1.0 / (variance + 1e-12).sqrt();
    for ((value, scale), shift) in row.iter_mut().zip(scale).zip(shift) {
        *value = (*value - mean) * factor * scale + shift;
    }
}

/// Writes the row as bytes around 128, and returns what one step of them is worth.
#[inline(always)]
pub fn quantise(row: &[f32], bytes: &mut [u8]) -> f32 {
    let step = larger(fold_lanes(row, larger, f32::abs), 1e-6) / 127.0;
    let factor = 1.0 / step;
    for (byte, value) in bytes.iter_mut().zip(row) {
        *byte = (value * factor + (ROUNDER + 128.0)).to_bits() as u8;
    }
    step
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_close_to_the_real_one() {
        for power in (-7000..7000).map(|hundredths| hundredths as f32 / 100.0) {
            assert!((exp(power) / power.exp() - 1.0).abs() < 1e-4, "{power}");
        }
    }

    #[test]
    fn quantising_loses_at_most_half_a_step() {
        let row: Vec<_> = (0..100).map(|number| (number * number % 37) as f32 * 0.3 - 7.0).collect();
        let mut bytes = [0; 100];
        let step = quantise(&row, &mut bytes);
        for (byte, value) in bytes.into_iter().zip(row) {
            assert!(((f32::from(byte) - 128.0) * step - value).abs() <= step * 0.501, "{value}");
        }
    }
}
