//! The shared limiter.

use futures::future::join;
use trialrun::{
    Error, FairLimiter, Limiter, Retry, RunContext, RunError, Trial, millis, seconds, sim::Sim,
};

use crate::support::{Gauge, Log, Logged, both_ways, both_ways_on_time, numbers, options, starts};

/// Hands out any number of leases, and counts them.
struct Counted(Gauge);

impl Limiter for Counted {
    type Lease = crate::support::Held;

    async fn acquire(&self, _: &RunContext) -> Result<Self::Lease, Error> {
        Ok(self.0.hold())
    }
}

#[test]
fn a_lease_covers_entry_and_each_attempt_and_nothing_else() {
    thread_local!(static LEASES: Gauge = Gauge::default());
    fn note(log: &Log, trial: &Trial<u32>, step: &str) {
        log.note(trial, &format!("{step}:{}", LEASES.with(Gauge::now)));
    }
    thread_local!(static LOG: Log = Log::default());
    let log = LOG.with(Log::clone);
    let hook = |trial: &Trial<u32>, step: &str| {
        LOG.with(|log| note(log, trial, step));
        Ok(())
    };
    let experiment = numbers(1)
        .scope(Logged { hook, ..Logged::to(&Log::default()) })
        .task(async |trial| {
            note(&log, &trial, "task");
            if trial.attempt() == 1 { Err("flake".into()) } else { Ok(()) }
        })
        .evaluate(async |trial, ()| {
            note(&log, &trial, "evaluate");
            Ok(Vec::new())
        });
    let leases = LEASES.with(Gauge::clone);
    let options =
        options(1).limiter(Counted(leases.clone())).retry_with(Retry::attempts(2), move |_| {
            assert_eq!(leases.now(), 0);
            Ok(Some(millis(5)))
        });
    Sim::new(0).run(experiment, options).unwrap();
    assert_eq!(
        log.all(),
        "0 enter:1 0, 0 activate:1 0, 0 task:1 0, 0 deactivate:1 0, \
         5 activate:1 0, 5 task:1 0, 5 deactivate:1 0, \
         5 activate:0 0, 5 evaluate:0 0, 5 deactivate:0 0, 5 complete:0 0, 5 dispose:0 0"
    );
}

#[test]
fn a_parked_retry_holds_no_slot_lease_or_activation() {
    both_ways_on_time(|way| {
        let log = Log::default();
        let experiment = numbers(2).scope(Logged::to(&log)).task(async |trial| {
            if (*trial.case(), trial.attempt()) == (0, 1) { Err("flake".into()) } else { Ok(()) }
        });
        let options = options(1).limiter(FairLimiter::new(1).unwrap());
        way.run(experiment, options.retry(Retry::attempts(2).after(seconds(1)))).unwrap();
        assert_eq!(
            log.all(),
            "0 enter 0, 0 activate 0, 0 deactivate 0, \
             0 enter 1, 0 activate 1, 0 deactivate 1, 0 complete 1, 0 dispose 1, \
             1000 activate 0, 1000 deactivate 0, 1000 complete 0, 1000 dispose 0"
        );
    });
}

#[test]
fn two_runs_share_one_limiter_fairly() {
    both_ways_on_time(|way| {
        let (limiter, running) = (FairLimiter::new(3).unwrap(), Gauge::default());
        let run = || {
            let options = options(3).limiter(limiter.clone()).timeout(millis(15));
            way.start(numbers(30).task(running.task(millis(10))), options)
        };
        let (first, second) = way.sim.block_on(join(run(), run())).unwrap();
        assert_eq!((running.peak(), way.now(), limiter.available()), (3, millis(200), 3));
        for outcome in [first.unwrap(), second.unwrap()] {
            // The wait for a lease timed nobody out, and neither run got far ahead.
            assert!(outcome.items().iter().all(|item| item.output().is_some()));
            assert!(starts(&outcome, 29)[0] >= 180);
        }
    });
}

#[test]
fn a_limiter_that_errs_stops_the_run() {
    struct Broken;
    impl Limiter for Broken {
        type Lease = ();

        async fn acquire(&self, _: &RunContext) -> Result<(), Error> {
            Err("the quota service is down".into())
        }
    }
    let result = Sim::new(0).run(numbers(3).task(async |_| Ok(())), options(2).limiter(Broken));
    assert!(
        matches!(result, Err(RunError::Fatal { cause, .. }) if cause == "the quota service is down")
    );
}

#[test]
fn a_hundred_runs_with_random_cancellation_leak_no_lease() {
    both_ways(|way| {
        way.sim.inject(|point| point.chance(0.1).then_some(trialrun::sim::Fault::Cancel));
        let (limiter, running) = (FairLimiter::new(7).unwrap(), Gauge::default());
        let runs = (0..100).map(|run| {
            let experiment = numbers(run % 8).task(running.task(millis(u64::from(run % 5))));
            way.start(experiment, options(3).limiter(limiter.clone()))
        });
        let results = way.sim.block_on(futures::future::join_all(runs)).unwrap();
        assert!(
            results.iter().all(|result| matches!(result, Ok(_) | Err(RunError::Canceled { .. })))
        );
        assert_eq!((running.now(), limiter.available()), (0, 7));
        assert!(running.peak() <= 7);
    });
}
