//! Choices made by bytes, which come from a fuzzer or from a seed.

use trialrun_core::seed;

/// Makes one choice with each byte. When they run out, every choice is the first.
pub(crate) struct Choices<'a>(pub &'a [u8]);

impl Choices<'_> {
    /// One of `0..count`.
    pub(crate) fn below(&mut self, count: usize) -> usize {
        self.0.split_off_first().map_or(0, |&byte| usize::from(byte) % count)
    }

    pub(crate) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// True for about one byte in `odds`.
    pub(crate) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }
}

/// `length` pseudo-random bytes, which are the same for the same `seed`.
pub fn bytes_of(seed: u64, length: usize) -> Vec<u8> {
    (0..).flat_map(|index| seed::derive(seed, index).to_le_bytes()).take(length).collect()
}
