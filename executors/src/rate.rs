//! A bound on how often attempts start, which several runs can share.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use crate::{Error, FairLimiter, Invalid, Limiter, RunContext, minutes};

/// Starts attempts at an even pace, in the order asked for. Clones share the pace.
///
/// Retries count like first attempts. Idle time is not saved up for a burst, because servers
/// enforce a limit for each minute over much shorter windows.
///
/// ```
/// use trialrun::{Options, RateLimiter};
///
/// let options = Options::new("nightly", 8).limiter(RateLimiter::per_minute(600)?);
/// # Ok::<(), trialrun::Invalid>(())
/// ```
#[derive(Clone, Debug)]
pub struct RateLimiter {
    interval: Duration,
    /// Only the first in the queue waits on the clock, so a waiter that leaves uses up nothing.
    queue: FairLimiter,
    /// The earliest time for the next start.
    next: Arc<Mutex<Duration>>,
}

impl RateLimiter {
    /// `count` starts in each `period`. A count of zero is refused.
    pub fn new(count: u32, period: Duration) -> Result<Self, Invalid> {
        Invalid::check_count("rate", count)?;
        Ok(Self { interval: period / count, queue: FairLimiter::new(1)?, next: Arc::default() })
    }

    /// `count` starts a minute.
    pub fn per_minute(count: u32) -> Result<Self, Invalid> {
        Self::new(count, minutes(1))
    }
}

impl Limiter for RateLimiter {
    type Lease = ();

    async fn acquire(&self, run: &RunContext) -> Result<(), Error> {
        let clock = run.runtime();
        let asked = clock.now();
        let _first = self.queue.acquire(run).await?;
        let due = asked.max(*self.next.lock());
        if due > clock.now() {
            clock.sleep_until(due).await;
        }
        // Counting from `due` keeps late timers from slowing the pace. After a stall the pace
        // starts again from now.
        *self.next.lock() = due.saturating_add(self.interval).max(clock.now());
        Ok(())
    }
}
