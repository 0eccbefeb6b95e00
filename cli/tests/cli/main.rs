//! The real binary, from end to end.

mod config;
mod processes;
mod project;
mod recovery;
mod reuse;
mod verdicts;
