//! Stopping a run: by its signal, and by dropping it.

use std::future::pending;

use futures::future::{join, select};
use trialrun::{
    Cancel, Error, FairLimiter, Item, Metric, Retry, RunContext, RunError, RunEvaluator, Runtime,
    millis, minutes, seconds,
};

use crate::support::{Gauge, Log, Logged, Way, both_ways, both_ways_on_time, numbers, options};

/// Cancels `run` after a second, and says how it ended.
fn cancel_soon<T>(
    way: Way<'_>,
    cancel: &Cancel,
    run: impl Future<Output = Result<T, RunError>>,
) -> Vec<String> {
    let canceling = async {
        way.sim.sleep_until(seconds(1)).await;
        cancel.cancel();
    };
    match way.sim.block_on(join(run, canceling)).unwrap().0 {
        Err(RunError::Canceled { cleanup }) => cleanup.iter().map(ToString::to_string).collect(),
        other => panic!("not canceled: {:?}", other.err()),
    }
}

#[test]
fn cancellation_ends_a_long_retry_wait_at_once_and_cleans_up_in_order() {
    both_ways(|way| {
        let (cancel, log) = (Cancel::new(), Log::default());
        let experiment =
            numbers::<()>(3).scope(Logged::to(&log)).task(async |_| Err("down".into()));
        let options = options(2).retry(Retry::attempts(2).after(minutes(60))).cancel_on(&cancel);
        assert!(cancel_soon(way, &cancel, way.start(experiment, options)).is_empty());
        let cleanup = "1000 abort 0, 1000 dispose 0, 1000 abort 1, 1000 dispose 1, 1000 abort 2, 1000 dispose 2";
        assert!(log.all().ends_with(cleanup), "{}", log.all());
    });
}

#[test]
fn cancellation_gives_a_deaf_task_the_grace_period_and_ends_a_wait_for_a_lease() {
    both_ways(|way| {
        let (cancel, limiter, running) =
            (Cancel::new(), FairLimiter::new(1).unwrap(), Gauge::default());
        let options = options(3).limiter(limiter.clone()).cancel_on(&cancel);
        cancel_soon(way, &cancel, way.start(numbers(9).task(running.task(minutes(60))), options));
        assert_eq!(
            (way.now(), running.now(), running.peak(), limiter.available()),
            (seconds(3), 0, 1, 1)
        );
    });
}

#[test]
fn cancellation_gives_a_slow_completion_the_cleanup_timeout_and_does_not_abort_it() {
    both_ways(|way| {
        let (cancel, log) = (Cancel::new(), Log::default());
        let hook = |_: &_, step: &str| if step == "dispose" { Err("busy".into()) } else { Ok(()) };
        let scope = Logged { completion: minutes(60), hook, ..Logged::to(&log) };
        let experiment = numbers(1).scope(scope).task(async |_| Ok(()));
        let options = options(1).cleanup_timeout(seconds(10)).cancel_on(&cancel);
        let cleanup = cancel_soon(way, &cancel, way.start(experiment, options));
        assert_eq!(cleanup, ["scope \"logged\" failed to dispose: busy"]);
        assert!(log.all().ends_with("0 complete 0, 11000 dispose 0"), "{}", log.all());
    });
}

#[test]
fn cancellation_gives_up_on_a_deaf_run_evaluator() {
    struct Deaf;
    impl RunEvaluator<u32, ()> for Deaf {
        async fn evaluate(
            &self,
            _: &RunContext,
            _: &[Item<u32, ()>],
        ) -> Result<Vec<Metric>, Error> {
            pending().await
        }
    }
    both_ways(|way| {
        let cancel = Cancel::new();
        let experiment = numbers(1).task(async |_| Ok(())).run_evaluator("deaf", Deaf);
        cancel_soon(way, &cancel, way.start(experiment, options(1).cancel_on(&cancel)));
        assert_eq!(way.now(), seconds(3));
    });
}

#[test]
fn dropping_a_run_stops_its_workers_and_frees_its_leases_without_aborting() {
    both_ways_on_time(|way| {
        let (limiter, running, log) =
            (FairLimiter::new(2).unwrap(), Gauge::default(), Log::default());
        let experiment = numbers(100).scope(Logged::to(&log)).task(running.task(millis(300)));
        let run = Box::pin(way.start(experiment, options(4).limiter(limiter.clone())));
        let dropping = async {
            drop(select(run, way.sim.sleep_until(seconds(1))).await);
            let so_far = log.all();
            way.sim.sleep_until(seconds(100)).await;
            assert_eq!((running.now(), limiter.available(), log.all()), (0, 2, so_far));
        };
        way.sim.block_on(dropping).unwrap();
        assert!(log.all().contains("900 enter") && !log.all().contains("abort"));
    });
}
