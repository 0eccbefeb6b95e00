//! The pool of workers.

use std::{
    env, fmt, mem,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use async_io::Timer;
use futures::future::{Either, join_all, select};
use parking_lot::Mutex;
use serde::Serialize;
use trialrun::{Error, ErrorKind, Json, Trial};

use super::{
    Program,
    child::{Child, unless_canceled},
    program::line,
    protocol::Request,
    room::{self, Applicant, Application},
    roster::Roster,
    worker::{Ending, Exchange, Logger, Worker},
};

/// How long workers have to exit once their stdin is closed.
const DISMISSAL: Duration = Duration::from_secs(2);

/// Copies of a program that each answer a line of JSON with a line of JSON, one request at a time.
///
/// A worker is started for each attempt that finds none free, except that one more than the cores is
/// enough while replies take mere microseconds. One that dies or times out is replaced. Dropping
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
    program: Program,
    start_timeout: Duration,
    logger: Box<Logger>,
    last_id: AtomicU64,
    has_replied: AtomicBool,
    roster: Mutex<Roster<Hired>>,
    /// Each live worker holds a clone.
    headcount: Arc<()>,
}

struct Hired {
    worker: Worker,
    _counted: Arc<()>,
}

/// A line from a worker that is not a reply. See [`Workers::on_log`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log<'a> {
    /// An ordinary line on its stdout or stderr.
    Line(&'a str),
    /// A line with the request's `id` but no `output` or `error`, or with an `output` but no `id`.
    /// If it was meant as the reply, the attempt will wait for its timeout.
    NearReply(&'a str),
}

impl Workers {
    /// A pool with no workers yet.
    pub fn new(program: Program) -> Self {
        Self {
            program,
            start_timeout: Duration::from_secs(60),
            logger: Box::new(|_| {}),
            last_id: AtomicU64::new(0),
            has_replied: AtomicBool::new(false),
            roster: Mutex::new(Roster::new()),
            headcount: Arc::default(),
        }
    }

    /// How long a new worker may take to read its first request, before that stops the run. This
    /// wait is outside the attempt's timeout. The default is a minute.
    pub fn start_timeout(self, start_timeout: Duration) -> Self {
        Self { start_timeout, ..self }
    }

    /// Passes each line that is not a reply to `logger`, which should be quick.
    pub fn on_log(self, logger: impl Fn(Log<'_>) + Send + Sync + 'static) -> Self {
        Self { logger: Box::new(logger), ..self }
    }

    /// Asks a worker about `case`, as one attempt at `trial`, and reports the usage in its reply.
    ///
    /// # Errors
    ///
    /// The error in the reply, of the kind that the reply gives it; the worker's death, with the
    /// tails of its logs; a limit of this module. A worker that does not start is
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
            let mut hired = self.hire(trial).await?;
            let mut exchange = Exchange::new(id, &request, &self.logger);
            match unless_canceled(trial, self.converse(trial, &mut hired.worker, &mut exchange))
                .await
            {
                Ok((Ending::Replied(reply), took)) => {
                    self.has_replied.store(true, Ordering::Relaxed);
                    if hired.worker.child.stdin.is_some() {
                        self.roster.lock().give_back(hired, took);
                    }
                    if !reply.usage.is_empty() {
                        trial.report(reply.usage);
                    }
                    return reply.result;
                }
                Ok((Ending::Left(_), _)) => {}
                Err(error) if error.kind() == ErrorKind::Canceled => {
                    hired.worker.child.terminate(trial).await;
                    let any_has_replied = self.has_replied.load(Ordering::Relaxed);
                    return Err(hired.worker.overdue(&exchange, any_has_replied).unwrap_or(error));
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Closes the stdin of each worker, and kills those that have not exited two seconds later.
    pub async fn close(&self) {
        let idle = mem::take(&mut self.roster.lock().idle);
        let exits = join_all(idle.into_iter().map(|hired| hired.worker.dismiss(&self.logger)));
        select(pin!(exits), Timer::after(DISMISSAL)).await;
    }

    /// How the exchange ended, and how long it took once the worker had started.
    async fn converse<C>(
        &self,
        trial: &Trial<C>,
        worker: &mut Worker,
        exchange: &mut Exchange<'_>,
    ) -> Result<(Ending, Duration), Error> {
        if !worker.has_started {
            let start = worker.start(trial.run(), exchange, self.start_timeout);
            if let Some(ending) = trial.untimed(start).await? {
                return Ok((ending, Duration::ZERO));
            }
        }
        let clock = trial.run().runtime();
        let began = clock.now();
        Ok((worker.finish(trial.run(), exchange).await?, clock.now() - began))
    }

    async fn hire<C>(&self, trial: &Trial<C>) -> Result<Hired, Error> {
        let mut application = Application::default();
        if let Some(hired) = self.try_hire(&mut application)? {
            return Ok(hired);
        }
        let wait = async {
            loop {
                let (limit, mut turn) = {
                    let mut roster = self.roster.lock();
                    if let Some(hired) = roster.idle.pop() {
                        return Ok(hired);
                    }
                    let is_enough = roster.is_enough(self.live());
                    (if is_enough { roster.patience() } else { room::RECHECK }, roster.wait())
                };
                match trial.run().timeout(limit, select(&mut turn, room::freed())).await {
                    Some(Either::Left((Ok(hired), _))) => return Ok(hired),
                    Some(_) => {}
                    None => self.roster.lock().stop_sharing(),
                }
                turn.close();
                if let Ok(Some(hired)) = turn.try_recv() {
                    return Ok(hired);
                }
                if let Some(hired) = self.try_hire(&mut application)? {
                    return Ok(hired);
                }
            }
        };
        trial.untimed(unless_canceled(trial, wait)).await
    }

    fn live(&self) -> usize {
        Arc::strong_count(&self.headcount) - 1
    }

    fn try_hire(&self, application: &mut Application) -> Result<Option<Hired>, Error> {
        let mut roster = self.roster.lock();
        if !roster.idle.is_empty() || roster.is_enough(self.live()) {
            return Ok(roster.idle.pop());
        }
        drop(roster);
        let applicant = Applicant::Worker { has_rival: self.live() > 0 };
        let started = application.try_start(applicant, |place| {
            // Python holds back what it prints to a pipe, so a reply would never arrive.
            let unbuffered =
                Some(("PYTHONUNBUFFERED", "1")).filter(|it| env::var_os(it.0).is_none());
            let worker = Worker::new(Child::spawn(&self.program, unbuffered, place)?);
            Ok(Hired { worker, _counted: self.headcount.clone() })
        });
        started.map_err(|error| self.program.cannot_start(&error))
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").field("program", &self.program).finish_non_exhaustive()
    }
}
