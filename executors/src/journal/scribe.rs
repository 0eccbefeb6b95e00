//! The journal as a run under way writes it.

use std::collections::BTreeMap;

use serde_json::Value;
use trialrun_core::{machine::Config, record::Fact, time::Instant};

use super::{
    Call, Concluded, JournalError,
    codec::OutputCodec,
    format::{Begin, Entry, MACHINE, Record},
    pen::Pen,
};
use crate::{Error, Item, Json, Timestamp};

/// The journal of a run whose outputs are of type `O`.
pub(crate) struct Scribe<O> {
    pen: Pen,
    codec: OutputCodec<O>,
    /// What a resume has changed the settings to, until that is written.
    settings: Option<BTreeMap<String, Value>>,
    /// The JSON of the output that was [staged](Self::stage) last.
    staged: Vec<u8>,
}

impl<O> Scribe<O> {
    pub(super) fn new(
        pen: Pen,
        codec: OutputCodec<O>,
        settings: Option<BTreeMap<String, Value>>,
    ) -> Self {
        Self { pen, codec, settings, staged: Vec::new() }
    }

    /// Notes that a machine begins. No item may start unless this succeeds.
    pub(crate) fn begin(
        &mut self,
        anchor: Timestamp,
        config: &Config,
        launches_fresh: bool,
    ) -> Result<(), JournalError> {
        let unfit = |error| JournalError::Payload { what: "an option".into(), error };
        let begin = Begin {
            anchor,
            concurrency: config.concurrency,
            machine: MACHINE,
            launches_fresh,
            config: Json::new(config).map_err(unfit)?,
            settings: self.settings.take(),
        };
        self.pen.checked("a setting", &Record::Begin(Box::new(begin)));
        self.pen.flush();
        self.pen.error.take().map_or(Ok(()), Err)
    }

    /// Notes a call to the machine that adds nothing to any item's record.
    pub(crate) fn call(&mut self, at: Instant, item: Option<u32>, call: Call) {
        self.pen.entry(Entry::of_call(at, item, call), None);
    }

    /// Readies `output` for the next [`step`](Self::step). One that a resumed run could not read is
    /// refused. This calls the user's `serde` code.
    pub(crate) fn stage(&mut self, output: &O) -> Result<(), Error> {
        Ok((self.codec.write)(&mut self.staged, output)?)
    }

    /// Notes the end of a step. If it has facts or finishes the item, it outlives the process by
    /// the time that this returns. An output among `facts` may become a handle to its line.
    pub(crate) fn step<C>(
        &mut self,
        (at, call): (Instant, Call),
        item: &Item<C, O>,
        (facts, finished): (&mut [Fact<O>], bool),
    ) {
        if facts.is_empty() && !finished {
            return self.call(at, Some(item.sequence()), call);
        }
        let staged = output_among(facts).map(|_| &self.staged[..]);
        let entry = Entry { at, call: Some(call), ..Entry::of_facts(item, facts, finished) };
        let offset = self.pen.entry(entry, staged);
        self.pen.flush();
        if let Some(output) = output_among(facts).and_then(self.codec.as_json)
            && let Some(handle) = self.pen.handle(offset, self.staged.len())
        {
            *output = handle;
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.pen.error.is_some()
    }

    /// Ends the journal, with its conclusion if the run has reached one, and waits for the disk.
    pub(crate) fn close(mut self, concluded: Option<Concluded>) -> Result<(), JournalError> {
        if let Some(concluded) = concluded {
            self.pen.checked("the evidence of a policy", &Record::Concluded(Box::new(concluded)));
        }
        self.pen.close()
    }
}

fn output_among<O>(facts: &mut [Fact<O>]) -> Option<&mut O> {
    facts
        .iter_mut()
        .find_map(|fact| if let Fact::Attempted(_, it) = fact { it.as_mut() } else { None })
}
