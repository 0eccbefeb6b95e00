//! Runs that have only a clock and a timer, in tokio's virtual time.

use std::{cell::RefCell, future::pending, rc::Rc, time::Duration};

use futures::FutureExt;
use tokio::time::{Instant, sleep};
use trialrun::{
    Cases, Error, Experiment, ItemStatus, Options, Outcome, Retry, Runtime, Trial, millis, minutes,
    runtime::BoxFuture,
};

fn numbers<O>(count: u64) -> Experiment<'static, u64, O> {
    Experiment::new("timers", Cases::numbered("numbers", 1..=count))
}

/// Runs on a timer that is not `Send`, and gives the waits that it was set for.
async fn run<O, Fut: Future<Output = Result<O, Error>>>(
    experiment: Experiment<'_, u64, O, impl Fn(Trial<u64>) -> Fut>,
    options: Options,
) -> (Outcome<u64, O>, Vec<Duration>) {
    let (start, waits) = (Instant::now(), Rc::new(RefCell::new(Vec::new())));
    let timer = |wait| {
        let waits = waits.clone();
        async move {
            waits.borrow_mut().push(wait);
            sleep(wait).await;
        }
    };
    let outcome = experiment.run_with_timer(options, move || start.elapsed(), timer).await;
    (outcome.unwrap(), waits.take())
}

#[tokio::test(start_paused = true)]
async fn one_timer_serves_sleeps_timeouts_and_retries() {
    let experiment = numbers(3).task(async |trial| {
        match (trial.case(), trial.attempt()) {
            (1, 1) => return Err("reset".into()),
            (2, 1) => trial.canceled().await,
            _ => trial.sleep(millis(7)).await,
        }
        Ok(trial.run().runtime().now().as_millis())
    });
    let retry = Retry::attempts(2).after(millis(100));
    let (outcome, _) = run(experiment, Options::new("a", 3).timeout(millis(50)).retry(retry)).await;
    let ends = Vec::from_iter(outcome.items().iter().map(|item| item.output().copied()));
    assert_eq!(ends, [Some(107), Some(157), Some(7)]);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_ignores_its_signal_is_dropped_after_the_grace() {
    let options = Options::new("a", 1).timeout(millis(50));
    for (options, took) in [(options.clone(), 2050), (options.grace(Duration::ZERO), 50)] {
        let (outcome, _) = run(numbers::<()>(1).task(|_| pending()), options).await;
        assert_eq!(outcome.items()[0].status(), ItemStatus::TimedOut);
        assert_eq!(outcome.result.duration, millis(took));
    }
}

#[tokio::test(start_paused = true)]
async fn a_sleep_in_another_task_sets_the_timer_too() {
    for options in [Options::new("a", 1), Options::new("a", 1).timeout(minutes(1))] {
        let experiment =
            numbers(1).task(async |trial| Ok(tokio::spawn(trial.sleep(millis(5))).await?));
        assert_eq!(run(experiment, options).await.0.result.duration, millis(5));
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_sleep_is_done_in_parts_and_a_dropped_one_is_forgotten() {
    let hours = |count: u64| minutes(60 * count);
    let experiment = numbers(1).task(async |trial| {
        assert!(trial.sleep(millis(1)).now_or_never().is_none());
        trial.sleep(hours(50)).await;
        Ok(())
    });
    assert_eq!(run(experiment, Options::new("a", 1)).await.1, [24, 24, 2].map(hours));
}

#[tokio::test(start_paused = true)]
async fn a_timer_that_fires_early_is_set_again() {
    let start = Instant::now();
    let outcome = numbers(1).task(|trial| trial.sleep(millis(64)).map(Ok)).run_with_timer(
        Options::new("a", 1),
        move || start.elapsed(),
        |wait| sleep(wait / 2),
    );
    assert_eq!(outcome.await.unwrap().result.duration, millis(64));
}

struct NoSpawn(Instant);

impl Runtime for NoSpawn {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        tokio::time::sleep_until(self.0 + deadline).boxed()
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_parallel_run_needs_spawn() {
    let experiment = || numbers(2).task(|trial| trial.sleep(millis(5)).map(Ok));
    let options = Options::new("a", 1).runtime(NoSpawn(Instant::now()));
    assert_eq!(experiment().run(options.clone()).await.unwrap().result.duration, millis(10));
    let error = experiment().run_parallel(options).await.unwrap_err();
    assert_eq!(error.to_string(), "the run was stopped: the runtime dropped a worker");
}
