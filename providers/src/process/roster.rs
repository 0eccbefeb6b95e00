//! Which workers are free, who waits for one, and whether another is worth starting.

use std::{collections::VecDeque, num::NonZero, thread, time::Duration};

use futures::channel::oneshot;

/// Replies that take no longer, on average, are all computation. Many more workers than cores would then
/// add nothing but their start-ups.
const QUICK: Duration = Duration::from_micros(250);
/// How far replies may fall behind that pace.
const SLACK: Duration = Duration::from_millis(25);
/// How long an attempt waits for a busy worker before it is clear that replies are not quick.
pub(super) const PATIENCE: Duration = Duration::from_millis(100);

pub(super) struct Roster<W> {
    pub idle: Vec<W>,
    waiting: VecDeque<oneshot::Sender<W>>,
    cores: usize,
    /// What is left of [`SLACK`]. Once it has run out, every attempt gets a worker for good.
    slack: Option<Duration>,
}

impl<W> Roster<W> {
    pub(super) fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self { idle: Vec::new(), waiting: VecDeque::new(), cores, slack: Some(SLACK) }
    }

    /// Whether to wait for one of the `live` workers, rather than start another. One more than the
    /// cores keeps them busy while a reply is on its way.
    pub(super) fn is_enough(&self, live: usize) -> bool {
        self.slack.is_some() && live > self.cores
    }

    /// Joins the line for a worker. The sender is dropped if it is time to start one instead.
    pub(super) fn wait(&mut self) -> oneshot::Receiver<W> {
        let (sender, turn) = oneshot::channel();
        self.waiting.push_back(sender);
        turn
    }

    /// Takes back a worker whose reply `took` so long, for whoever has waited longest.
    pub(super) fn give_back(&mut self, mut worker: W, took: Duration) {
        if let Some(slack) = self.slack {
            match (slack + QUICK).checked_sub(took) {
                Some(left) => self.slack = Some(left.min(SLACK)),
                None => self.stop_sharing(),
            }
        }
        while let Some(waiter) = self.waiting.pop_front() {
            let Err(unwanted) = waiter.send(worker) else { return };
            worker = unwanted;
        }
        self.idle.push(worker);
    }

    pub(super) fn stop_sharing(&mut self) {
        if self.slack.take().is_some() {
            self.waiting.clear();
        }
    }
}
