//! Which workers are free, who waits for one, and whether another is worth starting.

use std::{collections::VecDeque, num::NonZero, thread, time::Duration};

use futures::channel::oneshot;

/// Replies that take no longer, on average, are all computation. Many more workers than cores would then
/// add nothing but their start-ups.
const QUICK: Duration = Duration::from_micros(250);
/// How far replies may fall behind that pace, and [`QUICK`] more for each place in a line: the runner
/// is slow to see replies while it starts thousands of attempts.
const SLACK: Duration = Duration::from_millis(25);
/// How long the first in line waits for a busy worker before it is clear that replies are not quick.
const PATIENCE: Duration = Duration::from_millis(100);

pub(super) struct Roster<W> {
    pub idle: Vec<W>,
    waiting: VecDeque<oneshot::Sender<W>>,
    longest_line: u32,
    cores: usize,
    /// What is left of [`SLACK`]. Once it has run out, every attempt gets a worker for good.
    slack: Option<Duration>,
}

impl<W> Roster<W> {
    pub(super) fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            idle: Vec::new(),
            waiting: VecDeque::new(),
            longest_line: 0,
            cores,
            slack: Some(SLACK),
        }
    }

    /// Whether to wait for one of the `live` workers, rather than start another. One more than the
    /// cores keeps them busy while a reply is on its way.
    pub(super) fn is_enough(&self, live: usize) -> bool {
        self.slack.is_some() && live > self.cores
    }

    /// How long one who joins the line now should wait, given those in front.
    pub(super) fn patience(&self) -> Duration {
        PATIENCE + QUICK * self.waiting.len() as u32
    }

    /// Joins the line for a worker. The sender is dropped if it is time to start one instead.
    pub(super) fn wait(&mut self) -> oneshot::Receiver<W> {
        let (sender, turn) = oneshot::channel();
        self.waiting.push_back(sender);
        if self.waiting.len() as u32 > self.longest_line {
            self.longest_line += 1;
            self.slack = self.slack.map(|slack| slack + QUICK);
        }
        turn
    }

    /// Takes back a worker whose reply `took` so long, for whoever has waited longest.
    pub(super) fn give_back(&mut self, mut worker: W, took: Duration) {
        if let Some(slack) = self.slack {
            match (slack + QUICK).checked_sub(took) {
                Some(left) => self.slack = Some(left.min(SLACK + QUICK * self.longest_line)),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_alone_is_no_reason_for_more_workers() {
        for (line, goes_on_sharing) in [(10, false), (10_000, true)] {
            let mut roster = Roster::new();
            let _turns: Vec<_> = (0..line).map(|_| roster.wait()).collect();
            assert!(roster.patience() > QUICK * line);
            (0..100).for_each(|_| roster.give_back((), Duration::from_millis(1)));
            assert_eq!(roster.is_enough(usize::MAX), goes_on_sharing);
        }
    }
}
