//! The I/O of one worker: writing its requests, and sorting its lines.

mod errors;

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    process::ExitStatus,
    task::{Context, Poll, Waker},
    time::Instant,
};

use async_io::Timer;
use futures::FutureExt;
use trialrun::Error;

use super::{
    child::{Child, MAX_LOGS, MAX_OUTPUT, POLL_INTERVAL},
    dispatch::{Dispatcher, Time, WorkerId},
    link::{Link, Setup},
    logs::{Logs, Origin},
    protocol::{Line, MisprintDetector, RequestId, Signal},
};

pub(super) struct Connection {
    worker: WorkerId,
    link: Link,
    waker: Waker,
    start: Start,
    /// Whether it runs our own Python source, which says when it is ready.
    is_python: bool,
    unsent: VecDeque<u8>,
    /// How many bytes have been put in `unsent`.
    queued: usize,
    /// Each request that it has not answered.
    held: BTreeMap<RequestId, Sent>,
    logs: Logs,
    /// The bytes of logs since its last reply.
    logged: usize,
    misprints: MisprintDetector,
    is_terminated: bool,
    pub has_replied: bool,
}

enum Start {
    /// Nothing signals that a worker has read its stdin, so it is checked at intervals.
    Awaited {
        since: Instant,
        timer: Timer,
    },
    Seen,
}

struct Sent {
    /// Its place among all the bytes for the worker.
    bytes: Range<usize>,
    /// What is wrong with the reply that it seems to have got.
    misprint: Option<&'static str>,
}

/// A worker's exit, or the error for which it is given up.
pub(super) type Ending = Result<ExitStatus, Error>;

impl Connection {
    pub(super) fn new(worker: WorkerId, link: Link, setup: &Setup, waker: Waker) -> Self {
        waker.wake_by_ref();
        Self {
            worker,
            link,
            waker,
            start: Start::Awaited { since: Instant::now(), timer: Timer::after(POLL_INTERVAL) },
            is_python: setup.greeting.is_some(),
            unsent: VecDeque::new(),
            queued: 0,
            held: BTreeMap::new(),
            logs: Logs::new(setup.program.redactor.clone(), setup.logger.clone()),
            logged: 0,
            misprints: MisprintDetector::default(),
            is_terminated: false,
            has_replied: false,
        }
    }

    pub(super) fn holds(&self, id: RequestId) -> bool {
        self.held.contains_key(&id)
    }

    pub(super) fn send_request(&mut self, id: RequestId, line: &[u8], origin: Origin) {
        let bytes = self.queued..self.queued + line.len();
        self.held.insert(id, Sent { bytes, misprint: None });
        self.logs.begin(id, origin);
        self.send(line);
    }

    pub(super) fn send(&mut self, line: &[u8]) {
        self.queued += line.len();
        self.unsent.extend(line);
        self.waker.wake_by_ref();
    }

    pub(super) fn close_input(&mut self) {
        if let Some(child) = self.link.child() {
            child.stdin = None;
        }
    }

    pub(super) fn terminate(&mut self) {
        self.is_terminated = true;
        if let Some(child) = self.link.child() {
            child.ask_to_end();
        }
    }

    /// Does all that can be done without waiting, and tells `dispatcher` what the worker has said.
    pub(super) fn poll(&mut self, now: Time, dispatcher: &mut Dispatcher) -> Option<Ending> {
        let waker = self.waker.clone();
        self.advance(&mut Context::from_waker(&waker), now, dispatcher).transpose()
    }

    fn advance(
        &mut self,
        cx: &mut Context<'_>,
        now: Time,
        dispatcher: &mut Dispatcher,
    ) -> Result<Option<ExitStatus>, Error> {
        loop {
            if !self.is_python || matches!(self.start, Start::Seen) {
                self.link.feed(cx, &mut self.unsent)?;
            }
            let Poll::Ready(exit) = self.link.poll_activity(cx)? else { break };
            if let Some(child) = self.link.child().filter(|_| exit.is_some()) {
                child.stdout.end_last_line();
                child.stderr.end_last_line();
            }
            self.read_stderr()?;
            self.read_stdout(now, dispatcher)?;
            if exit.is_some() {
                return Ok(exit);
            }
            if self.logged > MAX_LOGS {
                return Err(format!("the logs are over the limit of {} MiB", MAX_LOGS >> 20).into());
            }
        }
        if self.unsent.is_empty() {
            self.unsent.shrink_to(1 << 16);
        }
        self.check_start(cx, now, dispatcher)?;
        self.handle_pauses(cx)?;
        Ok(None)
    }

    fn check_start(
        &mut self,
        cx: &mut Context<'_>,
        now: Time,
        dispatcher: &mut Dispatcher,
    ) -> Result<(), Error> {
        if self.is_python || matches!(self.start, Start::Seen) {
            return Ok(());
        }
        if self.bytes_read()? > 0 {
            self.start = Start::Seen;
            dispatcher.handle_started(now, self.worker);
        }
        while let Start::Awaited { since, timer } = &mut self.start
            && timer.poll_unpin(cx).is_ready()
        {
            timer.set_after((since.elapsed() / 16).clamp(POLL_INTERVAL, 25 * POLL_INTERVAL));
        }
        Ok(())
    }

    /// Passes on the logs of a stream that has fallen silent. If it is stdout, the worker may
    /// believe that it has replied, and the user should not have to wait for the timeout to see.
    fn handle_pauses(&mut self, cx: &mut Context<'_>) -> Result<(), Error> {
        if self.logs.other_pause.poll_unpin(cx).is_ready() {
            if let Some(child) = self.link.child() {
                self.logs.push_stderr(&child.stderr.take_all()?);
            }
            self.logs.flush_others();
        }
        if self.logs.stdout_pause.poll_unpin(cx).is_ready() {
            let read = self.bytes_read()?;
            let is_waited_for = self.held.values().any(|sent| sent.bytes.start < read);
            self.logs.flush_paused_stdout(&self.link.output().unfinished_line()?, is_waited_for);
        }
        Ok(())
    }

    fn bytes_read(&self) -> Result<usize, Error> {
        Ok((self.queued - self.unsent.len()).saturating_sub(self.link.unread()?))
    }

    fn read_stdout(&mut self, now: Time, dispatcher: &mut Dispatcher) -> Result<(), Error> {
        let lines = self.link.output().take_lines()?;
        let (mut answered, mut logs) = (Vec::new(), String::new());
        let mut longest = self.link.output().len();
        for line in String::from_utf8_lossy(&lines).split_inclusive('\n') {
            longest = longest.max(line.len() - 1);
            if line.len() > MAX_OUTPUT + 1 {
                continue;
            }
            let is_plain_log = match Line::read(line.trim_end()) {
                Line::Reply(id, reply) => {
                    let is_due = dispatcher.handle_reply(now, self.worker, id, reply);
                    answered.extend(is_due.then_some(id));
                    !is_due
                }
                Line::Signal(signal) => {
                    if let Signal::Ready(_) = signal {
                        self.start = Start::Seen;
                    }
                    dispatcher.handle_signal(now, self.worker, signal);
                    false
                }
                Line::Log(id, text) => {
                    self.logged += line.len();
                    self.logs.push_for(id, &text);
                    false
                }
                Line::NearReply(_) | Line::Other => true,
            };
            if is_plain_log {
                logs += line;
                if let Some((id, cause)) = self.misprints.inspect_log(line.trim_end())
                    && let Some(sent) = self.held.get_mut(&id)
                {
                    sent.misprint = Some(cause);
                    dispatcher.handle_misprint(now, self.worker, id);
                }
            }
        }
        self.logged += logs.len();
        self.logs.push_stdout(logs.as_bytes());
        self.finish_requests(&answered, now, dispatcher)?;
        if longest > MAX_OUTPUT {
            return Err(format!("a line is over the limit of {} MiB", MAX_OUTPUT >> 20).into());
        }
        if self.link.output().len() > 0 && answered.is_empty() {
            self.logs.await_stdout_pause();
        }
        Ok(())
    }

    fn finish_requests(
        &mut self,
        answered: &[RequestId],
        now: Time,
        dispatcher: &mut Dispatcher,
    ) -> Result<(), Error> {
        if answered.is_empty() {
            return Ok(());
        }
        (self.has_replied, self.logged) = (true, 0);
        self.misprints = MisprintDetector::default();
        if let Some(child) = self.link.child().filter(|_| answered.len() == self.held.len()) {
            // What was logged before the last reply is redacted as one text.
            child.stderr.drain()?;
            self.logs.push_stderr(&child.stderr.take_all()?);
        }
        for id in answered {
            self.logs.end(*id);
            let written = self.queued - self.unsent.len();
            // The rest of a request that was answered early would be read as part of the next.
            if self.held.remove(id).is_some_and(|sent| sent.bytes.end > written) {
                dispatcher.drain(now, self.worker);
            }
        }
        Ok(())
    }

    fn read_stderr(&mut self) -> Result<(), Error> {
        let Some(Child { stderr: pipe, .. }) = self.link.child() else { return Ok(()) };
        let lines = if pipe.len() > MAX_OUTPUT { pipe.take_all() } else { pipe.take_lines() }?;
        self.logged += lines.len();
        self.logs.push_stderr(&lines);
        Ok(())
    }
}
