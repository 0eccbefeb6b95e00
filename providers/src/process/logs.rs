//! What a worker prints besides its replies.

use std::{collections::BTreeMap, mem, sync::Arc, time::Duration};

use async_io::Timer;

use super::{
    protocol::{Line, RequestId},
    redactor::{Redactor, keep_tail, last_line, sections},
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

/// The trial that a [`Log`] belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The ID of its case.
    pub case_id: String,
    /// Which trial of the case it is, from 1.
    pub trial: u32,
}

pub(super) type Logger = dyn Fn(Log<'_>, Option<&Origin>) + Send + Sync;

/// The logs of one worker. Dropping it passes on all that it holds.
pub(super) struct Logs {
    redactor: Redactor,
    logger: Arc<Logger>,
    stdout: Stream,
    stderr: Stream,
    /// Each request that the worker holds, with the logs that name it.
    requests: BTreeMap<RequestId, (Origin, Stream)>,
    /// The request that has had the worker to itself, to which all of its logs therefore belong.
    only: Option<RequestId>,
    /// Whether stdout has had text since the last reply, which may have been meant as a reply.
    may_be_reply: bool,
    /// Each fires after a [`PAUSE`]: on stdout, and in all other logs.
    pub stdout_pause: Timer,
    pub other_pause: Timer,
}

#[derive(Default)]
struct Stream {
    /// Not passed on yet, since it may end in the first lines of a secret.
    held: Vec<u8>,
    /// The end of all that was pushed, not redacted.
    tail: Vec<u8>,
}

impl Stream {
    /// Gives the lines that can be passed on already.
    fn push(&mut self, text: &[u8], redactor: &Redactor) -> String {
        self.tail.extend(text);
        keep_tail(&mut self.tail);
        self.held.extend(text);
        redactor.take_early_lines(&mut self.held).unwrap_or_default()
    }

    fn take(&mut self, redactor: &Redactor) -> String {
        let held = mem::take(&mut self.held);
        if held.is_empty() { String::new() } else { redactor.text(&held) }
    }
}

impl Logs {
    pub(super) fn new(redactor: Redactor, logger: Arc<Logger>) -> Self {
        Self {
            redactor,
            logger,
            stdout: Stream::default(),
            stderr: Stream::default(),
            requests: BTreeMap::new(),
            only: None,
            may_be_reply: false,
            stdout_pause: Timer::never(),
            other_pause: Timer::never(),
        }
    }

    pub(super) fn begin(&mut self, id: RequestId, origin: Origin) {
        self.only = self.requests.is_empty().then_some(id);
        self.requests.insert(id, (origin, Stream::default()));
    }

    /// The request has been answered. Another may be in the middle of printing a secret, so stdout
    /// and stderr are passed on only with the last.
    pub(super) fn end(&mut self, id: RequestId) {
        self.may_be_reply = false;
        if self.requests.len() == 1 {
            self.flush_stdout();
            self.flush_others();
            (self.stdout, self.stderr, self.only) = Default::default();
        }
        if let Some((origin, mut stream)) = self.requests.remove(&id) {
            pass_on(&*self.logger, &stream.take(&self.redactor), Some(&origin));
        }
    }

    pub(super) fn push_stdout(&mut self, text: &[u8]) {
        if !text.is_empty() {
            self.await_stdout_pause();
            let lines = self.stdout.push(text, &self.redactor);
            self.pass_on_stdout(&lines);
        }
    }

    pub(super) fn push_stderr(&mut self, text: &[u8]) {
        if !text.is_empty() {
            self.other_pause.set_after(PAUSE);
            let lines = self.stderr.push(text, &self.redactor);
            pass_on(&*self.logger, &lines, self.origin());
        }
    }

    /// Takes the text of a line that says which request it belongs to.
    pub(super) fn push_for(&mut self, id: Option<RequestId>, text: &str) {
        let line = format!("{text}\n");
        let Some((origin, stream)) = id.and_then(|id| self.requests.get_mut(&id)) else {
            return self.push_stderr(line.as_bytes());
        };
        self.other_pause.set_after(PAUSE);
        pass_on(&*self.logger, &stream.push(line.as_bytes(), &self.redactor), Some(origin));
    }

    pub(super) fn await_stdout_pause(&mut self) {
        self.may_be_reply = true;
        self.stdout_pause.set_after(PAUSE);
    }

    /// `unfinished` is what follows the last line end on stdout.
    pub(super) fn flush_paused_stdout(&mut self, unfinished: &[u8], is_waited_for: bool) {
        self.flush_stdout();
        let printed = self.redactor.tail(&[&self.stdout.tail, unfinished].concat());
        if let Some(line) = last_line(&printed).filter(|_| is_waited_for && self.may_be_reply) {
            (self.logger)(Log::Unanswered(line), self.origin());
        }
    }

    pub(super) fn flush_others(&mut self) {
        for (origin, stream) in self.requests.values_mut() {
            pass_on(&*self.logger, &stream.take(&self.redactor), Some(origin));
        }
        let lines = self.stderr.take(&self.redactor);
        pass_on(&*self.logger, &lines, self.origin());
    }

    pub(super) fn stdout_tail(&self) -> &[u8] {
        &self.stdout.tail
    }

    /// The last logs of the request `id`, or else of the worker, to follow a headline.
    pub(super) fn sections(&self, id: Option<RequestId>) -> String {
        sections(&self.tails(id).map(|tail| self.redactor.tail(tail)))
    }

    pub(super) fn with_tails(&self, headline: &str) -> String {
        self.redactor.with_tails(headline, self.tails(None))
    }

    /// The ends of stdout and stderr. The logs that name a request stand in for stdout, and are all
    /// that is known to be its own if it has shared the worker.
    fn tails(&self, id: Option<RequestId>) -> [&[u8]; 2] {
        let request = id.or(self.only).and_then(|id| self.requests.get(&id));
        let named = request.map_or(&[][..], |(_, stream)| &stream.tail);
        if id.is_some() && id != self.only {
            return [named, &[]];
        }
        [if named.is_empty() { &self.stdout.tail } else { named }, &self.stderr.tail]
    }

    fn origin(&self) -> Option<&Origin> {
        Some(&self.requests.get(&self.only?)?.0)
    }

    fn flush_stdout(&mut self) {
        let lines = self.stdout.take(&self.redactor);
        self.pass_on_stdout(&lines);
    }

    fn pass_on_stdout(&self, lines: &str) {
        for line in lines.lines() {
            let is_near_reply = match Line::read(line) {
                Line::NearReply(id) => id.is_none_or(|id| self.requests.contains_key(&id)),
                _ => false,
            };
            let log = if is_near_reply { Log::NearReply(line) } else { Log::Line(line) };
            (self.logger)(log, self.origin());
        }
    }
}

impl Drop for Logs {
    fn drop(&mut self) {
        self.flush_stdout();
        self.flush_others();
    }
}

fn pass_on(logger: &Logger, lines: &str, origin: Option<&Origin>) {
    lines.lines().for_each(|line| logger(Log::Line(line), origin));
}
