//! A stand-in for a peripheral whose self-test does not always go the same way.

use core::{future::pending, ops::RangeInclusive};

use embassy_time::Timer;

/// The sensor did not acknowledge.
pub struct BusError;

/// What a healthy sensor reads during its self-test.
pub const NOMINAL: RangeInclusive<u16> = 500..=524;

/// Takes a reading, or fails, or never ends. `seed` decides which.
pub async fn self_test(seed: u64) -> Result<u16, BusError> {
    Timer::after_millis(3).await;
    match seed % 100 {
        0..4 => pending().await,
        4..14 => Err(BusError),
        14..16 => Ok(0),
        _ => Ok(512),
    }
}
