//! The error rates and costs that docs/statistics.md states.
//!
//! `SIMULATED_RUNS` sets the runs of each row. Tolerances are 3.5 standard errors, so they narrow
//! as it grows.

use trialrun_core::{
    Decision::{self, Failed, Passed},
    policy::{Gate, Over, SuccessRate},
    seed,
    stats::{Requirement, Sequential, Tally},
};

use crate::{
    early_stop::{Schedule, drive},
    runs::{Run, assert_near, evidence, gates, plan, scored},
};

/// True rate, mean trials, then passed and failed: stopping early, and by fixed-size Wilson.
const STOPPING: [(f64, f64, [f64; 2], [f64; 2]); 8] = [
    (0.99, 79.8, [1.0, 0.0], [1.0, 0.0]),
    (0.97, 144.5, [1.0, 0.0], [1.0, 0.0]),
    (0.95, 314.9, [1.0, 0.0], [1.0, 0.0]),
    (0.93, 753.1, [0.951, 0.0], [0.961, 0.0]),
    (0.90, 992.8, [0.043, 0.036], [0.049, 0.053]),
    (0.85, 509.7, [0.0, 0.998], [0.0, 0.999]),
    (0.80, 142.2, [0.0, 1.0], [0.0, 1.0]),
    (0.70, 46.1, [0.0, 1.0], [0.0, 1.0]),
];

fn runs(default: u64) -> u64 {
    std::env::var("SIMULATED_RUNS").map_or(default, |runs| runs.parse().unwrap())
}

fn slack(share: f64, runs: u64) -> f64 {
    let share = share.clamp(0.002, 0.998);
    3.5 * (share * (1.0 - share) / runs as f64).sqrt()
}

fn share(decisions: &[Decision], of: Decision) -> f64 {
    decisions.iter().filter(|&&decision| decision == of).count() as f64 / decisions.len() as f64
}

fn gate() -> Gate {
    SuccessRate::of("m").at_least(0.9).min_samples(30)
}

/// The decisions of runs whose cases have these trial counts and true rates, and where they fell.
fn simulate(cases: &[(u32, f64)], runs: u64) -> (Vec<Decision>, Vec<f64>) {
    let policies = gates([gate().stop_early()]);
    let rates = Vec::from_iter(cases.iter().flat_map(|&(n, rate)| vec![rate; n as usize]));
    let one = |seed| {
        let wins =
            |at: u32| seed::uniform(seed::named(seed, "luck"), at.into()) < rates[at as usize];
        let schedule = Schedule { concurrency: 8, time: &|at| if wins(at) { 10 } else { 1 } };
        let plan = plan(cases.iter().map(|case| case.0));
        let run = drive(plan, seed, &policies, schedule, |at| scored(wins(at))).run;
        let result = run.decide(&policies).1.remove(0);
        (result.decision, f64::from(evidence(&result).counts.trials()))
    };
    (0..runs).map(one).unzip()
}

#[test]
fn the_stopping_table_is_exact() {
    let requirement = Requirement { min_samples: 30, ..Requirement::at_least(0.9) };
    let test = Sequential::new(requirement).unwrap();
    let seen = |trials: usize, lost: usize| Tally {
        successes: (trials - lost) as u32,
        failures: lost as u32,
    };
    // For each row: the chance of each failure count among the runs still going.
    let mut going = STOPPING.map(|_| vec![0.0; 1002]);
    let mut totals = STOPPING.map(|_| (0.0, [0.0; 2]));
    going.iter_mut().for_each(|chances| chances[0] = 1.0);
    let (mut low, mut high) = (0, 0);
    for trials in 1..=1000 {
        high += 1;
        let look = |lost| {
            let seen = seen(trials, lost);
            test.early(seen).or_else(|| (trials == 1000).then(|| test.last(seen)))
        };
        let looks = Vec::from_iter((low..=high).map(look));
        for ((chances, (mean, ends)), (rate, ..)) in going.iter_mut().zip(&mut totals).zip(STOPPING)
        {
            for lost in (low..=high).rev() {
                let from_fewer = if lost > low { chances[lost - 1] } else { 0.0 };
                chances[lost] = chances[lost] * rate + from_fewer * (1.0 - rate);
                if let Some(decision) = looks[lost - low] {
                    let chance = std::mem::take(&mut chances[lost]);
                    *mean += chance * trials as f64;
                    ends[0] += chance * f64::from(decision == Passed);
                    ends[1] += chance * f64::from(decision == Failed);
                }
            }
        }
        high -= looks.iter().rev().take_while(|it| **it == Some(Failed)).count();
        low += looks.iter().take_while(|it| **it == Some(Passed)).count();
    }
    let wilson = Vec::from_iter((0..=400).map(|lost| requirement.wilson(seen(1000, lost))));
    let most_to_pass = wilson.iter().rposition(|&it| it == Passed).unwrap();
    let least_to_fail = wilson.iter().position(|&it| it == Failed).unwrap();
    for ((mean, ends), (rate, trials, early, fixed)) in totals.into_iter().zip(STOPPING) {
        assert_near(mean, trials, 0.05);
        assert_near(ends[0], early[0], 0.0005);
        assert_near(ends[1], early[1], 0.0005);
        assert_near(seen(1000, most_to_pass).upper_tail(rate), fixed[0], 0.0005);
        assert_near(seen(1000, least_to_fail).lower_tail(rate), fixed[1], 0.0005);
    }
}

#[test]
fn the_policy_reproduces_the_stopping_table() {
    let runs = runs(30);
    for (rate, expected, [passed, failed], _) in STOPPING {
        let (decisions, trials) = simulate(&[(100, rate); 10], runs);
        let mean = trials.iter().sum::<f64>() / runs as f64;
        let shares = [Passed, Failed].map(|decision| share(&decisions, decision));
        println!("true rate {rate}: {mean:.1} trials, passed and failed {shares:.3?}");
        let spread = if rate == 0.9 { 80.0 } else { expected * 0.7 };
        assert_near(mean, expected, 3.5 * spread / (runs as f64).sqrt());
        assert_near(shares[0], passed, slack(passed, runs));
        assert_near(shares[1], failed, slack(failed, runs));
    }
}

#[test]
fn uneven_cases_with_the_easy_ones_first_seldom_pass_wrongly() {
    let runs = runs(30);
    let mixed = |easy: (u32, usize), hard: (u32, usize), rate| {
        [vec![(easy.0, 1.0); easy.1], vec![(hard.0, rate); hard.1]].concat()
    };
    // The first five have a true rate of exactly 0.9, and the rest of 0.8.
    for (design, cases, allowed) in [
        ("one case", vec![(1000, 0.9)], 0.05),
        ("two cases", mixed((500, 1), (500, 1), 0.8), 0.05),
        ("easy cases first", mixed((10, 80), (10, 20), 0.5), 0.05),
        ("unequal trial counts", mixed((800, 1), (1, 200), 0.5), 0.05),
        ("one trial a case", mixed((1, 800), (1, 200), 0.5), 0.05),
        ("unequal, at 0.8", mixed((800, 1), (1, 200), 0.0), 0.0),
        ("a stop in the first round, at 0.8", mixed((2, 400), (2, 100), 0.0), 0.0),
    ] {
        let passed = share(&simulate(&cases, runs).0, Passed);
        println!("{design}: passed {passed:.4}");
        assert!(passed <= allowed + slack(allowed, runs), "{design}: {passed}");
    }
}

#[test]
fn the_gates_reproduce_the_coverage_table() {
    let runs = runs(150);
    let policies =
        gates([Over::Trials, Over::Cases].map(|over| gate().over(over).confidence(0.975)));
    for (cases, mean, correlation, expected) in [
        (10, 0.90, 0.3, [0.66, 0.99]),
        (10, 0.97, 0.7, [0.78, 0.97]),
        (30, 0.50, 0.7, [0.52, 0.97]),
        (30, 0.97, 0.7, [0.46, 0.97]),
        (100, 0.90, 0.3, [0.69, 0.98]),
    ] {
        let mut covered = [0.0; 2];
        for seed in 0..runs {
            // Pólya's urn gives beta-binomial cases.
            let case = |case| {
                let (weight, mut won) = (1.0 / correlation - 1.0, 0.0);
                Vec::from_iter((0..10).map(|trial| {
                    let chance = (mean * weight + won) / (weight + trial as f64);
                    let wins = seed::uniform(seed::derive(seed, case), trial) < chance;
                    won += f64::from(wins);
                    scored(wins)
                }))
            };
            let results = Run::scripted((0..cases).map(case).collect()).decide(&policies).1;
            for (covered, result) in covered.iter_mut().zip(&results) {
                let interval = evidence(result).interval.unwrap();
                *covered +=
                    f64::from((interval.lower..=interval.upper).contains(&mean)) / runs as f64;
            }
        }
        println!("{cases} cases, mean {mean}, correlation {correlation}: {covered:.3?}");
        for (covered, expected) in covered.into_iter().zip(expected) {
            // The table has two digits, and came from 20,000 runs itself.
            assert_near(covered, expected, 0.005 + slack(expected, runs) + slack(expected, 20_000));
        }
    }
}
