//! Asking workers: the public side of the pool.

use std::{
    fmt, mem,
    pin::pin,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
    time::Duration,
};

use async_io::Timer;
use futures::future::{join_all, select};
use serde::Serialize;
use trialrun::{Error, ErrorKind, Json, Trial};

use super::{
    child::{unless_canceled, untimed_if_waiting},
    logs::{Log, LogStream, Logger},
    pool::Pool,
    program::Program,
    protocol::{Request, line},
    worker::{Ending, Exchange},
};

/// How long workers have to exit once their stdin is closed.
const EXIT_GRACE: Duration = Duration::from_secs(2);
const BAD_USAGE: &str = "some of a worker's \"usage\" was left out of the totals; it must be an \
                         object whose tokens and cost are numbers, none below zero";

/// Copies of a program that each answer a line of JSON with a line of JSON, one request at a time.
///
/// An attempt that finds no worker free starts one, unless workers are becoming free faster than a
/// process can be spawned. One that dies or times out is replaced. Dropping
/// the pool kills its workers; [`close`](Self::close) lets them exit first.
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
    pool: Pool,
    start_timeout: Duration,
    logger: Box<Logger>,
    last_id: AtomicU64,
    has_replied: AtomicBool,
}

impl Workers {
    /// A pool with no workers yet.
    pub fn new(program: Program) -> Self {
        Self {
            pool: Pool::new(program),
            start_timeout: Duration::from_secs(60),
            logger: Box::new(|_| {}),
            last_id: AtomicU64::new(0),
            has_replied: AtomicBool::new(false),
        }
    }

    /// How long a new worker may take to read its first request, before that stops the run. This
    /// wait is outside the attempt's timeout. The default is a minute.
    pub fn start_timeout(self, start_timeout: Duration) -> Self {
        Self { start_timeout, ..self }
    }

    /// Passes each line that is not a reply to `logger`, which should be quick. Lines are held
    /// back until the reply, a pause or 64 KiB, so that they can be [redacted](Program::redact)
    /// together.
    pub fn on_log(self, logger: impl Fn(Log<'_>) + Send + Sync + 'static) -> Self {
        Self { logger: Box::new(logger), ..self }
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
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (attempt, seed) = (trial.attempt(), trial.seed());
        let request = line(&Request { id, case, trial: trial.index(), attempt, seed })?;
        loop {
            let mut taken = untimed_if_waiting(trial, self.pool.take(trial.run())).await?;
            let mut exchange = Exchange::new(&mut taken.worker, id, &request, self.logs());
            let ending = async {
                if let Some(_starting) = taken.starting.take() {
                    let start = exchange.wait_for_start(trial.run(), self.start_timeout);
                    if let Some(ending) = trial.untimed(start).await? {
                        return Ok(ending);
                    }
                }
                exchange.finish(trial.run()).await
            };
            match unless_canceled(trial, ending).await {
                Ok(Ending::Replied(reply)) => {
                    drop(exchange);
                    self.has_replied.store(true, Ordering::Relaxed);
                    if taken.worker.stdin.is_some() {
                        self.pool.idle.lock().push(taken.worker);
                    }
                    if !reply.usage.is_empty() {
                        trial.report(reply.usage);
                    }
                    if reply.has_bad_usage {
                        trial.run().notice(BAD_USAGE);
                    }
                    return reply.result.map_err(|error| {
                        let message = self.pool.program.redactor.abridged(error.message());
                        Error::named(error.kind(), error.type_name(), message)
                    });
                }
                Ok(Ending::ExitedUnread(_)) => {}
                Err(error) if error.kind() == ErrorKind::Canceled => {
                    exchange.child.terminate(trial).await;
                    let has_replied = self.has_replied.load(Ordering::Relaxed);
                    return Err(exchange.timeout_error(has_replied).unwrap_or(error));
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Closes the stdin of each worker, and kills those that have not exited two seconds later.
    pub async fn close(&self) {
        let mut idle = mem::take(&mut *self.pool.idle.lock());
        let exits =
            join_all(idle.iter_mut().map(|it| Exchange::new(it, 0, &[], self.logs()).close()));
        select(pin!(exits), Timer::after(EXIT_GRACE)).await;
    }

    fn logs(&self) -> [LogStream<'_>; 2] {
        [(); 2].map(|()| LogStream::new(&self.pool.program.redactor, &self.logger))
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").field("program", &self.pool.program).finish_non_exhaustive()
    }
}
