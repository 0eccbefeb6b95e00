//! Stopping once the answer is known, through the whole driver.

use trialrun::{
    Decision, Error, Experiment, Outcome, Retry, RunError, SuccessRate, Trial,
    journal::{Buffer, Journal, Recording},
    millis,
    policy::Evidence,
    sim::{self, Fault, Sim},
};
use trialrun_core::seed;

use crate::support::{Way, json, numbers, options};

/// Passes at the given rate. Failures end sooner than successes, and some attempts need a retry.
async fn attempt(trial: Trial<u32>, rate: f64) -> Result<bool, Error> {
    let passes = seed::uniform(trial.seed(), 0) < rate;
    trial.sleep(millis(if passes { 10 + trial.seed() % 50 } else { 1 })).await;
    if trial.attempt() == 1 && trial.seed().is_multiple_of(7) {
        Err("flake".into())
    } else {
        Ok(passes)
    }
}

fn gated() -> Experiment<'static, u32, bool> {
    let gate = SuccessRate::of("ok").at_least(0.9).min_samples(30).stop_early();
    numbers(10).trials(100).check("ok", |_, passes| *passes).policy(gate)
}

fn retrying(concurrency: u32) -> trialrun::Options {
    options(concurrency).retry(Retry::attempts(2).after(millis(100)))
}

/// The verdict, where it fell, and its evidence.
fn verdict<C, O>(outcome: &Outcome<C, O>) -> (Decision, Option<u32>, Option<Evidence>) {
    let decided_at = outcome.result.stopped.and_then(|stopped| stopped.decided_at);
    (outcome.decision(), decided_at, outcome.result.policies[0].evidence.clone())
}

#[test]
fn the_decision_and_its_stopping_point_do_not_depend_on_the_schedule() {
    for (rate, decision, seeds) in [(0.99, Decision::Passed, 1000), (0.6, Decision::Failed, 100)] {
        let (found, ..) = sim::same_for_all(0..seeds, |sim| {
            // The search makes five runs of a seed.
            if sim.seed() >= 30 {
                sim.turn_off_search();
            }
            let concurrency = [1, 2, 3, 8, 16, 40][sim.seed() as usize % 6];
            let way = Way { sim, parallel: sim.seed() % 5 == 4 };
            let outcome = way
                .run(gated().task(move |trial| attempt(trial, rate)), retrying(concurrency))
                .unwrap();
            let stopped = outcome.result.stopped.unwrap();
            assert_eq!((stopped.planned, stopped.ran as usize), (1000, outcome.items().len()));
            assert!(
                stopped.ran <= stopped.decided_at.unwrap() + 2 * concurrency && stopped.ran < 250
            );
            verdict(&outcome)
        });
        assert_eq!(found, decision);
    }
}

#[test]
fn it_resumes_replays_and_scores_again_to_the_same_verdict() {
    let experiment = || gated().task(|trial| attempt(trial, 0.99));
    let expected = verdict(&Sim::new(0).run(experiment(), retrying(4)).unwrap());
    sim::sweep(0..10, |sim| {
        let buffer = Buffer::new();
        let journaled = || experiment().journal(Journal::in_memory(&buffer));
        let mut steps = 0..10 + sim.seed() * 10;
        sim.inject(move |_| steps.next().is_none().then_some(Fault::Cancel));
        assert!(matches!(sim.run(journaled(), retrying(4)), Err(RunError::Canceled { .. })));

        let sim = Sim::new(sim.seed());
        let outcome = sim.run(journaled(), retrying(7)).unwrap();
        let recording = || Recording::from_bytes(&buffer.to_vec()).unwrap();
        assert_eq!(json(&recording().replay().unwrap()), json(&outcome));
        let scored = sim.block_on(gated().rescore(recording(), retrying(2).runtime(sim.clone())));
        assert_eq!(verdict(&scored.unwrap().unwrap()), verdict(&outcome));
        assert_eq!(verdict(&outcome).0, expected.0);
        assert_eq!(verdict(&outcome).1, expected.1);
    });
}

#[test]
fn a_gate_that_cannot_pass_is_announced_and_the_run_goes_ahead() {
    let experiment =
        numbers(20).check("ok", |_, ()| true).policy(SuccessRate::of("ok").at_least(0.99));
    let mut first_events = Vec::new();
    let experiment = experiment.observe(|event, _| first_events.push(format!("{event:?}")));
    let outcome = Sim::new(0).run(experiment.task(async |_| Ok(())), options(1)).unwrap();
    assert!(
        first_events[1].contains("CannotPass") && first_events[1].contains("299"),
        "{}",
        first_events[1]
    );
    assert_eq!((outcome.items().len(), outcome.decision()), (20, Decision::Inconclusive));
}

#[test]
fn retrying_errors_loses_no_recorded_trial_even_past_the_new_stopping_point() {
    let buffer = Buffer::new();
    let run = |journal, is_judge_up: bool| {
        let gate = SuccessRate::of("ok").at_least(0.9).stop_early();
        let experiment =
            numbers(3).trials(100).task(async |_| Ok(())).policy(gate).journal(journal);
        let judge = move |trial: Trial<u32>, ()| async move {
            let metrics = vec![trialrun::Metric::new("ok", true)];
            if is_judge_up || trial.index() % 10 != 1 { Ok(metrics) } else { Err("down".into()) }
        };
        let outcome = Sim::new(0).run(experiment.evaluate(judge), options(4)).unwrap();
        assert_eq!(
            json(&Recording::from_bytes(&buffer.to_vec()).unwrap().replay().unwrap()),
            json(&outcome)
        );
        (outcome.decision(), outcome.items().len())
    };
    assert_eq!(run(Journal::in_memory(&buffer), false), (Decision::Inconclusive, 300));
    assert_eq!(run(Journal::in_memory(&buffer).retry_errors(), true), (Decision::Passed, 300));
}
