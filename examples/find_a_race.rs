//! A simulation finds an ordering bug in a task, cuts it down to a short trace, and shows
//! that the fix holds.
//!
//! Trials share a login token. The faulty task fetches a new one whenever it finds none, and each
//! fetch revokes the one before. That goes unnoticed unless two fetches overlap in one way,
//! which the lengths of the logins rule out: the second takes 1 ms longer at each stage.

use std::cell::Cell;

use futures::lock::Mutex;
use trialrun::{
    Cases, Error, Experiment, Options, Trial, millis,
    sim::{self, Sim},
};

#[derive(Default)]
struct Service {
    valid_token: Cell<u32>,
}

impl Service {
    async fn log_in(&self, trial: &Trial<u32>) -> u32 {
        let latency = millis(50 + u64::from(*trial.case()));
        trial.sleep(latency).await;
        self.valid_token.set(self.valid_token.get() + 1);
        let token = self.valid_token.get();
        trial.sleep(latency).await;
        token
    }

    async fn call(&self, trial: &Trial<u32>, token: &Cell<Option<u32>>) -> Result<(), Error> {
        trial.sleep(millis(10)).await;
        if token.get() == Some(self.valid_token.get()) { Ok(()) } else { Err("401".into()) }
    }
}

/// How many trials fail under one schedule.
fn failures(sim: &Sim, is_fixed: bool) -> usize {
    let (service, token, logging_in) = (Service::default(), Cell::new(None), Mutex::new(()));
    let experiment = Experiment::new("token", Cases::numbered("calls", 0..4)).task(async |trial| {
        let turn = if is_fixed { Some(logging_in.lock().await) } else { None };
        if token.get().is_none() {
            token.set(Some(service.log_in(&trial).await));
        }
        drop(turn);
        service.call(&trial, &token).await
    });
    let outcome = sim.run(experiment, Options::new("race", 2)).expect("the set-up is valid");
    outcome.items().iter().filter(|item| item.failure().is_some()).count()
}

fn main() {
    let failure = sim::find_failure(0..1000, |sim| assert_eq!(failures(sim, false), 0));
    println!("The faulty task fails {}", failure.expect("the bug is found"));
    // In a `#[test]`, this line is the whole test. A failure prints its trace and how to repeat it.
    sim::sweep(0..1000, |sim| assert_eq!(failures(sim, true), 0));
    println!("With one login at a time, all 1000 seeds pass.");
}
