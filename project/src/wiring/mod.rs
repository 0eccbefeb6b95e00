//! Builds the parts of an experiment from the settings. Each part refuses what is wrong with it, by
//! file and line, before any trial starts.

pub(crate) mod cases;
mod chat;
pub(crate) mod checks;
mod command;
pub(crate) mod comparison;
pub(crate) mod earlier_run;
pub(crate) mod edits;
pub(crate) mod files;
pub(crate) mod gates;
mod input;
mod judge;
pub(crate) mod model;
pub(crate) mod options;
pub(crate) mod publish;
pub(crate) mod target;
mod turns;
mod worker_log;
mod workers;
