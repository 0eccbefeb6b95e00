//! Reading a journal.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Value, value::RawValue};
use trialrun_core::{
    plan::{Place, Plan},
    resume::Standing,
    time::Instant,
};

use super::{
    Concluded, JournalError,
    format::{Begin, Entry, Header, Record, VERSION},
    lines::{Chain, Lines},
    replay::Replay,
};
use crate::{Case, Cases, Item, Json, Outcome, RunResult, Shard, Timestamp};

/// How every journal starts.
const MAGIC: &[u8] = br#"{"journal":{"version":"#;

/// A journal that has been read and checked, finished or not.
#[derive(Debug)]
pub struct Recording {
    pub(super) journal: String,
    pub(super) header: Header,
    pub(super) plan: Plan<Json>,
    pub(super) items: BTreeMap<u32, Standing<Json, Json>>,
    /// When each machine began.
    pub(super) anchors: Vec<Timestamp>,
    /// The time that earlier machines ran, and the latest reading of the last one.
    elapsed: (Duration, Instant),
    concurrency: u32,
    pub(super) concluded: Option<Concluded>,
    replay: Replay,
    pub(super) accepts_edits: bool,
}

impl Recording {
    /// Reads the journal at `path`, which a run may still be writing. Large outputs stay in the file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, JournalError> {
        Reading::of_file(path.as_ref())?.begun()
    }

    /// Reads a journal from memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, JournalError> {
        Reading::of_bytes(bytes)?.begun()
    }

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

    /// The value that was given to [`Journal::setting`](super::Journal::setting).
    pub fn setting(&self, name: &str) -> Option<&Value> {
        self.header.settings.get(name)
    }

    /// The cases, each with its trial count, as a source for another experiment.
    pub fn cases(&self) -> Cases<Json> {
        let cases = self.plan.cases().iter().map(|case| Case::clone(case)).collect();
        Cases { source: self.header.source.clone(), cases }
    }

    /// The items that are finished so far, in sequence order.
    pub fn finished_items(&self) -> impl Iterator<Item = &Item<Json, Json>> {
        self.items.values().filter(|standing| standing.finished).map(|standing| &standing.item)
    }

    /// Whether the run reached its end, sinks included.
    pub fn is_finished(&self) -> bool {
        self.concluded.is_some()
    }

    /// Whether starting the run afresh would lose nothing: no attempt that counts was recorded or,
    /// if its outputs came from other journals, none of them has its metrics yet.
    pub fn is_blank(&self) -> bool {
        let is_work =
            |Standing { item, finished, .. }: &Standing<Json, Json>| match self.header.adopted {
                Some(_) => *finished && item.output().is_some(),
                None => *finished || item.attempts().any(|attempt| attempt.counts()),
            };
        !self.is_finished() && !self.items.values().any(is_work)
    }

    /// Lets [`Experiment::rescore`](crate::Experiment::rescore) take cases whose values or tags have
    /// been edited, as when an answer key is corrected. The caller vouches that the task would have
    /// got the same input.
    #[must_use]
    pub fn accept_edited_cases(self) -> Self {
        Self { accepts_edits: true, ..self }
    }

    /// The outcome, once a fresh machine, fed the recorded inputs, has given every recorded answer.
    ///
    /// It is written to the same artifact as the run's own, byte for byte. No user code is called.
    /// A journal from another version of the machine gives its outcome from its facts alone.
    pub fn replay(mut self) -> Result<Outcome<Json, Json>, JournalError> {
        match self.replay.divergence.take() {
            Some((line, difference)) => {
                Err(JournalError::Diverged { journal: self.journal, line, difference })
            }
            None => self.into_outcome(),
        }
    }

    /// The outcome, from the facts alone.
    pub fn into_outcome(self) -> Result<Outcome<Json, Json>, JournalError> {
        let (started_at, _) = self.timing();
        let Some(Concluded { took, evaluations, policies, stopped, sinks }) = self.concluded else {
            return Err(JournalError::Unfinished { journal: self.journal });
        };
        let finished = self.items.into_values().filter(|standing| standing.finished);
        let result = RunResult {
            run_id: self.header.run_id,
            experiment: self.header.experiment,
            source: self.header.source,
            started_at,
            duration: Duration::from_nanos(took),
            concurrency: self.concurrency,
            items: finished.map(|standing| standing.item).collect(),
            evaluations,
            policies,
            stopped,
            shard: self.header.shard,
            resumed_at: self.anchors[1..].to_vec(),
            notices: Vec::new(),
        };
        Ok(Outcome { result, sinks })
    }

    /// Whether the evaluators have had their say on any output.
    pub(super) fn has_evaluations(&self) -> bool {
        self.is_finished()
            || self.items.values().any(|Standing { item, finished, .. }| {
                !item.metrics().is_empty() || *finished && item.output().is_some()
            })
    }

    /// When the run began, and how long it has run for, not counting the gaps between resumes.
    pub(super) fn timing(&self) -> (Timestamp, Duration) {
        let (started_at, adopted) = self.header.adopted.unwrap_or((self.anchors[0], 0));
        let own = self.elapsed.0.saturating_add(self.elapsed.1.since(Instant(0)));
        (started_at, own.saturating_add(Duration::from_nanos(adopted)))
    }

    fn begin(&mut self, begin: &Begin<&RawValue>, line: u64) {
        let (earlier, latest) = self.elapsed;
        self.elapsed = (earlier.saturating_add(latest.since(Instant(0))), Instant(0));
        self.anchors.push(begin.anchor);
        if let Some(settings) = &begin.settings {
            self.header.settings.clone_from(settings);
        }
        (self.concurrency, self.concluded) = (begin.concurrency, None);
        self.replay.begin(begin, &self.header, &self.plan, self.items.values(), line);
    }

    fn enter(
        &mut self,
        entry: Entry<'_, &RawValue>,
        mut output: Option<Json>,
        line: u64,
    ) -> Result<(), &'static str> {
        self.elapsed.1 = self.elapsed.1.max(entry.at);
        self.concluded = None;
        if let Some(call) = entry.call {
            self.replay.check(entry.at, entry.item, call, line);
        }
        if entry.facts.is_empty() && !entry.finished {
            return Ok(());
        }
        let is_planned = |&sequence: &u32| {
            sequence < self.plan.len() && self.shard().is_none_or(|it| it.contains(sequence))
        };
        let sequence = entry.item.filter(is_planned).ok_or("the plan has no such item")?;
        let fresh = || Standing::new(self.plan.item(self.plan.locate(sequence, Place::default())));
        let standing = self.items.entry(sequence).or_insert_with(fresh);
        entry
            .facts
            .into_iter()
            .try_for_each(|fact| standing.record(fact.into_fact(&mut output)))?;
        standing.finished |= entry.finished;
        Ok(())
    }
}

/// All that a store holds: perhaps a recording, and then perhaps a torn line.
pub(super) struct Reading {
    pub journal: String,
    /// `None` until a machine has begun. What comes before that is written again from the start.
    pub recording: Option<Recording>,
    /// Where the last whole line ends, and the checksum there.
    pub end: (u64, Chain),
}

impl Reading {
    pub(super) fn of_file(path: &Path) -> Result<Self, JournalError> {
        let journal = path.display().to_string();
        let failed = |error| JournalError::Io { journal: journal.clone(), verb: "read", error };
        let lines = BufReader::with_capacity(256 * 1024, File::open(path).map_err(failed)?);
        let outputs = Arc::new(Mutex::new(File::open(path).map_err(failed)?));
        Self::of(journal, lines, Some(&outputs))
    }

    pub(super) fn of_bytes(bytes: &[u8]) -> Result<Self, JournalError> {
        Self::of("(in memory)".into(), bytes, None)
    }

    fn begun(self) -> Result<Recording, JournalError> {
        self.recording.ok_or(JournalError::NotBegun { journal: self.journal })
    }

    fn of(
        journal: String,
        mut from: impl BufRead,
        file: Option<&Arc<Mutex<File>>>,
    ) -> Result<Self, JournalError> {
        let unreadable = |error| JournalError::Io { journal: journal.clone(), verb: "read", error };
        check_start(&journal, from.fill_buf().map_err(unreadable)?)?;
        let (mut lines, mut state) = (Lines::new(from), State::Empty);
        while lines.advance().map_err(unreadable)? {
            let (line, offset) = (lines.number, lines.span.0);
            let text = lines.unseal().ok_or_else(|| "its checksum is wrong".to_string());
            let read =
                text.and_then(|text| state.read(&journal, text, line, file.map(|it| (it, offset))));
            state = read.map_err(|problem| JournalError::Damaged {
                journal: journal.clone(),
                line,
                problem,
            })?;
        }
        Ok(match state {
            State::Items(recording) if !recording.anchors.is_empty() => {
                Self { journal, recording: Some(*recording), end: (lines.span.1, lines.chain) }
            }
            _ => Self { journal, recording: None, end: Default::default() },
        })
    }
}

/// Refuses another kind of file, and a version whose very lines may be framed otherwise.
fn check_start(journal: &str, start: &[u8]) -> Result<(), JournalError> {
    if !start.starts_with(&MAGIC[..MAGIC.len().min(start.len())]) {
        return Err(JournalError::NotAJournal { journal: journal.into() });
    }
    let digits = start.iter().skip(MAGIC.len()).map_while(|&byte| char::from(byte).to_digit(10));
    match digits.take(9).fold(0, |version, digit| version * 10 + u64::from(digit)) {
        version if version > VERSION => {
            Err(JournalError::Version { journal: journal.into(), version })
        }
        _ => Ok(()),
    }
}

/// Which part of a journal is being read.
enum State {
    Empty,
    Cases(Box<Header>, Vec<Case<Json>>),
    Items(Box<Recording>),
}

impl State {
    /// Takes in one line, which is at this offset of this file if there is one.
    fn read(
        self,
        journal: &str,
        text: &[u8],
        line: u64,
        place: Option<(&Arc<Mutex<File>>, u64)>,
    ) -> Result<Self, String> {
        let text = str::from_utf8(text).map_err(|error| error.to_string())?;
        let record = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let (mut recording, record) = match (self, record) {
            (Self::Empty, Record::Journal(header)) => return Ok(Self::Cases(header, Vec::new())),
            (Self::Empty, _) => return Err("it is not a header".into()),
            (Self::Cases(header, mut cases), Record::Case(case)) => {
                cases.push(case);
                return Ok(Self::Cases(header, cases));
            }
            (Self::Cases(header, cases), record) => (start(journal, *header, cases)?, record),
            (Self::Items(recording), record) => (recording, record),
        };
        match record {
            Record::Begin(begin) => recording.begin(&begin, line),
            Record::Entry(entry) => {
                let output = entry.output.map(|raw: &RawValue| {
                    let within = (raw.get().as_ptr().addr() - text.as_ptr().addr()) as u64;
                    let handle = place
                        .and_then(|(file, at)| Json::in_file(file, at + within, raw.get().len()));
                    handle.unwrap_or_else(|| raw.to_owned().into())
                });
                recording.enter(entry, output, line)?;
            }
            Record::Concluded(concluded) if !recording.anchors.is_empty() => {
                recording.replay.conclude(line);
                recording.concluded = Some(*concluded);
            }
            _ => return Err("it is out of place".into()),
        }
        Ok(Self::Items(recording))
    }
}

fn start(journal: &str, header: Header, cases: Vec<Case<Json>>) -> Result<Box<Recording>, String> {
    let plan = header.shard.map_or(Ok(()), Shard::validate).and_then(|()| Plan::new(cases, 1));
    Ok(Box::new(Recording {
        journal: journal.into(),
        plan: plan.map_err(|invalid| format!("before it, {invalid}"))?,
        header,
        items: BTreeMap::new(),
        anchors: Vec::new(),
        elapsed: Default::default(),
        concurrency: 0,
        concluded: None,
        replay: Replay::default(),
        accepts_edits: false,
    }))
}
