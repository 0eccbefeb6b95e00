//! A deterministic runtime with virtual time, for tests.
//!
//! An experiment that waits only through its [`Trial`](crate::Trial) runs under a [`Sim`] unchanged,
//! and one written for tokio does in `sim::tokio`. An hour of retry delays takes no time. A [`sweep`]
//! searches the orders of a test's steps, and cuts a failure down to a trace and a token that
//! [replays](replay) it.
//!
//! ```
//! use trialrun::{Cases, Experiment, Options, Retry, minutes, sim};
//!
//! sim::sweep(0..100, |sim| {
//!     sim.inject(|point| point.chance(0.2).then(|| sim::Fault::Error("unlucky".into())));
//!     let experiment = Experiment::new("double", Cases::numbered("numbers", 1..=5))
//!         .task(async |trial| Ok(trial.case() * 2));
//!     let options = Options::new("test", 2).retry(Retry::attempts(20).after(minutes(60)));
//!     let outcome = sim.run(experiment, options).unwrap();
//!     assert!(outcome.items().iter().all(|item| item.output().is_some()));
//! });
//! ```

// One run of a test follows its `choices`, which `search`, `shrink`, `token` and `follow` fill in.
// The `schedule` carries them out and leaves a `history`, from which the next choices are made.
mod any_executor;
mod choices;
mod executor;
mod failure;
mod fault;
mod follow;
mod history;
mod hooks;
mod panic_hook;
mod schedule;
mod search;
mod shrink;
mod simulator;
mod source;
mod state;
mod sweep;
mod test_run;
mod token;
#[cfg(feature = "tokio")]
pub mod tokio;
#[cfg(feature = "tokio")]
mod tokio_executor;

pub use self::{
    failure::FailedSeed,
    fault::{Fault, Point, Stage},
    simulator::{Deadlock, Sim},
    sweep::{SEED_VARIABLE, find_failure, fuzz, replay, same_for_all, sweep},
};
