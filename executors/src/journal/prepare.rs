//! Getting a run ready: its plan, what it inherits from journals, and the start of its own.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use serde_json::{Value, json};
use trialrun_core::{
    machine::Config,
    plan::{Place, Plan},
    record::Fact,
    resume::Standing,
};

use super::{
    Adoption, Codec, Journal, JournalError, Recording, Scribe,
    changes::{case_changes, setting_changes},
    format::{Entry, Header, Record, VERSION, nanos},
    pen::Pen,
    standings::Recorded,
    store::Store,
};
use crate::{
    Case, Cases, Json, RunContext, RunError, Severity, Shard, SourceInfo, Timestamp,
    json::layout::compact,
};

/// What a run has to do with journals.
pub(crate) struct Intent<C, O> {
    pub codec: Codec<C, O>,
    pub journal: Option<Journal>,
    pub adoption: Option<Adoption>,
}

/// A run that is ready to start.
pub(crate) struct Prepared<C, O> {
    pub plan: Plan<C>,
    pub source: SourceInfo,
    /// The items that earlier runs got to.
    pub earlier: Vec<Standing<C, O>>,
    /// When those runs began, and how long they ran for.
    pub timing: Option<(Timestamp, Duration)>,
    /// When the journal was resumed before, if this resumes it.
    pub resumed_at: Option<Vec<Timestamp>>,
    pub launches_fresh: bool,
    pub scribe: Option<Scribe<O>>,
}

impl<C, O> Prepared<C, O> {
    fn fresh(plan: Plan<C>, source: SourceInfo) -> Self {
        let (earlier, launches_fresh) = (Vec::new(), true);
        Self { plan, source, earlier, timing: None, resumed_at: None, launches_fresh, scribe: None }
    }
}

pub(crate) fn prepare<C, O>(
    intent: Option<Intent<C, O>>,
    (Cases { source, mut cases }, trials): (Cases<C>, u32),
    run: (&RunContext, &Config, Option<Shard>),
) -> Result<Prepared<C, O>, RunError> {
    let Some(Intent { codec, journal, adoption }) = intent else {
        return Ok(Prepared::fresh(Plan::new(cases, trials)?, source));
    };
    // Before any file is made, so that bad cases leave nothing behind.
    Plan::check(&cases, trials)?;
    let header = new_header(run, &source, journal.as_ref(), adoption.as_ref());
    let mut opened = journal.as_ref().map(|journal| Store::open(&journal.place)).transpose()?;
    let mut resumed = opened.as_mut().and_then(|(_, reading)| reading.recording.take());

    let settings = resumed.as_mut().and_then(|it| amend(it, &header, journal.as_ref()?));
    let mut differences = resumed.as_ref().map_or(Vec::new(), |it| header_changes(it, &header));
    let source = resumed.as_ref().map_or(source, |it| it.header.source.clone());
    let resumed_at = resumed.as_ref().map(|it| it.anchors[1..].to_vec());
    let launches_fresh = adoption.is_none();

    let past = resumed.map(Adoption::all).or(adoption);
    past.iter().for_each(|past| put_in_recorded_order(&mut cases, &past.recording));
    let plan = Plan::new(cases, trials)?;
    let (timing, mut items) = (past.as_ref().map(|past| past.timing), Vec::new());
    if let Some(Adoption { recording, items: recorded, .. }) = past {
        differences.extend(case_changes(&recording, &plan, codec.case)?);
        if !differences.is_empty() {
            return Err(JournalError::Changed { journal: recording.journal, differences }.into());
        }
        items = recorded;
    }

    let (read_output, mut scribe) = (codec.output.read, None);
    if let Some((store, reading)) = opened {
        let mut pen = Pen::new(reading.journal, store, reading.end)?;
        if resumed_at.is_none() {
            write_preamble(&mut pen, header, &plan, codec.case, &items)?;
        } else if let Some(journal) = &journal {
            // These lines come before the new settings, so no crash leaves old metrics under those.
            items
                .iter_mut()
                .filter(|it| is_redone(it, journal))
                .for_each(|it| reopen(&mut pen, it));
        }
        scribe = Some(Scribe::new(pen, codec.output, settings));
    }
    let earlier = typed(items, &plan, read_output)?;
    Ok(Prepared { plan, source, earlier, timing, resumed_at, launches_fresh, scribe })
}

fn header_changes(resumed: &Recording, new: &Header) -> Vec<String> {
    let mut differences = setting_changes(&resumed.header, new);
    // Its items would take the place of those that were given to be merged or scored.
    if new.adopted.is_some() && new.adopted != resumed.header.adopted {
        differences.insert(0, "it holds other results, so this needs a new journal".into());
    }
    differences
}

/// Recorded items, with the cases of `plan` and outputs of the run's own type.
fn typed<C, O>(
    items: Vec<Recorded>,
    plan: &Plan<C>,
    read_output: fn(Json) -> serde_json::Result<O>,
) -> Result<Vec<Standing<C, O>>, JournalError> {
    let mut place = Place::default();
    let convert = |standing: Recorded| {
        place = plan.locate(standing.item.sequence(), place);
        let case = &plan.cases()[place.case as usize];
        let unfit = |error| JournalError::unfit_output(&case.id, place.trial, error);
        standing.convert(case.clone(), read_output).map_err(unfit)
    };
    items.into_iter().map(convert).collect()
}

fn new_header(
    (run, config, shard): (&RunContext, &Config, Option<Shard>),
    source: &SourceInfo,
    journal: Option<&Journal>,
    adoption: Option<&Adoption>,
) -> Header {
    let seconds = |timeout: Option<Duration>| json!(timeout.map(|timeout| timeout.as_secs_f64()));
    let own = [
        ("the attempt timeout in seconds", seconds(config.timeout)),
        ("the evaluation timeout in seconds", seconds(config.evaluation_timeout)),
        ("the retry policy", json!([config.retry, config.ask_retry])),
        ("whether outputs are evaluated", json!(config.evaluated)),
        ("whether the run may stop early", json!(config.retries_first)),
        ("the number of scopes", json!(config.scopes)),
    ];
    let users = journal.into_iter().flat_map(|journal| journal.settings.clone());
    Header {
        version: VERSION,
        run_id: run.id().into(),
        experiment: run.experiment().into(),
        source: source.clone(),
        seed: run.seed(),
        shard,
        settings: users.chain(own.map(|(name, value)| (name.into(), value))).collect(),
        adopted: adoption.map(|Adoption { timing, .. }| (timing.0, nanos(timing.1))),
    }
}

/// Takes over the evaluators' settings if nothing kept depends on them. Gives all, if any changed.
fn amend(
    recording: &mut Recording,
    new: &Header,
    journal: &Journal,
) -> Option<BTreeMap<String, Value>> {
    let prefix = journal.evaluator_prefix.as_deref()?;
    let keeps_evaluations = !journal.evaluate_again && recording.has_evaluations();
    if keeps_evaluations || recording.header.settings == new.settings {
        return None;
    }
    let settings = &mut recording.header.settings;
    settings.retain(|name, _| !name.starts_with(prefix));
    settings.extend(new.settings.clone().into_iter().filter(|(name, _)| name.starts_with(prefix)));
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

fn write_preamble<C>(
    pen: &mut Pen,
    header: Header,
    plan: &Plan<C>,
    to_json: fn(&C) -> serde_json::Result<Json>,
    adopted: &[Recorded],
) -> Result<(), JournalError> {
    pen.checked("a setting", &Record::Journal(Box::new(header)));
    for case in plan.cases() {
        let value =
            to_json(&case.value).map_err(|error| JournalError::unfit_case(&case.id, error))?;
        let (id, tags, trials) = (case.id.clone(), case.tags.clone(), case.trials);
        pen.record(&Record::Case(Case { id, value, tags, trials }));
    }
    let mut text = Vec::new();
    for Standing { item, finished, .. } in adopted {
        text.clear();
        let unfit = |error| JournalError::unfit_output(&item.case().id, item.trial(), error);
        let written = item.output().map(|it| compact(&mut text, it)).transpose().map_err(unfit)?;
        pen.entry(Entry::of_facts(item, &item.facts(), *finished), written.map(|()| &text[..]));
    }
    Ok(())
}

fn is_redone(standing: &Recorded, journal: &Journal) -> bool {
    let mut diagnostics = standing.item.metrics().iter().flat_map(|metric| metric.diagnostics());
    journal.evaluate_again && standing.item.output().is_some()
        || journal.retry_errors
            && (standing.has_erred() || diagnostics.any(|it| it.severity == Severity::Error))
}

fn reopen(pen: &mut Pen, standing: &mut Recorded) {
    pen.entry(Entry::of_facts(&standing.item, &[Fact::Reopened], false), None);
    standing.record(Fact::Reopened).expect("any item can be reopened");
}
