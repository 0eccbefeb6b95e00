//! Bytes on their way to or from a child that are too many to keep in memory.
//!
//! To stop reading instead would stall a child while its timeout runs, and could deadlock children
//! that wait for each other.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read, Seek, Write},
    path::Path,
    sync::Arc,
};

use trialrun::Error;

/// How much of one stream may wait in memory.
pub(super) const IN_MEMORY: usize = 64 << 10;

/// The start of a stream, in a file that has no name and is made when it is first needed.
pub(super) struct Spill {
    folder: Option<Arc<Path>>,
    file: Option<File>,
    length: usize,
}

impl Spill {
    /// With no `folder`, it uses the system's.
    pub(super) fn new(folder: Option<Arc<Path>>) -> Self {
        Self { folder, file: None, length: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.length
    }

    pub(super) fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.length += bytes.len();
        let file = self.file.take().map_or_else(|| tempfile::tempfile_in(self.folder()), Ok);
        let written = file.and_then(|file| self.file.insert(file).write_all(bytes));
        written.map_err(|error| self.failed(&error))
    }

    /// Takes all that was pushed, followed by `rest`.
    pub(super) fn take(&mut self, rest: Vec<u8>) -> Result<Vec<u8>, Error> {
        let Some(file) = self.rewound()? else { return Ok(rest) };
        let mut bytes = Vec::with_capacity(std::mem::take(&mut self.length) + rest.len());
        file.chain(&*rest).read_to_end(&mut bytes).map_err(|error| self.failed(&error))?;
        Ok(bytes)
    }

    /// Holds `bytes` until they are read.
    pub(super) fn hold(mut self, bytes: Vec<u8>) -> Result<Box<dyn BufRead + Send>, Error> {
        if bytes.len() > IN_MEMORY {
            self.push(&bytes)?;
        }
        Ok(match self.rewound()? {
            Some(file) => Box::new(BufReader::with_capacity(IN_MEMORY, file)),
            None => Box::new(Cursor::new(bytes)),
        })
    }

    fn rewound(&mut self) -> Result<Option<File>, Error> {
        let rewound = self.file.take().map(|mut file| file.rewind().map(|()| file));
        rewound.transpose().map_err(|error| self.failed(&error))
    }

    fn folder(&self) -> Arc<Path> {
        self.folder.clone().unwrap_or_else(|| tempfile::env::temp_dir().into())
    }

    /// The child is not to blame, so this must not count against its trial.
    fn failed(&self, error: &io::Error) -> Error {
        Error::fatal(format!("cannot keep a long text in {}: {error}", self.folder().display()))
    }
}
