//! Items become verdicts, and verdicts become words.

mod artifact;
mod compare;
mod design;
mod driver;
mod early_stop;
mod gates;
mod measures;
mod planning;
mod runs;
mod simulation;
mod stats;
mod summary;
mod thresholds;
mod variants;
mod view;
