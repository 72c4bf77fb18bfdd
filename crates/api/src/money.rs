use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Millionths of a dollar, which are also the smallest units of USDC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money(pub u64);

impl Money {
    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// `None` unless it is from 0 to a million, with at most six decimals.
    pub fn from_dollars(amount: f64) -> Option<Self> {
        let rounded = Self((amount * 1e6).round() as u64);
        (amount <= 1e6 && rounded.dollars() == amount).then_some(rounded)
    }

    pub fn in_usdc(self) -> String {
        format!("{} USDC", self.dollars())
    }
}

impl FromStr for Money {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let amount = text.trim().trim_start_matches('$').parse().ok().and_then(Self::from_dollars);
        amount.ok_or("an amount is a number of dollars or USDC such as 0.01, with at most six decimals")
    }
}

impl fmt::Display for Money {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ten_thousandths = self.0.div_ceil(100);
        write!(formatter, "${}.{:04}", ten_thousandths / 10_000, ten_thousandths % 10_000)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_with_six_decimals_is_read_exactly() {
        let mut rng = fastrand::Rng::with_seed(402);
        for _ in 0..20_000 {
            let digits = rng.u32(1..=12);
            let units = rng.u64(..10u64.pow(digits));
            assert_eq!(format!("{}.{:06}", units / 1_000_000, units % 1_000_000).parse(), Ok(Money(units)));
        }
        for text in ["", "-0.01", "0.0000001", "NaN", "inf", "1e9", "0,01"] {
            assert!(text.parse::<Money>().is_err(), "{text}");
        }
    }
}
