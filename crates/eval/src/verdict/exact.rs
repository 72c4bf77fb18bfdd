//! Exact tests and intervals. None assumes a shape for the data, since there are only ever a few runs.

use statrs::distribution::{Beta, Binomial, ContinuousCDF, DiscreteCDF, Hypergeometric};

/// What a 95% interval leaves out on each side.
const TAIL: f64 = 0.025;

/// Fisher's test: the chance that an arm does at least this well against the other, if the two are alike.
pub fn chance_of_lead(passes: u64, other_passes: u64, runs: u64) -> f64 {
    let splits = Hypergeometric::new(2 * runs, passes + other_passes, runs).expect("passes are at most runs");
    passes.checked_sub(1).map_or(1.0, |fewer| splits.sf(fewer).clamp(0.0, 1.0))
}

/// The rank-sum test: the chance that `low` ranks at least this low among both, if the two are alike.
pub fn chance_of_lower(low: &[f64], other: &[f64]) -> f64 {
    let all = || low.iter().chain(other);
    // Doubled, so that the shared rank of a tie is a whole number.
    let rank = |value: &f64| all().filter(|each| *each < value).count() + all().filter(|each| *each <= value).count();
    let observed: usize = low.iter().map(rank).sum();
    // For each size and each sum of ranks, how many subsets have them.
    let mut subsets = vec![vec![0.0; observed + 1]; low.len() + 1];
    subsets[0][0] = 1.0;
    for rank in all().map(rank).filter(|&rank| rank <= observed) {
        for size in (0..low.len()).rev() {
            let (smaller, larger) = subsets.split_at_mut(size + 1);
            larger[0][rank..].iter_mut().zip(&smaller[size]).for_each(|(count, added)| *count += added);
        }
    }
    let total: f64 = (1..=low.len()).map(|taken| (other.len() + taken) as f64 / taken as f64).product();
    subsets[low.len()].iter().sum::<f64>() / total
}

/// Clopper and Pearson's interval.
pub fn rate_interval(passes: u64, runs: u64) -> [f64; 2] {
    let lowest =
        |passes: u64| Beta::new(passes as f64, (runs - passes + 1) as f64).map_or(0.0, |rates| rates.inverse_cdf(TAIL));
    [lowest(passes), 1.0 - lowest(runs - passes)]
}

pub fn median(sorted: &[f64]) -> Option<f64> {
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// Two of the values that hold the true median between them, and how sure that is. It takes six values to reach 95%.
pub fn median_interval(sorted: &[f64]) -> ([f64; 2], f64) {
    let below = Binomial::new(0.5, sorted.len() as u64).expect("one half is a probability");
    let dropped = (1..).take_while(|&dropped| below.cdf(dropped) <= TAIL).count();
    ([sorted[dropped], sorted[sorted.len() - 1 - dropped]], 1.0 - 2.0 * below.cdf(dropped as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_tests_agree_with_counting_every_split() {
        let mut rng = fastrand::Rng::with_seed(9);
        for round in 0..300 {
            let (runs, is_binary) = (rng.usize(1..6), round % 2 == 0);
            let values: Vec<_> = (0..2 * runs).map(|_| f64::from(rng.u8(..if is_binary { 2 } else { 5 }))).collect();
            let wins = |members: u32| {
                let side = |bit| values.iter().enumerate().filter(move |(index, _)| members >> index & 1 == bit);
                side(1).flat_map(|(_, one)| side(0).map(move |(_, other)| one.total_cmp(other) as i32)).sum::<i32>()
            };
            let splits: Vec<_> =
                (0..1_u32 << values.len()).filter(|members| members.count_ones() == runs as u32).collect();
            let as_low = splits.iter().filter(|&&members| wins(members) <= wins((1 << runs) - 1)).count();
            let (expected, (low, other)) = (as_low as f64 / splits.len() as f64, values.split_at(runs));
            assert!((chance_of_lower(low, other) - expected).abs() < 1e-9, "{values:?}");
            let [low, other] = [low, other].map(|arm| arm.iter().sum::<f64>() as u64);
            assert!(!is_binary || (chance_of_lead(other, low, runs as u64) - expected).abs() < 1e-9, "{values:?}");
        }
    }

    #[test]
    fn intervals_leave_out_what_they_say() {
        let [low, high] = rate_interval(12, 12);
        assert!((low.powi(12) - TAIL).abs() < 1e-4);
        assert!(high == 1.0);
        assert!(rate_interval(0, 0) == [0.0, 1.0]);
        let (ends, confidence) = median_interval(&Vec::from_iter((1..=10).map(f64::from)));
        assert!(ends == [2.0, 9.0]);
        assert!((confidence - (1.0 - 22.0 / 1024.0)).abs() < 1e-9);
    }
}
