//! Checking that a run's journal gives its artifact again.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
};

use trialrun::{artifact, journal::JournalError};

use crate::{Error, Result, RunFolder, text::shell_word};

/// What [`RunFolder::replay`] found.
#[derive(Debug, PartialEq, Eq)]
pub enum Replay {
    /// The journal, which has this many trials, gives the artifact again byte for byte.
    Identical(usize),
    /// It does not, and this says where they first differ.
    Different(String),
}

impl RunFolder {
    /// Rebuilds the artifact from the journal alone, and compares it with the saved one.
    pub fn replay(&self) -> Result<Replay> {
        let outcome = match self.recording()?.replay() {
            Err(it @ JournalError::Diverged { .. }) => {
                return Ok(Replay::Different(it.to_string()));
            }
            replayed => replayed?,
        };
        let (path, folder) = (self.artifact(), shell_word(self.path()));
        let action =
            format!("read {}, which `trialrun resume {folder}` writes again", path.display());
        let saved = BufReader::new(File::open(&path).map_err(Error::cannot(action))?);
        let mut matcher = Matcher { saved, line: 1, differs: false };
        artifact::write(&outcome, &mut matcher)?;
        if matcher.differs || !matcher.saved.fill_buf()?.is_empty() {
            let (path, line) = (path.display(), matcher.line);
            return Ok(Replay::Different(format!(
                "{path} departs from its journal at line {line}"
            )));
        }
        Ok(Replay::Identical(outcome.items().len()))
    }
}

/// Compares what is written to it with a file, so that neither need fit in memory.
struct Matcher {
    saved: BufReader<File>,
    /// The line up to which they agree.
    line: usize,
    differs: bool,
}

impl Write for Matcher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.differs || bytes.is_empty() {
            return Ok(bytes.len());
        }
        let same = self.saved.fill_buf()?.iter().zip(bytes).take_while(|(a, b)| a == b).count();
        self.saved.consume(same);
        self.line += bytes[..same].iter().filter(|&&byte| byte == b'\n').count();
        self.differs = same == 0;
        Ok(same.max(1))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
