//! The tests of a suite that each trial runs whole, as a JUnit file lists them.
//!
//! A [`TestLog`] turns each attempt's results into two annotations, and [`Tests`] reads them back from
//! the items. A name is stored once. After that, only the tests that failed or did not run take room.
//!
//! | Annotation | Content |
//! |---|---|
//! | [`FAILED`] | a line for each test that failed: its name, a tab, and its message |
//! | [`RAN`] | a line with the ID of a list of names, the length of that list, and the positions in it of the tests that did not run; then a line for each name that this attempt added to the list |

mod log;
mod tests;

pub use self::{
    log::{TestLog, TestResult},
    tests::{Test, Tests},
};

/// The name of the annotation that lists the tests which failed.
pub const FAILED: &str = "failed tests";

/// The name of the annotation that says which tests ran. It is not meant for people to read.
pub const RAN: &str = "tests that ran";
