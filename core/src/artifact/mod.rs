//! The schema-4 artifact: the `serde` form of the records, with Foundry's names and order.
//!
//! Each record has one wire struct that serves both directions. It borrows when it is written and
//! owns when it is read.

mod envelope;
mod extensions;
mod item;
mod metric;
mod parts;
mod policy;
mod wire;

pub use metric::BriefMetric;
