//! Runs on an executor that trialrun has no adapter for: the `futures` crate's thread pool, with
//! `futures-timer` for time. Three methods are all that it takes.

use std::time::{Duration, Instant};

use futures::executor::{ThreadPool, block_on};
use futures_timer::Delay;
use trialrun::{
    Cases, Experiment, Options, Runtime, SuccessRate, millis, runtime::BoxFuture, seconds,
};

struct Futures {
    origin: Instant,
    pool: ThreadPool,
}

impl Runtime for Futures {
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        Box::pin(Delay::new(deadline.saturating_sub(self.now())))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.pool.spawn_ok(future);
    }
}

fn main() -> anyhow::Result<()> {
    let runtime = Futures { origin: Instant::now(), pool: ThreadPool::new()? };
    let run = Experiment::new("squares", Cases::numbered("numbers", 1..=10u32))
        .trials(5)
        .task(async |trial| {
            trial.sleep(millis(2)).await;
            Ok(trial.case().pow(2))
        })
        .check("right", |n, square| square / n == *n)
        .policy(SuccessRate::of("right").at_least(0.9))
        .run_parallel(Options::new("custom", 8).timeout(seconds(10)).runtime(runtime));
    println!("{}", block_on(run)?);
    Ok(())
}
