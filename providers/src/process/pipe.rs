//! Reading a child's pipes without blocking, and keeping the end of what they carried.

use std::{
    io::{self, ErrorKind, PipeReader, Read},
    task::{Context, Poll},
};

use async_io::Async;

use super::unix;

/// The most that is read at once, so that a flood cannot keep the thread.
const CHUNK: u64 = 64 << 10;
/// How much of a stream a failure shows.
const TAIL: usize = 2 << 10;

/// The stdout or stderr of a child.
pub(super) struct Pipe {
    reader: Async<PipeReader>,
    is_closed: bool,
    /// What has been read and not yet taken.
    pub bytes: Vec<u8>,
}

impl Pipe {
    pub(super) fn new(reader: PipeReader) -> io::Result<Self> {
        Ok(Self { reader: Async::new(reader)?, is_closed: false, bytes: Vec::new() })
    }

    /// Reads once the pipe has something, and says how much. A closed pipe is never ready.
    pub(super) fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        while !self.is_closed {
            std::task::ready!(self.reader.poll_readable(cx))?;
            if let read @ 1.. = self.read_once()? {
                return Poll::Ready(Ok(read));
            }
        }
        Poll::Pending
    }

    /// Reads what is in the pipe now. A process that has left its group may hold it open for ever.
    pub(super) fn drain(&mut self) -> io::Result<()> {
        self.fill(unix::unread(self.reader.get_ref())? as u64).map(drop)
    }

    /// A reply is one system call this way, where reading until the pipe is empty takes three.
    fn read_once(&mut self) -> io::Result<usize> {
        let mut first = [0; 4096];
        let read = match self.reader.get_ref().read(&mut first) {
            Ok(read) => read,
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                return Ok(0);
            }
            Err(error) => return Err(error),
        };
        self.is_closed = read == 0;
        self.bytes.extend(&first[..read]);
        Ok(read + if read == first.len() { self.fill(CHUNK)? } else { 0 })
    }

    fn fill(&mut self, most: u64) -> io::Result<usize> {
        let before = self.bytes.len();
        match self.reader.get_ref().take(most).read_to_end(&mut self.bytes) {
            Ok(read) => self.is_closed |= (read as u64) < most,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(self.bytes.len() - before)
    }
}

/// Forgets all of `bytes` that [`with_tails`] has no use for.
pub(super) fn keep_tail(bytes: &mut Vec<u8>) {
    bytes.drain(..bytes.len().saturating_sub(TAIL + 1));
}

/// `headline` with the last line of stderr, or else of stdout, which is usually the cause, and then
/// the end of each stream that has more to say.
pub(super) fn with_tails(headline: &str, stdout: &[u8], stderr: &[u8]) -> String {
    let mut tails = [stdout, stderr].map(tail);
    let Some(telling) = tails.iter_mut().rfind(|tail| !tail.is_empty()) else {
        return headline.into();
    };
    let headline = format!("{headline}: {}", telling.lines().next_back().unwrap_or("").trim());
    if !telling.contains('\n') {
        telling.clear();
    }
    headline + &sections(&tails)
}

/// The tails of stdout and of stderr, each under its name, to follow a headline.
pub(super) fn sections(tails: &[String; 2]) -> String {
    let named = ["stdout", "stderr"].iter().zip(tails).filter(|(_, tail)| !tail.is_empty());
    named.map(|(name, tail)| format!("\n--- {name} ---\n{tail}")).collect()
}

/// The end of a stream. It starts between words, since half of a secret could not be redacted.
pub(super) fn tail(bytes: &[u8]) -> String {
    let start = bytes.len().saturating_sub(TAIL);
    let text = String::from_utf8_lossy(&bytes[start..]);
    if start == 0 {
        return text.trim_end().into();
    }
    format!("…{}", text.trim_start_matches(|c: char| !c.is_whitespace()).trim_end())
}
