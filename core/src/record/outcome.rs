//! A whole run.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use super::{Conditions, Failure, Item, Metrics, Publication, SourceInfo, Timestamp, Usage};
use crate::{
    Decision, PublicationStatus,
    plan::Shard,
    policy::{PolicyResult, Stopped},
};

/// A finished run: its quality, and apart from that, whether it was published.
///
/// With the `serde` feature it reads and writes the schema-4 artifact.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome<C, O> {
    /// What was measured and decided. This is what the sinks saw.
    pub result: RunResult<C, O>,
    /// What each sink did, in registration order.
    pub sinks: Vec<Publication>,
    /// If the run has variants, each as a run of its own, in the order listed. They hold all the
    /// items, and `result` has the verdict of the whole and the [ranking](RunResult::ranking).
    pub variants: Vec<Self>,
}

impl<C, O> Outcome<C, O> {
    /// The outcome of a run whose sinks did this with `result`.
    pub fn new(result: RunResult<C, O>, sinks: Vec<Publication>) -> Self {
        Self { result, sinks, variants: Vec::new() }
    }

    /// The verdict.
    pub fn decision(&self) -> Decision {
        self.result.decision()
    }

    /// The items, in source order and then by trial. Those of [variants](Self::variants) are not here.
    pub fn items(&self) -> &[Item<C, O>] {
        &self.result.items
    }

    /// What the attempts spent, and what the evaluators did, in all variants.
    pub fn usage_of_target_and_judges(&self) -> [Usage; 2] {
        let items = self.parts().iter().flat_map(Self::items);
        let attempts =
            items.clone().flat_map(Item::attempts).filter_map(|it| it.usage.map(|it| *it));
        [attempts.sum(), items.map(Item::evaluation_usage).sum()]
    }

    /// The health of all scopes and sinks together.
    pub fn publication_status(&self) -> PublicationStatus {
        PublicationStatus::reduce(self.publications().map(Publication::status))
    }

    /// What every scope and sink did, for all variants.
    pub fn publications(&self) -> impl Iterator<Item = &Publication> {
        self.parts()
            .iter()
            .flat_map(|it| it.items().iter().flat_map(Item::publications).chain(&it.sinks))
    }

    /// For tests.
    ///
    /// # Panics
    ///
    /// With the summary, unless the run passed. A run with no required policy has not passed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.decision() == Decision::Passed, "{self}");
    }
}

/// What a run measured and decided.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RunResult<C, O> {
    /// The caller's name for this run.
    pub run_id: String,
    /// The name of the experiment.
    pub experiment: String,
    /// The name of the variant, if this is one variant of a larger run.
    pub variant: Option<String>,
    /// The seed of the run.
    pub seed: u64,
    /// Where the cases came from.
    pub source: SourceInfo,
    /// When the cases had been loaded and validated.
    pub started_at: Timestamp,
    /// The time from then to the end of the policies.
    pub duration: Duration,
    /// The bound on attempts at once.
    pub concurrency: u32,
    /// The items, in source order and then by trial, failures included.
    pub items: Vec<Item<C, O>>,
    /// What each run evaluator measured, in registration order.
    pub evaluations: Vec<RunEvaluation>,
    /// What each policy decided, in registration order.
    pub policies: Vec<PolicyResult>,
    /// The part of the plan that ran, if not all of it did.
    pub shard: Option<Shard>,
    /// Set if the run stopped once its decision was known.
    pub stopped: Option<Stopped>,
    /// How many trials are planned, if the run has not ended. It then has only the items that have
    /// finished so far, no verdict, and no artifact.
    pub unfinished: Option<u32>,
    /// Each time the run was resumed.
    pub resumed_at: Vec<Timestamp>,
    /// What it measured, and what qualifies its verdict.
    pub conditions: Conditions,
    /// Advice for whoever runs the experiment. It is not part of the artifact.
    pub notices: Vec<Notice>,
}

impl<C, O> RunResult<C, O> {
    /// A run with a concurrency of 1, in which nothing has happened yet.
    pub fn new(run_id: &str, experiment: &str, source: SourceInfo, started_at: Timestamp) -> Self {
        Self {
            run_id: run_id.into(),
            experiment: experiment.into(),
            variant: None,
            seed: crate::seed::of_run(run_id),
            source,
            started_at,
            duration: Duration::ZERO,
            concurrency: 1,
            items: Vec::new(),
            evaluations: Vec::new(),
            policies: Vec::new(),
            shard: None,
            stopped: None,
            unfinished: None,
            resumed_at: Vec::new(),
            conditions: Conditions::default(),
            notices: Vec::new(),
        }
    }

    /// The verdict: the worst decision of a required policy.
    pub fn decision(&self) -> Decision {
        let required = self.policies.iter().filter(|policy| policy.required);
        Decision::reduce(required.map(|policy| policy.decision))
    }

    /// What all attempts and evaluations spent.
    pub fn usage(&self) -> Usage {
        self.items.iter().map(Item::usage).sum()
    }
}

/// What one run evaluator measured.
#[derive(Clone, Debug, PartialEq)]
pub struct RunEvaluation {
    /// The name of the run evaluator.
    pub name: String,
    /// Its metrics, or why it has none.
    pub metrics: Result<Metrics, Failure>,
}

/// Advice for whoever runs an experiment. It never changes a verdict.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Notice {
    /// An item blocked the thread of a local run while others were under way.
    #[error(
        "case {case_id:?} trial {trial} blocked the thread for {longest:.1?} ({total:.1?} of \
         stalls in all). That did not count against its neighbours' timeouts, but they had to \
         wait; a parallel run suits tasks that block."
    )]
    Stall {
        /// The case that blocked for longest.
        case_id: String,
        /// Its trial.
        trial: u32,
        /// The longest stall.
        longest: Duration,
        /// All stalls together.
        total: Duration,
    },
    /// An observer panicked, and was not called again.
    #[error("an observer {0}, and was not called again")]
    ObserverFailed(String),
    /// What a task, an evaluator or a scope had to say.
    #[error("{0}")]
    Other(String),
    /// A policy cannot pass even if every trial succeeds.
    #[error("gate {policy:?} cannot pass: {reason}")]
    CannotPass {
        /// The name of the policy.
        policy: String,
        /// What it lacks.
        reason: String,
    },
}
