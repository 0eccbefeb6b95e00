//! A [`Runtime`] made of the caller's clock and a timer that need not be `Send`.
//!
//! Its sleeps are only entries in a list, so they can be sent anywhere. The caller's timer stays in
//! the run's future, and is set for the earliest of them.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use parking_lot::Mutex;

use super::{BoxFuture, Runtime};

/// Timers differ in how long a wait they take, so a longer one than this is done in parts.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
pub(crate) struct LocalTimer {
    clock: Arc<dyn Fn() -> Duration + Send + Sync>,
    sleeps: Arc<Mutex<Sleeps>>,
}

/// A deadline, and a number that tells apart the sleeps that share it.
type Key = (Duration, u64);

#[derive(Default)]
struct Sleeps {
    waiting: BTreeMap<Key, Waker>,
    made: u64,
    /// Wakes the run, between its polls, so that it sets the timer for an earlier sleep.
    run: Option<Waker>,
}

impl LocalTimer {
    pub(crate) fn new(clock: impl Fn() -> Duration + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), sleeps: Arc::default() }
    }

    /// Awaits `run`, and meanwhile ends each sleep when its time has come.
    pub(crate) async fn drive<T, S: Future>(
        &self,
        sleep: impl Fn(Duration) -> S,
        mut run: Pin<&mut impl Future<Output = T>>,
    ) -> T {
        let (mut timer, mut set_for) = (pin!(None), None);
        poll_fn(move |cx| {
            self.wake_due_sleeps();
            if let Poll::Ready(value) = run.as_mut().poll(cx) {
                return Poll::Ready(value);
            }
            let earliest = self.watch_earliest(cx.waker());
            if earliest != set_for {
                set_for = earliest;
                let wait = earliest.map(|it| it.saturating_sub(self.now()).min(LONGEST_WAIT));
                timer.set(wait.map(&sleep));
            }
            if timer.as_mut().as_pin_mut().is_some_and(|timer| timer.poll(cx).is_ready()) {
                timer.set(None);
                set_for = None;
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await
    }

    fn wake_due_sleeps(&self) {
        let (now, mut sleeps) = (self.now(), self.sleeps.lock());
        sleeps.run = None;
        let due = Vec::from_iter(sleeps.waiting.extract_if(..=(now, u64::MAX), |_, _| true));
        drop(sleeps);
        for (_, waker) in due {
            waker.wake();
        }
    }

    /// The earliest deadline. `run` is woken if an earlier one comes.
    fn watch_earliest(&self, run: &Waker) -> Option<Duration> {
        let mut sleeps = self.sleeps.lock();
        sleeps.run = Some(run.clone());
        sleeps.waiting.first_key_value().map(|((deadline, _), _)| *deadline)
    }
}

impl Runtime for LocalTimer {
    fn now(&self) -> Duration {
        (self.clock)()
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        let mut sleeps = self.sleeps.lock();
        sleeps.made += 1;
        Box::pin(Sleep { timer: self.clone(), key: (deadline, sleeps.made) })
    }
}

struct Sleep {
    timer: LocalTimer,
    key: Key,
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.timer.now() >= self.key.0 {
            return Poll::Ready(());
        }
        let mut sleeps = self.timer.sleeps.lock();
        let is_earliest = sleeps.waiting.keys().next().is_none_or(|first| self.key < *first);
        let run = sleeps.run.take_if(|_| is_earliest);
        let _replaced = sleeps.waiting.insert(self.key, cx.waker().clone());
        // Waking or dropping a waker can drop a task, and with it a sleep, which takes the lock.
        drop(sleeps);
        if let Some(run) = run {
            run.wake();
        }
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        let _removed = self.timer.sleeps.lock().waiting.remove(&self.key);
    }
}
