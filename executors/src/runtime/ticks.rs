//! The system clock, made cheap for a thread that reads it millions of times a second.
//!
//! A reading is a quarter of what a trial costs the runner. So while readings come thick and fast,
//! most of them are worked out from the CPU's tick counter, at the rate that it showed just before.
//! The system clock is asked again every [`WINDOW`] ticks, and at once if the counter jumps, so
//! nothing rests on the counter being steady for longer than that.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// About 20 µs.
const WINDOW: u64 = 1 << 16;

/// A window that takes longer than this gives no rate. That bounds the error of any reading.
const LONGEST_WINDOW_NANOS: u64 = 200_000;

/// A reading of the system clock that takes longer was interrupted, and matches no tick.
const LONGEST_READING: u64 = WINDOW / 64;

#[derive(Clone, Copy)]
struct Anchor {
    ticks: u64,
    nanos: u64,
    /// Nanoseconds for each [`WINDOW`] ticks, or zero if that is not known.
    rate: u64,
}

thread_local! {
    static ANCHOR: Cell<Anchor> = const { Cell::new(Anchor { ticks: 0, nanos: 0, rate: 0 }) };
    static LATEST: Cell<u64> = const { Cell::new(0) };
}

/// The time since `origin`, which must be the same in every call.
#[inline]
pub(super) fn since(origin: Instant) -> Duration {
    let Some(ticks) = counter() else { return origin.elapsed() };
    let anchor = ANCHOR.get();
    let nanos = anchor.extend_to(ticks).unwrap_or_else(|| ask_system(origin, anchor, ticks));
    LATEST.set(LATEST.get().max(nanos));
    Duration::from_nanos(LATEST.get())
}

#[inline(never)]
fn ask_system(origin: Instant, anchor: Anchor, before: u64) -> u64 {
    let nanos = origin.elapsed().as_nanos() as u64;
    ANCHOR.set(anchor.follow(before, counter().unwrap_or(before), nanos));
    nanos
}

impl Anchor {
    #[inline]
    fn extend_to(self, ticks: u64) -> Option<u64> {
        let elapsed = ticks.wrapping_sub(self.ticks);
        (self.rate != 0 && elapsed < WINDOW).then(|| self.nanos + elapsed * self.rate / WINDOW)
    }

    /// The anchor after the system clock has read `nanos` between two ticks.
    fn follow(self, before: u64, ticks: u64, nanos: u64) -> Self {
        let (elapsed, took) = (ticks.wrapping_sub(self.ticks), nanos.saturating_sub(self.nanos));
        match elapsed / WINDOW {
            _ if ticks.wrapping_sub(before) > LONGEST_READING => Self { rate: 0, ..self },
            0 => self,
            1 if took <= LONGEST_WINDOW_NANOS => {
                Self { ticks, nanos, rate: took * WINDOW / elapsed }
            }
            _ => Self { ticks, nanos, rate: 0 },
        }
    }
}

#[inline]
fn counter() -> Option<u64> {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    #[expect(unsafe_code, reason = "it takes 22 ns off a trial that would take 80")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(any(not(target_arch = "x86_64"), miri))]
    return None;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three ticks a nanosecond.
    fn calibrated() -> Anchor {
        let start = Anchor { ticks: 3_000_000, nanos: 1_000_000, rate: 0 };
        assert_eq!(start.extend_to(3_000_001), None);
        start.follow(3_089_970, 3_090_000, 1_030_000)
    }

    #[test]
    fn a_rate_serves_for_one_window_and_not_across_a_jump() {
        let readings = [3_090_000, 3_120_003, 3_090_000 + WINDOW, 3_089_999, 5];
        let expected = [Some(1_030_000), Some(1_040_000), None, None, None];
        assert_eq!(readings.map(|ticks| calibrated().extend_to(ticks)), expected);
    }

    #[test]
    fn no_rate_comes_from_sparse_readings_a_stopped_counter_or_an_interruption() {
        let sparse = (4_000_000, 4_000_030, 1_333_343);
        let stopped = (3_180_000, 3_180_030, 9_000_000_000);
        let interrupted = (3_170_000, 3_180_000, 1_060_000);
        for (before, after, nanos) in [sparse, stopped, interrupted] {
            assert_eq!(calibrated().follow(before, after, nanos).extend_to(after + 1), None);
        }
    }

    #[test]
    fn readings_never_go_back_and_keep_to_the_system_clock() {
        let (origin, slack) = (Instant::now(), Duration::from_nanos(LONGEST_WINDOW_NANOS));
        let mut last = Duration::ZERO;
        for _ in 0..100_000 {
            let (before, reading, after) = (origin.elapsed(), since(origin), origin.elapsed());
            assert!(last <= reading && before <= reading + slack && reading <= after + slack);
            last = reading;
        }
    }
}
