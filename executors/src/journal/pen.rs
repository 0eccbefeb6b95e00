//! Appending records to a store.

use std::io;

use super::{
    JournalError,
    format::{Entry, Record},
    lines::Chain,
    store::Store,
};
use crate::{Json, json::layout::compact};

/// Records that nobody is waiting for are written once there is this much of them.
const BATCH: usize = 256 * 1024;

/// After an error it takes no more records, so that only the last line can be torn.
pub(super) struct Pen {
    journal: String,
    store: Store,
    chain: Chain,
    /// The length of the store, and what is still to be appended.
    written: u64,
    buffer: Vec<u8>,
    pub error: Option<JournalError>,
}

impl Pen {
    /// Goes on from the last whole line of `store`, and drops what follows that.
    pub(super) fn new(
        journal: String,
        store: Store,
        (written, chain): (u64, Chain),
    ) -> Result<Self, JournalError> {
        let mut pen = Self { journal, store, chain, written, buffer: Vec::new(), error: None };
        pen.store.truncate(written).map_err(|error| pen.failed(error))?;
        Ok(pen)
    }

    pub(super) fn record(&mut self, record: &Record<'_>) {
        self.line("a record", |buffer| compact(buffer, record));
    }

    /// For a record that holds values of the user's choosing. One that could not be read again is
    /// an error, since it would take the rest of the journal with it.
    pub(super) fn checked(&mut self, what: &str, record: &Record<'_>) {
        self.line(what, |buffer| {
            let start = buffer.len();
            compact(buffer, record)?;
            serde_json::from_slice::<Record<'_>>(&buffer[start..]).map(drop)
        });
    }

    /// Writes `entry` with its `output`, and says where in the store that starts.
    pub(super) fn entry(&mut self, entry: Entry<'_>, output: Option<&[u8]>) -> u64 {
        let (written, mut offset) = (self.written, 0);
        self.line("an entry", |buffer| {
            compact(buffer, &Record::Entry(entry))?;
            if let Some(output) = output {
                buffer.truncate(buffer.len() - "}}".len());
                buffer.extend(br#","output":"#);
                offset = written + buffer.len() as u64;
                buffer.extend(output);
                buffer.extend(b"}}");
            }
            Ok(())
        });
        offset
    }

    /// A handle to an output that was written, unless it is better kept in memory.
    pub(super) fn handle(&mut self, offset: u64, length: usize) -> Option<Json> {
        Json::in_file(self.store.reader()?, offset, length).filter(|_| self.flush())
    }

    /// Adds the object that `fill` writes, as a line.
    fn line(&mut self, what: &str, fill: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()>) {
        if self.error.is_some() {
            return;
        }
        let start = self.buffer.len();
        let closed = match fill(&mut self.buffer) {
            Ok(()) => self.chain.close(&mut self.buffer, start).map_err(|error| self.failed(error)),
            Err(error) => Err(JournalError::Payload { what: what.into(), error }),
        };
        if let Err(error) = closed {
            self.buffer.truncate(start);
            self.flush();
            self.error.get_or_insert(error);
        } else if self.buffer.len() >= BATCH {
            self.flush();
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

    /// Writes what is left, and waits for the disk.
    pub(super) fn close(mut self) -> Result<(), JournalError> {
        self.flush();
        let synced = self.store.close().map_err(|error| self.failed(error));
        self.error.map_or(synced, Err)
    }

    fn failed(&self, error: io::Error) -> JournalError {
        JournalError::Io { journal: self.journal.clone(), verb: "write", error }
    }
}
