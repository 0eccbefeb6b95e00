//! `trialrun replay`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
};

use anyhow::{Context, Result};
use trialrun::{artifact, journal::JournalError};

use crate::{
    exit::Exit,
    run_dir::RunDir,
    terminal::{counted, say},
};

pub(super) fn replay(dir: &RunDir) -> Result<Exit> {
    let outcome = match dir.recording()?.replay() {
        Err(error @ JournalError::Diverged { .. }) => return differs(error),
        replayed => replayed?,
    };
    let path = dir.artifact();
    let shown = path.display();
    let file = File::open(&path).with_context(|| {
        format!("cannot read {shown}, which `trialrun resume {}` writes again", dir.word())
    })?;
    let mut saved = Matcher { saved: BufReader::new(file), line: 1, has_parted: false };
    artifact::write(&outcome, &mut saved)?;
    if saved.has_parted || !saved.saved.fill_buf()?.is_empty() {
        return differs(format!("{shown} departs from its journal at line {}", saved.line));
    }
    let trials = counted(outcome.items().len(), "trial");
    say(format!("IDENTICAL: the journal of {trials} gives {shown} again, byte for byte."))?;
    Ok(Exit::Passed)
}

fn differs(how: impl std::fmt::Display) -> Result<Exit> {
    say(format!("DIFFERENT: {how}.")).map(|()| Exit::Failed)
}

/// Compares what is written to it with a file, so that neither need fit in memory.
struct Matcher {
    saved: BufReader<File>,
    /// The line that they agree up to.
    line: usize,
    has_parted: bool,
}

impl Write for Matcher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.has_parted || bytes.is_empty() {
            return Ok(bytes.len());
        }
        let same = self.saved.fill_buf()?.iter().zip(bytes).take_while(|(a, b)| a == b).count();
        self.saved.consume(same);
        self.line += bytes[..same].iter().filter(|&&byte| byte == b'\n').count();
        self.has_parted = same == 0;
        Ok(same.max(1))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
