//! Repeats a sensor's self-test on a Cortex-M3, with retries, a timeout and a Wilson verdict.
//!
//! There is no allocator and no async runtime: `main` is the whole driver.

#![no_std]
#![no_main]

mod sensor;

use core::time::Duration;

use cortex_m::peripheral::{SYST, syst::SystClkSource};
use cortex_m_rt::entry;
use cortex_m_semihosting::{debug, hprintln};
use panic_semihosting as _;
use trialrun_core::{
    Decision, ErrorKind, Retry,
    machine::{Config, Fixed, Input, Interrupt, Machine, Next, Phase, Ruling, Ticket},
    seed,
    stats::{Requirement, Tally},
    time::{Instant, millis},
};

use crate::sensor::{BusError, NOMINAL, SelfTest};

const TRIALS: u32 = 200;
/// Room for the trials that are running or waiting for a retry. When it is full, fresh ones wait.
const LIVE: usize = 8;
const REQUIREMENT: Requirement = Requirement::at_least(0.9);

#[entry]
fn main() -> ! {
    let mut clock = Clock::start(cortex_m::Peripherals::take().unwrap().SYST);
    let config = Config {
        timeout: Some(millis(20)),
        // A self-test cannot be told to wind down, so it is dropped at its deadline.
        grace: Some(Duration::ZERO),
        retry: Retry::attempts(3).after(millis(5)),
        ..Config::new(2)
    };
    // `unwrap` would print the error, and so bring in the code that prints floats.
    let Ok(mut machine) = Machine::<Fixed<LIVE>, _>::new(config, 0..TRIALS) else {
        panic!("the settings are invalid");
    };
    let mut running: [Option<(Ticket, SelfTest)>; LIVE] = Default::default();
    let (mut tally, mut retries, mut timeouts) = (Tally::default(), 0, 0);

    while machine.phase() != Phase::Finished {
        let now = clock.tick();
        let mut report = |machine: &mut Machine<_, _>, ticket: Ticket, input, is_nominal| {
            let reply = machine.handle(now, ticket, input).unwrap();
            timeouts += u32::from(reply.ruling == Ruling::TimedOut);
            match reply.next {
                Next::Finished(_) => tally.add(reply.ruling == Ruling::Accepted && is_nominal),
                Next::Parked(_) => retries += 1,
                _ => unreachable!("with no scope, limiter or evaluator, every step is an attempt"),
            }
        };
        for slot in &mut running {
            let Some((ticket, test)) = slot else { continue };
            match test.poll(now) {
                // A reading out of range is a failed sample, which a retry must not hide.
                Some(Ok(value)) => {
                    report(&mut machine, *ticket, Input::Done, NOMINAL.contains(&value));
                }
                Some(Err(BusError)) => {
                    report(&mut machine, *ticket, Input::Failed(ErrorKind::Ordinary), false);
                }
                None => continue,
            }
            *slot = None;
        }
        while let Some(interrupt) = machine.poll_interrupt(now) {
            if let Interrupt::Abandon(ticket) = interrupt {
                running[ticket.slot as usize] = None;
                report(&mut machine, ticket, Input::Abandoned, false);
            }
        }
        while let Some(action) = machine.poll(now) {
            let luck = seed::derive(action.sequence.into(), action.attempt.into());
            running[action.ticket.slot as usize] =
                Some((action.ticket, SelfTest::start(now, luck)));
        }
    }

    let decision = REQUIREMENT.wilson(tally);
    // In thousandths, since printing a float would take more flash than the machine does.
    let lower = (tally.wilson(REQUIREMENT.confidence).unwrap().lower * 1000.0) as u32;
    hprintln!("{} of {} self-tests passed", tally.successes, tally.samples());
    hprintln!("{} retries, {} timeouts", retries, timeouts);
    hprintln!("rate at least {}.{}% with 95% confidence: {}", lower / 10, lower % 10, decision);
    hprintln!("the machine takes {} bytes of RAM", size_of_val(&machine));
    debug::exit(if decision == Decision::Passed {
        debug::EXIT_SUCCESS
    } else {
        debug::EXIT_FAILURE
    });
    loop {
        cortex_m::asm::wfi();
    }
}

/// Counts the milliseconds of the SysTick timer.
struct Clock {
    timer: SYST,
    now: Instant,
}

impl Clock {
    const CYCLES_PER_MILLISECOND: u32 = 12_000;

    fn start(mut timer: SYST) -> Self {
        timer.set_clock_source(SystClkSource::Core);
        timer.set_reload(Self::CYCLES_PER_MILLISECOND - 1);
        timer.clear_current();
        timer.enable_counter();
        Self { timer, now: Instant(0) }
    }

    /// Waits for the next millisecond.
    fn tick(&mut self) -> Instant {
        while !self.timer.has_wrapped() {}
        self.now = self.now + millis(1);
        self.now
    }
}
