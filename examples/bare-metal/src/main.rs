//! Repeats a sensor's self-test on embassy, on a Cortex-M3 with no allocator.

#![no_std]
#![no_main]

mod sensor;
mod systick;

use core::time::Duration;

use cortex_m_semihosting::{debug, hprintln};
use embassy_executor::Spawner;
use embassy_time::{Instant, Timer};
use panic_semihosting as _;
use trialrun_core::{
    Decision, ErrorKind, Retry,
    driver::{Experiment, Trial},
    seed,
    stats::Requirement,
    time::millis,
};

use crate::sensor::{BusError, NOMINAL};

async fn self_test(trial: Trial) -> Result<bool, ErrorKind> {
    match sensor::self_test(seed::derive(trial.seed, trial.attempt.into())).await {
        // A reading out of range is a failed sample, which a retry must not hide.
        Ok(reading) => Ok(NOMINAL.contains(&reading)),
        Err(BusError) => Err(ErrorKind::Ordinary),
    }
}

#[embassy_executor::main]
async fn main(_spawner: Spawner) {
    systick::start();

    let experiment = Experiment {
        concurrency: 2,
        timeout: Some(millis(20)),
        retry: Retry::attempts(3).after(millis(5)),
        ..Experiment::new(200, Requirement::at_least(0.9))
    };
    let now = || Duration::from_micros(Instant::now().as_micros());
    let sleep = |wait: Duration| Timer::after_micros(wait.as_micros() as u64);
    let outcome = experiment.run::<4>(now, sleep, self_test).await;

    // `unwrap` would print the error, and so bring in the code that prints floats.
    let Ok(outcome) = outcome else { panic!("the run has no verdict") };
    hprintln!("{} of {} self-tests passed", outcome.tally.successes, outcome.tally.samples());
    hprintln!("{} retries, {} timeouts", outcome.retries, outcome.timeouts);
    hprintln!("a rate of at least 90%: {}", outcome.decision);
    let passed = outcome.decision == Decision::Passed;
    debug::exit(if passed { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
}
