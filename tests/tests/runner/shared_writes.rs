//! Which steps are in the journal by the time that the next attempt starts.

use std::{cell::RefCell, time::Duration};

use trialrun::{
    journal::{Buffer, Journal, Recording},
    millis,
    sim::Sim,
};

use crate::support::{numbers, options};

#[test]
fn only_quick_steps_that_nobody_is_told_of_wait_for_a_write() {
    let all_earlier = [0, 1, 2, 3];
    // How long an attempt keeps the thread, whether it waits before it looks, and whether the run is
    // observed.
    let table = [
        (Duration::ZERO, false, false, [0; 4]),
        (millis(1) / 2, false, false, [0, 0, 2, 2]),
        (millis(1), false, false, all_earlier),
        (Duration::ZERO, true, false, all_earlier),
        (Duration::ZERO, false, true, all_earlier),
    ];
    for (takes, waits, is_observed, expected) in table {
        let (sim, buffer, written) = (Sim::new(0), Buffer::new(), RefCell::new(Vec::new()));
        let finished = || Recording::from_bytes(&buffer.to_vec()).unwrap().finished_items().count();
        let mut experiment = numbers(4).journal(Journal::in_memory(&buffer)).task(async |trial| {
            if waits {
                trial.sleep(Duration::ZERO).await;
            }
            written.borrow_mut().push(finished());
            sim.block_for(takes);
            Ok(())
        });
        if is_observed {
            experiment = experiment.observe(|_, _| {});
        }
        sim.run(experiment, options(1)).unwrap();
        assert_eq!((&written.borrow()[..], finished()), (&expected[..], 4), "{takes:?}");
    }
}
