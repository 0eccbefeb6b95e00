//! Checking that a run's journal gives its artifact again.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    thread,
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
        let mut saved = BufReader::new(File::open(&path).map_err(Error::cannot(action))?).bytes();
        // The rebuilt artifact goes through a pipe, so that neither need fit in memory.
        let trials = outcome.parts().iter().map(|part| part.items().len()).sum();
        let (rebuilt, pipe) = io::pipe()?;
        let writer = thread::Builder::new().spawn(move || artifact::write(&outcome, pipe))?;
        let departs = |line| format!("{} departs from its journal at line {line}", path.display());
        let mut line = 1;
        for byte in BufReader::new(rebuilt).bytes() {
            let byte = byte?;
            if saved.next().transpose()? != Some(byte) {
                return Ok(Replay::Different(departs(line)));
            }
            line += u64::from(byte == b'\n');
        }
        writer.join().expect("writing does not panic")?;
        let has_more = saved.next().transpose()?.is_some();
        Ok(if has_more { Replay::Different(departs(line)) } else { Replay::Identical(trials) })
    }
}
