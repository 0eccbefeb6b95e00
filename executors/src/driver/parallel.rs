//! The crew of a parallel run: each worker is a task of the runtime.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures::{FutureExt, task::AtomicWaker};

use super::{
    shared::Shared,
    supervise::{Crew, Turn},
    worker::{Worker, work},
};
use crate::{Error, Trial};

pub(crate) fn parallel<C, O, T>(shared: Arc<Shared<'static, C, O>>, task: T) -> Tasks<C, O, T> {
    Tasks { shared, task: Arc::new(task), relays: Vec::new(), disbanded: Arc::default() }
}

pub(crate) struct Tasks<C, O, T> {
    shared: Arc<Shared<'static, C, O>>,
    task: Arc<T>,
    relays: Vec<Waker>,
    /// Set when the run is over or dropped, and when any worker is gone before that.
    disbanded: Arc<AtomicBool>,
}

/// A waker that stays the same while the runtime's own for the task may change.
#[derive(Default)]
struct Relay(AtomicWaker);

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.0.wake();
    }
}

impl<C, O, T, Fut> Crew for Tasks<C, O, T>
where
    C: Send + Sync + 'static,
    O: Send + Sync + 'static,
    T: Fn(Trial<C>) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<O, Error>> + Send + 'static,
{
    const SHARES_THREAD: bool = false;

    /// Gets one worker to come for waiting work. That one calls the next.
    fn turn(&mut self, _: &mut Context<'_>) -> Turn {
        if self.disbanded.load(Ordering::Acquire) {
            return Turn::Lost;
        }
        let mut state = self.shared.lock();
        if state.roster.is_anyone_coming() || !state.ledger.has_work() {
            return Turn::Wait;
        }
        let idle = state.roster.call();
        drop(state);
        match idle {
            Some(id) => self.relays[id as usize].wake_by_ref(),
            // Doubling reaches any concurrency in a few rounds, and at most twice what is needed.
            None => (0..self.relays.len().max(1)).for_each(|_| {
                let relay = Arc::new(Relay::default());
                self.relays.push(relay.clone().into());
                let worker = Worker::hire(self.shared.clone(), relay.clone().into(), true);
                let badge =
                    Badge { shared: self.shared.clone(), disbanded: self.disbanded.clone() };
                let hosted = host(worker, self.task.clone(), relay, badge);
                self.shared.info.context.runtime().spawn(hosted.boxed());
            }),
        }
        Turn::Wait
    }
}

impl<C, O, T> Drop for Tasks<C, O, T> {
    fn drop(&mut self) {
        self.disbanded.store(true, Ordering::Release);
        self.relays.drain(..).for_each(Waker::wake);
    }
}

/// Runs a worker until the crew is disbanded.
async fn host<C, O, T, Fut>(
    worker: Worker<'static, C, O>,
    task: Arc<T>,
    relay: Arc<Relay>,
    badge: Badge<C, O>,
) where
    T: Fn(Trial<C>) -> Fut,
    Fut: Future<Output = Result<O, Error>>,
{
    let mut working = pin!(work(worker, &*task));
    poll_fn(|cx| {
        relay.0.register(cx.waker());
        if badge.disbanded.load(Ordering::Acquire) {
            Poll::Ready(())
        } else {
            working.poll_unpin(cx)
        }
    })
    .await;
}

/// Keeps a run from hanging when the runtime drops one of its workers, as at shutdown.
struct Badge<C, O> {
    shared: Arc<Shared<'static, C, O>>,
    disbanded: Arc<AtomicBool>,
}

impl<C, O> Drop for Badge<C, O> {
    fn drop(&mut self) {
        self.disbanded.store(true, Ordering::Release);
        self.shared.supervisor.wake();
    }
}
