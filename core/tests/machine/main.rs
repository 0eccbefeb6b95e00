//! The machine against its model, and the small parts of the core that it and its drivers use.

mod basics;
mod interleavings;
mod plans;
mod records;
mod resumes;
mod retries;

use trialrun_testkit::{bytes_of, machine};

#[test]
fn the_machine_agrees_with_the_model_under_arbitrary_inputs() {
    for seed in 0..8000 {
        let agrees = std::panic::catch_unwind(|| machine::check(&bytes_of(seed, 800)));
        assert!(agrees.is_ok(), "seed {seed} failed");
    }
}
