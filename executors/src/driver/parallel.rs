//! The crew of a parallel run: each worker is a task of the runtime.

use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures::{FutureExt, task::AtomicWaker};
use parking_lot::Mutex;

use super::{
    desk::{Desk, Setup, State},
    link::RunInfo,
    queueing::Queueing,
    supervise::{Crew, Turn},
    worker::{Hand, hire},
};
use crate::{Error, Trial};

pub(super) fn crew<C, O, T>(
    setup: Arc<Setup<'static, C, O>>,
    state: State<'static, C, O>,
    task: T,
) -> Tasks<C, O, T> {
    let (supervisor, disbanded) = Default::default();
    let office = Office { setup, task, state: Mutex::new(state), supervisor, disbanded };
    Tasks { office: Arc::new(office), relays: Vec::new() }
}

pub(super) struct Tasks<C, O, T> {
    office: Arc<Office<C, O, T>>,
    /// By ID.
    relays: Vec<Waker>,
}

/// What the threads share.
struct Office<C, O, T> {
    setup: Arc<Setup<'static, C, O>>,
    task: T,
    state: Mutex<State<'static, C, O>>,
    supervisor: AtomicWaker,
    /// Set when the run is over or dropped, and when any worker is gone before that.
    disbanded: AtomicBool,
}

/// After each visit, a worker wakes whoever the new state needs.
impl<C, O, T> Desk<'static, C, O> for &Office<C, O, T> {
    const IS_LOCAL: bool = false;

    #[inline]
    fn is_open(&self) -> bool {
        !self.disbanded.load(Ordering::Acquire)
    }

    #[inline(always)]
    fn with<R>(&mut self, visit: impl FnOnce(&mut State<'static, C, O>) -> R) -> R {
        let mut state = self.state.lock();
        let deadline = state.ledger.deadline();
        let result = visit(&mut state);

        let State { ledger, roster } = &mut *state;
        let needs_help = !roster.is_anyone_coming() && ledger.has_work();
        let helper = needs_help.then(|| roster.call()).flatten();
        let helper = helper.map(|id| roster.member(id).waker.clone());
        let needs_supervisor =
            (needs_help && helper.is_none()) || ledger.deadline() < deadline || ledger.is_over();
        drop(state);

        let supervisor = needs_supervisor.then(|| self.supervisor.take()).flatten();
        for waker in [helper, supervisor].into_iter().flatten() {
            waker.wake();
            self.setup.info.context.runtime().share_work();
        }
        result
    }
}

/// A waker that stays the same while the runtime's own for the task may change, and notes when it
/// was woken.
struct Relay<C> {
    task: AtomicWaker,
    queueing: Arc<Queueing>,
    info: Arc<RunInfo<C>>,
}

impl<C> Wake for Relay<C> {
    fn wake(self: Arc<Self>) {
        self.queueing.join(self.info.clock.fair_now());
        self.task.wake();
    }
}

impl<C, O, T, Fut> Crew<'static, C, O> for Tasks<C, O, T>
where
    C: Send + Sync + 'static,
    O: Send + Sync + 'static,
    T: Fn(Trial<C>) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<O, Error>> + Send + 'static,
{
    const IS_LOCAL: bool = false;

    fn with_state<R>(&mut self, visit: impl FnOnce(&mut State<'static, C, O>) -> R) -> R {
        visit(&mut self.office.state.lock())
    }

    /// Gets one worker to come for waiting work. That one calls the next.
    fn turn(&mut self, cx: &mut Context<'_>) -> Turn {
        self.office.supervisor.register(cx.waker());
        if self.office.disbanded.load(Ordering::Acquire) {
            return Turn::Lost;
        }
        let called = self.with_state(|State { ledger, roster }| {
            (!roster.is_anyone_coming() && ledger.has_work()).then(|| roster.call())
        });
        match called {
            Some(Some(idle)) => self.relays[idle as usize].wake_by_ref(),
            // Doubling reaches any concurrency in a few rounds, and at most twice what is needed.
            Some(None) => (0..self.relays.len().max(1)).for_each(|_| self.spawn_worker()),
            None => {}
        }
        Turn::Wait
    }
}

impl<C, O, T, Fut> Tasks<C, O, T>
where
    C: Send + Sync + 'static,
    O: Send + Sync + 'static,
    T: Fn(Trial<C>) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<O, Error>> + Send + 'static,
{
    fn spawn_worker(&mut self) {
        let (info, queueing) = (&self.office.setup.info, Arc::new(Queueing::new()));
        let relay = Arc::new(Relay {
            task: AtomicWaker::new(),
            queueing: queueing.clone(),
            info: info.clone(),
        });
        let (waker, badge) = (Waker::from(relay.clone()), Badge(self.office.clone()));
        self.relays.push(waker.clone());
        let enrolled = self.office.state.lock().roster.enrol(info, waker.clone(), queueing);
        let hosted = async move {
            let (Badge(office), clock) = (&badge, &relay.info.clock);
            let mut worker = hire(&office.setup, &office.task, enrolled);
            poll_fn(|cx| {
                relay.task.register(cx.waker());
                let mut desk = &**office;
                if !desk.is_open() {
                    return Poll::Ready(());
                }
                relay.queueing.leave(clock.fair_now());
                worker.work(&mut desk, &mut Context::from_waker(&waker));
                relay.queueing.rest(|| clock.fair_now());
                Poll::Pending
            })
            .await;
        };
        info.context.runtime().spawn(hosted.boxed());
    }
}

impl<C, O, T> Drop for Tasks<C, O, T> {
    fn drop(&mut self) {
        self.office.disbanded.store(true, Ordering::Release);
        // A worker that is blocked keeps the office for a while, but the journal is free at once.
        let journal = self.office.state.lock().ledger.take_scribe();
        drop(journal);
        self.relays.drain(..).for_each(Waker::wake);
    }
}

/// Keeps a run from hanging when the runtime drops one of its workers, as at shutdown.
struct Badge<C, O, T>(Arc<Office<C, O, T>>);

impl<C, O, T> Drop for Badge<C, O, T> {
    fn drop(&mut self) {
        self.0.disbanded.store(true, Ordering::Release);
        self.0.supervisor.wake();
    }
}
