//! Reading a child's pipes without blocking.

use std::{
    io::{self, ErrorKind, PipeReader, Read},
    mem,
    task::{Context, Poll},
};

use async_io::Async;
use trialrun::Error;

use super::{
    spill::{IN_MEMORY, Spill},
    tail::before_tail,
    unix,
};

/// The most that is read at once, so that a child that prints without end cannot block the thread.
const CHUNK: usize = 64 << 10;

/// The stdout or stderr of a child.
pub(super) struct Pipe {
    reader: Async<PipeReader>,
    is_closed: bool,
    /// What has been read and not yet taken is in `spill`, and then in `bytes`, which always has
    /// its tail.
    spill: Spill,
    pub bytes: Vec<u8>,
}

impl Pipe {
    pub(super) fn new(reader: PipeReader, spill: Spill) -> io::Result<Self> {
        Ok(Self { reader: Async::new(reader)?, is_closed: false, spill, bytes: Vec::new() })
    }

    /// How much has been read and not yet taken.
    pub(super) fn len(&self) -> usize {
        self.spill.length + self.bytes.len()
    }

    pub(super) fn take_all(&mut self) -> Result<Vec<u8>, Error> {
        self.spill.take(mem::take(&mut self.bytes))
    }

    /// Takes the whole lines. Only the last `fresh` bytes can hold a line end.
    pub(super) fn take_lines(&mut self, fresh: usize) -> Result<Vec<u8>, Error> {
        let old = self.bytes.len() - fresh;
        let Some(end) = memchr::memrchr(b'\n', &self.bytes[old..]) else { return Ok(Vec::new()) };
        let rest = self.bytes.split_off(old + end + 1);
        self.spill.take(mem::replace(&mut self.bytes, rest))
    }

    /// Reads once the pipe has something, and says how much. A closed pipe is never ready.
    pub(super) fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<Result<usize, Error>> {
        while !self.is_closed {
            std::task::ready!(self.reader.poll_readable(cx))?;
            if self.bytes.len() > IN_MEMORY {
                self.spill.push(self.bytes.drain(..before_tail(&self.bytes)).as_slice())?;
            }
            if let read @ 1.. = self.read_once()? {
                return Poll::Ready(Ok(read));
            }
        }
        Poll::Pending
    }

    /// Reads what is in the pipe now. A process that has left its group may hold it open for ever.
    pub(super) fn drain(&mut self) -> io::Result<()> {
        let end = self.bytes.len() + unix::unread(self.reader.get_ref())?;
        while self.bytes.len() < end && self.read_once()? > 0 {}
        Ok(())
    }

    fn read_once(&mut self) -> io::Result<usize> {
        let mut chunk = [0; CHUNK];
        match self.reader.get_ref().read(&mut chunk) {
            Ok(read) => {
                self.is_closed = read == 0;
                self.bytes.extend(&chunk[..read]);
                Ok(read)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
            Err(error) => Err(error),
        }
    }
}
