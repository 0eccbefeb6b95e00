//! A running process group and its pipes.

use std::{
    ffi::OsStr,
    io::{self, BufRead, PipeReader, PipeWriter},
    os::fd::OwnedFd,
    pin::pin,
    process::{self, ExitStatus},
    task::{Context, Poll},
    thread,
    time::Duration,
};

use async_io::{Async, Timer};
use futures::{
    FutureExt,
    future::{Either, poll_fn, select},
};
use trialrun::{Error, Trial};

use super::{
    capacity::Permit,
    pipe::{self, Pipe, Spill},
    program::Program,
    unix, watchdog,
};

/// The most bytes in the stdout of a command, or in one line from a worker.
pub(super) const MAX_OUTPUT: usize = 16 << 20;
/// The most bytes that a program may log during one attempt.
pub(super) const MAX_LOGS: usize = 256 << 20;
/// How long a child has to clean up after SIGTERM. It is within a run's default grace period.
pub(super) const TERMINATION_GRACE: Duration = Duration::from_secs(1);
/// How often to check for a change that the system does not signal.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// A child that leads its own process group. Dropping it kills the group.
pub(super) struct Child {
    /// `None` once it has been reaped.
    leader: Option<process::Child>,
    status: Option<ExitStatus>,
    notice: Option<Async<OwnedFd>>,
    timer: Timer,
    pub stdin: Option<Async<PipeWriter>>,
    /// The child's own end of its stdin. It shows how much has been read, and while it is open no
    /// write can raise SIGPIPE.
    pub stdin_reader: PipeReader,
    pub stdout: Pipe,
    pub stderr: Pipe,
    _permit: Permit,
}

impl Child {
    /// Starts `program`, with `env` on top of its own.
    pub(super) fn spawn<V: AsRef<OsStr>>(
        program: &Program,
        env: impl IntoIterator<Item = (&'static str, V)>,
        _permit: Permit,
    ) -> io::Result<Self> {
        let mut command = program.command();
        let ((stdin_reader, stdin), stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        command.envs(env).stdin(stdin_reader.try_clone()?).stdout(stdout.1).stderr(stderr.1);
        let pipe = |reader| Pipe::new(reader, Spill::new(program.spill_dir.clone()));
        let (stdin, stdout, stderr) = (Some(Async::new(stdin)?), pipe(stdout.0)?, pipe(stderr.0)?);
        let leader = command.spawn()?;
        watchdog::watch(&leader);
        let (notice, timer) = (unix::exit_notice(&leader), Timer::never());
        let (leader, status) = (Some(leader), None);
        Ok(Self { leader, status, notice, timer, stdin, stdin_reader, stdout, stderr, _permit })
    }

    /// Writes as much of `input` as the pipe takes, and leaves the rest in it.
    pub(super) fn feed(
        &mut self,
        cx: &mut Context<'_>,
        input: &mut impl BufRead,
    ) -> io::Result<()> {
        self.stdin.as_ref().map_or(Ok(()), |stdin| pipe::feed(stdin, cx, input))
    }

    /// Ready when the child has printed more, or with its status when it has exited. Its group is
    /// then killed, and the pipes are drained.
    pub(super) fn poll_activity(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<ExitStatus>, Error>> {
        if let Poll::Ready(status) = self.poll_exit(cx)? {
            self.stdout.drain()?;
            self.stderr.drain()?;
            return Poll::Ready(Ok(Some(status)));
        }
        if self.stdout.poll_fill(cx)?.is_ready() {
            return Poll::Ready(Ok(None));
        }
        self.stderr.poll_fill(cx).map_ok(|()| None)
    }

    pub(super) fn ask_to_end(&self) {
        self.leader.iter().for_each(unix::terminate_group);
    }

    /// Gives the group a moment to clean up. Whatever is left of it dies with `self`.
    pub(super) async fn terminate<C>(&mut self, trial: &Trial<C>) {
        self.ask_to_end();
        let exit = poll_fn(|cx| self.poll_exit(cx));
        trial.run().timeout(TERMINATION_GRACE, exit).await;
    }

    fn poll_exit(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<ExitStatus>> {
        while let Some(leader) = &mut self.leader {
            if let Some(notice) = &self.notice {
                std::task::ready!(notice.poll_readable(cx))?;
            } else if !unix::has_exited(leader) {
                self.timer.set_after(POLL_INTERVAL);
                std::task::ready!(self.timer.poll_unpin(cx));
                continue;
            }
            unix::kill_group(leader);
            self.status = Some(leader.wait()?);
            self.leader = None;
        }
        Poll::Ready(Ok(self.status.expect("the leader was reaped")))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let Some(mut leader) = self.leader.take() else { return };
        unix::kill_group(&leader);
        // Dying can take long, as with much memory or a stuck device, and must not stall the run.
        if matches!(leader.try_wait(), Ok(None)) {
            let _ = thread::Builder::new().spawn(move || leader.wait());
        }
    }
}

/// Awaits `work`, unless the attempt times out or the run is stopped first.
pub(super) async fn unless_canceled<C, T>(
    trial: &Trial<C>,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    match select(pin!(work), pin!(trial.canceled())).await {
        Either::Left((result, _)) => result,
        Either::Right(_) => Err(Error::canceled()),
    }
}

/// Awaits `work`. If it is not done at once, the wait is outside the attempt's timeout.
pub(super) async fn untimed_if_waiting<C, T>(
    trial: &Trial<C>,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let mut work = pin!(work);
    match work.as_mut().now_or_never() {
        Some(result) => result,
        None => trial.untimed(unless_canceled(trial, work)).await,
    }
}
