//! Asking workers: the public side of the pool.

use std::{
    fmt,
    path::Path,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::FutureExt;
use serde::Serialize;
use trialrun::{Error, ErrorKind, Json, Trial};

use super::{
    attempt_dirs,
    child::unless_canceled,
    dispatch::Update,
    link::Setup,
    logs::{Log, Origin},
    pool::{self, Pool},
    program::Program,
    protocol::{OUTAGE, Reply, Request, line},
};

const BAD_USAGE: &str = "some of a worker's \"usage\" was left out of the totals; it must be an \
                         object whose tokens and cost are numbers, none below zero";

/// Copies of a program that each answer a line of JSON with a line of JSON.
///
/// An attempt that finds no slot free starts a worker, unless slots are becoming free faster than a
/// process can be spawned. One that dies or stops answering is replaced. Dropping the pool kills its
/// workers; [`close`](Self::close) lets them exit first.
///
/// ```
/// use trialrun::{Cases, Experiment, Options};
/// use trialrun_providers::process::{Program, Workers};
///
/// let script = r#"while read -r line; do echo "${line%%,*}, \"output\": 42}"; done"#;
/// let workers = Workers::new(Program::new("sh").args(["-c", script]));
/// let outcome = Experiment::new("answer", Cases::numbered("questions", ["six by seven"]))
///     .task(async |trial| workers.ask(&trial, trial.case()).await)
///     .run_blocking(Options::new("example", 2))?;
/// assert_eq!(outcome.items()[0].output().unwrap().parse::<u8>()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Workers {
    pub(super) setup: Setup,
    /// Made at the first use, when the setup is final.
    pool: OnceLock<Pool>,
    last_id: AtomicU64,
    attempts: u32,
}

impl Workers {
    /// A pool with no workers yet.
    pub fn new(program: Program) -> Self {
        let setup = Setup {
            program,
            greeting: None,
            socket: None,
            in_flight: 1,
            start_timeout: Duration::from_secs(60),
            logger: Arc::new(|_, _| {}),
        };
        Self { setup, pool: OnceLock::new(), last_id: AtomicU64::new(0), attempts: 1 }
    }

    /// How many requests one worker holds. The default, and the least, is 1.
    ///
    /// With more, it may answer in any order. A timeout sends it a cancel, and fails that attempt
    /// alone. If it dies, its requests are tried again apart, and only one that kills it again fails.
    pub fn in_flight(mut self, requests: usize) -> Self {
        self.setup.in_flight = requests.max(1);
        self
    }

    /// How many attempts the run gives a trial. An outage that a worker reports is an ordinary error
    /// before the last one, so that it is retried. Otherwise it leaves the trial [unknown](Error::unknown).
    pub fn attempts(mut self, attempts: u32) -> Self {
        self.attempts = attempts;
        self
    }

    /// How long a new worker may take to read its first request, before that stops the run. This
    /// wait is outside the attempt's timeout. The default is a minute.
    ///
    /// It also limits how long a worker's event loop may be blocked by something that it does not
    /// name, so make it no shorter than the timeout.
    pub fn start_timeout(mut self, start_timeout: Duration) -> Self {
        self.setup.start_timeout = start_timeout;
        self
    }

    /// Passes each line that is not a reply to `logger`, which should be quick. Lines are held
    /// back until the reply, a pause or 64 KiB, so that they can be [redacted](Program::redact)
    /// together.
    pub fn on_log(self, logger: impl Fn(Log<'_>) + Send + Sync + 'static) -> Self {
        self.on_log_with_origin(move |log, _| logger(log))
    }

    /// Like [`on_log`](Self::on_log), with the trial that each line belongs to, where that is known.
    pub fn on_log_with_origin(
        mut self,
        logger: impl Fn(Log<'_>, Option<&Origin>) + Send + Sync + 'static,
    ) -> Self {
        self.setup.logger = Arc::new(logger);
        self
    }

    /// Asks a worker about `case`, as one attempt at `trial`, and reports the usage in its reply.
    ///
    /// # Errors
    ///
    /// The error in the reply, of the kind that the reply gives it; the worker's death, with the
    /// tails of its logs; a limit on its output. A worker that does not start is
    /// [fatal](Error::fatal).
    pub async fn ask<C>(
        &self,
        trial: &Trial<C>,
        case: &(impl Serialize + ?Sized),
    ) -> Result<Json, Error> {
        let dir = self.setup.program.dir_of_attempt(trial)?;
        let output = self.request(trial, case, None::<&()>, dir.as_deref()).await?;
        attempt_dirs::note_files(trial, dir.as_deref());
        Ok(output)
    }

    /// Waits until the [socket](Self::over_socket) has ended or is stuck, even while nothing is
    /// asked, and gives the fatal error that each request then gets. With no socket it never ends.
    pub async fn disconnected(&self) -> Error {
        if self.setup.socket.is_none() {
            return std::future::pending().await;
        }
        self.pool().lost(self.next_id()).await
    }

    /// Closes the stdin of each worker, and kills those that have not exited two seconds later.
    pub async fn close(&self) {
        self.pool().close(self.next_id()).await;
    }

    /// Sends the request of a task or, with an `output`, of a scorer.
    pub(super) async fn request<C>(
        &self,
        trial: &Trial<C>,
        case: &(impl Serialize + ?Sized),
        output: Option<&impl Serialize>,
        dir: Option<&Path>,
    ) -> Result<Json, Error> {
        let (id, case_id) = (self.next_id(), trial.case_id());
        let line = line(&Request {
            id,
            case,
            trial: trial.index(),
            attempt: trial.attempt(),
            seed: trial.seed(),
            case_id,
            variant: trial.run().variant(),
            dir,
            output,
        })?;
        let origin = Origin { case_id: case_id.into(), trial: trial.index() };
        let own_dir = dir.filter(|_| output.is_none()).map(Into::into);
        let reply = self.await_reply(trial, id, pool::Request { line, origin, own_dir }).await;
        if !reply.usage.is_empty() {
            trial.report(reply.usage);
        }
        if reply.has_bad_usage {
            trial.run().notice(BAD_USAGE);
        }
        reply.result.map_err(|error| {
            let message = self.setup.program.redactor.abridged(error.message());
            let is_retried = error.type_name() == OUTAGE && trial.attempt() < self.attempts;
            let kind = if is_retried { ErrorKind::Ordinary } else { error.kind() };
            Error::named(kind, error.type_name(), message)
        })
    }

    async fn await_reply<C>(&self, trial: &Trial<C>, id: u64, request: pool::Request) -> Reply {
        let (mut ticket, mut is_running) = self.pool().submit(id, request);
        loop {
            let next = unless_canceled(trial, ticket.next_update().map(Ok));
            match if is_running { next.await } else { trial.untimed(next).await } {
                Ok(Update::Running) => is_running = true,
                Ok(Update::Requeued) => is_running = false,
                Ok(Update::Excused(time)) => {
                    trial.run().notice(
                        "calls waited for their worker's event loop. A synchronous client in an \
                         async function causes this, and so can hundreds of calls that start at \
                         once. If one Python call blocked the loop for long, the worker's log \
                         says where",
                    );
                    trial.extend_timeout(time);
                }
                Ok(Update::Ended(reply)) => return reply,
                Err(_) => return ticket.cancel().await.into(),
            }
        }
    }

    fn pool(&self) -> &Pool {
        self.pool.get_or_init(|| Pool::new(self.setup.clone()))
    }

    fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").field("program", &self.setup.program).finish_non_exhaustive()
    }
}
