//! The records of a journal, format version 2. `docs/journal.md` describes them.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, value::RawValue};
use trialrun_core::{
    internal::{BriefMetric, Fact, FileHashes, History, RecordedItem, split_by_variant},
    machine::{Adjustment, Hold, Input, Next, Reply, Ruling, Step},
    policy::{PolicyResult, Stopped},
    seed,
    time::Instant,
};

use super::settings::{BuiltInSettings, UserSettings};
use crate::{
    Attempt, Case, Conditions, Failure, Invalid, Item, ItemStatus, Json, Outcome, Plan,
    Publication, RunEvaluation, RunResult, Shard, SourceInfo, Timestamp, Usage,
};

pub(super) const VERSION: u64 = 2;

/// Raise this whenever the machine may give other answers to the same inputs. Older journals then give
/// their outcome from their facts, and their calls are not looked at.
pub(super) const MACHINE_VERSION: u32 = 1;

/// An item as it is read from a journal.
pub(super) type RecordedJsonItem = RecordedItem<Json, Json>;

/// One line. `K` is a call, which another version of the machine may write differently.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Record<'a, K = StateMachineCall> {
    Journal(Box<Header>),
    Case(Case<Json>),
    Begin(Box<MachineStart>),
    #[serde(borrow)]
    Entry(ItemEntry<'a, K>),
    /// The run has changed the file of this name.
    FileChanged(String),
    Concluded(Box<RunEnd>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Header {
    pub version: u64,
    pub run_id: String,
    pub experiment: String,
    pub source: SourceInfo,
    pub seed: u64,
    pub shard: Option<Shard>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<String>,
    /// What an early stop starts its guesses from.
    #[serde(default, skip_serializing_if = "History::is_empty")]
    pub history: History,
    pub runner: BuiltInSettings,
    pub settings: UserSettings,
    #[serde(default, skip_serializing_if = "FileHashes::is_empty")]
    pub files: FileHashes,
    /// What must be said beside any verdict on its items.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// For a run whose items came from other journals: when they began, and how many nanoseconds they took.
    pub adopted: Option<(Timestamp, u64)>,
}

impl Header {
    pub(super) fn conditions(&self) -> Conditions {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let mut conditions = Conditions::default();
        conditions.settings =
            self.settings.iter().map(|(name, it)| (name.clone(), text(it))).collect();
        (conditions.files, conditions.notes) = (self.files.clone(), self.notes.clone());
        conditions
    }

    /// Adds a note, unless it is there already.
    pub(super) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// A machine starts: for the first time, or to resume.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct MachineStart {
    /// The wall clock when the machine's own reads zero.
    pub anchor: Timestamp,
    pub concurrency: u32,
    pub machine: u32,
    pub launches_fresh: bool,
    /// Only the same version of the machine can read it.
    pub config: Json,
    /// If it resumes with other settings: all of them, in place of the header's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<UserSettings>,
    /// The same for the files and the notes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<FileHashes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes: Option<Vec<String>>,
}

/// A call to the machine, facts about an item, or both.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "K: Deserialize<'de>"))]
pub(super) struct ItemEntry<'a, K = StateMachineCall> {
    pub at: Instant,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<u32>,
    /// The case ID and the trial are for people and other programs. The reader goes by `item`.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub case: Option<&'a str>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub trial: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<K>,
    /// The writer adds these as raw text.
    #[serde(default, borrow, skip_serializing)]
    pub facts: Vec<StoredItemFact<'a>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub finished: bool,
    /// The output of the attempt among `facts` that has no failure. The writer adds it as raw text.
    #[serde(default, borrow, skip_serializing, deserialize_with = "present")]
    pub output: Option<&'a RawValue>,
}

impl<'a> ItemEntry<'a> {
    pub(super) fn of_call(at: Instant, item: Option<u32>, call: StateMachineCall) -> Self {
        let (case, trial, facts, output) = (None, None, Vec::new(), None);
        Self { at, item, case, trial, call: Some(call), facts, finished: false, output }
    }

    /// An entry at time zero, with no call.
    pub(super) fn of<C, O>(item: &'a Item<C, O>, finished: bool) -> Self {
        Self {
            at: Instant(0),
            item: Some(item.sequence()),
            case: Some(&item.case().id),
            trial: Some(item.trial()),
            call: None,
            facts: Vec::new(),
            finished,
            output: None,
        }
    }
}

/// An output of `null` is an output.
fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(from).map(Some)
}

/// A call to the machine, with its answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum StateMachineCall {
    Poll(Step),
    Handle {
        step: Step,
        input: Input,
        ruling: Ruling,
        next: StoredNextStep,
    },
    Signal,
    Abandon,
    Adjust(Adjustment),
    Excuse(Duration),
    Cancel,
    /// An early stop gives the variant at this position no more trials.
    StopVariant(u32),
    /// An early stop gives the case whose sequences run from the first up to the second no more trials.
    StopCase(u32, u32),
    Hold(Hold),
}

/// [`Next`], without the tickets, which differ from one machine to another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum StoredNextStep {
    Step(Step),
    Parked(Duration),
    Queued,
    Finished(ItemStatus),
    Dropped,
}

impl StateMachineCall {
    pub(crate) fn handle(step: Step, input: Input, Reply { ruling, next }: Reply) -> Self {
        let next = match next {
            Next::Action(action) => StoredNextStep::Step(action.step),
            Next::Parked(delay) => StoredNextStep::Parked(delay),
            Next::Queued => StoredNextStep::Queued,
            Next::Finished(status) => StoredNextStep::Finished(status),
            Next::Dropped => StoredNextStep::Dropped,
        };
        Self::Handle { step, input, ruling, next }
    }
}

/// A [`Fact`], without its output. Times are in nanoseconds.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum StoredItemFact<'a> {
    Attempted {
        started_at: u64,
        took: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        failure: Option<Failure>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Box<Usage>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        annotations: Vec<(String, String)>,
    },
    Retrying(u64),
    #[serde(borrow)]
    Evaluated(Vec<BriefMetric<'a>>),
    Spent(Usage),
    Failed(Failure),
    Published(Cow<'a, [Publication]>),
    Reopened,
    Discarded,
}

pub(super) fn nanos(duration: Duration) -> u64 {
    (Instant(0) + duration).0
}

impl<'a> StoredItemFact<'a> {
    #[inline(always)]
    pub(crate) fn of<O>(fact: &'a Fact<O>) -> Self {
        match fact {
            Fact::Attempted(attempt, _) => Self::Attempted {
                started_at: attempt.started_at.0,
                took: nanos(attempt.duration),
                failure: attempt.failure.clone(),
                usage: attempt.usage.clone(),
                annotations: attempt.annotations.clone(),
            },
            Fact::Retrying(delay) => Self::Retrying(nanos(*delay)),
            Fact::Evaluated(metrics) => Self::Evaluated(metrics.iter().map(Into::into).collect()),
            Fact::Spent(usage) => Self::Spent(*usage),
            Fact::Failed(failure) => Self::Failed(failure.clone()),
            Fact::Published(publications) => Self::Published(publications.into()),
            Fact::Reopened => Self::Reopened,
            Fact::Discarded => Self::Discarded,
        }
    }

    /// An attempt with no failure takes `output`.
    pub(super) fn into_fact<O>(self, output: &mut Option<O>) -> Result<Fact<O>, Invalid> {
        Ok(match self {
            Self::Attempted { started_at, took, failure, usage, annotations } => {
                let output = output.take_if(|_| failure.is_none());
                let mut attempt =
                    Attempt::stored(Timestamp(started_at), Duration::from_nanos(took), failure);
                (attempt.usage, attempt.annotations) = (usage, annotations);
                Fact::Attempted(attempt, output)
            }
            Self::Retrying(delay) => Fact::Retrying(Duration::from_nanos(delay)),
            Self::Evaluated(metrics) => Fact::Evaluated(BriefMetric::collect(metrics)?),
            Self::Spent(usage) => Fact::Spent(usage),
            Self::Failed(failure) => Fact::Failed(failure),
            Self::Published(publications) => Fact::Published(publications.into_owned()),
            Self::Reopened => Fact::Reopened,
            Self::Discarded => Fact::Discarded,
        })
    }
}

/// What run evaluators, policies and sinks made of the items.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct RunEnd {
    /// In nanoseconds.
    pub(super) took: u64,
    pub(super) evaluations: Vec<RunEvaluation>,
    pub(super) policies: Vec<PolicyResult>,
    pub(super) stopped: Option<Stopped>,
    pub(super) sinks: Vec<Publication>,
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub(super) conditions: Conditions,
    /// Only if it does not follow from the run's ID, as in the artifact.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) seed: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) variants: Vec<Self>,
}

impl RunEnd {
    pub(super) fn of<C, O>(Outcome { result, sinks, variants, .. }: &Outcome<C, O>) -> Self {
        Self {
            took: nanos(result.duration),
            evaluations: result.evaluations.clone(),
            policies: result.policies.clone(),
            stopped: result.stopped,
            sinks: sinks.clone(),
            conditions: result.conditions.clone(),
            seed: Some(result.seed).filter(|&seed| seed != seed::of_run(&result.run_id)),
            variants: variants.iter().map(Self::of).collect(),
        }
    }

    /// The outcome that this made of the items in `result`.
    pub(super) fn outcome<C, O>(
        self,
        mut result: RunResult<C, O>,
        plan: &Plan<C>,
    ) -> Outcome<C, O> {
        (result.duration, result.conditions) = (Duration::from_nanos(self.took), self.conditions);
        result.seed = self.seed.unwrap_or(result.seed);
        let parts =
            if self.variants.is_empty() { Vec::new() } else { split_by_variant(&mut result, plan) };
        (result.evaluations, result.policies, result.stopped) =
            (self.evaluations, self.policies, self.stopped);
        let mut outcome = Outcome::new(result, self.sinks);
        outcome.variants =
            self.variants.into_iter().zip(parts).map(|(end, it)| end.outcome(it, plan)).collect();
        outcome
    }
}
