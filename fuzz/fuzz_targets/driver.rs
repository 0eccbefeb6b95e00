//! Whole runs, with the bytes choosing the experiment, its faults and its schedules.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    trialrun_testkit::generate::check(bytes);
});
