//! A journal that has been read.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;
use trialrun_core::{
    internal::{BuildItem, split_by_variant},
    record::Notice,
    summary::NumberFormat,
    time::Instant,
};

use super::{
    JournalError,
    format::{Header, ItemEntry, MachineStart, RecordedJsonItem, RunEnd},
    replay::ReplayCheck,
};
use crate::{
    Case, Cases, Conditions, Invalid, Item, Json, Outcome, Plan, RunResult, Shard, Timestamp,
};

/// A journal that has been read and checked, finished or not.
#[derive(Debug)]
pub struct Recording {
    /// What messages call it.
    pub(super) name: String,
    pub(super) header: Header,
    pub(super) plan: Plan<Json>,
    /// By sequence.
    pub(super) items: BTreeMap<u32, RecordedJsonItem>,
    /// When each machine began.
    pub(super) begin_times: Vec<Timestamp>,
    /// The time that earlier machines ran, and the latest reading of the last one.
    elapsed: (Duration, Instant),
    concurrency: u32,
    pub(super) concluded: Option<RunEnd>,
    pub(super) replay: ReplayCheck,
    #[cfg(feature = "sim")]
    pub(super) attempt_order: super::attempt_order::AttemptOrder,
    pub(super) accepts_edits: bool,
    pub(super) accepts_changed_files: bool,
}

impl Recording {
    /// The ID of the run.
    pub fn run_id(&self) -> &str {
        &self.header.run_id
    }

    /// The name of the experiment.
    pub fn experiment(&self) -> &str {
        &self.header.experiment
    }

    /// The seed of the run.
    pub fn seed(&self) -> u64 {
        self.header.seed
    }

    /// The part of the plan that it covers, if not all.
    pub fn shard(&self) -> Option<Shard> {
        self.header.shard
    }

    /// The names of its variants, by the [position](Item::variant) that each item has.
    pub fn variants(&self) -> &[String] {
        &self.header.variants
    }

    /// The value that was given to [`Journal::setting`](crate::journal::Journal::setting).
    pub fn setting(&self, name: &str) -> Option<&Value> {
        self.header.settings.get(name)
    }

    /// The settings and files that it has recorded so far.
    pub fn conditions(&self) -> Conditions {
        self.header.conditions()
    }

    /// The cases, each with its trial count, as a source for another experiment.
    pub fn cases(&self) -> Cases<Json> {
        let cases = self.plan.cases().iter().map(|case| Case::clone(case)).collect();
        Cases { source: self.header.source.clone(), cases }
    }

    /// The items that are finished so far, in sequence order.
    pub fn finished_items(&self) -> impl Iterator<Item = &Item<Json, Json>> {
        self.items.values().filter(|recorded| recorded.finished).map(|recorded| &recorded.item)
    }

    /// Whether the run reached its end, sinks included.
    pub fn is_finished(&self) -> bool {
        self.concluded.is_some()
    }

    /// Whether starting the run afresh would lose nothing: no attempt that counts was recorded or,
    /// if its outputs came from other journals, none of them has its metrics yet.
    pub fn is_blank(&self) -> bool {
        let is_work = |RecordedJsonItem { item, finished, .. }: &RecordedJsonItem| match self
            .header
            .adopted
        {
            Some(_) => *finished && item.output().is_some(),
            None => *finished || item.attempts().any(|attempt| attempt.counts()),
        };
        !self.is_finished() && !self.items.values().any(is_work)
    }

    /// Lets [`Experiment::rescore`](crate::Experiment::rescore) take cases whose values or tags have
    /// been edited, as when an answer key is corrected. The caller promises that the task would have
    /// got the same input.
    #[must_use]
    pub fn accept_edited_cases(self) -> Self {
        Self { accepts_edits: true, ..self }
    }

    /// Lets [`Experiment::merge`](crate::Experiment::merge) take this shard even though another saw
    /// other contents in a [file](crate::journal::Journal::file). The verdict then says so.
    #[must_use]
    pub fn accept_changed_files(self) -> Self {
        Self { accepts_changed_files: true, ..self }
    }

    /// The outcome, once a fresh machine, fed the recorded inputs, has given every recorded answer.
    ///
    /// It is written to the same artifact as the run's own, byte for byte. No user code is called.
    /// A journal from another version of the machine gives its outcome from its facts alone.
    pub fn replay(mut self) -> Result<Outcome<Json, Json>, JournalError> {
        match self.replay.divergence.take() {
            Some((line, difference)) => {
                Err(JournalError::Diverged { journal: self.name, line, difference })
            }
            None => self.into_outcome(),
        }
    }

    /// The outcome, from the facts alone.
    pub fn into_outcome(self) -> Result<Outcome<Json, Json>, JournalError> {
        match self.is_finished() {
            true => Ok(self.into_outcome_so_far()),
            false => Err(JournalError::Unfinished { journal: self.name }),
        }
    }

    /// The outcome or, if the run is [unfinished](RunResult::unfinished), what has finished so far.
    pub fn into_outcome_so_far(self) -> Outcome<Json, Json> {
        let ((started_at, duration), conditions) = (self.timing(), self.conditions());
        let open = self.items.values().filter(|recorded| !recorded.finished);
        let open_cost: f64 = open.map(|recorded| recorded.item.usage().cost).sum();
        let finished = self.items.into_values().filter(|recorded| recorded.finished);
        let Header { run_id, experiment, source, shard, seed, .. } = self.header;
        let mut result = RunResult::new(&run_id, &experiment, source, started_at);
        result.items = finished.map(|recorded| recorded.item).collect();
        (result.concurrency, result.shard) = (self.concurrency, shard);
        result.resumed_at = self.begin_times[1..].to_vec();
        if let Some(end) = self.concluded {
            return end.outcome(result, &self.plan);
        }
        (result.duration, result.conditions, result.seed) = (duration, conditions, seed);
        let of_each_variant = shard.map_or(self.plan.len(), |it| it.share_of(self.plan.len()));
        result.unfinished = Some(of_each_variant * self.plan.tasks());
        if open_cost > 0.0 {
            let cost = NumberFormat::PLAIN.show(open_cost);
            result
                .notices
                .push(Notice::Other(format!("unfinished trials have cost another {cost}")));
        }
        let variants = split_by_variant(&mut result, &self.plan);
        let mut outcome = Outcome::new(result, Vec::new());
        outcome.variants = variants.into_iter().map(|it| Outcome::new(it, Vec::new())).collect();
        outcome
    }

    /// Whether the evaluators have evaluated any output.
    pub(super) fn has_evaluations(&self) -> bool {
        self.is_finished()
            || self.items.values().any(|RecordedJsonItem { item, finished, .. }| {
                !item.metrics().is_empty() || *finished && item.output().is_some()
            })
    }

    /// When the run began, and how long it has run for, not counting the gaps between resumes.
    pub(super) fn timing(&self) -> (Timestamp, Duration) {
        let (started_at, adopted) = self.header.adopted.unwrap_or((self.begin_times[0], 0));
        let own = self.elapsed.0.saturating_add(self.elapsed.1.since(Instant(0)));
        (started_at, own.saturating_add(Duration::from_nanos(adopted)))
    }

    /// A recording in which no machine has begun yet.
    pub(super) fn new(
        journal: &str,
        header: Header,
        cases: Vec<Case<Json>>,
    ) -> Result<Self, Invalid> {
        header.shard.map_or(Ok(()), Shard::validate)?;
        Ok(Self {
            name: journal.into(),
            plan: Plan::new(cases, 1)?.with_variants(header.variants.clone())?,
            header,
            items: BTreeMap::new(),
            begin_times: Vec::new(),
            elapsed: Default::default(),
            concurrency: 0,
            concluded: None,
            replay: ReplayCheck::default(),
            #[cfg(feature = "sim")]
            attempt_order: Default::default(),
            accepts_edits: false,
            accepts_changed_files: false,
        })
    }

    pub(super) fn begin(&mut self, begin: &MachineStart, line: u64) {
        let (earlier, latest) = self.elapsed;
        self.elapsed = (earlier.saturating_add(latest.since(Instant(0))), Instant(0));
        self.begin_times.push(begin.anchor);
        if let Some(settings) = &begin.settings {
            self.header.settings.clone_from(settings);
        }
        if let Some(files) = &begin.files {
            self.header.files.clone_from(files);
        }
        if let Some(notes) = &begin.notes {
            self.header.notes.clone_from(notes);
        }
        (self.concurrency, self.concluded) = (begin.concurrency, None);
        self.replay.begin(begin, &self.header, &self.plan, self.items.values(), line);
    }

    pub(super) fn add_entry<K>(
        &mut self,
        entry: ItemEntry<'_, K>,
        mut output: Option<Json>,
    ) -> Result<(), String> {
        self.elapsed.1 = self.elapsed.1.max(entry.at);
        self.concluded = None;
        if entry.facts.is_empty() && !entry.finished {
            return Ok(());
        }
        let is_planned = |&sequence: &u32| {
            sequence < self.plan.total()
                && self.shard().is_none_or(|it| it.contains(sequence % self.plan.len()))
        };
        let sequence = entry.item.filter(is_planned).ok_or("the plan has no such item")?;
        let fresh = || RecordedJsonItem::new(Item::planned(&self.plan, sequence));
        let recorded = self.items.entry(sequence).or_insert_with(fresh);
        for fact in entry.facts {
            let fact = fact.into_fact(&mut output);
            recorded.record(fact.map_err(|invalid| invalid.to_string())?)?;
        }
        recorded.finished |= entry.finished;
        Ok(())
    }
}
