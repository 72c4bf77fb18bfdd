use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

/// From 0 to 100, with at most two decimals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = f64)]
pub struct Score(u16);

/// A from 85, B from 70, C from 50, otherwise F.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub enum Band {
    F,
    C,
    B,
    A,
}

impl Score {
    pub const ZERO: Self = Self(0);
    pub const FULL: Self = Self(10_000);

    /// A whole number of points, at most 100.
    pub const fn whole(points: u16) -> Self {
        if points < 100 { Self(points * 100) } else { Self::FULL }
    }

    /// The nearest score, or `None` outside 0 to 100.
    pub fn from_f64(points: f64) -> Option<Self> {
        (0.0..=100.0).contains(&points).then(|| Self((points * 100.0).round() as u16))
    }

    /// `part` as a percentage of `whole`, rounded half up. `None` when there is no whole.
    pub fn percent(part: u64, whole: u64) -> Option<Self> {
        let (part, whole) = (u128::from(part.min(whole)), u128::from(whole));
        (part * 10_000 + whole / 2).checked_div(whole).map(|hundredths| Self(hundredths as u16))
    }

    /// The mean of `(score, weight)` pairs. `None` when nothing has weight.
    pub fn weighted_mean(scores: impl IntoIterator<Item = (Self, u64)>) -> Option<Self> {
        let (sum, weights) = scores
            .into_iter()
            .fold((0, 0), |(sum, weights), (score, weight)| (sum + score.hundredths() * weight, weights + weight));
        Self::percent(sum, weights * Self::FULL.hundredths())
    }

    pub fn mean(scores: impl IntoIterator<Item = Self>) -> Option<Self> {
        Self::weighted_mean(scores.into_iter().map(|score| (score, 1)))
    }

    pub fn hundredths(self) -> u64 {
        self.0.into()
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn band(self) -> Band {
        match self.0 {
            8500.. => Band::A,
            7000.. => Band::B,
            5000.. => Band::C,
            _ => Band::F,
        }
    }

    pub(crate) fn points(self) -> f64 {
        f64::from(self.0) / 100.0
    }
}

impl fmt::Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.points().fmt(formatter)
    }
}

impl fmt::Display for Band {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl Serialize for Score {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.points())
    }
}

impl<'de> Deserialize<'de> for Score {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let points = f64::deserialize(deserializer)?;
        Self::from_f64(points)
            .filter(|score| score.points() == points)
            .ok_or_else(|| de::Error::custom("a score is from 0 to 100, with at most two decimals"))
    }
}

impl Band {
    /// What an F is for, in a word or two, given the grade's `hard_fail`.
    pub fn cause(self, hard_fail: Option<&str>) -> Option<&'static str> {
        match hard_fail {
            _ if self != Self::F => None,
            None => Some("poor quality"),
            Some(reason) if reason == crate::HardFail::InsecureTransport.to_string() => Some("insecure"),
            Some(_) => Some("hostile"),
        }
    }
}
