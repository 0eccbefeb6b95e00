//! Writing the journal of a run.

use std::{collections::VecDeque, io, mem, ops::Range, time::Duration};

use trialrun_core::{
    internal::{BuildItem, Fact},
    machine::Config,
    time::Instant,
};

use super::{
    JournalError,
    codec::OutputCodec,
    files::WatchedFile,
    format::{
        Header, ItemEntry, MACHINE_VERSION, MachineStart, Record, RecordedJsonItem, RunEnd,
        StateMachineCall, StoredItemFact,
    },
    lines::{Checksum, LineEnd},
    storage::Storage,
};
use crate::{
    Case, Conditions, Error, Item, Json, Outcome, Plan, Timestamp, json::formatting::compact,
};

/// Records that nobody is waiting for are written once they add up to this many bytes.
const BATCH: usize = 256 * 1024;

/// Steps share a write only if they all ran within this time, so a crash can lose no more work.
const MOST_UNWRITTEN_WORK: Duration = Duration::from_millis(1);

/// Appends to the journal of a run whose outputs are of type `O`. After an error it writes nothing
/// more, so that only the last line can be incomplete.
pub(crate) struct JournalWriter<O> {
    storage: Storage,
    codec: OutputCodec<O>,
    checksum: Checksum,
    /// The length of the journal, and the lines that are still to be appended.
    written: u64,
    buffer: Vec<u8>,
    /// The JSON of the output that was [prepared](Self::prepare_output) last.
    output: Vec<u8>,
    /// The JSON of the facts of the next entry, as a list that lacks its end.
    facts: Vec<u8>,
    /// Whether `output` goes with those facts.
    has_output: bool,
    /// The earliest start among the steps that are not in the file yet.
    unwritten_since: Option<Instant>,
    /// With the settings, files and notes as they are now.
    header: Header,
    is_resumed: bool,
    /// The files that the run has not changed so far.
    watched: VecDeque<WatchedFile>,
    error: Option<JournalError>,
}

impl<O> JournalWriter<O> {
    /// Continues after the line that ends at `end`, and drops whatever follows that.
    pub(super) fn new(
        mut storage: Storage,
        LineEnd { offset: written, checksum }: LineEnd,
        codec: OutputCodec<O>,
        header: Header,
        watched: Vec<WatchedFile>,
    ) -> Result<Self, JournalError> {
        storage.truncate(written).map_err(|error| write_error(&storage, error))?;
        let (buffer, output, facts, has_output, unwritten_since, error) = Default::default();
        Ok(Self {
            storage,
            codec,
            checksum,
            written,
            buffer,
            output,
            facts,
            has_output,
            unwritten_since,
            header,
            is_resumed: written > 0,
            watched: watched.into(),
            error,
        })
    }

    /// Writes what a new journal starts with: its header, its cases, and any items that it takes
    /// over from other journals.
    pub(super) fn start<C>(
        &mut self,
        plan: &Plan<C>,
        to_json: fn(&C) -> serde_json::Result<Json>,
        imported: &[RecordedJsonItem],
    ) -> Result<(), JournalError> {
        self.checked_record("a setting", &Record::Journal(Box::new(self.header.clone())));
        for case in plan.cases() {
            let value = to_json(&case.value).map_err(|it| JournalError::bad_case(&case.id, it))?;
            let (id, tags, trials) = (case.id.clone(), case.tags.clone(), case.trials);
            let record: Record<'_> = Record::Case(Case { id, value, tags, trials });
            self.line("a case", |buffer| compact(buffer, &record));
        }
        for RecordedJsonItem { item, finished, .. } in imported {
            self.output.clear();
            if let Some(output) = item.output() {
                compact(&mut self.output, output).map_err(|error| {
                    JournalError::bad_output(&item.case().id, item.trial(), error)
                })?;
            }
            self.entry_of_facts(item, &item.facts(), *finished);
        }
        Ok(())
    }

    /// Reopens an item, in the journal and in memory.
    pub(super) fn reopen(&mut self, recorded: &mut RecordedJsonItem) {
        self.entry_of_facts(&recorded.item, &[Fact::Reopened], false);
        recorded.record(Fact::Reopened).expect("any item can be reopened");
    }

    /// Drops an output that was never evaluated, in the journal and in memory.
    pub(super) fn discard(&mut self, recorded: &mut RecordedJsonItem) {
        self.entry_of_facts(&recorded.item, &[Fact::Discarded], false);
        recorded.record(Fact::Discarded).expect("the output was not evaluated");
    }

    /// Notes that a machine begins. No item may start unless this succeeds.
    pub(crate) fn begin(
        &mut self,
        anchor: Timestamp,
        config: &Config,
        launches_fresh: bool,
    ) -> Result<(), JournalError> {
        let bad_option = |error| JournalError::Payload { what: "an option".into(), error };
        let begin = MachineStart {
            anchor,
            concurrency: config.concurrency,
            machine: MACHINE_VERSION,
            launches_fresh,
            config: Json::new(config).map_err(bad_option)?,
            settings: self.is_resumed.then(|| self.header.settings.clone()),
            files: self.is_resumed.then(|| self.header.files.clone()),
            notes: self.is_resumed.then(|| self.header.notes.clone()),
        };
        self.checked_record("a setting", &Record::Begin(Box::new(begin)));
        self.flush();
        self.error.take().map_or(Ok(()), Err)
    }

    /// Notes a call to the machine that adds nothing to any item's record.
    pub(crate) fn call(&mut self, at: Instant, item: Option<u32>, call: StateMachineCall) {
        self.entry(ItemEntry::of_call(at, item, call));
    }

    /// Turns `output` into JSON for the next [`step`](Self::step), or refuses one that a resumed run
    /// could not read. This calls the user's `serde` code.
    pub(crate) fn prepare_output(&mut self, output: &O) -> Result<(), Error> {
        Ok((self.codec.write)(&mut self.output, output)?)
    }

    /// Adds a fact to the next [`step`](Self::step).
    pub(crate) fn add_fact(&mut self, fact: StoredItemFact<'_>) {
        self.facts.push(if self.facts.is_empty() { b'[' } else { b',' });
        self.has_output |= matches!(fact, StoredItemFact::Attempted { failure: None, .. });
        if let Err(error) = compact(&mut self.facts, &fact) {
            self.fail(JournalError::Payload { what: "an entry".into(), error });
        }
    }

    /// Notes the end of a step that ran for this `time`, and says whether the journal still works.
    ///
    /// If the step has facts or finishes its item, it is in the file when this returns, unless little
    /// work is [unwritten](Self::has_unwritten_steps). A large output is replaced by a handle into
    /// that file.
    pub(crate) fn step<C>(
        &mut self,
        time: Range<Instant>,
        call: StateMachineCall,
        item: &mut Item<C, O>,
        finished: bool,
    ) -> bool {
        if self.facts.is_empty() && !finished {
            self.call(time.end, Some(item.sequence()), call);
            return self.error.is_none();
        }
        let entry = ItemEntry { at: time.end, call: Some(call), ..ItemEntry::of(item, finished) };
        let has_output = self.has_output;
        let offset = self.entry(entry);
        let output = item.output_mut().filter(|_| has_output).and_then(self.codec.as_json);
        let in_file = output.and_then(|output| {
            Some((output, Json::in_file(self.storage.reader()?, offset, self.output.len())?))
        });
        let since = self.unwritten_since.map_or(time.start, |since| since.min(time.start));
        self.unwritten_since = Some(since);
        if in_file.is_some() || time.end >= since + MOST_UNWRITTEN_WORK {
            self.write_steps();
        }
        if let Some((output, handle)) = in_file.filter(|_| self.error.is_none()) {
            *output = handle;
        }
        self.output.clear();
        self.output.shrink_to(BATCH);
        self.error.is_none()
    }

    /// Whether steps wait to share a write with those that follow at once. They must be
    /// [written](Self::write_steps) before anyone is told of them, and before their worker waits.
    pub(crate) fn has_unwritten_steps(&self) -> bool {
        self.unwritten_since.is_some()
    }

    /// Says whether the journal still works.
    pub(crate) fn write_steps(&mut self) -> bool {
        if self.unwritten_since.take().is_some() {
            self.note_changed_files(1);
            self.flush();
        }
        self.error.is_none()
    }

    /// What the run has measured, as far as the journal knows.
    pub(crate) fn conditions(&mut self) -> Conditions {
        self.note_changed_files(self.watched.len());
        self.header.conditions()
    }

    /// Looks at the next `count` files in turn, so that a step costs the same however many there are.
    fn note_changed_files(&mut self, count: usize) {
        for _ in 0..count {
            let Some(mut file) = self.watched.pop_front() else { return };
            if file.has_changed() {
                self.checked_record("the name of a file", &Record::FileChanged(file.name.clone()));
                self.header.files.insert(file.name, None);
            } else {
                self.watched.push_back(file);
            }
        }
    }

    /// Ends the journal, with the outcome if the run has one, and waits for the disk.
    pub(crate) fn close<C>(mut self, outcome: Option<&Outcome<C, O>>) -> Result<(), JournalError> {
        self.note_changed_files(self.watched.len());
        if let Some(outcome) = outcome {
            let record = Record::Concluded(Box::new(RunEnd::of(outcome)));
            self.checked_record("the evidence of a policy", &record);
        }
        self.flush();
        let synced = self.storage.close().map_err(|error| write_error(&self.storage, error));
        self.error.map_or(synced, Err)
    }

    /// For a record that holds values of the user's choosing. One that could not be read again is
    /// an error, since it would make the rest of the journal unreadable too.
    fn checked_record(&mut self, what: &str, record: &Record<'_>) {
        self.line(what, |buffer| {
            let start = buffer.len();
            compact(buffer, record)?;
            serde_json::from_slice::<Record<'_>>(&buffer[start..]).map(drop)
        });
    }

    /// Adds an entry with no call, at time zero.
    fn entry_of_facts<C, P>(&mut self, item: &Item<C, P>, facts: &[Fact<P>], finished: bool) {
        facts.iter().for_each(|fact| self.add_fact(StoredItemFact::of(fact)));
        self.entry(ItemEntry::of(item, finished));
    }

    /// Adds `entry` with the facts that were added and their output, and gives that output's offset.
    fn entry(&mut self, entry: ItemEntry<'_>) -> u64 {
        let (mut facts, output) = (mem::take(&mut self.facts), mem::take(&mut self.output));
        let (has_output, written, mut offset) = (mem::take(&mut self.has_output), self.written, 0);
        self.line("an entry", |buffer| {
            compact(buffer, &Record::Entry(entry))?;
            buffer.truncate(buffer.len() - "}}".len());
            if !facts.is_empty() {
                buffer.extend(br#","facts":"#);
                buffer.extend(&facts);
                buffer.push(b']');
            }
            if has_output {
                buffer.extend(br#","output":"#);
                offset = written + buffer.len() as u64;
                // With room for the end of the line, or the buffer would double for those few bytes.
                buffer.reserve(output.len() + 64);
                buffer.extend(&output);
            }
            buffer.extend(b"}}");
            Ok(())
        });
        facts.clear();
        (self.facts, self.output) = (facts, output);
        offset
    }

    /// Adds the object that `fill` writes, as a line.
    fn line(&mut self, what: &str, fill: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()>) {
        if self.error.is_some() {
            return;
        }
        let start = self.buffer.len();
        let added = match fill(&mut self.buffer) {
            Ok(()) => (self.checksum.end_line(&mut self.buffer, start))
                .map_err(|error| write_error(&self.storage, error)),
            Err(error) => Err(JournalError::Payload { what: what.into(), error }),
        };
        if let Err(error) = added {
            self.buffer.truncate(start);
            self.fail(error);
        } else if self.buffer.len() >= BATCH {
            self.flush();
        }
    }

    /// Keeps the lines so far, and writes no more.
    fn fail(&mut self, error: JournalError) {
        self.flush();
        self.error.get_or_insert(error);
    }

    fn flush(&mut self) {
        if self.error.is_none() && !self.buffer.is_empty() {
            let appended = self.storage.append(&self.buffer);
            self.error = appended.err().map(|error| write_error(&self.storage, error));
            self.written += self.buffer.len() as u64;
            self.buffer.clear();
            self.buffer.shrink_to(2 * BATCH);
        }
    }
}

fn write_error(storage: &Storage, error: io::Error) -> JournalError {
    JournalError::Io { journal: storage.name(), verb: "write", error }
}
