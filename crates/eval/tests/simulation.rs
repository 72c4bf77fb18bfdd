use doorman_eval::verdict::{Run, Verdict, judge};

const TRIALS: u32 = 1000;

/// The share of seeded evaluations that say ADOPT. Each arm has a success rate and a scale of effort.
fn adopted(runs: usize, arms: [(f64, f64); 2]) -> f64 {
    let mut rng = fastrand::Rng::with_seed(runs as u64);
    let mut run = |(rate, scale): (f64, f64)| Run {
        passed: rng.f64() < rate,
        cost: Some(scale * (2.0 * rng.f64()).exp()),
        turns: Some((scale * f64::from(rng.u8(4..16))).round()),
    };
    let mut evaluate = || judge(&Vec::from_iter((0..runs).map(|_| arms.map(&mut run))), true).verdict;
    (0..TRIALS).filter(|_| evaluate() == Verdict::Adopt).count() as f64 / f64::from(TRIALS)
}

#[test]
fn identical_arms_are_adopted_at_most_one_time_in_twenty() {
    let cases = (1..=20).flat_map(|runs| [0.1, 0.3, 0.5, 0.7, 0.9, 1.0].map(|rate| (runs, rate)));
    let worst = cases.map(|(runs, rate)| adopted(runs, [(rate, 1.0); 2])).fold(0.0, f64::max);
    println!("identical arms: at worst {worst}");
    assert!(worst <= 0.05, "{worst}");
}

#[test]
fn a_real_gain_is_found_with_twelve_runs_and_never_with_two() {
    let [lift, saving] = [[(0.3, 1.0), (0.9, 1.0)], [(1.0, 1.0), (1.0, 0.4)]].map(|arms| adopted(12, arms));
    println!("a lift from 30% to 90%: {lift}; 60% less effort: {saving}");
    assert!(lift >= 0.8, "{lift} {saving}");
    assert!(saving >= 0.8, "{lift} {saving}");
    assert_eq!(adopted(2, [(0.0, 1.0), (1.0, 0.1)]), 0.0);
}

#[test]
fn each_verdict_is_reachable_and_an_open_one_says_how_to_settle_it() {
    let outcome = |passes: [usize; 2], runs: usize, was_called: bool| {
        let pairs =
            Vec::from_iter((0..runs).map(|run| passes.map(|passes| Run { passed: run < passes, ..Run::default() })));
        let judgement = judge(&pairs, was_called);
        (judgement.verdict, judgement.more_runs)
    };
    assert_eq!(outcome([0, 3], 3, true), (Verdict::Adopt, None));
    assert_eq!(outcome([0, 3], 3, false), (Verdict::Decline, None));
    assert_eq!(outcome([1, 0], 1, true), (Verdict::Decline, None));
    assert_eq!(outcome([0, 2], 2, true), (Verdict::Inconclusive, Some(1)));
    assert_eq!(outcome([0, 0], 0, false).0, Verdict::Inconclusive);
    assert!(matches!(outcome([10, 11], 20, true), (Verdict::Inconclusive, Some(10..100))));
    assert_eq!(outcome([20, 20], 20, true), (Verdict::Decline, None));
    assert_eq!(outcome([5, 5], 5, true), (Verdict::Inconclusive, Some(6)));
}
