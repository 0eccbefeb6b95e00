//! The journal and artifact readers, on any bytes.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    trialrun_testkit::generate::readers::check(bytes);
});
