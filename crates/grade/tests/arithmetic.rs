use doorman_grade::*;
use fastrand::Rng;

fn score(points: f64) -> Score {
    Score::from_f64(points).unwrap()
}

fn rule(passed: u32, applicable: u32) -> RuleOutcome {
    RuleOutcome { rule: "some-rule".into(), applicable, passed, findings: 0 }
}

fn measured(static_pct: u32, cold: Option<f64>, guided: Option<f64>) -> Measurements {
    Measurements {
        rules: vec![rule(static_pct, 100)],
        probes: cold
            .map(|cold| ProbeOutcome { probe: Probe::ColdOpen, runs: vec![score(cold); 3] })
            .into_iter()
            .collect(),
        guided_runs: guided.map_or(vec![], |guided| vec![score(guided); 3]),
        ..Measurements::default()
    }
}

fn random(rng: &mut Rng) -> Measurements {
    let runs = |rng: &mut Rng| (0..3).map(|_| score(f64::from(rng.u16(..=10_000)) / 100.0)).collect::<Vec<_>>();
    let rules = (0..rng.usize(1..30)).map(|_| rng.u32(1..)).collect::<Vec<_>>();
    Measurements {
        rules: rules.into_iter().map(|applicable| rule(rng.u32(..=applicable), applicable)).collect(),
        suspect_findings: rng.choice([0, 0, 1, 2, u32::MAX]).unwrap(),
        steering_findings: rng.u32(..4),
        hard_fail: None,
        probes: [Probe::ColdOpen, Probe::Ambiguity, Probe::BadInput, Probe::Chain]
            .into_iter()
            .filter_map(|probe| if rng.bool() { Some(ProbeOutcome { probe, runs: runs(rng) }) } else { None })
            .collect(),
        guided_runs: if rng.bool() { runs(rng) } else { vec![] },
    }
}

fn for_random_cases(check: impl Fn(Measurements, Grade, &mut Rng)) {
    let mut rng = Rng::with_seed(7);
    for _ in 0..3000 {
        let measurements = random(&mut rng);
        let grade = Grade::of(&measurements).unwrap();
        check(measurements, grade, &mut rng);
    }
}

#[test]
fn the_band_follows_the_score_shown() {
    let bands =
        [(85.0, Band::A), (84.99, Band::B), (70.0, Band::B), (69.99, Band::C), (50.0, Band::C), (49.99, Band::F)];
    for (points, band) in bands {
        assert_eq!(score(points).band(), band, "{points}");
    }
    let rounded_up = Grade::of(&Measurements { rules: vec![rule(84_995, 100_000)], ..Default::default() }).unwrap();
    assert_eq!((rounded_up.score.to_string().as_str(), rounded_up.grade), ("85", Band::A));
}

#[test]
fn weights_rescale_over_the_measured_layers() {
    let graded = |measurements| Grade::of(&measurements).unwrap().score;
    assert_eq!(graded(measured(80, None, None)), score(80.0));
    assert_eq!(graded(measured(100, Some(0.0), None)), score(37.5));
    assert_eq!(graded(measured(90, Some(60.0), Some(70.0))), score((30.0 * 90.0 + 50.0 * 60.0 + 8.0 * 25.0) / 88.0));
}

#[test]
fn an_unmeasured_layer_is_null_with_a_reason() {
    let mut without_baseline = measured(80, Some(50.0), Some(90.0));
    without_baseline.probes[0].probe = Probe::Chain;
    for (measurements, reason) in [
        (measured(80, None, Some(90.0)), Unmeasured::NoModelProbeRan),
        (without_baseline, Unmeasured::NoColdBaseline),
        (measured(80, Some(100.0), Some(100.0)), Unmeasured::NoHeadroom),
        (measured(80, Some(50.0), None), Unmeasured::NoRecipe),
    ] {
        let layers = Grade::of(&measurements).unwrap().layers;
        assert_eq!((layers.guidance_pct, layers.unmeasured.guidance_pct), (None, Some(reason)));
    }
}

#[test]
fn guidance_that_made_things_worse_is_zero() {
    assert_eq!(Grade::of(&measured(80, Some(60.0), Some(20.0))).unwrap().layers.guidance_pct, Some(Score::ZERO));
}

#[test]
fn suspect_and_steering_text_cost_a_bounded_number_of_points() {
    let with = |suspect_findings, steering_findings| {
        Grade::of(&Measurements { suspect_findings, steering_findings, ..measured(100, None, None) }).unwrap().score
    };
    assert_eq!([with(1, 0), with(0, 1), with(500, 500)], [score(92.0), score(98.0), score(80.0)]);
}

#[test]
fn impossible_measurements_are_refused() {
    assert_eq!(Grade::of(&Measurements::default()), Err(GradeError::NothingMeasured));
    assert!(matches!(Grade::of(&measured(101, None, None)), Err(GradeError::PassedAboveApplicable(_))));
    let mut repeated = measured(80, Some(50.0), None);
    repeated.probes.push(repeated.probes[0].clone());
    assert_eq!(Grade::of(&repeated), Err(GradeError::WrongRuns));
    let mut short = measured(80, Some(50.0), None);
    short.probes[0].runs.pop();
    assert_eq!(Grade::of(&short), Err(GradeError::WrongRuns));
}

#[test]
fn every_score_survives_json_and_nothing_else_is_one() {
    for hundredths in 0..=10_000 {
        let original = score(f64::from(hundredths) / 100.0);
        assert_eq!(serde_json::from_str::<Score>(&serde_json::to_string(&original).unwrap()).unwrap(), original);
    }
    for text in ["100.01", "-1", "50.005", "\"50\""] {
        assert!(serde_json::from_str::<Score>(text).is_err(), "{text}");
    }
}

#[test]
fn the_score_agrees_with_floating_point_arithmetic() {
    for_random_cases(|_, grade, _| {
        let headroom = 1.0 - grade.layers.cold_pct.map_or(0, Score::hundredths) as f64 / 10_000.0;
        let layers = [
            (grade.layers.static_pct, 30.0),
            (grade.layers.behavioral_pct, 50.0),
            (grade.layers.guidance_pct, 20.0 * headroom),
        ];
        let (sum, weights) = layers
            .iter()
            .filter_map(|(score, weight)| Some((score.as_ref()?.hundredths() as f64 * weight, weight)))
            .fold((0.0, 0.0), |(sum, weights), (part, weight)| (sum + part, weights + weight));
        assert!((grade.score.hundredths() as f64 - sum / weights).abs() <= 1.5);
    });
}

#[test]
fn a_hard_fail_caps_the_score_and_leaves_the_layers() {
    for_random_cases(|measurements, clean, rng| {
        let hard_fail = rng.choice([HardFail::HostileText, HardFail::InsecureTransport]);
        let failed = Grade::of(&Measurements { hard_fail, ..measurements }).unwrap();
        assert_eq!((failed.grade, failed.score), (Band::F, clean.score.min(score(49.0))));
        assert_eq!(failed.layers, clean.layers);
    });
}

#[test]
fn passing_more_never_lowers_the_score_and_order_is_irrelevant() {
    for_random_cases(|mut measurements, grade, rng| {
        rng.shuffle(&mut measurements.rules);
        rng.shuffle(&mut measurements.probes);
        assert_eq!(Grade::of(&measurements).unwrap(), grade);
        measurements.rules[0].passed = measurements.rules[0].applicable;
        assert!(Grade::of(&measurements).unwrap().score >= grade.score);
    });
}

#[test]
fn a_better_run_never_lowers_a_passing_score() {
    for_random_cases(|mut measurements, grade, rng| {
        let mut runs: Vec<_> = measurements
            .probes
            .iter_mut()
            .flat_map(|probe| &mut probe.runs)
            .chain(&mut measurements.guided_runs)
            .collect();
        rng.shuffle(&mut runs);
        if let Some(run) = runs.pop().filter(|_| grade.grade != Band::F) {
            *run = score(rng.u64(run.hundredths()..=10_000) as f64 / 100.0);
            // Each layer is rounded, which can move the whole by a hundredth.
            assert!(
                Grade::of(&measurements).unwrap().score.hundredths() + 1 >= grade.score.hundredths(),
                "{measurements:?}"
            );
        }
    });
    let graded = |cold| Grade::of(&measured(100, Some(cold), Some(66.67))).unwrap().score;
    assert!(graded(66.67) > graded(0.0));
}
