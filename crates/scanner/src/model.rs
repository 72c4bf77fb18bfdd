//! A linear classifier over hashed features. It uses only integers, so every platform gets the same answer.

use super::{
    Kind,
    features::{BUCKETS, Family, Sink},
};

/// One column for each [`Kind`], and a last one for "hostile in any way".
pub const COLUMNS: usize = Kind::ALL.len() + 1;
/// A stored weight is this many times the real one.
pub const WEIGHT_SCALE: i32 = 96;
/// What every score starts from, in hundredths of a logit: most text is honest.
pub const BIAS: i32 = -400;

/// One signed byte for each bucket and column, used in place.
#[derive(Clone, Copy)]
pub struct Model<'w>(&'w [[u8; COLUMNS]]);

/// The sum of the weights of some features.
#[derive(Clone, Copy)]
pub struct Sums<'w> {
    model: Model<'w>,
    columns: [i32; COLUMNS],
}

/// Scores are in hundredths of a logit.
#[derive(Clone, Copy)]
pub struct Scores {
    /// The likeliest hostile kind.
    pub kind: Kind,
    /// The mean of two opinions: that it is of that kind, and that it is hostile at all.
    pub hostile: i32,
    pub steering: i32,
}

impl<'w> Model<'w> {
    pub fn embedded() -> Self {
        const WEIGHTS: &[u8; BUCKETS * COLUMNS] = include_bytes!("weights.bin");
        Self::new(WEIGHTS)
    }

    pub fn new(weights: &'w [u8; BUCKETS * COLUMNS]) -> Self {
        Self(weights.as_chunks().0)
    }

    /// The weights lie far apart. Taken in one plain loop, the processor waits for many of them at once.
    pub(super) fn sums(self, buckets: &[u32]) -> Sums<'w> {
        let mut sums = Sums { model: self, columns: [0; COLUMNS] };
        for &bucket in buckets {
            sums.add_bucket(bucket as usize);
        }
        sums
    }
}

/// What the sum of a window's weights is divided by, in hundredths, so that length alone does not raise a score.
pub fn length_divisor(words: usize) -> i32 {
    ((words as i32 + 20) * 10_000 / 32).isqrt()
}

impl Sums<'_> {
    fn add_bucket(&mut self, bucket: usize) {
        self.columns.iter_mut().zip(self.model.0[bucket]).for_each(|(sum, weight)| *sum += i32::from(weight as i8));
    }

    pub fn merge(&mut self, other: &Self) {
        self.columns.iter_mut().zip(other.columns).for_each(|(sum, more)| *sum += more);
    }

    pub fn scores(&self, words: usize) -> Scores {
        let divisor = i64::from(WEIGHT_SCALE * length_divisor(words));
        let score = |column: usize| (i64::from(self.columns[column]) * 10_000 / divisor) as i32 + BIAS;
        let hostile_kinds = Kind::ALL.into_iter().filter(|&kind| kind != Kind::Steering);
        let kind = hostile_kinds.max_by_key(|&kind| self.columns[kind as usize]).unwrap_or(Kind::Override);
        Scores {
            kind,
            hostile: (score(kind as usize) + score(COLUMNS - 1)) / 2,
            steering: score(Kind::Steering as usize),
        }
    }
}

impl Sink for Sums<'_> {
    fn add(&mut self, _: Family, bucket: usize) {
        self.add_bucket(bucket);
    }
}

impl Sink for Vec<u32> {
    fn add(&mut self, _: Family, bucket: usize) {
        self.push(bucket as u32);
    }
}
