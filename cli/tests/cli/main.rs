//! The real binary, from end to end.

mod agreement;
mod boundary;
mod checks;
mod children;
mod conditions;
mod config;
mod conversations;
mod daily;
mod folders;
mod in_flight;
mod limits;
mod manual;
mod models;
mod processes;
mod project;
mod publishing;
mod recovery;
mod reports;
mod reuse;
mod scorers;
mod secrets;
mod servers;
mod stored;
mod suites;
mod variant_reports;
mod variants;
mod verdicts;

use trialrun_testkit::{langfuse as fake, server};
