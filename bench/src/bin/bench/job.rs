//! The tasks that trialrun and its peers all run.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const ATTEMPTS: u32 = 3;

/// A task whose right output is twice its case.
pub(crate) trait Job: 'static {
    const ITEMS: u32 = 1_000_000;
    const TRIALS_PER_CASE: u32 = 1000;

    /// Each case is its own number.
    fn case_of(sequence: u32) -> u64 {
        (sequence / Self::TRIALS_PER_CASE).into()
    }

    fn attempt(
        case: u64,
        sequence: u32,
        attempt: u32,
    ) -> impl Future<Output = Result<u64, Unavailable>> + Send;

    /// How many attempts the item needs.
    fn attempts(_sequence: u32) -> u32 {
        1
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the service is unavailable")]
pub(crate) struct Unavailable;

/// Returns at once.
pub(crate) struct Ready;

impl Job for Ready {
    async fn attempt(case: u64, _: u32, _: u32) -> Result<u64, Unavailable> {
        Ok(black_box(case) * 2)
    }
}

/// Yields once.
pub(crate) struct Yield;

impl Job for Yield {
    async fn attempt(case: u64, sequence: u32, attempt: u32) -> Result<u64, Unavailable> {
        futures_lite::future::yield_now().await;
        Ready::attempt(case, sequence, attempt).await
    }
}

/// Every fifth trial fails once.
pub(crate) struct Flaky;

impl Job for Flaky {
    async fn attempt(case: u64, sequence: u32, attempt: u32) -> Result<u64, Unavailable> {
        if attempt < Self::attempts(sequence) {
            return Err(Unavailable);
        }
        Ready::attempt(case, sequence, attempt).await
    }

    fn attempts(sequence: u32) -> u32 {
        1 + u32::from(sequence.is_multiple_of(5))
    }
}

/// Computes for 50 µs.
pub(crate) struct Busy;

impl Job for Busy {
    const ITEMS: u32 = 20_000;

    async fn attempt(case: u64, sequence: u32, attempt: u32) -> Result<u64, Unavailable> {
        let start = Instant::now();
        while start.elapsed() < Duration::from_micros(50) {}
        Ready::attempt(case, sequence, attempt).await
    }
}
