//! What an early stop costs in calls and in time.

use std::{cell::RefCell, collections::BTreeMap, time::Duration};

use trialrun::{
    Runtime, millis,
    sim::{self, Sim},
};
use trialrun_core::seed;

use super::{against_main, checked, compare, find_the_best, passes};
use crate::support::options;

/// From 1 to 39 ms, except that one trial in 50 takes `slowest` milliseconds.
fn uneven(sim: &Sim, sequence: u32, slowest: u64) -> Duration {
    let draw = seed::derive(sim.seed(), sequence.into());
    millis(if draw.is_multiple_of(50) { slowest } else { 1 + draw / 50 % 39 })
}

#[test]
fn a_stopped_variant_costs_few_more_calls() {
    for (experiment, concurrency) in
        [against_main, find_the_best].into_iter().flat_map(|it| [1, 4, 16, 40].map(|n| (it, n)))
    {
        sim::sweep(0..5, |sim| {
            let calls = RefCell::new(BTreeMap::<String, u32>::new());
            let experiment = experiment().task(async |trial| {
                *calls.borrow_mut().entry(trial.variant().into()).or_default() += 1;
                trial.sleep(uneven(sim, trial.sequence(), 600)).await;
                Ok(passes(&trial))
            });
            let outcome = sim.run(experiment, options(concurrency)).unwrap();
            // By the point at which they stopped, the calls that variants made past it.
            let mut wasted = BTreeMap::<u32, u32>::new();
            for (name, &calls) in calls.borrow().iter() {
                let stopped = outcome.variant(name).unwrap().result.stopped.unwrap();
                assert_eq!(calls, stopped.ran);
                let decided_at = stopped.decided_at.unwrap();
                *wasted.entry(decided_at).or_default() += calls - decided_at;
            }
            // Whole steps are launched, so each variant may get one more.
            let most = 2 * concurrency + outcome.variants.len() as u32;
            assert!(wasted.values().all(|&calls| calls <= most), "{wasted:?} at {concurrency}");
        });
    }
}

#[test]
fn slow_trials_do_not_leave_the_other_slots_idle() {
    let names = ["main", "same", "a", "b", "c", "d"];
    // The look-ahead passes over eight unfinished steps, so fewer than that are slow at a time.
    for (count, concurrency, slowest) in
        [(2, 4, 600), (6, 4, 600), (2, 16, 400), (6, 16, 400), (3, 64, 60)]
    {
        let variants = &names[..count];
        sim::sweep(0..3, |sim| {
            sim.turn_off_search();
            // The variants are alike and there is no margin, so most of the plan runs.
            let (busy, last_start) = (RefCell::new(Vec::new()), RefCell::new(Duration::ZERO));
            let experiment = checked(variants, 120 / count as u32)
                .compare(compare().margin(0.0).stop_early())
                .task(async |trial| {
                    let (now, length) = (sim.now(), uneven(sim, trial.sequence(), slowest));
                    busy.borrow_mut().push(now..now + length);
                    last_start.replace(now);
                    trial.sleep(length).await;
                    Ok(passes(&trial))
                });
            sim.run(experiment, options(concurrency)).unwrap();
            // After the last launch, slots are idle in any run.
            let end = last_start.into_inner();
            let used: Duration = busy.take().iter().map(|it| it.end.min(end) - it.start).sum();
            let share = used.div_duration_f64(end * concurrency);
            assert!(share > 0.9, "{variants:?} used {share} of {concurrency} slots");
        });
    }
}
