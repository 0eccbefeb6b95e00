//! Wall-clock time.

use core::{fmt, ops::Add, str::FromStr, time::Duration};

use crate::time::nanos;

/// A moment in UTC, in nanoseconds since 1970. It prints as RFC 3339, to 100 ns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// The time since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn add(self, later: Duration) -> Self {
        Self(self.0.saturating_add(nanos(later)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, nanos) = (self.0 / 1_000_000_000, self.0 % 1_000_000_000 / 100 * 100);
        let moment = jiff::Timestamp::new(seconds as i64, nanos as i32).map_err(|_| fmt::Error)?;
        moment.display_with_offset(jiff::tz::Offset::UTC).fmt(f)
    }
}

impl FromStr for Timestamp {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let nanos = text.parse::<jiff::Timestamp>()?.as_nanosecond();
        let outside = |_| jiff::Error::from_args(format_args!("{text} is not in 1970 to 2554"));
        nanos.try_into().map(Self).map_err(outside)
    }
}
