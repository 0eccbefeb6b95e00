//! Running an experiment in a simulation, and a test under many seeds.

use std::{env, fmt::Debug, thread};

use super::Sim;
use crate::{Error, Experiment, Options, Outcome, RunError, Trial};

impl Sim {
    /// Runs `experiment` as a local run. For any other kind, give this simulation to
    /// [`Options::runtime`] and pass the run to [`block_on`](Self::block_on).
    ///
    /// # Panics
    ///
    /// On a [`Deadlock`](super::Deadlock).
    #[track_caller]
    pub fn run<C, O, T, Fut>(
        &self,
        experiment: Experiment<'_, C, O, T>,
        options: Options,
    ) -> Result<Outcome<C, O>, RunError>
    where
        T: Fn(Trial<C>) -> Fut,
        Fut: Future<Output = Result<O, Error>>,
    {
        match self.block_on(experiment.run(options.runtime(self.clone()))) {
            Ok(result) => result,
            Err(deadlock) => panic!("{deadlock}"),
        }
    }
}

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
        let _hint = PrintSeedOnPanic(seed);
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
    let hint = PrintSeedOnPanic(first);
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
struct PrintSeedOnPanic(u64);

impl Drop for PrintSeedOnPanic {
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
