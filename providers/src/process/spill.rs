//! Bytes on their way to or from a child that are too many to keep in memory.
//!
//! To stop reading instead would stall a child while its timeout runs, and could deadlock children
//! that wait for each other.

use std::{
    io::{self, BufRead, BufReader, Read, Seek, Write},
    path::Path,
    sync::Arc,
};

use tempfile::{SpooledTempFile, spooled_tempfile_in};
use trialrun::Error;

/// How much of one stream may wait in memory.
pub(super) const IN_MEMORY: usize = 64 << 10;

/// Bytes that move to a file with no name once they are more than [`IN_MEMORY`].
pub(super) struct Spill {
    folder: Arc<Path>,
    file: SpooledTempFile,
    pub length: usize,
}

impl Spill {
    pub(super) fn new(folder: Arc<Path>) -> Self {
        Self { file: spooled_tempfile_in(IN_MEMORY, &folder), folder, length: 0 }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.length += bytes.len();
        self.file.write_all(bytes).map_err(|error| self.failed(&error))
    }

    /// Takes all that was pushed, followed by `rest`.
    pub(super) fn take(&mut self, rest: Vec<u8>) -> Result<Vec<u8>, Error> {
        if self.length == 0 {
            return Ok(rest);
        }
        let mut bytes = Vec::with_capacity(self.length + rest.len());
        let pushed = std::mem::replace(self, Self::new(self.folder.clone())).into_reader()?;
        pushed.chain(&*rest).read_to_end(&mut bytes).map_err(|error| self.failed(&error))?;
        Ok(bytes)
    }

    pub(super) fn into_reader(mut self) -> Result<impl BufRead, Error> {
        self.file.rewind().map_err(|error| self.failed(&error))?;
        Ok(BufReader::with_capacity(IN_MEMORY.min(self.length), self.file))
    }

    /// The child is not to blame, so this must not count against its trial.
    fn failed(&self, error: &io::Error) -> Error {
        Error::fatal(format!("cannot keep a long text in {}: {error}", self.folder.display()))
    }
}
