//! A stand-in for a peripheral whose self-test does not always go the same way.

use trialrun_core::{
    seed,
    time::{Instant, millis},
};

/// A self-test under way.
pub struct SelfTest {
    ready_at: Instant,
    reading: Result<u16, BusError>,
}

/// The sensor did not acknowledge.
#[derive(Clone, Copy)]
pub struct BusError;

/// What a healthy sensor reads during its self-test.
pub const NOMINAL: core::ops::RangeInclusive<u16> = 500..=524;

impl SelfTest {
    /// Starts a self-test. `seed` decides how it goes.
    pub fn start(now: Instant, seed: u64) -> Self {
        let (ready_at, reading) = match seed % 100 {
            0..4 => (Instant::NEVER, Err(BusError)),
            4..14 => (now + millis(1), Err(BusError)),
            14..16 => (now + millis(3), Ok(0)),
            _ => (now + millis(3), Ok(504 + (seed::derive(seed, 0) % 16) as u16)),
        };
        Self { ready_at, reading }
    }

    /// The result, once there is one.
    pub fn poll(&self, now: Instant) -> Option<Result<u16, BusError>> {
        (now >= self.ready_at).then_some(self.reading)
    }
}
