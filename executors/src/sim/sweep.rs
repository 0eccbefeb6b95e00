//! Running one test under many seeds.

use std::{env, fmt::Debug, thread};

use super::Sim;

/// The environment variable that narrows a [`sweep`] to one seed.
pub const SEED_VARIABLE: &str = "TRIALRUN_SIM_SEED";

/// Calls `test` with a new simulation for each of `seeds`, or only for the seed in
/// [`SEED_VARIABLE`] if that is set. If it panics, prints the seed and how to run it again.
///
/// # Panics
///
/// If `test` does, or the variable is not a number.
pub fn sweep(seeds: impl IntoIterator<Item = u64>, mut test: impl FnMut(&Sim)) {
    let mut run = |seed| {
        let _hint = Hint(seed);
        test(&Sim::new(seed));
    };
    match chosen_seed() {
        Some(seed) => run(seed),
        None => seeds.into_iter().for_each(run),
    }
}

/// [`sweep`]s, and checks that `test` gives the same value under every seed as under the first.
///
/// # Panics
///
/// If it does not, naming both seeds and both values, or if there are no seeds.
#[track_caller]
pub fn same_for_all<T: PartialEq + Debug>(
    seeds: impl IntoIterator<Item = u64>,
    mut test: impl FnMut(&Sim) -> T,
) -> T {
    let mut seeds = seeds.into_iter();
    let first = seeds.next().expect("there is at least one seed");
    let hint = Hint(first);
    let expected = test(&Sim::new(first));
    drop(hint);
    sweep(seeds, |sim| {
        assert_eq!(test(sim), expected, "seed {} (left) differs from seed {first}", sim.seed());
    });
    expected
}

fn chosen_seed() -> Option<u64> {
    let text = env::var(SEED_VARIABLE).ok()?;
    Some(text.trim().parse().unwrap_or_else(|_| panic!("{SEED_VARIABLE} is {text:?}, not a seed")))
}

/// Prints how to repeat a seed that panics.
struct Hint(u64);

impl Drop for Hint {
    fn drop(&mut self) {
        if thread::panicking() {
            let Self(seed) = self;
            // The test harness names each thread after its test.
            let command = match thread::current().name() {
                Some("main") | None => "and the same command".into(),
                Some(test) => format!("cargo test {test}"),
            };
            eprintln!(
                "simulation seed {seed} failed; to run it again: {SEED_VARIABLE}={seed} {command}"
            );
        }
    }
}
