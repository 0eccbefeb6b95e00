//! Getting a run ready: its plan, what it takes over from journals, and the start of its own.

use std::{collections::HashMap, time::Duration};

use trialrun_core::{
    internal::{Criteria, FileHashes, History, RecordedItem, changed_files},
    plan,
};

use super::{
    CaseAndOutputCodec, ImportedItems, Journal, JournalError, JournalWriter, Recording,
    differences,
    error::Difference,
    files::WatchedFile,
    format::{Header, RecordedJsonItem, VERSION, nanos},
    reader::Contents,
    settings::BuiltInSettings,
    storage::Storage,
};
use crate::{
    Case, Cases, Conditions, Json, Notice, Plan, RunContext, RunError, Severity, Shard, SourceInfo,
    Timestamp,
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
    pub variants: Vec<String>,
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
    pub notices: Vec<Notice>,
}

/// Also gives `criteria` its history: that of the journals, if it takes over items from any.
pub(crate) fn prepare<C, O>(
    journals: Option<JournalOptions<C, O>>,
    run: NewRun<'_, C>,
    criteria: &mut Criteria<C>,
) -> Result<StartingState<C, O>, RunError> {
    let NewRun { context, cases: Cases { source, mut cases }, trials, variants, shard, settings } =
        run;
    let Some(JournalOptions { codec, journal, imported }) = journals else {
        let (earlier, timing, resumed_at, writer) = Default::default();
        criteria.check(&cases, trials, &variants, &Conditions::default())?;
        let plan = Plan::new(cases, trials)?.with_variants(variants)?;
        return Ok(StartingState {
            notices: criteria.learn_history(&plan, context.seed()).into_iter().collect(),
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
    let trial_counts = cases.iter().map(|case| case.trials.unwrap_or(trials));
    plan::count(variants.iter().flat_map(|_| trial_counts.clone()))?;
    let mut header = Header {
        version: VERSION,
        run_id: context.id().into(),
        experiment: context.experiment().into(),
        source,
        seed: context.seed(),
        shard,
        variants,
        history: History::default(),
        runner: settings,
        settings: journal.as_ref().map(|journal| journal.settings.clone()).unwrap_or_default(),
        files: FileHashes::new(),
        notes: Vec::new(),
        adopted: imported.as_ref().map(|it| (it.timing.0, nanos(it.timing.1))),
    };

    let mut watched = Vec::new();
    for (name, path) in journal.iter().flat_map(|journal| &journal.files) {
        watched.push(WatchedFile::read(name, path)?);
    }
    if let Some(ImportedItems { recording, .. }) = &imported {
        header.notes.clone_from(&recording.header.notes);
        header.files.clone_from(&recording.header.files);
        // The files of the old evaluators say nothing about the new ones.
        header
            .files
            .retain(|name, _| !journal.as_ref().is_some_and(|it| it.is_of_evaluators(name)));
    }
    header.files.extend(watched.iter().map(|file| (file.name.clone(), Some(file.hash.clone()))));
    let contents = journal.iter().flat_map(|journal| journal.contents.iter().cloned());
    header.files.extend(contents.map(|(name, hash)| (name, Some(hash))));

    criteria.check(&cases, trials, &header.variants, &header.conditions())?;

    let (launches_fresh, mut past) = (imported.is_none(), imported);
    let (mut opened, mut resumed_at, mut changes) = (None, None, Vec::new());
    if let Some(journal) = &journal {
        let storage = Storage::open(&journal.location)?;
        let Contents { recording, end } = Contents::of(&storage)?;
        if let Some(recording) = recording {
            changes = continue_header(&mut header, &recording, journal);
            watched.retain(|file| header.files[&file.name].is_some());
            resumed_at = Some(recording.begin_times[1..].to_vec());
            past = Some(ImportedItems::all(recording));
        }
        opened = Some((journal, storage, end));
    }

    if let Some(past) = &past {
        put_in_recorded_order(&mut cases, &past.recording);
    }
    let plan = Plan::new(cases, trials)?.with_variants(header.variants.clone())?;
    let mut notices = Vec::new();
    match &past {
        Some(past) => criteria.history.clone_from(&past.recording.header.history),
        None => notices.extend(criteria.learn_history(&plan, header.seed)),
    }
    header.history.clone_from(&criteria.history);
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
        if resumed_at.is_some() && journal.retry_errors && items.iter().any(has_error) {
            header.note("trials that had ended in an error were tried again".into());
        }
        let writer =
            writer.insert(JournalWriter::new(storage, end, codec.output, header, watched)?);
        if resumed_at.is_none() {
            writer.start(&plan, codec.case, &items)?;
        } else {
            for recorded in items.iter_mut().filter(|it| is_discarded(it, journal)) {
                writer.discard(recorded);
            }
            // These lines come before the new settings, so no crash leaves old metrics under those.
            for recorded in &mut items {
                let is_evaluated_again = journal.evaluate_again && recorded.item.output().is_some();
                if is_evaluated_again || journal.retry_errors && has_error(recorded) {
                    writer.reopen(recorded);
                }
            }
        }
    }
    let earlier = items.into_iter().map(|it| with_types(it, &plan, read_output));
    let earlier = earlier.collect::<Result<_, _>>()?;
    Ok(StartingState { plan, source, earlier, timing, resumed_at, launches_fresh, writer, notices })
}

/// Adds to the `header` of a resume what it takes over from `recording`. Gives the differences
/// between the two that keep it from resuming.
fn continue_header(
    header: &mut Header,
    recording: &Recording,
    journal: &Journal,
) -> Vec<Difference> {
    let old = &recording.header;
    // The evaluators may change if nothing that is kept depends on them.
    let keeps_evaluations = !journal.evaluate_again && recording.has_evaluations();
    let matters = |name: &str| keeps_evaluations || !journal.is_of_evaluators(name);
    let mut changes = differences::in_settings(old, header);
    changes.retain(|it| !matches!(it, Difference::Setting { name, .. } if !matters(name)));
    // Its items would take the place of those that were given to be merged or scored.
    if header.adopted.is_some() && header.adopted != old.adopted {
        changes.insert(0, Difference::OtherResults);
    }
    (header.source, header.notes) = (old.source.clone(), old.notes.clone());
    let is_unchanged = old.settings == header.settings
        && changed_files(&old.files, &header.files).next().is_none();
    if journal.evaluate_again && recording.has_evaluations() && is_unchanged {
        header.note("outputs were graded again by the same checks".into());
    }
    for name in Vec::from_iter(changed_files(&old.files, &header.files).filter(|it| matters(it))) {
        match journal.accepts_changed_files {
            true => header.note(format!("{name} was changed part of the way through")),
            false => changes.push(Difference::File { name: name.clone() }),
        }
    }
    // A file that the run has changed once is never compared again.
    header.files.extend(old.files.clone().into_iter().filter(|(_, hash)| hash.is_none()));
    changes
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
    let names = &journal.discard_annotated;
    let last = recorded.item.attempts().next_back().filter(|_| recorded.has_unevaluated_output());
    last.is_some_and(|attempt| attempt.annotations.iter().any(|it| names.contains(&it.0)))
}

/// Whether the item ended in an error, or has a metric that an error left unknown.
fn has_error(recorded: &RecordedJsonItem) -> bool {
    let mut diagnostics = recorded.item.metrics().iter().flat_map(|metric| metric.diagnostics());
    recorded.ended_in_error() || diagnostics.any(|it| it.severity == Severity::Error)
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
