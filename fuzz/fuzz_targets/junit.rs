//! The reader of JUnit files, on any bytes.

#![no_main]

use trialrun_providers::process::read_junit;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(results) = read_junit(bytes) else { return };
    let tags = bytes.windows("testcase".len()).filter(|it| it == b"testcase");
    assert!(results.len() <= tags.count());
    // A file that was cut short gives an error, or no more than the whole does.
    if let Ok(part) = read_junit(&bytes[..bytes.len() / 2]) {
        assert!(results.starts_with(&part));
    }
});
