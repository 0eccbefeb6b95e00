//! What a worker prints besides its replies.

use std::{mem, time::Duration};

use async_io::Timer;

use super::{
    protocol::Line,
    redactor::{Redactor, keep_tail},
};

/// How long a stream must be silent for its text to count as complete.
const PAUSE: Duration = Duration::from_secs(2);

/// A line from a worker that is not a reply. See [`on_log`](super::Workers::on_log).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Log<'a> {
    /// An ordinary line on its stdout or stderr.
    Line(&'a str),
    /// A line with the request's `id` but no `output` or `error`, or with an `output` but no `id`.
    /// If it was meant as the reply, the attempt will wait for its timeout.
    NearReply(&'a str),
    /// The last line on its stdout, ended or not, when two seconds have passed with no more and no
    /// reply. It too may have been meant as the reply. This is in addition to the line's own log.
    Unanswered(&'a str),
}

pub(super) type Logger = dyn Fn(Log<'_>) + Send + Sync;

/// The logs on stdout or on stderr during one request. Dropping it passes on all that it holds.
pub(super) struct LogStream<'a> {
    pub redactor: &'a Redactor,
    pub logger: &'a Logger,
    /// The ID of the request, if this is the stream on which its reply is due.
    pub reply_id: Option<u64>,
    /// Not passed on yet, since it may end in the first lines of a secret.
    held: Vec<u8>,
    /// The end of all that was pushed, not redacted.
    pub tail: Vec<u8>,
    /// Fires after a [`PAUSE`].
    pub pause: Timer,
}

impl<'a> LogStream<'a> {
    pub(super) fn new(redactor: &'a Redactor, logger: &'a Logger) -> Self {
        let (reply_id, held, tail) = Default::default();
        Self { redactor, logger, reply_id, held, tail, pause: Timer::never() }
    }

    pub(super) fn push(&mut self, text: &[u8]) {
        if text.is_empty() {
            return;
        }
        self.await_pause();
        self.tail.extend(text);
        keep_tail(&mut self.tail);
        self.held.extend(text);
        if let Some(lines) = self.redactor.take_early_lines(&mut self.held) {
            self.pass_on(&lines);
        }
    }

    pub(super) fn await_pause(&mut self) {
        self.pause.set_after(PAUSE);
    }

    pub(super) fn flush(&mut self) {
        if !self.held.is_empty() {
            let held = mem::take(&mut self.held);
            self.pass_on(&self.redactor.text(&held));
        }
    }

    fn pass_on(&self, lines: &str) {
        for line in lines.lines() {
            (self.logger)(match self.reply_id.map(|id| Line::read(line, id)) {
                Some(Line::NearReply) => Log::NearReply(line),
                _ => Log::Line(line),
            });
        }
    }
}

impl Drop for LogStream<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}
