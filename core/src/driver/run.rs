//! A run: one worker for each slot of the machine, and one timer.

use core::{
    array,
    cell::RefCell,
    future::poll_fn,
    pin::pin,
    task::{Context, Poll},
    time::Duration,
};

use embassy_futures::join::join_array;

use super::{Experiment, Outcome, RunError, Trial};
use crate::{
    ErrorKind, Invalid,
    machine::{
        Action, Config, Fixed, Input, Interrupt, Machine, Next, Phase, Ruling, Stalls, Ticket,
    },
    seed,
    stats::Tally,
    time::Instant,
};

impl Experiment {
    /// Runs the trials inside the caller's future.
    ///
    /// `now` gives the time since any fixed origin, and `sleep` waits for a time. `task` says
    /// whether a trial passed. Only its errors and timeouts are retried, never an `Ok(false)`.
    ///
    /// The future has room for `N` trials that are running or waiting for a retry, so `N` must be
    /// at least the concurrency. When it is full, fresh trials wait.
    pub async fn run<const N: usize>(
        &self,
        now: impl Fn() -> Duration,
        sleep: impl AsyncFn(Duration),
        task: impl AsyncFn(Trial) -> Result<bool, ErrorKind>,
    ) -> Result<Outcome, RunError> {
        let origin = now();
        let now = || Instant(0) + now().saturating_sub(origin);
        let state = RefCell::new(State::<N>::new(self)?);
        let worker = |slot| work(slot as u32, self.seed, &state, &now, &task);
        let mut workers = pin!(join_array::<_, N>(array::from_fn(worker)));
        let (mut timer, mut set_for) = (pin!(None), None);
        poll_fn(|cx| {
            state.borrow_mut().interrupt_and_start(now());
            // Workers never end, and each is polled whenever the run is.
            let _ = workers.as_mut().poll(cx);
            let state = state.borrow();
            if let Some(ended) = state.ended(self) {
                return Poll::Ready(ended);
            }
            let deadline = state.machine.deadline();
            if deadline != set_for {
                set_for = deadline;
                timer.set(deadline.map(|deadline| sleep(deadline.since(now()))));
            }
            let has_fired = timer.as_mut().as_pin_mut().is_some_and(|it| it.poll(cx).is_ready());
            if has_fired {
                timer.set(None);
                set_for = None;
            }
            // Going back to the executor first lets its other tasks run between attempts.
            if has_fired || state.machine.has_work() || deadline.is_some_and(|it| it <= now()) {
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await
    }
}

/// Does each attempt that the machine starts in `slot`.
async fn work<const N: usize>(
    slot: u32,
    seed: u64,
    state: &RefCell<State<N>>,
    now: &impl Fn() -> Instant,
    task: &impl AsyncFn(Trial) -> Result<bool, ErrorKind>,
) {
    loop {
        let started = || state.borrow().machine.action_in(slot);
        let Action { ticket, sequence, attempt, .. } =
            poll_fn(|_| started().map_or(Poll::Pending, Poll::Ready)).await;
        let seed = seed::of_trial(seed, "", sequence + 1);
        let mut attempt = pin!(async { task(Trial { index: sequence + 1, attempt, seed }).await });
        let poll = |cx: &mut Context<'_>| {
            let before = now();
            let polled = attempt.as_mut().poll(cx);
            state.borrow_mut().handle_poll(ticket, polled, before, now())
        };
        poll_fn(poll).await;
    }
}

struct State<const N: usize> {
    machine: Machine<Fixed<N>, core::ops::Range<u32>>,
    /// For each slot, whether the machine has given up on its attempt.
    is_abandoned: [bool; N],
    tally: Tally,
    retries: u32,
    timeouts: u32,
}

impl<const N: usize> State<N> {
    fn new(experiment: &Experiment) -> Result<Self, Invalid> {
        let Experiment { trials, requirement, concurrency, timeout, retry, seed } = *experiment;
        requirement.validate()?;
        Invalid::check_count("number of trials", trials)?;
        if concurrency as usize > N {
            return Err(Invalid::Conflict("the concurrency is above the room `N` for trials"));
        }
        // The task has no signal to watch, so it needs no time to wind down.
        let grace = Some(Duration::ZERO);
        let config = Config { timeout, grace, retry, seed, ..Config::new(concurrency) };
        Ok(Self {
            machine: Machine::new(config, 0..trials)?,
            is_abandoned: [false; N],
            tally: Tally::default(),
            retries: 0,
            timeouts: 0,
        })
    }

    fn interrupt_and_start(&mut self, now: Instant) {
        while let Some(interrupt) = self.machine.poll_interrupt(now) {
            if let Interrupt::Abandon(ticket) = interrupt {
                self.is_abandoned[ticket.slot as usize] = true;
            }
        }
        while let Some(action) = self.machine.poll(now) {
            self.is_abandoned[action.ticket.slot as usize] = false;
        }
    }

    /// Takes what came of a poll that lasted from `before` until `now`, and says whether the
    /// attempt is over.
    fn handle_poll(
        &mut self,
        ticket: Ticket,
        polled: Poll<Result<bool, ErrorKind>>,
        before: Instant,
        now: Instant,
    ) -> Poll<()> {
        const UNDER_WAY: &str = "a worker reports only the attempt that is under way in its slot";
        if let Some(stall) = Stalls::between(before, now) {
            assert!(self.machine.excuse(stall, Some(ticket)).is_ok(), "{UNDER_WAY}");
        }
        let (input, passed) = match polled {
            Poll::Ready(Ok(passed)) => (Input::Done, passed),
            Poll::Ready(Err(kind)) => (Input::Failed(kind), false),
            Poll::Pending if self.is_abandoned[ticket.slot as usize] => (Input::Abandoned, false),
            Poll::Pending => return Poll::Pending,
        };
        // `expect` would print the error, and so take flash for the code that does.
        let Ok(reply) = self.machine.handle(now, ticket, input) else { panic!("{UNDER_WAY}") };
        self.timeouts = self.timeouts.saturating_add((reply.ruling == Ruling::TimedOut).into());
        match reply.next {
            Next::Finished(_) => self.tally.add(passed && reply.ruling == Ruling::Accepted),
            Next::Parked(_) => self.retries = self.retries.saturating_add(1),
            // With no scope, limiter or evaluator, every step is an attempt that `poll` starts.
            Next::Action(_) | Next::Queued | Next::Dropped => {}
        }
        Poll::Ready(())
    }

    fn ended(&self, experiment: &Experiment) -> Option<Result<Outcome, RunError>> {
        let Self { tally, retries, timeouts, .. } = *self;
        match self.machine.phase() {
            Phase::Running | Phase::Stopping(_) => None,
            Phase::Stopped(stop) => Some(Err(RunError::Stopped(stop))),
            Phase::Finished => {
                let decision = experiment.requirement.exact(tally);
                Some(Ok(Outcome { decision, tally, retries, timeouts }))
            }
        }
    }
}
