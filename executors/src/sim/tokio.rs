//! Simulations of unchanged tokio code, on a runtime with one thread and a paused clock.
//!
//! These functions take the same tests as those of the same names in [`sim`](super), with the same
//! search and faults. The whole test runs inside the runtime, so it can spawn before a run starts.
//! Call them from a plain `#[test]`, not from a `#[tokio::test]`.
//!
//! ```
//! use trialrun::{Cases, Experiment, Options, minutes, sim};
//!
//! sim::tokio::sweep(0..20, |sim| {
//!     let experiment = Experiment::new("wait", Cases::numbered("numbers", 1..=3)).task(async |_| {
//!         tokio::time::sleep(minutes(60)).await;
//!         Ok(())
//!     });
//!     let outcome = sim.run(experiment, Options::new("test", 3)).unwrap();
//!     assert!(outcome.items().iter().all(|item| item.output().is_some()));
//! });
//! ```
//!
//! The search orders the steps of trials. Tasks that the code spawns run in tokio's own order, and
//! `tokio::select!` is seeded only under `--cfg tokio_unstable`.

use std::fmt::Debug;

use super::{FailedSeed, Sim, choices::Host, sweep::Sweep};

/// [`sim::sweep`](super::sweep()) on tokio.
pub fn sweep(seeds: impl IntoIterator<Item = u64>, mut test: impl FnMut(&Sim)) {
    Sweep::on(Host::Tokio).check(seeds, &mut test);
}

/// [`sim::find_failure`](super::find_failure) on tokio.
pub fn find_failure(
    seeds: impl IntoIterator<Item = u64>,
    mut test: impl FnMut(&Sim),
) -> Option<FailedSeed> {
    Sweep::on(Host::Tokio).quiet().find(seeds, &mut test)
}

/// [`sim::same_for_all`](super::same_for_all) on tokio.
#[track_caller]
pub fn same_for_all<T: PartialEq + Debug>(
    seeds: impl IntoIterator<Item = u64>,
    test: impl FnMut(&Sim) -> T,
) -> T {
    Sweep::on(Host::Tokio).same_for_all(seeds, test)
}

/// [`sim::fuzz`](super::fuzz) on tokio.
#[track_caller]
pub fn fuzz(bytes: &[u8], mut test: impl FnMut(&Sim)) {
    Sweep::on(Host::Tokio).fuzz(bytes, &mut test);
}
