//! A deterministic runtime with virtual time, for tests.
//!
//! An experiment that waits only through its [`Trial`](crate::Trial) runs under a [`Sim`] unchanged.
//! An hour of retry delays takes no time, and the seed picks the order of whatever is ready at once,
//! so one seed always gives one run, and many seeds explore many.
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

mod fault;
mod run;
mod simulator;
mod state;

pub use self::{
    fault::{Fault, Point, Stage},
    run::{SEED_VARIABLE, same_for_all, sweep},
    simulator::{Deadlock, Sim},
};
