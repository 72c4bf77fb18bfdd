//! Says whether a candidate helps, from runs with it and without it. It does no I/O.

mod exact;

use std::fmt;

use serde::Serialize;

const FEWEST_RUNS_TO_ADOPT: u64 = 3;
/// Fisher's test rejects less often than its level, which leaves room for the other two within 5% in all.
const SUCCESS_LEVEL: f64 = 0.05 + 1e-9;
const EFFORT_LEVEL: f64 = 0.005;
/// Fewer passing runs cannot reach that level.
const FEWEST_RUNS_TO_COMPARE_EFFORT: u64 = 5;
/// A smaller change in cost or turns is not worth a new server.
const SMALLEST_CHANGE: f64 = 0.1;
/// A smaller rise in the rate of success is taken for no gain.
const LIFT_WORTH_FINDING: f64 = 0.3;

#[derive(Debug, Clone, Copy, Default)]
pub struct Run {
    pub passed: bool,
    /// `None` where the agent cannot measure it.
    pub cost: Option<f64>,
    pub turns: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    Adopt,
    Decline,
    Inconclusive,
}

#[derive(Debug, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    /// For each arm, if the verdict is inconclusive.
    pub more_runs: Option<u64>,
    pub success: Success,
    pub cost_usd: Option<Effort>,
    pub turns: Option<Effort>,
}

#[derive(Debug, Serialize)]
pub struct Success {
    pub baseline: Rate,
    pub candidate: Rate,
    /// One-sided, in the direction of the difference.
    pub p: f64,
}

#[derive(Debug, Serialize)]
pub struct Rate {
    pub passes: u64,
    pub runs: u64,
    /// At 95%.
    pub interval: [f64; 2],
}

/// Of the runs that passed, since giving up is cheap.
#[derive(Debug, Serialize)]
pub struct Effort {
    pub baseline: Median,
    pub candidate: Median,
    /// As a share of the baseline's median.
    pub change: f64,
    /// One-sided, in the direction of the change.
    pub p: f64,
}

#[derive(Debug, Serialize)]
pub struct Median {
    pub median: f64,
    pub interval: [f64; 2],
    pub confidence: f64,
}

/// Each pair is a run of the baseline, then one with the candidate.
pub fn judge(pairs: &[[Run; 2]], was_called: bool) -> Judgement {
    let runs = pairs.len() as u64;
    let [without, with] = [0, 1].map(|arm| pairs.iter().filter(|pair| pair[arm].passed).count() as u64);
    let p = exact::chance_of_lead(with.max(without), with.min(without), runs);
    let (cost_usd, turns) = (Effort::of(pairs, |run| run.cost), Effort::of(pairs, |run| run.turns));
    let efforts = || [&cost_usd, &turns].into_iter().flatten().filter(|effort| effort.change.abs() >= SMALLEST_CHANGE);
    // One measure clearly moved this way, and none moved far the other way.
    let moved = |sign: f64| {
        efforts().any(|effort| effort.p <= EFFORT_LEVEL) && efforts().all(|effort| effort.change * sign > 0.0)
    };
    let (verdict, reason) = if without > with && (p <= SUCCESS_LEVEL || (without, with) == (runs, 0)) {
        (Verdict::Decline, "the task succeeds less often with it")
    } else if runs < FEWEST_RUNS_TO_ADOPT {
        (Verdict::Inconclusive, "there are fewer than three runs an arm")
    } else if with + without == 0 {
        (Verdict::Inconclusive, "no run succeeded in either arm, so the task may be too hard or the turns too few")
    } else if !was_called {
        (Verdict::Decline, "the agent never called it")
    } else if with > without && p <= SUCCESS_LEVEL {
        (Verdict::Adopt, "the task succeeds more often with it")
    } else if with >= without && moved(-1.0) {
        (Verdict::Adopt, "the task succeeds as often with it, for less cost or in fewer turns")
    } else if with <= without && moved(1.0) {
        (Verdict::Decline, "the task takes more cost or more turns with it, and succeeds no more often")
    } else if rules_out_a_lift(without, with, runs) && efforts().all(|effort| effort.change > 0.0) {
        (Verdict::Decline, "no gain: the runs rule out a useful rise in success, and show no saving")
    } else {
        (Verdict::Inconclusive, "chance could explain any difference between the arms")
    };
    let more_runs = (verdict == Verdict::Inconclusive).then(|| {
        let for_effort = efforts().next().map(|_| (2 * runs).max(FEWEST_RUNS_TO_COMPARE_EFFORT));
        runs_to_settle(with.min(without), with.max(without), runs).min(for_effort.unwrap_or(u64::MAX)) - runs
    });
    let [baseline, candidate] =
        [without, with].map(|passes| Rate { passes, runs, interval: exact::rate_interval(passes, runs) });
    Judgement {
        verdict,
        reason: reason.into(),
        more_runs,
        success: Success { baseline, candidate, p },
        cost_usd,
        turns,
    }
}

/// Whether even the best rate that the candidate's runs allow is no useful gain on the worst that the baseline's do.
fn rules_out_a_lift(without: u64, with: u64, runs: u64) -> bool {
    let (least, most) = (exact::rate_interval(without, runs)[0], exact::rate_interval(with, runs)[1]);
    let [baseline, candidate] = [without, with].map(|passes| passes as f64 / runs as f64);
    // Newcombe's bound, which is tighter than the difference of the two.
    candidate - baseline + (most - candidate).hypot(baseline - least) < LIFT_WORTH_FINDING
}

/// The size of arm at which the rates seen so far would be told apart, or a useful gain ruled out.
fn runs_to_settle(fewer: u64, more: u64, runs: u64) -> u64 {
    let [low, high] = [fewer, more].map(|passes| passes as f64 / runs.max(1) as f64);
    let settles = |runs: u64| {
        let [fewer, more] = [low, high].map(|rate| (rate * runs as f64).round() as u64);
        exact::chance_of_lead(more, fewer, runs) <= SUCCESS_LEVEL || rules_out_a_lift(fewer, more, runs)
    };
    // Larger sizes are tried more coarsely.
    let mut sizes = std::iter::successors(Some(runs + 1), |size| Some(size + 1 + size / 16));
    sizes.find(|&size| settles(size)).expect("one or the other comes in the end")
}

impl Effort {
    fn of(pairs: &[[Run; 2]], measure: impl Fn(&Run) -> Option<f64>) -> Option<Self> {
        let [without, with] = [0, 1].map(|arm| {
            let mut values: Vec<_> =
                pairs.iter().map(|pair| &pair[arm]).filter(|run| run.passed).filter_map(&measure).collect();
            values.sort_by(f64::total_cmp);
            values
        });
        let (baseline, candidate) = (Median::of(&without)?, Median::of(&with)?);
        let change = if baseline.median > 0.0 { candidate.median / baseline.median - 1.0 } else { 0.0 };
        let p = if change < 0.0 {
            exact::chance_of_lower(&with, &without)
        } else {
            exact::chance_of_lower(&without, &with)
        };
        Some(Self { baseline, candidate, change, p })
    }
}

impl Median {
    fn of(sorted: &[f64]) -> Option<Self> {
        let median = exact::median(sorted)?;
        let (interval, confidence) = exact::median_interval(sorted);
        Some(Self { median, interval, confidence })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_uppercase())
    }
}
