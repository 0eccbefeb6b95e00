//! A gate on each case that stops early.

use trialrun::{
    Decision, Error, Experiment, Outcome, RunError, SuccessRate, Trial,
    journal::{Buffer, Journal, Recording},
    millis,
    policy::{Detail, Evidence, Gate, Over},
    sim::{self, Sim},
};
use trialrun_core::seed;

use crate::support::{json, numbers, options};

fn floor(rate: f64) -> Gate {
    SuccessRate::of("ok").at_least(rate).over(Over::EachCase).stop_early()
}

fn suite(cases: usize, trials: u32, gate: Gate) -> Experiment<'static, u32, bool> {
    numbers(cases as u32).trials(trials).check("ok", |_, passes| *passes).policy(gate)
}

/// Each case passes at its own rate. Failures end sooner than successes.
async fn attempt(trial: Trial<u32>, rates: &[f64]) -> Result<bool, Error> {
    let passes = seed::uniform(trial.seed(), 0) < rates[*trial.case() as usize];
    trial.sleep(millis(if passes { 10 + trial.seed() % 50 } else { 1 })).await;
    Ok(passes)
}

const RATES: [f64; 5] = [0.0, 1.0, 0.3, 1.0, 0.8];

fn trials_of(outcome: &Outcome<u32, bool>, case: u32) -> usize {
    outcome.items().iter().filter(|item| item.case().value == case).count()
}

#[test]
fn a_decided_case_gets_no_more_trials() {
    sim::sweep(0..60, |sim| {
        // Trials that start while an earlier one is held back are run all the same.
        sim.turn_off_search();
        let experiment = suite(5, 200, floor(0.8)).task(|it| attempt(it, &RATES));
        let options = options([1, 3, 8][sim.seed() as usize % 3]);
        let outcome = sim.run(experiment, options).unwrap();
        assert!(trials_of(&outcome, 0) < 10 && trials_of(&outcome, 1) < 60);
    });
}

#[test]
fn an_open_case_goes_on_and_the_evidence_is_the_same_whatever_the_schedule() {
    let evidence = sim::same_for_all(0..60, |sim| {
        let (concurrency, journal) = ([1, 3, 8][sim.seed() as usize % 3], Buffer::new());
        let experiment = suite(5, 200, floor(0.8)).journal(Journal::in_memory(&journal));
        let outcome =
            sim.run(experiment.task(|it| attempt(it, &RATES)), options(concurrency)).unwrap();
        assert_eq!(outcome.decision(), Decision::Failed);
        assert_eq!(trials_of(&outcome, 4), 200);
        let replayed = Recording::from_bytes(&journal.to_vec()).unwrap().replay().unwrap();
        assert_eq!(json(&replayed), json(&outcome));
        outcome.result.policies[0].evidence.clone()
    });
    let Some(Evidence::Gate(gate)) = evidence else { panic!("{evidence:?}") };
    assert!(matches!(gate.detail, Some(Detail::EachCase { cases: 5, passed: 2, failed: 2, .. })));
}

#[test]
fn a_run_ends_when_all_its_cases_have_passed() {
    let experiment = suite(3, 100_000_000, floor(0.8)).task(|it| attempt(it, &[1.0; 3]));
    let outcome = Sim::new(0).run(experiment, options(2)).unwrap();
    assert_eq!(outcome.decision(), Decision::Passed);
    assert!(outcome.items().len() < 120);
}

#[test]
fn an_observed_gate_stops_a_case_at_the_failure_that_it_cannot_make_up() {
    let gate = SuccessRate::of("ok").every_trial().over(Over::EachCase).stop_early();
    let experiment = suite(2, 30, gate).task(|it| attempt(it, &[0.0, 1.0]));
    let outcome = Sim::new(0).run(experiment, options(1)).unwrap();
    assert_eq!(outcome.decision(), Decision::Failed);
    assert_eq!([0, 1].map(|case| trials_of(&outcome, case)), [1, 30]);
}

#[test]
fn wrong_verdicts_at_the_bound_are_as_rare_as_promised() {
    for (rates, wrong) in [([0.8; 4], Decision::Failed), ([0.8, 1.0, 1.0, 1.0], Decision::Passed)] {
        let is_wrong = |&seed: &u64| {
            let experiment = suite(4, 100, floor(0.8)).task(|it| attempt(it, &rates));
            Sim::new(0).run(experiment, options(4).seed(seed)).unwrap().decision() == wrong
        };
        let count = (0..200).filter(is_wrong).count();
        assert!(count <= 10, "{count} of 200 {wrong}");
    }
}

#[test]
fn it_is_refused_beside_anything_that_needs_the_trials_that_it_leaves_out() {
    let experiment =
        suite(2, 9, floor(0.5)).policy(SuccessRate::of("ok").at_least(0.9).named("all"));
    let refusal = Sim::new(0).run(experiment.task(|it| attempt(it, &[1.0; 2])), options(1));
    assert!(
        matches!(&refusal, Err(RunError::Invalid(it)) if it.to_string().contains("nothing else decides"))
    );
}
