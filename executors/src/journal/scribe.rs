//! Writing a journal.

use std::{collections::BTreeMap, io};

use serde::Serialize;
use serde_json::Value;
use trialrun_core::{record::Fact, time::Instant};

use super::{
    Call, Concluded, JournalError,
    format::{Entry, FactWire, Record},
    lines::Chain,
    prepare::OutputCodec,
    store::Store,
};
use crate::{Item, Json, layout::Layout};

/// Records that nobody is waiting for are written once there is this much of them.
const BATCH: usize = 256 * 1024;

/// Appends records to a store. After an error it takes no more, so that only the last line can be torn.
pub(super) struct Pen {
    pub journal: String,
    pub store: Store,
    pub chain: Chain,
    /// The length of the store, and what is still to be appended.
    pub written: u64,
    pub buffer: Vec<u8>,
    pub error: Option<JournalError>,
}

/// The journal of a run whose outputs are of type `O`.
pub(crate) struct Scribe<O> {
    pub(super) pen: Pen,
    pub(super) codec: OutputCodec<O>,
    /// What a resume has changed the settings to, until that is written.
    pub(super) settings: Option<BTreeMap<String, Value>>,
}

pub(super) fn compact(buffer: &mut Vec<u8>, value: &impl Serialize) -> serde_json::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(buffer, Layout::<false>::default()))
}

impl Pen {
    pub(super) fn record<M: Serialize>(&mut self, record: &Record<'_, M>) {
        self.line(|buffer| {
            compact(buffer, record)
                .map(|()| _ = buffer.pop())
                .map_err(|error| JournalError::Payload { what: "a record".into(), error })
        });
    }

    /// Writes what has happened to `item`. An output among `facts` may become a handle to its line.
    pub(super) fn entry<C, O, P>(
        &mut self,
        (at, call): (Instant, Option<Call>),
        item: &Item<C, P>,
        (facts, finished): (&mut [Fact<O>], bool),
        codec: OutputCodec<O>,
    ) {
        let (case, trial) = (&*item.case().id, item.trial());
        let (written, mut span) = (self.written, (0, 0));
        self.line(|buffer| {
            let is_named = !facts.is_empty() || finished;
            let entry = Entry {
                at,
                item: Some(item.sequence()),
                case: is_named.then_some(case),
                trial: is_named.then_some(trial),
                call,
                facts: facts.iter().map(FactWire::of).collect(),
                finished,
                output: None,
            };
            let unfit = |error| JournalError::Payload {
                what: format!("trial {trial} of case {case:?}"),
                error,
            };
            compact(buffer, &Record::Entry(entry)).map_err(unfit)?;
            buffer.pop();
            // The output goes last, by hand, so that it is known where in the file it lies.
            if let Some(output) = output_among(facts) {
                buffer.pop();
                buffer.extend(br#","output":"#);
                let start = buffer.len();
                (codec.write)(buffer, output).map_err(unfit)?;
                span = (written + start as u64, buffer.len() - start);
                buffer.push(b'}');
            }
            Ok(())
        });
        if let Some(output) = output_among(facts).and_then(codec.as_json)
            && let Some(handle) =
                self.store.reader().and_then(|it| Json::in_file(it, span.0, span.1))
            && self.flush()
        {
            *output = handle;
        }
    }

    /// Adds the line that `fill` writes, all but its closing brace.
    fn line(&mut self, fill: impl FnOnce(&mut Vec<u8>) -> Result<(), JournalError>) {
        if self.error.is_some() {
            return;
        }
        let start = self.buffer.len();
        let filled = fill(&mut self.buffer);
        let closed = filled.and_then(|()| {
            self.chain.close(&mut self.buffer, start).map_err(|error| self.failed(error))
        });
        if closed.is_err() {
            self.buffer.truncate(start);
        }
        if closed.is_err() || self.buffer.len() >= BATCH {
            self.flush();
            self.error = self.error.take().or(closed.err());
        }
    }

    /// Says whether all records so far are in the store.
    pub(super) fn flush(&mut self) -> bool {
        if self.error.is_none() && !self.buffer.is_empty() {
            self.error = self.store.append(&self.buffer).err().map(|error| self.failed(error));
            self.written += self.buffer.len() as u64;
            self.buffer.clear();
        }
        self.error.is_none()
    }

    pub(super) fn failed(&self, error: io::Error) -> JournalError {
        JournalError::Io { journal: self.journal.clone(), verb: "write", error }
    }
}

fn output_among<O>(facts: &mut [Fact<O>]) -> Option<&mut O> {
    facts
        .iter_mut()
        .find_map(|fact| if let Fact::Attempted(_, it) = fact { it.as_mut() } else { None })
}

impl<O> Scribe<O> {
    /// Notes a call to the machine that adds nothing to any item's record.
    pub(crate) fn call(&mut self, at: Instant, item: Option<u32>, call: Call) {
        let (case, trial, facts, output) = (None, None, Vec::new(), None);
        let entry =
            Entry { at, item, case, trial, call: Some(call), facts, finished: false, output };
        self.pen.record(&Record::Entry(entry));
    }

    /// Notes the end of a step. If it has facts or finishes the item, it outlives the process by
    /// the time that this returns.
    pub(crate) fn step<C>(
        &mut self,
        (at, call): (Instant, Call),
        item: &Item<C, O>,
        (facts, finished): (&mut [Fact<O>], bool),
    ) {
        let must_last = finished || !facts.is_empty();
        self.pen.entry((at, Some(call)), item, (facts, finished), self.codec);
        if must_last {
            self.pen.flush();
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.pen.error.is_some()
    }

    /// Ends the journal, with its conclusion if the run has reached one, and waits for the disk.
    pub(crate) fn close(mut self, concluded: Option<Concluded>) -> Result<(), JournalError> {
        if let Some(concluded) = concluded {
            self.pen.record(&Record::<()>::Concluded(Box::new(concluded)));
        }
        self.pen.flush();
        let synced = self.pen.store.close().map_err(|error| self.pen.failed(error));
        self.pen.error.map_or(synced, Err)
    }
}
