//! A clock for runs over real sockets, where the simulator's would outrun every reply.

use std::time::Duration;

use trialrun::{
    Options, Runtime,
    runtime::{BoxFuture, Smol},
};

const SPEED: u32 = 200;

/// smol, with a clock on which a minute takes 0.3 s.
pub struct Fast(pub Smol);

impl Runtime for Fast {
    fn now(&self) -> Duration {
        self.0.now() * SPEED
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        self.0.sleep_until(deadline / SPEED + Duration::from_nanos(1))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.0.spawn(future);
    }
}

/// Options on that clock, with limits that a busy machine cannot reach.
pub fn fast(run_id: &str, concurrency: u32) -> Options {
    let hours = trialrun::minutes(600);
    Options::new(run_id, concurrency)
        .runtime(Fast(Smol::new()))
        .cleanup_timeout(hours)
        .throttle_budget(hours)
}
