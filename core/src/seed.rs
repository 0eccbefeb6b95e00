//! Seeds derived from seeds.
//!
//! Journals and users' fixtures depend on these values, so they are the same on every platform and
//! in every release.

/// The golden-ratio increment of SplitMix64.
const GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// The `index`-th number of the stream that `seed` names (SplitMix64).
pub const fn derive(seed: u64, index: u64) -> u64 {
    let mut z = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(GAMMA));
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// A seed derived from `seed` and a name.
pub fn named(seed: u64, name: &str) -> u64 {
    name.bytes().fold(derive(seed, name.len() as u64), |seed, byte| derive(seed, byte.into()))
}

/// The seed of a run that is given none. It fits 53 bits.
pub fn of_run(run_id: &str) -> u64 {
    named(0, run_id) >> 11
}

/// The seed of one trial. It depends on no other case, nor on the order of the cases.
///
/// It fits 53 bits, so that it survives a trip through JSON in any language.
pub fn of_trial(run_seed: u64, case_id: &str, trial: u32) -> u64 {
    derive(named(run_seed, case_id), trial.into()) >> 11
}

/// The `index`-th number of the stream that `seed` names, as a uniform value in `0.0..1.0`.
pub const fn uniform(seed: u64, index: u64) -> f64 {
    (derive(seed, index) >> 11) as f64 / (1u64 << 53) as f64
}
