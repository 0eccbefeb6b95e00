//! The real binary, from end to end.

mod agreement;
mod checks;
mod conditions;
mod children;
mod config;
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
mod servers;
mod stored;
mod verdicts;

use trialrun_testkit::{langfuse as fake, server};
