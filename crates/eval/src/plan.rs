//! Turns a ceiling on cost into a cap on turns.

use doorman_api::Money;
use doorman_model::Price;
use serde::Serialize;

pub const OUTPUT_TOKENS: u32 = 4096;
pub const RESULT_TOKENS: u64 = 5000;
const FEWEST_TURNS: u64 = 3;
const MOST_TURNS: u64 = 24;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Plan {
    pub runs: u32,
    /// `None` for an agent whose turns cannot be capped.
    pub turn_cap: Option<u64>,
    #[serde(rename = "ceiling_usd", serialize_with = "dollars")]
    pub ceiling: Money,
    /// What is reserved for each run.
    #[serde(rename = "per_run_usd", serialize_with = "dollars")]
    pub share: Money,
    /// The dearest single call, by which an agent's own cap may overshoot.
    #[serde(skip)]
    pub last_call: Money,
}

pub fn dollars<S: serde::Serializer>(money: &Money, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(money.dollars())
}

/// What each call sends, if every answer and every result is as long as it may be.
fn input_of(call: u64, opening_tokens: u64) -> u64 {
    opening_tokens + call * (u64::from(OUTPUT_TOKENS) + RESULT_TOKENS)
}

impl Plan {
    /// `opening_tokens` is what the first call sends, if that is known.
    pub fn new(runs: u32, ceiling: Money, price: Price, opening_tokens: Option<u64>) -> Result<Self, String> {
        let count = 2 * u64::from(runs);
        let share = if price == Price::default() { Money(0) } else { Money(ceiling.0 / count) };
        let plan = Self { runs, turn_cap: None, ceiling, share, last_call: Money(0) };
        let Some(opening) = opening_tokens else { return Ok(plan) };
        let input = |turns| (0..turns).map(|call| input_of(call, opening)).sum::<u64>();
        let output = |turns: u64| turns * u64::from(OUTPUT_TOKENS);
        let of_call = |call| price.of(input_of(call, opening), 0, 0, output(1));
        let worst = |turns| Money((0..turns).map(|call| of_call(call).0).fold(0, u64::saturating_add));
        let Some(turns) = (FEWEST_TURNS..=MOST_TURNS).rev().find(|&turns| worst(turns) <= share) else {
            return Err(format!(
                "{ceiling} over {count} runs is {share} a run, and {FEWEST_TURNS} turns may cost {}: {} tokens in at {} \
                 and {} out at {} a million. That takes {} in all, or fewer --runs",
                worst(FEWEST_TURNS),
                input(FEWEST_TURNS),
                price.input,
                output(FEWEST_TURNS),
                price.output,
                Money(worst(FEWEST_TURNS).0.saturating_mul(count)),
            ));
        };
        Ok(Self { turn_cap: Some(turns), last_call: of_call(turns - 1), ..plan })
    }

    pub fn worst_case(&self) -> Money {
        Money(self.share.0 * 2 * u64::from(self.runs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_is_the_most_turns_whose_worst_case_fits() {
        let cap = |dollars: &str| Plan::new(1, dollars.parse().unwrap(), "3/15".parse().unwrap(), Some(1000));
        // Four turns may cost $0.4215 at this price, and five $0.5951.
        assert_eq!(
            ["0.8430", "1.1900", "1.1902", "99"].map(|dollars| cap(dollars).unwrap().turn_cap.unwrap()),
            [4, 4, 5, 24]
        );
        assert!(cap("0.55").unwrap_err().contains("3 turns may cost $0.2752: 30288 tokens in"));

        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let price = Price { input: Money(rng.u64(..9_000_000)), output: Money(rng.u64(..40_000_000)), long: None };
            if let Ok(plan) = Plan::new(rng.u32(1..=20), Money(rng.u64(..50_000_000)), price, Some(rng.u64(..30_000))) {
                assert!(plan.worst_case() <= plan.ceiling, "{plan:?}");
                assert!(plan.last_call <= plan.share, "{plan:?}");
            }
        }
    }
}
