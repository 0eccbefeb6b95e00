//! Time as the machine sees it.

use core::{ops::Add, time::Duration};

use crate::Invalid;

/// The longest timeout or retry delay: about 49.7 days.
pub const MAX_WAIT: Duration = Duration::from_millis(u32::MAX as u64 - 1);

/// A reading of a monotonic clock, in nanoseconds since an origin that the driver picks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Instant(pub u64);

impl Instant {
    /// Later than any reading.
    pub const NEVER: Self = Self(u64::MAX);

    /// The time since `earlier`, or zero if that is later.
    #[inline]
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, later: Duration) -> Self {
        Self(self.0.saturating_add(nanos(later)))
    }
}

/// Saturates at 584 years.
#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos().into())
}

pub(crate) fn check_timeout(what: &'static str, value: Duration) -> Result<(), Invalid> {
    if value.is_zero() || value > MAX_WAIT {
        return Err(Invalid::Duration { what, expected: "above zero and at most 49 days", value });
    }
    Ok(())
}

/// That many milliseconds.
pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// That many seconds.
pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// That many minutes.
pub const fn minutes(count: u64) -> Duration {
    Duration::from_secs(count.saturating_mul(60))
}
