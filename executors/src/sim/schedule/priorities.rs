//! Which step may run, when steps go by priority. This is PCT, from Burckhardt and others,
//! "A Randomized Scheduler with Probabilistic Guarantees of Finding Bugs" (2010).
//!
//! Only the step with the best priority runs, even while it sleeps. At a change point, the step that
//! has woken gets the worst priority. Steps are named by their position in the history.

use std::collections::BTreeSet;

/// How many priorities a step can start with. Lower is better.
pub(in crate::sim) const PRIORITIES: usize = 256;

pub(super) struct Priorities {
    /// For each step. `None` is one that runs freely.
    of_step: Vec<Option<usize>>,
    /// The priorities and positions of the steps that others must wait for.
    queue: BTreeSet<(usize, usize)>,
    change_points: Vec<usize>,
    wake_ups: usize,
}

impl Priorities {
    pub(super) fn new(change_points: Vec<usize>) -> Self {
        Self { of_step: Vec::new(), queue: BTreeSet::new(), change_points, wake_ups: 0 }
    }

    /// Gives the next step its priority.
    pub(super) fn add(&mut self, priority: usize) {
        self.of_step.push(Some(priority));
    }

    /// `step` is ready for a turn. Says whether it may take it at once.
    pub(super) fn ask(&mut self, step: usize, is_start: bool) -> bool {
        let Some(mut priority) = self.of_step[step] else { return true };
        if !is_start {
            if self.change_points.contains(&self.wake_ups) {
                self.set_aside(step);
                priority = PRIORITIES + self.wake_ups;
                self.of_step[step] = Some(priority);
            }
            self.wake_ups += 1;
            if self.first() == Some(step) {
                return true;
            }
        }
        self.queue.insert((priority, step));
        // A start waits for the steps that start with it, whose priorities are not known yet.
        !is_start && self.first() == Some(step)
    }

    pub(super) fn first(&self) -> Option<usize> {
        self.in_order().next()
    }

    pub(super) fn in_order(&self) -> impl Iterator<Item = usize> {
        self.queue.iter().map(|&(_, step)| step)
    }

    /// No step waits for this one until it asks again.
    pub(super) fn set_aside(&mut self, step: usize) {
        if let Some(priority) = self.of_step[step] {
            self.queue.remove(&(priority, step));
        }
    }

    /// From now on `step` waits for none, and none for it.
    pub(super) fn remove(&mut self, step: usize) {
        self.set_aside(step);
        self.of_step[step] = None;
    }
}
