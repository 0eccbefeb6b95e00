//! Running a test under many seeds, under a fuzzer's bytes, or under a token.

use std::{env, fmt::Debug, panic::resume_unwind, thread};

use super::{
    FailedSeed, Sim,
    choices::{Choices, Host, Purpose},
    search::STRATEGIES,
    source::OtherPoints,
    test_run::{Test, TestRun},
    token,
};

/// The environment variable that narrows a [`sweep`] to one seed, or to the run of a token.
pub const SEED_VARIABLE: &str = "TRIALRUN_SIM_SEED";

/// Searches for a simulation in which `test` panics, under each of `seeds`, or only under the seed
/// or token in [`SEED_VARIABLE`] if that is set.
///
/// `test` is called several times for a seed, each time with a new simulation, so it must make all
/// of its state itself. The first call holds nothing back, and the others try other orders.
///
/// # Panics
///
/// With the first [`FailedSeed`], after printing it and how to run it again. Also if the variable is
/// neither a seed nor a token.
pub fn sweep(seeds: impl IntoIterator<Item = u64>, mut test: impl FnMut(&Sim)) {
    Sweep::on(Host::Own).check(seeds, &mut test);
}

/// [`sweep`]s, and gives the first failure in place of a panic. It prints nothing, and does not read
/// [`SEED_VARIABLE`].
pub fn find_failure(
    seeds: impl IntoIterator<Item = u64>,
    mut test: impl FnMut(&Sim),
) -> Option<FailedSeed> {
    Sweep::on(Host::Own).quiet().find(seeds, &mut test)
}

/// [`sweep`]s, and checks that `test` always gives the same value as the first time. Trial seeds
/// do not vary.
///
/// # Panics
///
/// If it does not, naming both seeds and both values, or if there are no seeds.
#[track_caller]
pub fn same_for_all<T: PartialEq + Debug>(
    seeds: impl IntoIterator<Item = u64>,
    test: impl FnMut(&Sim) -> T,
) -> T {
    Sweep::on(Host::Own).same_for_all(seeds, test)
}

/// [`sweep`]s one seed, with `bytes` from a fuzzer or from proptest making every choice: the seed,
/// the draws of injectors, ties and the search. The seed takes over when they run out.
///
/// # Panics
///
/// With the [`FailedSeed`], if there is one. A fuzzer sees no other panic.
#[track_caller]
pub fn fuzz(bytes: &[u8], mut test: impl FnMut(&Sim)) {
    Sweep::on(Host::Own).fuzz(bytes, &mut test);
}

/// Calls `test` once, in the simulation that the [token](FailedSeed::token) of a failure stands for.
///
/// # Panics
///
/// If `test` does, or if `token` is not one, or holds back a step that the test does not have.
#[track_caller]
pub fn replay(token: &str, mut test: impl FnMut(&Sim)) {
    let Some(choices) = token::read(token) else { panic!("{token:?} is not a token") };
    let run = TestRun::new(&choices, &mut test, false);
    let fits = choices.holds.keys().all(|turn| run.history.step(turn.step).is_some());
    fail_with(FailedSeed::of_replay(&choices, run));
    assert!(fits, "{token} holds back a step that this test does not have, so it tests nothing");
}

#[derive(Clone, Copy)]
pub(super) struct Sweep {
    host: Host,
    varies_trial_seeds: bool,
    is_quiet: bool,
}

impl Sweep {
    pub(super) fn on(host: Host) -> Self {
        Self { host, varies_trial_seeds: true, is_quiet: false }
    }

    pub(super) fn quiet(self) -> Self {
        Self { is_quiet: true, ..self }
    }

    pub(super) fn check(self, seeds: impl IntoIterator<Item = u64>, test: Test<'_>) {
        let Ok(chosen) = env::var(SEED_VARIABLE) else { return fail_with(self.find(seeds, test)) };
        fail_with(match (chosen.trim().parse(), token::read(&chosen)) {
            (Ok(seed), _) => self.find([seed], test),
            (_, Some(choices)) => {
                // The variable reaches every sweep of the program, and this one knows its own kind.
                let choices = Choices {
                    host: self.host,
                    varies_trial_seeds: self.varies_trial_seeds,
                    ..choices
                };
                FailedSeed::of_replay(&choices, TestRun::new(&choices, test, false))
            }
            _ => panic!("{SEED_VARIABLE} is {chosen:?}, not a seed or a token"),
        });
    }

    pub(super) fn find(
        self,
        seeds: impl IntoIterator<Item = u64>,
        test: Test<'_>,
    ) -> Option<FailedSeed> {
        seeds.into_iter().enumerate().find_map(|(position, seed)| {
            // Whatever keeps one seed from repeating does that to many, so a sample finds it.
            let is_repeated = position < 8 || position % 16 == 0;
            self.search(self.first_choices(seed), is_repeated, test)
        })
    }

    #[track_caller]
    pub(super) fn same_for_all<T: PartialEq + Debug>(
        self,
        seeds: impl IntoIterator<Item = u64>,
        mut test: impl FnMut(&Sim) -> T,
    ) -> T {
        let sweep = Self { varies_trial_seeds: false, ..self };
        let mut seeds = seeds.into_iter();
        let first = seeds.next().expect("there is at least one seed");
        let mut expected = None;
        let mut compare = |sim: &Sim| match (test(sim), &expected) {
            (value, None) => expected = Some(value),
            (value, Some(expected)) => {
                assert_eq!(
                    value,
                    *expected,
                    "seed {} (left) differs from seed {first}",
                    sim.seed()
                );
            }
        };
        fail_with(sweep.find([first], &mut compare));
        sweep.check(seeds, &mut compare);
        expected.expect("the first run has passed")
    }

    #[track_caller]
    pub(super) fn fuzz(self, bytes: &[u8], test: Test<'_>) {
        let (seed, rest) = bytes.split_at(bytes.len().min(size_of::<u32>()));
        let mut first =
            self.first_choices(seed.iter().fold(0, |sum, &it| sum << 8 | u64::from(it)));
        first.source.bytes.extend(rest);
        if let Some(failure) = self.quiet().search(first, false, test) {
            panic!("{failure}");
        }
    }

    fn first_choices(self, seed: u64) -> Choices {
        let mut choices = Choices::of_seed(seed, self.host, Purpose::First);
        choices.varies_trial_seeds = self.varies_trial_seeds;
        choices.source.other_points = OtherPoints::DrawAndAdd;
        choices
    }

    /// Makes the runs of one seed, up to the first that fails. If it `is_repeated`, the last is made
    /// twice even if it passes.
    fn search(self, first: Choices, is_repeated: bool, test: Test<'_>) -> Option<FailedSeed> {
        let mut run = TestRun::new(&first, test, self.is_quiet);
        let (history, mut latest) = (run.history.clone(), None);
        if !run.is_search_off && !history.turns.is_empty() {
            for (round, strategy) in STRATEGIES.into_iter().enumerate() {
                if run.panic.is_some() {
                    break;
                }
                let choices = latest.insert(strategy.choose(&first, &history, round, run.source));
                run = TestRun::new(choices, test, self.is_quiet);
            }
        }
        if run.panic.is_none() && !is_repeated {
            return None;
        }
        FailedSeed::find(latest.as_ref().unwrap_or(&first), &run, test)
    }
}

/// Prints `failure` and how to repeat it, and unwinds. The test's own panic has been printed.
fn fail_with(failure: Option<FailedSeed>) {
    let Some(failure) = failure else { return };
    // The test harness names each thread after its test.
    let command = match thread::current().name() {
        Some("main") | None => "and the same command".into(),
        Some(test) => format!("cargo test {test}"),
    };
    let seed = failure.seed;
    eprintln!("{failure}");
    eprintln!("simulation seed {seed} failed; to run it again: {SEED_VARIABLE}={seed} {command}");
    if let Some(token) = &failure.token {
        eprintln!("to run only the trace: {SEED_VARIABLE}={token} {command}");
    }
    resume_unwind(Box::new(failure.to_string()));
}
