//! The checks that `cargo test` runs on seeds, built without the rest of the test crate.

#[path = "../../tests/src/generate/mod.rs"]
pub mod generate;
#[path = "../../core/tests/machine/oracle/mod.rs"]
mod oracle;

/// Checks a run of the bare machine against its model.
pub fn check_machine(bytes: &[u8]) {
    oracle::arbitrary::check(bytes);
}
