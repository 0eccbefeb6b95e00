//! One exchange with a worker.

use std::{process::ExitStatus, task::Context, time::Duration};

use futures::{FutureExt, future::poll_fn};
use trialrun::{Error, ErrorKind, RunContext};

use super::{
    child::{Child, MAX_LOGS, MAX_OUTPUT, POLL_INTERVAL},
    logs::{Log, LogStream},
    protocol::{Line, MisprintDetector, Reply},
    redactor::{last_line, sections},
    unix,
};

/// How long a proper reply has to follow a misprinted one, before the worker's stdin is closed.
const MISPRINT_GRACE: Duration = Duration::from_millis(500);

/// One request to a worker, and what has been seen of its reply.
pub(super) struct Exchange<'a> {
    pub child: &'a mut Child,
    stdout: LogStream<'a>,
    stderr: LogStream<'a>,
    id: u64,
    length: usize,
    unsent: &'a [u8],
    logged: usize,
    misprint: MisprintDetector,
}

/// How an exchange ended.
pub(super) enum Ending {
    Replied(Reply),
    /// The worker exited without reading the request, which therefore is not to blame.
    ExitedUnread(ExitStatus),
}

impl<'a> Exchange<'a> {
    pub(super) fn new(
        child: &'a mut Child,
        id: u64,
        unsent: &'a [u8],
        [mut stdout, stderr]: [LogStream<'a>; 2],
    ) -> Self {
        stdout.reply_id = Some(id);
        let misprint = MisprintDetector::default();
        Self { child, stdout, stderr, id, length: unsent.len(), unsent, logged: 0, misprint }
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
                return Err(Error::fatal(self.with_tails(&headline)?));
            } else if ending.is_some() || self.has_read()? {
                return Ok(ending);
            }
            waited = run.runtime().now() - began;
        }
        let headline = format!("the worker did not read its stdin within {limit:?}");
        Err(Error::fatal(self.with_tails(&headline)?))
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
        self.take_unfinished_lines().ok()?;
        let stdout = &self.stdout.tail;
        let hint = match self.misprint.cause {
            None if stdout.ends_with(b"}") => Some("the last line on stdout has no line end"),
            None if !any_has_replied => Some(
                "no worker has replied yet; each must read one line at a time, not all of stdin, \
                 and flush its reply",
            ),
            cause => cause,
        };
        let logs = self.sections();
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
            let activity = self.child.poll_activity(cx);
            if activity.is_pending() {
                self.handle_pauses(cx)?;
            }
            activity
        });
        if let Some(status) = activity.await? {
            return self.handle_exit(status).map(Some);
        }
        self.read_stderr()?;
        let reply = self.read_stdout()?;
        if reply.is_some() {
            // What was logged before the reply is redacted as one text.
            self.child.stderr.drain()?;
            self.stderr.push(&self.child.stderr.take_all()?);
        } else if self.child.stdout.len() > 0 {
            self.stdout.await_pause();
        }
        if self.logged > MAX_LOGS {
            return Err(format!("the logs are over the limit of {} MiB", MAX_LOGS >> 20).into());
        }
        // The rest of a request that was answered early would be read as part of the next.
        self.child.stdin.take_if(|_| reply.is_some() && !self.unsent.is_empty());
        Ok(reply.map(Ending::Replied))
    }

    /// Passes on the logs of a stream that has fallen silent. If it is stdout, the worker may
    /// believe that it has replied, and the user should not have to wait for the timeout to see.
    fn handle_pauses(&mut self, cx: &mut Context<'_>) -> Result<(), Error> {
        if self.stderr.pause.poll_unpin(cx).is_ready() {
            self.stderr.push(&self.child.stderr.take_all()?);
            self.stderr.flush();
        }
        if self.stdout.pause.poll_unpin(cx).is_ready() {
            self.stdout.flush();
            let printed = [&self.stdout.tail[..], &self.child.stdout.unfinished_line()?].concat();
            if let Some(line) = last_line(&self.stdout.redactor.tail(&printed))
                && self.has_read()?
            {
                (self.stdout.logger)(Log::Unanswered(line));
            }
        }
        Ok(())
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
                Err(format!("{cause}{}", self.sections()).into())
            }
            None => {
                let headline = format!("the worker {}", unix::describe_exit(status));
                Err(self.with_tails(&headline)?.into())
            }
        }
    }

    fn read_stdout(&mut self) -> Result<Option<Reply>, Error> {
        let too_long = || format!("a line is over the limit of {} MiB", MAX_OUTPUT >> 20).into();
        let lines = self.child.stdout.take_lines()?;
        let (mut reply, mut logs) = (None, String::new());
        for line in String::from_utf8_lossy(&lines).split_inclusive('\n') {
            if line.len() > MAX_OUTPUT + 1 {
                return Err(too_long());
            }
            match Line::read(line.trim_end(), self.id) {
                Line::Reply(first) if reply.is_none() => reply = Some(first),
                _ => {
                    self.misprint.inspect_log(line.trim_end(), self.id);
                    logs += line;
                }
            }
        }
        self.logged += logs.len();
        self.stdout.push(logs.as_bytes());
        if self.child.stdout.len() > MAX_OUTPUT { Err(too_long()) } else { Ok(reply) }
    }

    fn read_stderr(&mut self) -> Result<(), Error> {
        let pipe = &mut self.child.stderr;
        let lines = if pipe.len() > MAX_OUTPUT { pipe.take_all() } else { pipe.take_lines() }?;
        self.logged += lines.len();
        self.stderr.push(&lines);
        Ok(())
    }

    /// For a worker that is given up.
    fn take_unfinished_lines(&mut self) -> Result<(), Error> {
        self.child.stderr.drain()?;
        self.stdout.push(&self.child.stdout.take_all()?);
        self.stderr.push(&self.child.stderr.take_all()?);
        Ok(())
    }

    fn with_tails(&mut self, headline: &str) -> Result<String, Error> {
        self.take_unfinished_lines()?;
        Ok(self.stdout.redactor.with_tails(headline, [&self.stdout.tail, &self.stderr.tail]))
    }

    fn sections(&self) -> String {
        sections(&[&self.stdout, &self.stderr].map(|logs| logs.redactor.tail(&logs.tail)))
    }
}
