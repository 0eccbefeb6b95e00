//! Cases from Langfuse datasets, and traces and scores back to Langfuse.
//!
//! ```no_run
//! use trialrun::{Experiment, Options};
//! use trialrun_providers::langfuse::Langfuse;
//!
//! let dataset = Langfuse::from_env()?.dataset::<String, String>("capitals");
//! let experiment = Experiment::new("geography", dataset.clone())
//!     .task(async |trial| Ok(format!("the capital of {}", trial.case().input)))
//!     .check("correct", |case, answer| case.expected.as_ref() == Some(answer));
//! let outcome = dataset.publisher().attach(experiment).run_blocking(Options::new("nightly", 8))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api;
mod client;
mod dataset;
mod destination;
mod publisher;
mod scope;
mod score;
mod sink;
mod span;

pub use self::{
    client::Langfuse,
    dataset::{Dataset, DatasetItem},
    destination::Link,
    publisher::Publisher,
};
pub use crate::http::SetupError;
