//! Fuzzing an experiment of your own. This one has a bug that needs both a fault and an ordering.
//!
//! Each trial books a seat. A first attempt books in one step. A retry first asks whether its earlier
//! attempt got through, and then takes the seat that was free before it asked. The trials come a
//! second apart, so by themselves they never overlap.

#![no_main]

use std::cell::Cell;

use trialrun::{
    Cases, Experiment, Options, Retry, millis, seconds,
    sim::{self, Fault, Sim},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| sim::fuzz(bytes, no_seat_is_booked_twice));

fn no_seat_is_booked_twice(sim: &Sim) {
    sim.inject(|point| {
        (point.attempt == 1 && point.chance(0.02)).then(|| Fault::Error("connection reset".into()))
    });
    let next_free = Cell::new(0);
    let experiment =
        Experiment::new("seats", Cases::numbered("guests", 0..4)).task(async |trial| {
            trial.sleep(seconds(1) * *trial.case()).await;
            let seat = next_free.get();
            if trial.attempt() > 1 {
                trial.sleep(millis(5)).await;
            }
            next_free.set(seat + 1);
            Ok(seat)
        });
    let outcome = sim.run(experiment, Options::new("fuzz", 4).retry(Retry::attempts(2))).unwrap();
    let mut seats =
        Vec::from_iter(outcome.items().iter().filter_map(|item| item.output().copied()));
    seats.sort();
    assert_eq!(seats, [0, 1, 2, 3], "a seat was booked twice");
}
