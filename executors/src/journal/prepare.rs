//! Getting a run ready: its plan, what it inherits from journals, and the start of its own.

use std::{
    any::Any,
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use trialrun_core::{machine::Config, plan::Plan, record::Fact, resume::Standing, time::Instant};

use super::{
    Adoption, Journal, JournalError, Recording, Scribe,
    adopt::{case_changes, setting_changes},
    format::{Begin, Header, MACHINE, Record, VERSION, nanos},
    scribe::{Pen, compact},
    store::Store,
};
use crate::{Case, Cases, Json, RunContext, RunError, Shard, SourceInfo, Timestamp};

/// How cases and outputs become JSON and back. Only a run that uses journals needs `serde` of them.
pub(crate) struct Codec<C, O> {
    case: fn(&C) -> serde_json::Result<Json>,
    output: OutputCodec<O>,
}

pub(super) struct OutputCodec<O> {
    pub write: fn(&mut Vec<u8>, &O) -> serde_json::Result<()>,
    pub read: fn(Json) -> serde_json::Result<O>,
    /// The output itself, if it is of the one type that can be a handle into the journal.
    pub as_json: fn(&mut O) -> Option<&mut Json>,
}

impl<O> Clone for OutputCodec<O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O> Copy for OutputCodec<O> {}

impl<C: Serialize, O: Serialize + DeserializeOwned + 'static> Codec<C, O> {
    pub(crate) fn new() -> Self {
        Self { case: |case| Json::new(case), output: OutputCodec::new() }
    }
}

impl<O: Serialize + DeserializeOwned + 'static> OutputCodec<O> {
    fn new() -> Self {
        Self {
            write: |buffer, output| compact(buffer, output),
            read: |json| match (&mut Some(json.clone()) as &mut dyn Any).downcast_mut::<Option<O>>()
            {
                Some(itself) => Ok(itself.take().expect("it was just put there")),
                None => json.parse(),
            },
            as_json: |output| (output as &mut dyn Any).downcast_mut(),
        }
    }
}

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

pub(crate) fn prepare<C, O>(
    intent: Option<Intent<C, O>>,
    (Cases { source, mut cases }, trials): (Cases<C>, u32),
    (run, config, shard): (&RunContext, &Config, Option<Shard>),
) -> Result<Prepared<C, O>, RunError> {
    let fresh = |plan, source| Prepared {
        plan,
        source,
        earlier: Vec::new(),
        timing: None,
        resumed_at: None,
        launches_fresh: true,
        scribe: None,
    };
    let Some(Intent { codec, journal, adoption }) = intent else {
        return Ok(fresh(Plan::new(cases, trials)?, source));
    };
    // Before any file is made, so that bad cases leave nothing behind.
    Plan::check(&cases, trials)?;
    let opened = journal.as_ref().map(|journal| Store::open(&journal.place)).transpose()?;
    let (mut pen, resumed) = opened.map_or((None, None), |(store, reading)| {
        let ((written, chain), journal) = (reading.end, reading.journal);
        let pen = Pen { journal, store, chain, written, buffer: Vec::new(), error: None };
        (Some(pen), reading.recording)
    });
    let header = new_header((run, config, shard), &source, journal.as_ref(), adoption.as_ref());

    let (launches_fresh, is_resumed) = (adoption.is_none(), resumed.is_some());
    let adopted = adoption.map(|adoption| (adoption.recording, adoption.timing));
    let mut past =
        resumed.map(|recording| (recording.timing(), recording)).map(|(t, r)| (r, t)).or(adopted);
    if let Some((recording, _)) = &past {
        put_in_recorded_order(&mut cases, recording);
    }
    let prefix = journal.as_ref().and_then(|journal| journal.evaluator_prefix.as_deref());
    let settings = match (&mut past, prefix) {
        (Some((recording, _)), Some(prefix)) if is_resumed => amend(recording, &header, prefix),
        _ => None,
    };
    let mut prepared = Prepared { launches_fresh, ..fresh(Plan::new(cases, trials)?, source) };
    if let Some((recording, timing)) = &past {
        let mut differences = case_changes(recording, &prepared.plan, codec.case)?;
        prepared.timing = Some(*timing);
        if is_resumed {
            differences.splice(..0, setting_changes(&recording.header, &header));
            // Its items would take the place of those that were given to be merged or scored.
            if header.adopted.is_some() && header.adopted != recording.header.adopted {
                differences.insert(0, "it holds other results, so this needs a new journal".into());
            }
            prepared.source = recording.header.source.clone();
            prepared.resumed_at = Some(recording.anchors[1..].to_vec());
        }
        if !differences.is_empty() {
            return Err(
                JournalError::Changed { journal: recording.journal.clone(), differences }.into()
            );
        }
    }

    let mut items = past.take().map(|(recording, _)| recording.items).unwrap_or_default();
    if let Some(pen) = &mut pen {
        pen.store.truncate(pen.written).map_err(|error| pen.failed(error))?;
        if !is_resumed {
            write_preamble(pen, header, &prepared.plan, &codec, items.values())?;
        } else if journal.is_some_and(|journal| journal.retry_errors) {
            items
                .values_mut()
                .filter(|standing| standing.has_erred())
                .for_each(|it| reopen(pen, it));
        }
    }
    let typed = items.into_values().map(|standing| {
        let (sequence, trial) = (standing.item.sequence(), standing.item.trial());
        let case = &prepared.plan.cases()
            [prepared.plan.locate(sequence, Default::default()).case as usize];
        standing.convert(case.clone(), codec.output.read).map_err(|error| JournalError::Payload {
            what: format!("trial {trial} of case {:?}", case.id),
            error,
        })
    });
    prepared.earlier = typed.collect::<Result<_, _>>()?;
    prepared.scribe = pen.map(|pen| Scribe { pen, codec: codec.output, settings });
    Ok(prepared)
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

/// Takes over the settings under `prefix` while nothing depends on them. Gives all, if any changed.
fn amend(recording: &mut Recording, new: &Header, prefix: &str) -> Option<BTreeMap<String, Value>> {
    if recording.has_evaluations() || recording.header.settings == new.settings {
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

fn write_preamble<'a, C, O>(
    pen: &mut Pen,
    header: Header,
    plan: &Plan<C>,
    codec: &Codec<C, O>,
    adopted: impl Iterator<Item = &'a Standing<Json, Json>>,
) -> Result<(), JournalError> {
    pen.record(&Record::<()>::Journal(Box::new(header)));
    for case in plan.cases() {
        let unfit = |error| JournalError::Payload { what: format!("case {:?}", case.id), error };
        let value = (codec.case)(&case.value).map_err(unfit)?;
        let (id, tags, trials) = (case.id.clone(), case.tags.clone(), case.trials);
        pen.record(&Record::<()>::Case(Case { id, value, tags, trials }));
    }
    for Standing { item, finished, .. } in adopted {
        pen.entry((Instant(0), None), item, (&mut item.facts(), *finished), OutputCodec::new());
    }
    Ok(())
}

fn reopen(pen: &mut Pen, standing: &mut Standing<Json, Json>) {
    let facts = &mut [Fact::<Json>::Reopened];
    pen.entry((Instant(0), None), &standing.item, (facts, false), OutputCodec::new());
    standing.record(Fact::Reopened).expect("any item can be reopened");
}

impl<O> Scribe<O> {
    /// Notes that a machine begins. No item may start unless this succeeds.
    pub(crate) fn begin(
        &mut self,
        anchor: Timestamp,
        config: &Config,
        launches_fresh: bool,
    ) -> Result<(), JournalError> {
        let concurrency = config.concurrency;
        self.pen.record(&Record::Begin(Begin {
            anchor,
            concurrency,
            machine: MACHINE,
            launches_fresh,
            config,
            settings: self.settings.take(),
        }));
        self.pen.flush();
        self.pen.error.take().map_or(Ok(()), Err)
    }
}
