//! Getting a run ready: its plan, what it takes over from journals, and the start of its own.

use std::{collections::HashMap, time::Duration};

use trialrun_core::internal::RecordedItem;

use super::{
    CaseAndOutputCodec, ImportedItems, Journal, JournalError, JournalWriter, Recording,
    differences,
    error::Difference,
    format::{Header, RecordedJsonItem, VERSION, nanos},
    reader::Contents,
    settings::{BuiltInSettings, UserSettings},
    storage::Storage,
};
use crate::{
    Case, Cases, Json, Plan, RunContext, RunError, Severity, Shard, SourceInfo, Timestamp,
};

/// What a run has to do with journals.
pub(crate) struct JournalOptions<C, O> {
    pub codec: CaseAndOutputCodec<C, O>,
    /// The one that it writes.
    pub journal: Option<Journal>,
    /// The items of others, which it scores again or merges.
    pub imported: Option<ImportedItems>,
}

/// What a journal records of a run before its first item.
pub(crate) struct NewRun<'a, C> {
    pub context: &'a RunContext,
    pub cases: Cases<C>,
    pub trials: u32,
    pub shard: Option<Shard>,
    pub settings: BuiltInSettings,
}

/// A run that is ready to start.
pub(crate) struct StartingState<C, O> {
    pub plan: Plan<C>,
    pub source: SourceInfo,
    /// The items that earlier runs started.
    pub earlier: Vec<RecordedItem<C, O>>,
    /// When those runs began, and how long they ran for.
    pub timing: Option<(Timestamp, Duration)>,
    /// When the journal was resumed before, if this resumes it.
    pub resumed_at: Option<Vec<Timestamp>>,
    /// Whether it launches the items that no earlier run started.
    pub launches_fresh: bool,
    pub writer: Option<JournalWriter<O>>,
}

pub(crate) fn prepare<C, O>(
    journals: Option<JournalOptions<C, O>>,
    run: NewRun<'_, C>,
) -> Result<StartingState<C, O>, RunError> {
    let NewRun { context, cases: Cases { source, mut cases }, trials, shard, settings } = run;
    let Some(JournalOptions { codec, journal, imported }) = journals else {
        let (earlier, timing, resumed_at, writer) = Default::default();
        let plan = Plan::new(cases, trials)?;
        return Ok(StartingState {
            plan,
            source,
            earlier,
            timing,
            resumed_at,
            launches_fresh: true,
            writer,
        });
    };
    // Before any file is made, so that bad cases leave nothing behind.
    Plan::check(&cases, trials)?;
    let mut header = Header {
        version: VERSION,
        run_id: context.id().into(),
        experiment: context.experiment().into(),
        source,
        seed: context.seed(),
        shard,
        runner: settings,
        settings: journal.as_ref().map(|journal| journal.settings.clone()).unwrap_or_default(),
        adopted: imported.as_ref().map(|it| (it.timing.0, nanos(it.timing.1))),
    };

    let (launches_fresh, mut past) = (imported.is_none(), imported);
    let (mut opened, mut resumed_at, mut new_settings, mut changes) =
        (None, None, None, Vec::new());
    if let Some(journal) = &journal {
        let storage = Storage::open(&journal.location)?;
        let Contents { recording, end } = Contents::of(&storage)?;
        if let Some(mut recording) = recording {
            new_settings = take_evaluator_settings(&mut recording, journal);
            changes = differences::in_settings(&recording.header, &header);
            // Its items would take the place of those that were given to be merged or scored.
            if header.adopted.is_some() && header.adopted != recording.header.adopted {
                changes.insert(0, Difference::OtherResults);
            }
            header.source = recording.header.source.clone();
            resumed_at = Some(recording.begin_times[1..].to_vec());
            past = Some(ImportedItems::all(recording));
        }
        opened = Some((journal, storage, end));
    }

    if let Some(past) = &past {
        put_in_recorded_order(&mut cases, &past.recording);
    }
    let plan = Plan::new(cases, trials)?;
    let (timing, mut items) = (past.as_ref().map(|past| past.timing), Vec::new());
    if let Some(ImportedItems { recording, items: recorded, .. }) = past {
        changes.extend(differences::in_cases(&recording, &plan, codec.case)?);
        if !changes.is_empty() {
            return Err(
                JournalError::Changed { journal: recording.name, differences: changes }.into()
            );
        }
        items = recorded;
    }

    let (source, read_output, mut writer) = (header.source.clone(), codec.output.read, None);
    if let Some((journal, storage, end)) = opened {
        let writer = writer.insert(JournalWriter::new(storage, end, codec.output)?);
        writer.new_settings = new_settings;
        if resumed_at.is_none() {
            writer.start(header, &plan, codec.case, &items)?;
        } else {
            for recorded in items.iter_mut().filter(|it| is_discarded(it, journal)) {
                writer.discard(recorded);
            }
            // These lines come before the new settings, so no crash leaves old metrics under those.
            items
                .iter_mut()
                .filter(|it| is_done_again(it, journal))
                .for_each(|it| writer.reopen(it));
        }
    }
    let earlier = items.into_iter().map(|it| with_types(it, &plan, read_output));
    let earlier = earlier.collect::<Result<_, _>>()?;
    Ok(StartingState { plan, source, earlier, timing, resumed_at, launches_fresh, writer })
}

/// Gives `recording` the evaluators' settings of `journal`, if nothing that is kept depends on them.
/// Gives all its settings if any has changed.
fn take_evaluator_settings(recording: &mut Recording, journal: &Journal) -> Option<UserSettings> {
    let prefix = journal.evaluator_prefix.as_deref()?;
    let keeps_evaluations = !journal.evaluate_again && recording.has_evaluations();
    if keeps_evaluations || recording.header.settings == journal.settings {
        return None;
    }
    let settings = &mut recording.header.settings;
    settings.retain(|name, _| !name.starts_with(prefix));
    settings.extend(journal.settings.clone().into_iter().filter(|it| it.0.starts_with(prefix)));
    Some(settings.clone())
}

/// Sequences are those of the recorded plan, however the source has been shuffled since.
fn put_in_recorded_order<C>(cases: &mut [Case<C>], recording: &Recording) {
    let recorded = recording.plan.cases().iter().map(|case| &*case.id);
    if !recorded.clone().eq(cases.iter().map(|case| &*case.id)) {
        let positions: HashMap<_, _> = recorded.zip(0u32..).collect();
        cases.sort_by_cached_key(|case| positions.get(&*case.id).copied());
    }
}

fn is_discarded(recorded: &RecordedJsonItem, journal: &Journal) -> bool {
    let Some(name) = &journal.discard_annotated else { return false };
    let last = recorded.item.attempts().next_back().filter(|_| recorded.has_unevaluated_output());
    last.is_some_and(|attempt| attempt.annotations.iter().any(|it| it.0 == *name))
}

/// Whether this resume evaluates the item again, or gives it more attempts.
fn is_done_again(recorded: &RecordedJsonItem, journal: &Journal) -> bool {
    let mut diagnostics = recorded.item.metrics().iter().flat_map(|metric| metric.diagnostics());
    journal.evaluate_again && recorded.item.output().is_some()
        || journal.retry_errors
            && (recorded.ended_in_error() || diagnostics.any(|it| it.severity == Severity::Error))
}

/// A recorded item, with its case from `plan` and an output of the run's own type.
fn with_types<C, O>(
    recorded: RecordedJsonItem,
    plan: &Plan<C>,
    read_output: fn(Json) -> serde_json::Result<O>,
) -> Result<RecordedItem<C, O>, JournalError> {
    let key = plan.key(recorded.item.sequence());
    let case = &plan.cases()[key.case as usize];
    let converted = recorded.convert(case.clone(), read_output);
    converted.map_err(|error| JournalError::bad_output(&case.id, key.trial, error))
}
