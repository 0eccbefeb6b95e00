//! Quick, seeded versions of what the simulation sweep and the fuzz targets check.

use std::{collections::BTreeSet, panic::catch_unwind, process::Command};

use parking_lot::Mutex;
use trialrun::{
    Attempt, Cases, Experiment, ItemStatus, Options, compare::Standing, millis, sim::Sim,
};
use trialrun_core::seed::derive;
use trialrun_testkit::generate::{Checked, check_seed, readers};

#[test]
fn generated_experiments_keep_the_invariants_and_reach_every_ending() {
    let (mut statuses, mut resumed, mut throttled, mut early) = (BTreeSet::new(), 0, 0, 0);
    let mut comparisons = BTreeSet::new();
    for seed in 0..600 {
        let checked = catch_unwind(|| check_seed(seed));
        let outcome = checked.unwrap_or_else(|_| panic!("seed {seed} failed")).outcome;
        let items = || outcome.parts().iter().flat_map(|part| part.items());
        statuses.extend(items().map(|item| item.status()));
        resumed += outcome.result.resumed_at.len();
        early += usize::from(outcome.result.stopped.is_some());
        throttled += items().flat_map(|item| item.attempts()).filter(Attempt::is_throttled).count();
        if let Some(ranking) = outcome.result.ranking().filter(|it| it.bound.is_some()) {
            let kind = match ranking.reference {
                None => "recorded base",
                _ if ranking.variants.iter().any(|it| it.standing == Standing::Baseline) => {
                    "baseline"
                }
                _ => "best",
            };
            let stopped = outcome.variants.iter().any(|it| it.result.stopped.is_some());
            comparisons.insert((kind, stopped, !outcome.result.resumed_at.is_empty()));
        }
    }
    assert_eq!(Vec::from_iter(statuses), ItemStatus::ALL);
    assert!(resumed > 50 && throttled > 50, "{resumed} resumes, {throttled} throttled attempts");
    assert!(early > 5, "{early} early stops");
    assert_eq!(comparisons.len(), 12, "each kind, stopped or not, resumed or not: {comparisons:?}");
}

#[test]
fn one_seed_gives_one_journal() {
    for seed in 0..20 {
        assert_eq!(check_seed(seed).journal, check_seed(seed).journal, "seed {seed}");
    }
}

#[test]
fn the_readers_withstand_changed_digits_and_lost_or_repeated_lines() {
    let mut opened = 0;
    for seed in 0..12 {
        let checked = check_seed(seed);
        for (whole, readings) in [(checked.journal, 2), (checked.artifact.into_bytes(), 1)] {
            assert_eq!(readers::check(&whole), readings);
            let lines: Vec<_> = whole.split_inclusive(|&byte| byte == b'\n').collect();
            let digits: Vec<_> =
                (0..whole.len()).filter(|&at| whole[at].is_ascii_digit()).collect();
            for draw in (0..4).map(|index| derive(seed, index) as usize) {
                let (line, mut changed) = (draw % lines.len(), whole.clone());
                changed[digits[draw % digits.len()]] = b"0179"[draw % 4];
                opened += readers::check(&changed);
                opened += readers::check(&[&lines[..line], &lines[line + 1..]].concat().concat());
                opened += readers::check(&[&lines[..=line], &lines[line..]].concat().concat());
            }
        }
    }
    assert!(opened > 40, "only {opened} got past the readers' first checks");
}

#[test]
fn the_readers_withstand_an_emptied_or_doubled_list_in_a_run_with_variants() {
    let is_small = |it: &Checked| {
        it.outcome.variants.len() > 1 && it.outcome.variants.iter().all(|it| it.items().len() == 1)
    };
    let mut opened = 0;
    for checked in (0..).map(check_seed).filter(is_small).take(1) {
        for whole in [checked.journal, checked.artifact.into_bytes()] {
            for start in (1..whole.len()).filter(|&at| whole[at - 1] == b'[' && whole[at] != b']') {
                let mut depth = 1;
                let length = whole[start..].iter().position(|&byte| {
                    depth += i32::from(byte == b'[') - i32::from(byte == b']');
                    depth == 0
                });
                let end = start + length.unwrap();
                opened += readers::check(&[&whole[..start], &whole[end..]].concat());
                opened += readers::check(&[&whole[..end], b",", &whole[start..]].concat());
            }
        }
    }
    assert!(opened > 20, "only {opened} got past the readers' first checks");
}

#[test]
fn the_sweep_ends_with_its_counts() {
    let mut simulate = Command::new(env!("CARGO_BIN_EXE_simulate"));
    let output = simulate.args(["--from", &u64::MAX.to_string(), "--seeds", "3"]).output().unwrap();
    assert!(output.status.success() && output.stdout.ends_with(b"\n3 passed, 0 failed\n"));
}

#[test]
fn bytes_can_steer_a_simulation_into_any_order_whatever_its_seed() {
    let order = |seed, choices: [u8; 2]| {
        let (sim, woken) = (Sim::new(seed), Mutex::new(Vec::new()));
        sim.steer(&choices);
        let experiment =
            Experiment::new("race", Cases::numbered("runners", 0..3)).task(async |trial| {
                trial.sleep(millis(1)).await;
                woken.lock().push(trial.sequence());
                Ok(())
            });
        sim.run(experiment, Options::new("race", 3)).unwrap();
        woken.into_inner()
    };
    let choices = (0..6).map(|index| [index / 2, index % 2]);
    assert!(choices.clone().all(|choices| order(1, choices) == order(2, choices)));
    assert_eq!(choices.map(|choices| order(1, choices)).collect::<BTreeSet<_>>().len(), 6);
}
