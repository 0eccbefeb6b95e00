//! The settings that a machine runs by.

use core::time::Duration;

use super::Step;
use crate::{
    Invalid, Retry,
    time::{check_timeout, minutes, seconds},
};

/// The most scopes that an item can have.
pub const MAX_SCOPES: u32 = u32::BITS;

/// The settings that a [`Machine`](super::Machine) runs by.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Config {
    /// The most attempts at once.
    pub concurrency: u32,
    /// How long an attempt may take.
    pub timeout: Option<Duration>,
    /// How long a task or an evaluator is awaited once it has been signalled. `None` is forever.
    pub grace: Option<Duration>,
    /// Which attempts are repeated.
    pub retry: Retry,
    /// Whether the driver is asked about each retry that `retry` allows.
    pub ask_retry: bool,
    /// Whether each attempt needs a lease from a shared limiter.
    pub limited: bool,
    /// How many scopes each item has.
    pub scopes: u32,
    /// The scopes without which the task must not run: bit `i` stands for scope `i`.
    pub prerequisites: u32,
    /// How long an item's disposals may take together, and also the whole clean-up after a stop.
    pub cleanup_timeout: Duration,
    /// Whether outputs are evaluated.
    pub evaluated: bool,
    /// The most evaluations at once. When as many again are waiting, admission pauses.
    pub evaluation_bound: u32,
    /// How long an evaluation may take.
    pub evaluation_timeout: Option<Duration>,
    /// With this many items under way, due retries go before fresh items. With this many being
    /// completed and disposed, admission pauses.
    pub live_bound: u32,
    /// Whether due retries always go before fresh items, so that items finish nearer to launch order.
    pub retries_first: bool,
    /// How long throttling may pause the attempts, or the evaluations, with no success between.
    pub throttle_budget: Duration,
    /// The source of retry jitter.
    pub seed: u64,
}

impl Config {
    /// One attempt for each item, with no timeout, scope, limiter or evaluator.
    pub fn new(concurrency: u32) -> Self {
        Self {
            concurrency,
            timeout: None,
            grace: Some(seconds(2)),
            retry: Retry::NEVER,
            ask_retry: false,
            limited: false,
            scopes: 0,
            prerequisites: 0,
            cleanup_timeout: seconds(30),
            evaluated: false,
            evaluation_bound: concurrency,
            evaluation_timeout: None,
            live_bound: concurrency.saturating_mul(4).max(4096),
            retries_first: false,
            throttle_budget: minutes(10),
            seed: 0,
        }
    }

    /// How long `step` may take, if it is one with a timeout of its own.
    #[inline]
    pub fn timeout_of(&self, step: Step) -> Option<Duration> {
        match step {
            Step::Attempt => self.timeout,
            Step::Evaluate => self.evaluation_timeout,
            _ => None,
        }
    }

    /// Refuses settings that make no sense.
    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::check_count("concurrency", self.concurrency)?;
        Invalid::check_count("evaluation concurrency", self.evaluation_bound)?;
        Invalid::check_count("bound on live items", self.live_bound)?;
        self.timeout.map_or(Ok(()), |value| check_timeout("attempt timeout", value))?;
        self.evaluation_timeout
            .map_or(Ok(()), |value| check_timeout("evaluation timeout", value))?;
        check_timeout("cleanup timeout", self.cleanup_timeout)?;
        if self.scopes > MAX_SCOPES {
            let value = self.scopes.into();
            return Err(Invalid::Number {
                what: "number of scopes",
                expected: "at most 32",
                value,
            });
        }
        self.retry.validate()
    }
}
