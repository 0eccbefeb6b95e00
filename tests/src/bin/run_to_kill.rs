//! A journaled run for the crash test to kill. It says on stdout what it starts and finishes.

use std::env;

use anyhow::Context;
use trialrun::{Cases, Event, Experiment, Options, Retry, SuccessRate, journal::Journal, millis};

fn main() -> anyhow::Result<()> {
    let journal =
        Journal::create_or_resume(env::args_os().nth(1).context("usage: run_to_kill JOURNAL")?);
    Experiment::new("run_to_kill", Cases::numbered("numbers", 0..30u64))
        .trials(20)
        .task(async |trial| {
            trial.sleep(millis(1 + trial.seed() % 3)).await;
            match (trial.seed() % 10, trial.attempt()) {
                (0, _) | (1, 1) => Err("down".into()),
                _ => Ok(trial.seed()),
            }
        })
        .check("even", |_, seed| seed % 2 == 0)
        .policy(SuccessRate::of("even").at_least(0.3))
        .observe(|event, _| match event {
            Event::AttemptStarted(item) => println!("started {}", item.sequence()),
            Event::Finished(item) => println!("finished {}", item.sequence()),
            _ => {}
        })
        .journal(journal)
        .run_blocking(Options::new("run_to_kill", 3).retry(Retry::attempts(2).after(millis(5))))?;
    Ok(())
}
