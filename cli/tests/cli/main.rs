//! The real binary, from end to end.

mod agreement;
mod config;
#[path = "../../../providers/tests/support/langfuse.rs"]
mod fake;
mod limits;
mod manual;
mod models;
mod processes;
mod project;
mod publishing;
mod recovery;
mod reports;
mod reuse;
mod secrets;
#[path = "../../../providers/tests/support/server.rs"]
mod server;
mod verdicts;
