//! An experiment runner for things that do not behave the same way twice: LLM agents, flaky tests,
//! devices. It runs cases × trials with bounded concurrency, parked retries and timeouts, keeps
//! every failure in the count, and gives a verdict with honest uncertainty.
//!
//! ```
//! use trialrun::{Case, Cases, Experiment, Options, Retry, SuccessRate, minutes, seconds};
//!
//! # trialrun::runtime::block_on(async {
//! let cases = Cases::new("sums", [Case::new("small", (1, 2)), Case::new("large", (40, 2))]);
//! let outcome = Experiment::new("addition", cases)
//!     .trials(30)
//!     .task(async |trial| Ok(trial.case().0 + trial.case().1))
//!     .check("correct", |(a, b), sum| *sum == a + b)
//!     .policy(SuccessRate::of("correct").at_least(0.9))
//!     .run(Options::new("commit-abc123", 8).timeout(minutes(2)).retry(Retry::attempts(3).after(seconds(1))))
//!     .await?;
//! println!("{outcome}");
//! outcome.assert_passed();
//! # Ok::<(), trialrun::RunError>(()) }).unwrap();
//! ```
//!
//! # Where things are
//!
//! | To | See |
//! |---|---|
//! | Describe and run an experiment | [`Experiment`], [`Cases`], [`Options`], [`Retry`] |
//! | Assert in a test that a closure passes often enough | [`PassRate`] |
//! | Write a task | [`Trial`], [`Error`] |
//! | Decide | [`SuccessRate`], [`Mean`], [`policy`], [`threshold`] |
//! | Compare variants, or gate against a recorded run | [`Experiment::variants`], [`Experiment::compare`] |
//! | Measure and compare runs | [`measure`], [`compare`] |
//! | Read the results | [`Outcome`], [`Item`], [`artifact`] |
//! | Resume, replay, score again, shard and merge | [`journal`] |
//! | Plug in a provider | [`Source`], [`Evaluator`], [`Scope`], [`Sink`], [`Limiter`] |
//! | Choose a runtime, or bring your own | [`runtime`], [`Experiment::run_with_timer`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `files` (default) | `Cases::from_file`, for JSON Lines, JSON, CSV and TSV |
//! | `smol` (default) | the `runtime::Smol` adapter |
//! | `tokio` | the `runtime::Tokio` adapter, which becomes the default inside a tokio runtime |
//! | `sim` | the `sim` module: virtual time, seeded schedules and injected faults |
//! | `tracing` | a span for each run, trial, attempt and evaluation |
//!
//! The design is that of NexusLabs Foundry's experiment runner.

pub mod artifact;
mod cancel;
#[cfg(feature = "files")]
pub mod casefile;
mod context;
mod driver;
mod error;
mod evaluate;
mod experiment;
pub mod journal;
mod json;
mod limiter;
mod observe;
mod options;
mod pass_rate;
mod rate;
pub mod runtime;
mod scope;
mod scope_features;
#[cfg(feature = "sim")]
pub mod sim;
mod sink;
mod source;
mod trial;

pub use trialrun_core::{
    AttemptStatus, Decision, Error, ErrorKind, Forecast, Invalid, ItemStatus, PublicationStatus,
    Retry, backoff, compare, measure,
    plan::{Plan, Shard},
    policy::{self, Mean, Policy, SuccessRate},
    record::{
        Attempt, AttemptKind, Case, Conditions, Correlation, Delivery, Diagnostic, Failure,
        FailureCode, Interpretation, Item, Metric, MetricValue, Metrics, Notice, Outcome,
        Publication, Published, Rating, RunEvaluation, RunResult, Severity, SourceInfo, Timestamp,
        Usage,
    },
    stats, suite, summary, threshold,
    time::{self, millis, minutes, seconds},
    view,
};

pub use self::{
    cancel::Cancel,
    context::RunContext,
    error::RunError,
    evaluate::{Evaluator, RunEvaluator},
    experiment::Experiment,
    json::Json,
    limiter::{FairLimiter, Lease, Limiter},
    observe::{Event, Progress},
    options::{FailedAttempt, Options},
    pass_rate::{PassRate, TrialResult},
    rate::RateLimiter,
    runtime::Runtime,
    scope::{Scope, ScopeProvider},
    scope_features::Features,
    sink::Sink,
    source::{Cases, Source},
    trial::Trial,
};
