//! The simulator as a user sees it.

use std::{collections::HashSet, future::pending, panic::catch_unwind, time::Duration};

use parking_lot::Mutex;
use trialrun::{
    Error,
    ItemStatus::{EvaluationFailed, ExecutionFailed, Succeeded, TimedOut},
    Retry, RunError, Runtime, minutes, seconds,
    sim::{self, Fault, Sim, Stage},
};

use crate::support::{numbers, options, statuses, substance};

fn finishing_order(sim: &Sim) -> Vec<u32> {
    let order = Mutex::new(Vec::new());
    let experiment = numbers(3).task(async |trial| {
        trial.sleep(seconds(1)).await;
        order.lock().push(*trial.case());
        Ok(())
    });
    sim.run(experiment, options(3)).unwrap();
    order.into_inner()
}

#[test]
fn the_seed_picks_the_order_of_ready_work_and_every_order_comes_up() {
    let orders: Vec<_> = (0..100).map(|seed| finishing_order(&Sim::new(seed))).collect();
    assert_eq!(orders.iter().collect::<HashSet<_>>().len(), 6);
    assert!((0..100).all(|seed| finishing_order(&Sim::new(seed)) == orders[seed as usize]));
}

#[test]
fn comparing_across_seeds_names_the_seed_that_differs() {
    let panic = catch_unwind(|| sim::same_for_all(0..100, finishing_order)).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("(left) differs from seed 0"));
}

#[test]
fn faults_strike_at_chosen_points() {
    let sim = Sim::new(0);
    sim.inject(|point| match (point.case_id, point.stage, point.attempt) {
        ("1", Stage::Attempt, _) => Some(Fault::Error("injected".into())),
        ("2", Stage::Evaluate, _) => Some(Fault::Panic),
        ("3", Stage::Attempt, _) => Some(Fault::Hang),
        ("4", Stage::Attempt, _) => Some(Fault::Delay(seconds(9))),
        ("5", Stage::Attempt, 1) => Some(Fault::Error(Error::throttled(minutes(1), "429"))),
        _ => None,
    });
    let experiment = || numbers(5).task(async |_| Ok(())).check("ok", |_, ()| true);
    let outcome = sim.run(experiment(), options(5).timeout(seconds(10))).unwrap();
    assert_eq!(
        statuses(&outcome),
        [ExecutionFailed, EvaluationFailed, TimedOut, Succeeded, Succeeded]
    );
    assert_eq!(sim.now(), minutes(1));

    sim.inject(|_| Some(Fault::Cancel));
    assert!(matches!(sim.run(experiment(), options(1)), Err(RunError::Canceled { .. })));
}

#[test]
fn seeded_faults_depend_on_the_seed_and_not_on_the_schedule() {
    let run = |seed, concurrency| {
        let sim = Sim::new(seed);
        sim.inject(|point| match point.chance(0.5) {
            true => Some(Fault::Error("unlucky".into())),
            false => Some(Fault::Delay(point.duration_below(seconds(1)))),
        });
        let options = options(concurrency).retry(Retry::attempts(2));
        substance(&sim.run(numbers(30).task(async |_| Ok(())), options).unwrap())
    };
    assert_eq!(run(1, 1), run(1, 7));
    assert_ne!(run(1, 1), run(2, 1));
}

#[test]
fn a_deadlock_is_reported_with_what_was_waiting() {
    let sim = Sim::new(7);
    let experiment = numbers(3).task(async |trial| {
        trial.sleep(seconds(2)).await;
        if *trial.case() == 1 { pending().await } else { Ok(()) }
    });
    let deadlock = sim.block_on(experiment.run(options(2).runtime(sim.clone()))).unwrap_err();
    assert_eq!((deadlock.seed, deadlock.at), (7, Duration::from_secs(4)));
    assert_eq!(deadlock.waiting, ["case \"2\" trial 1: attempt 1"]);
}
