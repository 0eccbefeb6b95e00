//! The error rates and costs that docs/statistics.md states.

use trialrun_core::{
    Decision::{Failed, Passed},
    compare::Compare,
    policy::{Gate, Method, Over, SuccessRate},
    seed,
    stats::{Requirement, Sequential, Tally},
};

use crate::{
    design::{
        CODE_LLAMA, COT, COT_50, Design, GPT_4, HISTORIES, History, Luck, Results, System, count,
        lowered, real, slack, system,
    },
    runs::{Run, assert_near, evidence, gates, scored},
};

/// True rate, mean trials, then passed and failed: stopping early, and by fixed-size Wilson.
const STOPPING: [(f64, f64, [f64; 2], [f64; 2]); 8] = [
    (0.99, 70.1, [1.0, 0.0], [1.0, 0.0]),
    (0.97, 124.8, [1.0, 0.0], [1.0, 0.0]),
    (0.95, 266.3, [1.0, 0.0], [1.0, 0.0]),
    (0.93, 669.7, [0.924, 0.0], [0.961, 0.0]),
    (0.90, 984.1, [0.034, 0.026], [0.049, 0.053]),
    (0.85, 446.8, [0.0, 0.997], [0.0, 0.999]),
    (0.80, 122.5, [0.0, 1.0], [0.0, 1.0]),
    (0.70, 41.6, [0.0, 1.0], [0.0, 1.0]),
];

fn rate(required: f64) -> Gate {
    SuccessRate::of("m").at_least(required)
}

fn margin(margin: f64) -> Compare {
    Compare::new(SuccessRate::of("m")).margin(margin)
}

/// `new` against a recorded run of `base`, and the two as variants.
fn regressions(base: &System, new: &System, compare: &Compare) -> [(&'static str, Design); 2] {
    let recorded =
        Design { base: Some(base.clone()), ..Design::compared([new.clone()], compare.clone()) };
    let variants = Design::compared([base.clone(), new.clone()], compare.clone().baseline("v0"));
    [("recorded", recorded), ("variants", variants)]
}

fn simulate(name: impl std::fmt::Display, design: &Design, runs: u64) -> Results {
    let results = design.simulate(runs);
    println!("{name}: {results}");
    results
}

/// For a system that is exactly at its bound.
#[track_caller]
fn assert_seldom_decides(results: Results) {
    results.assert_at_most(Passed, 0.05);
    results.assert_at_most(Failed, 0.05);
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
        println!("true rate {rate}: {mean:.1} trials, passed and failed {ends:.3?}");
        assert_near(mean, trials, 0.05);
        assert_near(ends[0], early[0], 0.0005);
        assert_near(ends[1], early[1], 0.0005);
        assert_near(seen(1000, most_to_pass).upper_tail(rate), fixed[0], 0.0005);
        assert_near(seen(1000, least_to_fail).lower_tail(rate), fixed[1], 0.0005);
    }
}

#[test]
fn the_policy_reproduces_the_stopping_table() {
    for (true_rate, trials, [passed, failed], _) in STOPPING {
        let design = Design::gated(vec![(1000, true_rate)], rate(0.9).min_samples(30).stop_early());
        let results = simulate(format!("one case at {true_rate}"), &design, 20);
        results.assert_takes(trials);
        assert_near(results.share(Passed), passed, slack(passed, count(20)));
        assert_near(results.share(Failed), failed, slack(failed, count(20)));
    }
}

#[test]
fn learning_the_cases_saves_trials_and_a_true_history_saves_more() {
    for (name, passes, truth, required, trials) in [
        ("cot", COT, 0.846, 0.796, [380.0, 231.0, 788.0]),
        ("cot", COT, 0.846, 0.816, [832.0, 567.0, 1765.0]),
        ("cot", COT, 0.846, 0.896, [320.0, 176.0, 670.0]),
        ("gpt-4", GPT_4, 0.721, 0.671, [377.0, 133.0, 1192.0]),
        ("gpt-4", GPT_4, 0.721, 0.691, [687.0, 264.0, 2276.0]),
        ("codellama", CODE_LLAMA, 0.432, 0.382, [527.0, 307.0, 1316.0]),
        ("codellama", CODE_LLAMA, 0.432, 0.402, [1210.0, 820.0, 2699.0]),
    ] {
        let design = Design::gated(real(passes, 60), rate(required).stop_early());
        for (history, trials) in HISTORIES.into_iter().zip(trials) {
            let results = simulate(
                format!("{name} against {required}, history {history:?}"),
                &design.with(history),
                8,
            );
            results.assert_takes(trials);
            results.assert_at_most(if truth > required { Failed } else { Passed }, 0.01);
        }
    }
}

/// Systems whose true rate over their trials is the figure beside them. The easy cases come first.
fn at_the_bound() -> Vec<(&'static str, System, f64)> {
    vec![
        ("one case", system(&[(1, 1000, 0.9)]), 0.9),
        ("two cases", system(&[(1, 500, 1.0), (1, 500, 0.8)]), 0.9),
        ("easy cases first", system(&[(80, 10, 1.0), (20, 10, 0.5)]), 0.9),
        ("unequal trial counts", system(&[(1, 800, 1.0), (200, 1, 0.5)]), 0.9),
        ("unequal, with hard cases repeated", system(&[(50, 2, 1.0), (10, 90, 0.5)]), 0.55),
        ("unequal, with easy cases repeated", system(&[(10, 90, 0.9), (50, 2, 0.0)]), 0.81),
        ("one trial a case", system(&[(800, 1, 1.0), (200, 1, 0.5)]), 0.9),
        ("rare failures", system(&[(20, 5, 0.97)]), 0.97),
        ("eleven trials", system(&[(1, 11, 0.8)]), 0.8),
        ("cot", real(COT, 20), 0.846),
        ("gpt-4", real(GPT_4, 20), 0.721),
        ("codellama", real(CODE_LLAMA, 20), 0.432),
    ]
}

#[test]
fn a_system_at_its_bound_seldom_gets_a_verdict() {
    for (name, system, truth) in at_the_bound() {
        assert_seldom_decides(simulate(
            format!("{name}, fixed"),
            &Design::gated(system.clone(), rate(truth)),
            12,
        ));
        let design = Design::gated(system, rate(truth).stop_early());
        for history in HISTORIES {
            assert_seldom_decides(simulate(
                format!("{name}, history {history:?}"),
                &design.with(history),
                6,
            ));
        }
    }
}

#[test]
fn a_system_well_short_of_its_bound_never_passes_however_its_cases_are_listed() {
    for (name, system) in [
        ("unequal, at 0.8", system(&[(1, 800, 1.0), (200, 1, 0.0)])),
        ("a stop in the first round, at 0.8", system(&[(400, 2, 1.0), (100, 2, 0.0)])),
    ] {
        let design = Design::gated(system, rate(0.9).min_samples(30).stop_early());
        for history in HISTORIES {
            simulate(format!("{name}, history {history:?}"), &design.with(history), 10)
                .assert_at_most(Passed, 0.002);
        }
    }
}

#[test]
fn unknown_trials_and_a_history_with_the_same_seed_bring_no_wrong_verdicts() {
    for gate in [rate(0.432), rate(0.432).stop_early()] {
        let design = Design::gated(real(CODE_LLAMA, 5), gate);
        assert_seldom_decides(simulate(
            "1% unknown",
            &Design { unknown: 0.01, ..design.clone() },
            20,
        ));
        assert_seldom_decides(simulate("same seed", &design.with(History::SameSeed), 20));
    }
}

#[test]
fn ten_systems_that_each_just_meet_a_bound_seldom_fail_together() {
    let at_margin = [vec![real(COT_50, 5)], vec![lowered(&real(COT_50, 5), 0.05); 10]].concat();
    let gated = |gate| Design {
        systems: vec![system(&[(1, 200, 0.8)]); 10],
        gates: vec![gate],
        ..Design::default()
    };
    for (name, design) in [
        ("ten gates", gated(rate(0.8))),
        ("ten gates that stop early", gated(rate(0.8).stop_early())),
        ("ten variants", Design::compared(at_margin.clone(), margin(0.05).baseline("v0"))),
        (
            "ten variants that stop early",
            Design::compared(at_margin, margin(0.05).baseline("v0").stop_early()),
        ),
    ] {
        simulate(name, &design, 10).assert_at_most(Failed, 0.05);
    }
}

#[test]
fn a_comparison_on_these_cases_passes_no_change_and_fails_a_regression() {
    for (passes, trials, unchanged, regressed) in
        [(COT_50, 5, 0.83, 0.88), (COT_50, 10, 0.99, 0.995), (COT, 5, 0.97, 0.98)]
    {
        let base = real(passes, trials);
        for drop in [0.0, 0.05, 0.1] {
            for (kind, design) in regressions(&base, &lowered(&base, drop), &margin(0.05)) {
                let results = simulate(
                    format!("{} × {trials}, {drop} lower, {kind}", base.len()),
                    &design,
                    15,
                );
                match drop {
                    0.0 => results.assert_at_least(Passed, unchanged - 0.01),
                    0.1 => results.assert_at_least(Failed, regressed - 0.01),
                    _ => assert_seldom_decides(results),
                }
            }
        }
    }
}

#[test]
fn a_comparison_that_stops_early_takes_few_pairs() {
    let base = real(COT, 30);
    for (drop, pairs, right) in [(0.0, 372.0, Passed), (0.1, 468.0, Failed), (0.2, 86.0, Failed)] {
        let designs = regressions(&base, &lowered(&base, drop), &margin(0.05).stop_early());
        for ((kind, design), calls) in designs.into_iter().zip([1.0, 2.0]) {
            let results = simulate(format!("{drop} lower, {kind}"), &design, 10);
            results.assert_takes(pairs * calls);
            results.assert_at_least(right, 0.99);
        }
    }
}

#[test]
fn a_change_of_exactly_the_margin_seldom_gets_a_verdict() {
    let (even, cot) = (|rate| system(&[(10, 20, rate)]), real(COT_50, 10));
    // The cases that have many trials are those that improve.
    let uneven = |many, few| system(&[(10, 100, many), (10, 5, few)]);
    for compare in [margin(0.05), margin(0.05).stop_early()] {
        for (name, base, new, luck) in [
            ("cot", cot.clone(), lowered(&cot, 0.05), Luck::Independent),
            ("shared luck", even(0.6), even(0.55), Luck::Shared),
            ("opposite luck", even(0.5), even(0.45), Luck::Opposite),
            ("unequal trial counts", uneven(0.5, 0.9), uneven(0.8, 0.5), Luck::Independent),
            (
                "one trial a case",
                system(&[(300, 1, 0.8)]),
                system(&[(300, 1, 0.75)]),
                Luck::Independent,
            ),
        ] {
            let [(_, recorded), (_, variants)] = regressions(&base, &new, &compare);
            let name = format!("{name}{}", if compare == margin(0.05) { "" } else { ", early" });
            assert_seldom_decides(simulate(format!("{name}, recorded"), &recorded, 8));
            for history in HISTORIES.into_iter().take(if compare == margin(0.05) { 1 } else { 3 }) {
                let design = Design { luck, ..variants.with(history) };
                assert_seldom_decides(simulate(
                    format!("{name}, variants, history {history:?}"),
                    &design,
                    8,
                ));
            }
        }
        let few = Design {
            base: Some(uneven(0.5, 0.9)),
            ..Design::compared([system(&[(10, 20, 0.8), (10, 20, 0.5)])], compare)
        };
        assert_seldom_decides(simulate("a base with other trial counts", &few, 8));
    }
}

#[test]
fn a_variant_that_is_behind_by_more_than_the_margin_seldom_wins() {
    let best = real(COT_50, 10);
    // Ties go by listing order, so the best comes last.
    let systems = [vec![lowered(&best, 0.0501); 4], vec![best]].concat();
    let (fixed, early) = (
        Design::compared(systems.clone(), margin(0.05)),
        Design::compared(systems, margin(0.05).stop_early()),
    );
    for design in [fixed].into_iter().chain(HISTORIES.map(|history| early.with(history))) {
        let results = simulate(format!("five variants, history {:?}", design.history), &design, 8);
        let wrong =
            results.winners.iter().filter(|name| *name != "v4").count() as f64 / count(8) as f64;
        println!("  wrong winners: {wrong:.3}");
        assert!(wrong <= 0.05 + slack(0.05, count(8)));
    }
}

#[test]
#[ignore = "needs CRUXEVAL, the path of a table of the passes in ten samples of each system on each case"]
fn the_best_of_ten_real_systems_takes_few_trials() {
    let table = std::fs::read_to_string(std::env::var("CRUXEVAL").unwrap()).unwrap();
    let rows = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split(',').skip(1))));
    let named = |name| {
        let column = rows[0].iter().position(|it| *it == name).unwrap();
        System::from_iter(
            rows[1..].iter().map(|row| (10, row[column].parse::<f64>().unwrap() / 10.0)),
        )
    };
    for (base, new, pairs) in
        [("gpt-4-0613", "gpt-4-0613+cot", 183.0), ("codellama-13b", "codellama-34b", 1751.0)]
    {
        let design =
            Design::compared([named(base), named(new)], margin(0.0).baseline("v0").stop_early());
        let results = simulate(format!("{new} against {base}"), &design, 10);
        results.assert_takes(2.0 * pairs);
        results.assert_at_most(Failed, 0.01);
    }
    let design = Design::compared(
        Vec::from_iter(rows[0].iter().copied().map(named)),
        margin(0.05).stop_early(),
    );
    let results = simulate("the best of ten", &design, 10);
    results.assert_takes(615.0);
    assert_eq!(results.winners, vec!["v0"; count(10) as usize]);
}

#[test]
fn the_gates_reproduce_the_coverage_table() {
    let runs = count(150);
    let gate = |over| rate(0.9).method(Method::Wilson).over(over).confidence(0.975);
    let policies = gates([Over::Trials, Over::Cases].map(gate));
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
