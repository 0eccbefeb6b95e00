use proptest::{prelude::*, test_runner::RngSeed};
use trialrun_core::{
    Decision::{Failed, Inconclusive, Passed},
    stats::{
        Bound, Interval, Moments, Requirement, Sequential, Tally, mcnemar, normal_quantile,
        t_quantile,
    },
};

use crate::runs::assert_near;

fn tally(successes: u32, failures: u32) -> Tally {
    Tally { successes, failures }
}

#[test]
fn the_distributions_agree_with_scipy_and_statsmodels() {
    let rows = include_str!("reference.csv").lines();
    assert_eq!(rows.clone().count(), 395);
    for row in rows {
        let (name, numbers) = row.split_once(',').unwrap();
        let numbers: Vec<f64> = numbers.split(',').map(|it| it.parse().unwrap()).collect();
        let [a, n, p, expected] = numbers[..] else { panic!("{row}") };
        let seen = tally(a as u32, (n - a) as u32);
        let actual = match name {
            "normal" => normal_quantile(a),
            "t" => t_quantile(a, n as u32),
            "wilson_lower" => seen.wilson(p).unwrap().lower,
            "wilson_upper" => seen.wilson(p).unwrap().upper,
            "lower_tail" => seen.lower_tail(p),
            "upper_tail" => seen.upper_tail(p),
            "mcnemar" => mcnemar(seen.successes, seen.failures),
            _ => panic!("{row}"),
        };
        // Relative, so that a tail of 1e-200 must be right too.
        let floor = if name.ends_with("tail") || name == "mcnemar" { 1e-300 } else { 1e-14 };
        let tolerance = expected.abs() * if n < 1e9 { 1e-9 } else { 1e-6 } + floor;
        assert!((actual - expected).abs() <= tolerance, "{row} gave {actual:e}");
    }
}

#[test]
fn wilson_is_exact_at_the_ends_and_absent_without_samples() {
    assert_eq!(tally(0, 7).wilson(0.95).unwrap().lower, 0.0);
    assert_eq!(tally(7, 0).wilson(0.95).unwrap().upper, 1.0);
    assert_eq!(tally(0, 0).wilson(0.95), None);
}

#[test]
fn the_wilson_rule_decides_on_plain_counts() {
    for (rate, min_samples, seen, expected) in [
        (0.9, 1, tally(25, 0), Passed),
        (0.9, 1, tally(24, 0), Inconclusive),
        (0.9, 25, tally(25, 0), Passed),
        (0.9, 26, tally(25, 0), Inconclusive),
        (0.9, 1, tally(85, 15), Failed),
        (0.9, 1, tally(86, 14), Inconclusive),
        (0.9, 1, tally(0, 0), Inconclusive),
        (0.0, 1, tally(0, 3), Passed),
        (1.0, 1, tally(1_000_000_000, 0), Inconclusive),
        (1.0, 1, tally(1_000_000, 1), Failed),
    ] {
        let requirement = Requirement { min_samples, ..Requirement::at_least(rate) };
        assert_eq!(requirement.wilson(seen), expected, "{requirement:?} {seen:?}");
    }
}

#[test]
fn equality_meets_a_bound() {
    let between = |lower, upper| Interval { lower, upper };
    assert_eq!(Bound::AtLeast(2.0).decide(between(2.0, 3.0)), Passed);
    assert_eq!(Bound::AtLeast(2.0).decide(between(1.0, 2.0)), Inconclusive);
    assert_eq!(Bound::AtLeast(2.0).decide(between(1.0, 1.9)), Failed);
    assert_eq!(Bound::AtMost(2.0).decide(between(1.0, 2.0)), Passed);
    assert_eq!(Bound::AtMost(2.0).decide(between(2.0, 3.0)), Inconclusive);
    assert_eq!(Bound::AtMost(2.0).decide(between(2.1, 3.0)), Failed);
}

#[test]
fn moments_need_one_value_for_a_mean_and_two_for_a_spread() {
    let of = |values: &[f64]| Moments::from_iter(values.iter().copied());
    assert_eq!((of(&[]).mean(), of(&[3.0]).mean(), of(&[3.0]).variance()), (None, Some(3.0), None));
    assert_eq!(of(&[3.0]).bounded([0.0, 5.0], 0.95), None);
    assert_eq!((of(&[1.0, 4.0]).mean(), of(&[1.0, 4.0]).variance()), (Some(2.5), Some(4.5)));
    assert_eq!(of(&[f64::MAX, f64::MIN]).mean(), Some(0.0));
}

#[test]
fn the_bounded_interval_has_its_known_values() {
    let bounds = |odd: f64, range: [f64; 2], rest: f64| {
        Moments::from_iter([rest; 19].into_iter().chain([odd])).bounded(range, 0.95).unwrap()
    };
    assert_near(bounds(1.0, [0.0, 1.0], 1.0).lower, 0.869947, 1e-6);
    assert_eq!(bounds(1.0, [0.0, 1.0], 1.0).upper, 1.0);
    assert_near(bounds(0.9, [0.0, 1.0], 1.0).lower, 0.865162, 1e-6);
    assert_near(bounds(4.6, [1.0, 5.0], 5.0).lower, 1.0 + 4.0 * 0.865162, 4e-6);
    assert_near(bounds(1.4, [1.0, 5.0], 1.0).upper, 5.0 - 4.0 * 0.865162, 4e-6);
    assert_eq!(bounds(1.0, [1.0, 5.0], 1.0).lower, 1.0);
}

#[test]
fn the_earliest_pass_is_at_trial_55() {
    let test = Sequential::new(Requirement::at_least(0.9)).unwrap();
    assert_eq!((test.early(tally(54, 0)), test.early(tally(55, 0))), (None, Some(Passed)));
    assert_eq!((test.early(tally(0, 2)), test.early(tally(0, 3))), (None, Some(Failed)));
    assert_near(test.decisive(), 40f64.ln(), 1e-12);
    // One success is 0.1 above the rate, which is 0.9 from one end and 0.1 from the other.
    let stake = (0..12).map(|j| ((f64::from(j) + 0.5) / 12.0).powf(1.5)).sum::<f64>() / 12.0;
    let (pass, fail) = test.evidence(tally(1, 0));
    assert_near(pass.exp(), 1.0 + stake * 0.1 / 0.9, 1e-12);
    assert_near(fail.exp(), 1.0 - stake, 1e-12);
}

#[test]
fn sequential_evidence_is_finite_at_the_extremes() {
    for rate in [f64::from_bits(1), 1.0 - f64::EPSILON / 2.0] {
        let test = Sequential::new(Requirement::at_least(rate)).unwrap();
        for seen in [tally(0, 0), tally(u32::MAX, 0), tally(0, u32::MAX)] {
            let ((pass, fail), Interval { lower, upper }) =
                (test.evidence(seen), test.interval(seen));
            assert!(pass.is_finite() && fail.is_finite() && lower <= upper, "{rate} {seen:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn one_more_failure_never_raises_a_lower_bound(
        cases in prop::collection::vec((0..=10u32, 0..=2u32), 2..30),
        confidence in 0.6..0.999,
        replaces: bool,
    ) {
        let mut cases = Vec::from_iter(cases.into_iter().map(|(won, lost)| tally(won, lost + u32::from(won == 0))));
        let bounds = |cases: &[Tally]| {
            let rates: Moments = cases.iter().filter_map(|case| case.rate()).collect();
            let all = cases.iter().fold(tally(0, 0), |a, b| tally(a.successes + b.successes, a.failures + b.failures));
            (rates.bounded([0.0, 1.0], confidence).unwrap().lower, all.wilson(confidence).unwrap().lower)
        };
        let before = bounds(&cases);
        cases[0] = tally(cases[0].successes.saturating_sub(replaces.into()), cases[0].failures + 1);
        let after = bounds(&cases);
        prop_assert!(after.0 <= before.0 + 1e-12 && after.1 <= before.1 + 1e-12);
    }

    #[test]
    fn a_sequential_interval_agrees_with_its_decision(
        successes in 1..300u32,
        failures in 0..60u32,
        rate in 0.6..0.99,
    ) {
        let (test, seen) = (Sequential::new(Requirement::at_least(rate)).unwrap(), tally(successes, failures));
        let bound = Bound::AtLeast(rate);
        prop_assert_eq!(bound.decide(test.interval(seen)), test.early(seen).unwrap_or(Inconclusive));
        prop_assert_eq!(bound.decide(test.last_interval(seen)), test.last(seen));
    }
}
