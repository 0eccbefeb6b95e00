//! All that decides how one run of a test goes. Seeds, a fuzzer's bytes, shrinking, tokens and
//! journals differ only in how they fill this in.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use trialrun_core::seed;

use super::{history::History, source::Source};

/// Names a step, whatever the schedule is.
pub(super) type StepKey = u32;

/// The key of the step at the point that has `point_seed`, in the simulation's `run`-th run.
pub(super) fn step_key(point_seed: u64, run: u32) -> StepKey {
    seed::derive(point_seed, run.into()) as StepKey
}

/// One poll of a step. Turn 0 is its start, and turn `n` its `n`-th wake-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    pub step: StepKey,
    pub number: u32,
}

impl Turn {
    /// The number that stands for the report of a step's end, which follows its last poll.
    pub(super) const END: u32 = u32::MAX;
}

/// What a turn is held back for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Hold {
    /// A turn that must come first.
    pub after: Option<Turn>,
    /// A time that must pass. Whatever else is ready by then goes first.
    pub time: Option<Duration>,
}

/// How long to wait for another step, which may be waiting for the one that is held back.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct WaitLimit {
    pub time: Duration,
    /// The clock stands still while a step only yields, so turns are counted too.
    pub turns: u32,
}

/// What runs the simulation's futures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Host {
    Own,
    #[cfg(feature = "tokio")]
    Tokio,
}

#[derive(Clone, Debug)]
pub(super) struct Choices {
    pub seed: u64,
    pub host: Host,
    pub varies_trial_seeds: bool,
    /// Ties, priorities and the draws of injectors.
    pub source: Source,
    pub holds: BTreeMap<Turn, Hold>,
    /// If the steps go by priority: the wake-ups, counted over all steps, at which one loses its own.
    pub change_points: Option<Vec<usize>>,
    pub wait_limit: WaitLimit,
    /// The steps that run out of time although nothing is held back.
    pub slow_steps: BTreeSet<StepKey>,
    pub purpose: Purpose,
}

#[derive(Clone, Debug)]
pub(super) enum Purpose {
    /// A simulation outside any sweep.
    Alone,
    /// The first run of a seed, from which the search learns.
    First,
    /// A later run of a seed, with the history of the first.
    Search(Arc<History>),
    /// A run that repeats a failure, and keeps what a trace needs.
    Replay,
}

impl Choices {
    /// Nothing is held back, and `seed` breaks ties and draws faults.
    pub(super) fn of_seed(seed: u64, host: Host, purpose: Purpose) -> Self {
        Self {
            seed,
            host,
            varies_trial_seeds: true,
            source: Source::new(Some(seed::named(seed, "schedule"))),
            holds: BTreeMap::new(),
            change_points: None,
            wait_limit: WaitLimit::default(),
            slow_steps: BTreeSet::new(),
            purpose,
        }
    }
}
