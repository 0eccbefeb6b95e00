//! When an unsuccessful attempt is repeated, and after how long.

use core::time::Duration;

use crate::{AttemptStatus, Invalid, backoff::Backoff, seed, time::MAX_WAIT};

/// When an unsuccessful attempt is repeated, and after how long.
///
/// ```
/// use trialrun_core::{AttemptStatus, Retry, time::seconds};
///
/// let patient = Retry::attempts(5).after(seconds(1)).backoff(2.0).up_to(seconds(30)).jitter();
/// let only_timeouts = Retry::attempts(2).on([AttemptStatus::TimedOut]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[must_use]
pub struct Retry {
    // Journals store these under the names given, which must not change.
    #[cfg_attr(feature = "serde", serde(rename = "attempts"))]
    attempts: u32,
    #[cfg_attr(feature = "serde", serde(rename = "on_failed"))]
    on_failed: bool,
    #[cfg_attr(feature = "serde", serde(rename = "on_timed_out"))]
    on_timed_out: bool,
    #[cfg_attr(feature = "serde", serde(rename = "on_canceled"))]
    on_canceled: bool,
    #[cfg_attr(feature = "serde", serde(rename = "delay"))]
    delay: Duration,
    #[cfg_attr(feature = "serde", serde(rename = "backoff"))]
    backoff: f64,
    #[cfg_attr(feature = "serde", serde(rename = "longest"))]
    longest: Duration,
    #[cfg_attr(feature = "serde", serde(rename = "jitter"))]
    jitter: bool,
}

impl Retry {
    /// One attempt.
    pub const NEVER: Self = Self::attempts(1);

    /// At most `attempts` in all, repeating failures and timeouts without delay.
    pub const fn attempts(attempts: u32) -> Self {
        Self {
            attempts,
            on_failed: true,
            on_timed_out: true,
            on_canceled: false,
            delay: Duration::ZERO,
            backoff: 1.0,
            longest: MAX_WAIT,
            jitter: false,
        }
    }

    /// Repeats attempts that end in these ways, and no others.
    pub fn on(self, statuses: impl AsRef<[AttemptStatus]>) -> Self {
        let listed = |status| statuses.as_ref().contains(&status);
        Self {
            on_failed: listed(AttemptStatus::Failed),
            on_timed_out: listed(AttemptStatus::TimedOut),
            on_canceled: listed(AttemptStatus::Canceled),
            ..self
        }
    }

    /// Waits this long before a retry. A waiting item holds no slot and no lease.
    pub const fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Multiplies the delay by `factor` for each retry after the first.
    pub const fn backoff(self, factor: f64) -> Self {
        Self { backoff: factor, ..self }
    }

    /// Keeps the delay from growing past `longest`.
    pub const fn up_to(self, longest: Duration) -> Self {
        Self { longest, ..self }
    }

    /// Shortens each delay by up to half, by a draw from the run's seed.
    pub const fn jitter(self) -> Self {
        Self { jitter: true, ..self }
    }

    /// Refuses settings that make no sense.
    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::check_count("attempt limit", self.attempts)?;
        let value = self.delay.max(self.longest);
        if value > MAX_WAIT {
            let expected = "at most 49 days";
            return Err(Invalid::Duration { what: "retry delay", expected, value });
        }
        if !(1.0..f64::INFINITY).contains(&self.backoff) {
            let expected = "a finite number of at least 1";
            return Err(Invalid::Number { what: "backoff factor", expected, value: self.backoff });
        }
        Ok(())
    }

    /// Whether another attempt may follow when the last of `made` ended with `status`.
    pub(crate) fn allows(&self, made: u32, status: AttemptStatus) -> bool {
        let eligible = match status {
            AttemptStatus::Succeeded => false,
            AttemptStatus::Failed => self.on_failed,
            AttemptStatus::TimedOut => self.on_timed_out,
            AttemptStatus::Canceled => self.on_canceled,
        };
        eligible && made < self.attempts
    }

    /// The wait after `made` attempts, for the item whose seed is `item_seed`.
    pub(crate) fn delay(&self, made: u32, item_seed: u64) -> Duration {
        let backoff = Backoff { first: self.delay, factor: self.backoff, longest: self.longest };
        let mut delay = backoff.delay(made);
        if self.jitter {
            delay = delay.mul_f64(1.0 - seed::uniform(item_seed, made.into()) / 2.0);
        }
        delay
    }
}
