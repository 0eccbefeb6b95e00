//! The two ways to reach a worker: the pipes of a child, or a socket.

use std::{
    env,
    io::{self, BufRead, PipeWriter, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use async_io::Async;
use trialrun::Error;

use super::{
    capacity::{self, Kind},
    child::Child,
    logs::Logger,
    pipe::{self, Pipe, Spill},
    program::Program,
    unix,
};

const SOCKET_CLOSED: &str = "the connection to Python has ended";

/// How the workers of one pool are started and run.
#[derive(Clone)]
pub(super) struct Setup {
    pub program: Program,
    /// For a Python function, the line that asks for it on a socket.
    pub greeting: Option<String>,
    pub socket: Option<PathBuf>,
    pub in_flight: usize,
    pub start_timeout: Duration,
    pub logger: Arc<Logger>,
}

pub(super) enum Link {
    Process(Child),
    Socket { input: Async<PipeWriter>, output: Pipe },
}

impl Link {
    /// `None` means that the system has no room for another process now.
    pub(super) fn open(
        setup: &Setup,
        has_others: bool,
        refusals: &mut u32,
    ) -> Result<Option<Self>, Error> {
        if let Some(path) = &setup.socket {
            let failed = |it| Error::fatal(format!("cannot connect to {}: {it}", path.display()));
            return Self::connect(path, setup).map(Some).map_err(failed);
        }
        // Python holds back what it prints to a pipe, so a reply would never arrive.
        let unbuffered = Some(("PYTHONUNBUFFERED", "1")).filter(|it| env::var_os(it.0).is_none());
        let started = capacity::try_start(Kind::Worker { has_others }, refusals, |permit| {
            Child::spawn(&setup.program, unbuffered, permit).map(Self::Process)
        });
        started.map_err(|error| setup.program.cannot_start(&error))
    }

    fn connect(path: &Path, setup: &Setup) -> io::Result<Self> {
        let mut stream = UnixStream::connect(path)?;
        stream.write_all(setup.greeting.as_deref().unwrap_or_default().as_bytes())?;
        let (input, output) = (OwnedFd::from(stream.try_clone()?), OwnedFd::from(stream));
        let output = Pipe::new(output.into(), Spill::new(setup.program.spill_dir.clone()))?;
        Ok(Self::Socket { input: Async::new(input.into())?, output })
    }

    pub(super) fn child(&mut self) -> Option<&mut Child> {
        if let Self::Process(child) = self { Some(child) } else { None }
    }

    pub(super) fn output(&mut self) -> &mut Pipe {
        match self {
            Self::Process(child) => &mut child.stdout,
            Self::Socket { output, .. } => output,
        }
    }

    /// How many of the bytes that were written have not been read. A socket does not tell.
    pub(super) fn unread(&self) -> io::Result<usize> {
        match self {
            Self::Process(child) => unix::unread(&child.stdin_reader),
            Self::Socket { .. } => Ok(0),
        }
    }

    /// Writes as much of `bytes` as there is room for, and leaves the rest in it.
    pub(super) fn feed(
        &mut self,
        cx: &mut Context<'_>,
        bytes: &mut impl BufRead,
    ) -> Result<(), Error> {
        match self {
            Self::Process(child) => Ok(child.feed(cx, bytes)?),
            Self::Socket { input, .. } => pipe::feed(input, cx, bytes)
                .map_err(|error| Error::fatal(format!("{SOCKET_CLOSED}: {error}"))),
        }
    }

    /// Ready when there is more to read, or with its status when a child has exited.
    pub(super) fn poll_activity(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<ExitStatus>, Error>> {
        let output = match self {
            Self::Process(child) => return child.poll_activity(cx),
            Self::Socket { output, .. } => output,
        };
        let cause = match output.poll_fill(cx) {
            Poll::Ready(Err(error)) => format!("{SOCKET_CLOSED}: {}", error.message()),
            Poll::Pending if output.is_closed => SOCKET_CLOSED.into(),
            other => return other.map_ok(|()| None),
        };
        Poll::Ready(Err(Error::fatal(cause)))
    }
}
