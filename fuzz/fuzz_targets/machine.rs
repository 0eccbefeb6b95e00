//! The machine under arbitrary calls, legal or not, against its model and the invariants.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| trialrun_testkit::machine::check(bytes));
