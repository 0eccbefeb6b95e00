//! The async driver, in virtual time.

use std::{
    cell::{Cell, RefCell},
    future::{pending, poll_fn},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use trialrun_core::{
    Decision, ErrorKind, Retry,
    driver::{Experiment, Outcome, RunError, Trial},
    machine::Stop,
    stats::{Requirement, Tally},
    time::{millis, minutes},
};

/// An executor whose clock jumps to the earliest sleep whenever nothing is ready.
#[derive(Default)]
struct Virtual {
    now: Cell<Duration>,
    earliest: Cell<Option<Duration>>,
    polls: Cell<u32>,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl Virtual {
    fn millis(&self) -> u128 {
        self.now.get().as_millis()
    }

    async fn sleep(&self, wait: Duration) {
        let until = self.now.get() + wait;
        poll_fn(|_| {
            if self.now.get() >= until {
                return Poll::Ready(());
            }
            self.earliest.set(Some(self.earliest.get().map_or(until, |it| it.min(until))));
            Poll::Pending
        })
        .await;
    }

    fn run<const N: usize>(
        &self,
        experiment: Experiment,
        task: impl AsyncFn(Trial) -> Result<bool, ErrorKind>,
    ) -> Result<Outcome, RunError> {
        let sleep = async |wait| self.sleep(wait).await;
        let mut run = pin!(experiment.run::<N>(|| self.now.get(), sleep, task));
        let woken = Arc::new(Woken::default());
        let waker = Waker::from(woken.clone());
        loop {
            self.polls.set(self.polls.get() + 1);
            if let Poll::Ready(ended) = run.as_mut().poll(&mut Context::from_waker(&waker)) {
                return ended;
            }
            let earliest = self.earliest.take();
            if !woken.0.swap(false, Relaxed) {
                self.now.set(earliest.expect("nothing would wake the run").max(self.now.get()));
            }
        }
    }
}

fn trials(count: u32) -> Experiment {
    Experiment::new(count, Requirement::at_least(0.9))
}

#[test]
fn the_verdict_follows_the_count() {
    let cases = [
        (28, 0, Decision::Inconclusive),
        (29, 0, Decision::Passed),
        (100, 4, Decision::Passed),
        (100, 5, Decision::Inconclusive),
        (100, 15, Decision::Inconclusive),
        (100, 16, Decision::Failed),
    ];
    for (count, failures, decision) in cases {
        let task = async |trial: Trial| Ok(trial.index > failures);
        let outcome = Virtual::default().run::<1>(trials(count), task).unwrap();
        let tally = Tally { successes: count - failures, failures };
        assert_eq!((outcome.decision, outcome.tally), (decision, tally));
    }
}

#[test]
fn attempts_fill_the_concurrency_and_no_more() {
    for (concurrency, took) in [(1, 120), (3, 40), (4, 30)] {
        let time = Virtual::default();
        let outcome = time.run::<4>(Experiment { concurrency, ..trials(12) }, async |_| {
            time.sleep(millis(10)).await;
            Ok(true)
        });
        assert_eq!((outcome.unwrap().tally.successes, time.millis()), (12, took));
        assert!(time.polls.get() <= 2 * 12 + 1, "it sleeps while it waits");
    }
}

#[test]
fn each_end_of_an_attempt_counts_as_the_machine_rules() {
    // What each attempt gives, if it ever ends; their starts; and passes, retries and timeouts.
    let cases: [(_, &[u128], _); 6] = [
        (Some(Ok(true)), &[0], (1, 0, 0)),
        (Some(Ok(false)), &[0], (0, 0, 0)),
        (Some(Err(ErrorKind::Ordinary)), &[0, 5, 10], (0, 2, 0)),
        (Some(Err(ErrorKind::Permanent)), &[0], (0, 0, 0)),
        (Some(Err(ErrorKind::Canceled)), &[0], (0, 0, 0)),
        (None, &[0, 25, 50], (0, 2, 3)),
    ];
    for (result, expected_starts, counts) in cases {
        let (time, starts) = (Virtual::default(), RefCell::new(Vec::new()));
        let retry = Retry::attempts(3).after(millis(5));
        let experiment = Experiment { timeout: Some(millis(20)), retry, ..trials(1) };
        let outcome = time.run::<1>(experiment, async |_| {
            starts.borrow_mut().push(time.millis());
            match result {
                Some(result) => result,
                None => pending().await,
            }
        });
        let Outcome { tally, retries, timeouts, .. } = outcome.unwrap();
        assert_eq!((tally.successes, retries, timeouts), counts, "{result:?}");
        assert_eq!((tally.samples(), &starts.take()[..]), (1, expected_starts), "{result:?}");
    }
}

#[test]
fn a_trial_that_waits_for_its_retry_holds_room_and_keeps_its_seed() {
    let (time, seen) = (Virtual::default(), RefCell::new(Vec::new()));
    let experiment = Experiment { retry: Retry::attempts(2).after(millis(5)), ..trials(3) };
    let outcome = time.run::<2>(experiment, async |trial| {
        seen.borrow_mut().push((trial, time.millis()));
        if trial.attempt == 1 { Err(ErrorKind::Ordinary) } else { Ok(true) }
    });
    assert_eq!(outcome.unwrap().tally.successes, 3);
    let seen = seen.take();
    let starts = Vec::from_iter(seen.iter().map(|(trial, at)| (trial.index, *at)));
    assert_eq!(starts, [(1, 0), (2, 0), (1, 5), (3, 5), (2, 5), (3, 10)]);
    for (one, _) in &seen {
        assert!(seen.iter().all(|(it, _)| (it.index == one.index) == (it.seed == one.seed)));
    }
}

#[test]
fn an_attempt_that_blocks_times_out_alone() {
    let time = Virtual::default();
    let experiment = Experiment { concurrency: 3, timeout: Some(millis(20)), ..trials(3) };
    let outcome = time.run::<3>(experiment, async |trial| {
        match trial.index {
            2 => time.now.set(time.now.get() + millis(50)),
            _ => time.sleep(millis(10)).await,
        }
        Ok(true)
    });
    let Outcome { tally, timeouts, .. } = outcome.unwrap();
    assert_eq!((tally, timeouts), (Tally { successes: 2, failures: 1 }, 1));
}

#[test]
fn a_throttled_attempt_is_repeated_after_the_pause_and_is_no_failure() {
    let time = Virtual::default();
    let outcome = time.run::<2>(trials(2), async |_| match time.millis() {
        0 => Err(ErrorKind::Throttled(millis(300))),
        _ => Ok(true),
    });
    let Outcome { tally, retries, .. } = outcome.unwrap();
    assert_eq!((tally, retries, time.millis()), (Tally { successes: 2, failures: 0 }, 0, 300));
}

#[test]
fn a_stopped_run_drops_its_attempts_and_has_no_verdict() {
    let cases =
        [(ErrorKind::Fatal, Stop::Fatal), (ErrorKind::Throttled(minutes(11)), Stop::Throttled)];
    for (kind, stop) in cases {
        let time = Virtual::default();
        let outcome = time.run::<2>(Experiment { concurrency: 2, ..trials(9) }, async |trial| {
            if trial.index == 1 { pending().await } else { Err(kind) }
        });
        assert_eq!((outcome, time.millis()), (Err(RunError::Stopped(stop)), 0));
    }
}

#[test]
fn bad_settings_are_refused_before_any_trial() {
    let cases = [
        (trials(0), "number of trials"),
        (Experiment { concurrency: 0, ..trials(1) }, "concurrency"),
        (Experiment { concurrency: 3, ..trials(1) }, "room"),
        (Experiment { timeout: Some(Duration::ZERO), ..trials(1) }, "timeout"),
        (Experiment::new(1, Requirement::at_least(1.5)), "success rate"),
    ];
    for (experiment, named) in cases {
        let error = Virtual::default().run::<2>(experiment, async |_| unreachable!()).unwrap_err();
        assert!(error.to_string().contains(named), "{error}");
    }
}
