//! An outcome in words, and the text helpers that every summary and report shares.

mod numbers;
mod outcome;
mod reason;
mod rows;
mod run;
mod tests;
mod variants;

pub use numbers::{NumberFormat, duration, percent};
pub(crate) use reason::subject;
pub(crate) use rows::{Rows, limited};

pub use crate::text::{
    counted, file_name, headline, message, metric_value, on_one_line, printable, without_colour,
};
