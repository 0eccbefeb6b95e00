//! Reading a child's pipes without blocking, and keeping long texts out of memory.

use std::{
    fs,
    io::{self, BufRead, BufReader, ErrorKind, PipeReader, PipeWriter, Read, Seek, Write},
    mem,
    path::Path,
    sync::Arc,
    task::{Context, Poll},
};

use async_io::Async;
use tempfile::{SpooledTempFile, spooled_tempfile_in};
use trialrun::Error;

use super::unix;

/// How much of one stream may wait in memory, and the most that is read at once, so that a child
/// that prints without end cannot block the thread.
const IN_MEMORY: usize = 64 << 10;

/// Writes as much of `input` as `writer` takes, and leaves the rest in it.
pub(super) fn feed(
    writer: &Async<PipeWriter>,
    cx: &mut Context<'_>,
    input: &mut impl BufRead,
) -> io::Result<()> {
    while let bytes @ [_, ..] = input.fill_buf()? {
        match writer.get_ref().write(bytes) {
            Ok(written) => input.consume(written),
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            Err(_) if writer.poll_writable(cx)?.is_pending() => break,
            Err(_) => {}
        }
    }
    Ok(())
}

/// The stdout or stderr of a child, or what comes from a socket.
pub(super) struct Pipe {
    reader: Async<PipeReader>,
    pub is_closed: bool,
    /// What has been read and not yet taken is in `spill`, and then in `bytes`.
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

    /// A copy of what follows the last line that was taken.
    pub(super) fn unfinished_line(&mut self) -> Result<Vec<u8>, Error> {
        let line = self.take_all()?;
        self.spill.push(&line)?;
        Ok(line)
    }

    /// Adds a line end, if the last line has none.
    pub(super) fn end_last_line(&mut self) {
        if self.len() > 0 && !self.bytes.ends_with(b"\n") {
            self.bytes.push(b'\n');
        }
    }

    /// Takes the whole lines. Call it after each read, before a line end can be spilled.
    pub(super) fn take_lines(&mut self) -> Result<Vec<u8>, Error> {
        let Some(end) = memchr::memrchr(b'\n', &self.bytes) else { return Ok(Vec::new()) };
        let rest = self.bytes.split_off(end + 1);
        self.spill.take(mem::replace(&mut self.bytes, rest))
    }

    /// Reads once the pipe has something. A closed pipe is never ready.
    pub(super) fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        while !self.is_closed {
            std::task::ready!(self.reader.poll_readable(cx))?;
            if self.bytes.len() > IN_MEMORY {
                self.spill.push(&mem::take(&mut self.bytes))?;
            }
            if self.read_once()? > 0 {
                return Poll::Ready(Ok(()));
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
        let mut chunk = [0; IN_MEMORY];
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

/// Bytes that move to a file with no name once they are more than [`IN_MEMORY`]. To stop reading
/// instead would stall a child while its timeout runs, and could deadlock children that wait for
/// each other.
pub(super) struct Spill {
    folder: Arc<Path>,
    file: SpooledTempFile,
    length: usize,
}

impl Spill {
    pub(super) fn new(folder: Arc<Path>) -> Self {
        Self { file: spooled_tempfile_in(IN_MEMORY, &folder), folder, length: 0 }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.length += bytes.len();
        if self.length > IN_MEMORY && !self.file.is_rolled() {
            // The child may have deleted the folder, as `git clean` does.
            fs::create_dir_all(&self.folder).map_err(|error| self.failed(&error))?;
        }
        self.file.write_all(bytes).map_err(|error| self.failed(&error))
    }

    /// Takes all that was pushed, followed by `rest`.
    pub(super) fn take(&mut self, rest: Vec<u8>) -> Result<Vec<u8>, Error> {
        if self.length == 0 {
            return Ok(rest);
        }
        let mut bytes = Vec::with_capacity(self.length + rest.len());
        let pushed = mem::replace(self, Self::new(self.folder.clone())).into_reader()?;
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
