//! One exchange with a worker.

use std::{process::ExitStatus, time::Duration};

use futures::future::poll_fn;
use trialrun::{Error, ErrorKind, RunContext};

use super::{
    child::{Child, MAX_LOGS, MAX_OUTPUT, POLL_INTERVAL},
    protocol::{Line, MisprintDetector, Reply},
    tail::{keep_tail, sections, tail, with_tails},
    unix,
};

/// How long a proper reply has to follow a misprinted one, before the worker's stdin is closed.
const MISPRINT_GRACE: Duration = Duration::from_millis(500);

/// A line from a worker that is not a reply. See [`on_log`](super::Workers::on_log).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log<'a> {
    /// An ordinary line on its stdout or stderr.
    Line(&'a str),
    /// A line with the request's `id` but no `output` or `error`, or with an `output` but no `id`.
    /// If it was meant as the reply, the attempt will wait for its timeout.
    NearReply(&'a str),
}

pub(super) type Logger = dyn Fn(Log<'_>) + Send + Sync;

/// One request to a worker, and what has been seen of its reply.
pub(super) struct Exchange<'a> {
    pub child: &'a mut Child,
    /// The tails of the logs on stdout and on stderr.
    tails: [Vec<u8>; 2],
    id: u64,
    length: usize,
    unsent: &'a [u8],
    logged: usize,
    misprint: MisprintDetector,
    logger: &'a Logger,
}

/// How an exchange ended.
pub(super) enum Ending {
    Replied(Reply),
    /// The worker exited without reading the request, which therefore is not to blame.
    ExitedUnread(ExitStatus),
}

impl<'a> Exchange<'a> {
    pub(super) fn new(child: &'a mut Child, id: u64, unsent: &'a [u8], logger: &'a Logger) -> Self {
        let (tails, misprint) = Default::default();
        Self { child, tails, id, length: unsent.len(), unsent, logged: 0, misprint, logger }
    }

    /// Waits until the worker reads from its stdin, which is the only sign that it has started. It
    /// may have replied by the time that is noticed.
    pub(super) async fn wait_for_start(
        &mut self,
        run: &RunContext,
        limit: Duration,
    ) -> Result<Option<Ending>, Error> {
        let (began, mut waited) = (run.runtime().now(), Duration::ZERO);
        while waited <= limit {
            let interval = (waited / 16).clamp(POLL_INTERVAL, 25 * POLL_INTERVAL);
            let ending = run.timeout(interval, self.step()).await.transpose()?.flatten();
            if let Some(Ending::ExitedUnread(status)) = ending {
                let headline = format!("the worker {} on start-up", unix::describe_exit(status));
                return Err(Error::fatal(with_tails(&headline, &self.tails)));
            } else if ending.is_some() || self.has_read()? {
                return Ok(ending);
            }
            waited = run.runtime().now() - began;
        }
        let headline = format!("the worker did not read its stdin within {limit:?}");
        Err(Error::fatal(with_tails(&headline, &self.tails)))
    }

    /// Sends what is left of the request, and waits for the reply.
    ///
    /// What looks like a misprinted reply may be a log. Closing stdin settles that: a worker that
    /// is still at work replies, and one that waits for the next request exits.
    pub(super) async fn finish(&mut self, run: &RunContext) -> Result<Ending, Error> {
        while self.misprint.cause.is_none() {
            if let Some(ending) = self.step().await? {
                return Ok(ending);
            }
        }
        if let Some(ending) = run.timeout(MISPRINT_GRACE, self.wait_for_ending()).await {
            return ending;
        }
        self.child.stdin = None;
        self.wait_for_ending().await
    }

    /// The likely cause of a timeout and the last logs, if there is either.
    pub(super) fn timeout_error(&mut self, any_has_replied: bool) -> Option<Error> {
        let (stdout, stderr) =
            (self.child.stdout.take_all().ok()?, self.child.stderr.take_all().ok()?);
        let hint = match self.misprint.cause {
            None if stdout.ends_with(b"}") => Some("the last line on stdout has no line end"),
            None if !any_has_replied => Some(
                "no worker has replied yet; each must read one line at a time, not all of stdin, \
                 and flush its reply",
            ),
            cause => cause,
        };
        let tails = [(&self.tails[0], stdout), (&self.tails[1], stderr)];
        let logs = sections(&tails.map(|(whole, rest)| tail(&[&whole[..], &rest].concat())));
        let message = format!("timed out: {}{logs}", hint.unwrap_or("the worker did not reply"));
        (hint.is_some() || !logs.is_empty())
            .then(|| Error::named(ErrorKind::Ordinary, "trialrun::TimedOut", message))
    }

    /// Closes the worker's stdin, and passes its logs on until it exits.
    pub(super) async fn close(mut self) {
        self.child.stdin = None;
        while let Ok(Ending::Replied(_)) = self.wait_for_ending().await {}
    }

    async fn wait_for_ending(&mut self) -> Result<Ending, Error> {
        loop {
            if let Some(ending) = self.step().await? {
                return Ok(ending);
            }
        }
    }

    /// Waits for the next thing that the worker does, and handles it.
    async fn step(&mut self) -> Result<Option<Ending>, Error> {
        let activity = poll_fn(|cx| {
            self.child.feed(cx, &mut self.unsent)?;
            self.child.poll_activity(cx)
        });
        if let Some(status) = activity.await? {
            return self.handle_exit(status).map(Some);
        }
        self.read_stderr()?;
        let reply = self.read_stdout()?;
        if self.logged > MAX_LOGS {
            return Err(format!("the logs are over the limit of {} MiB", MAX_LOGS >> 20).into());
        }
        // The rest of a request that was answered early would be read as part of the next.
        self.child.stdin.take_if(|_| reply.is_some() && !self.unsent.is_empty());
        Ok(reply.map(Ending::Replied))
    }

    fn has_read(&self) -> Result<bool, Error> {
        Ok(unix::unread(&self.child.stdin_reader)? < self.length - self.unsent.len())
    }

    fn handle_exit(&mut self, status: ExitStatus) -> Result<Ending, Error> {
        self.child.stdin = None;
        for pipe in [&mut self.child.stdout, &mut self.child.stderr] {
            if pipe.len() > 0 && !pipe.bytes.ends_with(b"\n") {
                pipe.bytes.push(b'\n');
            }
        }
        self.read_stderr()?;
        match self.read_stdout()? {
            Some(reply) => Ok(Ending::Replied(reply)),
            None if !self.has_read()? => Ok(Ending::ExitedUnread(status)),
            None if let Some(cause) = self.misprint.cause => {
                let logs = sections(&self.tails.each_ref().map(|it| tail(it)));
                Err(format!("{cause}{logs}").into())
            }
            None => {
                let headline = format!("the worker {}", unix::describe_exit(status));
                Err(with_tails(&headline, &self.tails).into())
            }
        }
    }

    fn read_stdout(&mut self) -> Result<Option<Reply>, Error> {
        let too_long = || format!("a line is over the limit of {} MiB", MAX_OUTPUT >> 20).into();
        let lines = self.child.stdout.take_lines()?;
        let mut reply = None;
        for line in String::from_utf8_lossy(&lines).lines() {
            if line.len() > MAX_OUTPUT {
                return Err(too_long());
            }
            match Line::read(line, self.id) {
                Line::Reply(first) if reply.is_none() => {
                    reply = Some(first);
                    continue;
                }
                Line::NearReply => (self.logger)(Log::NearReply(line)),
                _ => (self.logger)(Log::Line(line)),
            }
            self.misprint.inspect_log(line, self.id);
            self.logged += line.len() + 1;
            self.tails[0].extend(line.bytes().chain([b'\n']));
        }
        keep_tail(&mut self.tails[0]);
        if self.child.stdout.len() > MAX_OUTPUT { Err(too_long()) } else { Ok(reply) }
    }

    fn read_stderr(&mut self) -> Result<(), Error> {
        let pipe = &mut self.child.stderr;
        let lines = if pipe.len() > MAX_OUTPUT { pipe.take_all() } else { pipe.take_lines() }?;
        String::from_utf8_lossy(&lines).lines().map(Log::Line).for_each(self.logger);
        self.logged += lines.len();
        self.tails[1].extend(lines);
        keep_tail(&mut self.tails[1]);
        Ok(())
    }
}
