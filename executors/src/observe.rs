//! Watching a run as it goes.

use std::time::Duration;

use crate::{Error, Item, Notice};

/// Something that has just happened in a run. See [`Experiment::observe`](crate::Experiment::observe).
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a, C, O> {
    /// The cases are loaded and valid, and no item has started.
    Started,
    /// There is advice for whoever runs the experiment.
    Notice(&'a Notice),
    /// A resumed run takes this finished item over from its journal.
    Restored(&'a Item<C, O>),
    /// An attempt at this item is starting.
    AttemptStarted(&'a Item<C, O>),
    /// The last attempt of this item has ended.
    AttemptEnded(&'a Item<C, O>),
    /// This item will be tried again after a delay.
    Parked(&'a Item<C, O>, Duration),
    /// This item has paused the attempts, or the evaluations, for this long and with this error.
    Throttled(&'a Item<C, O>, Duration, &'a Error),
    /// This item is finished and, if there is a journal, in it.
    Finished(&'a Item<C, O>),
}

/// How far a run is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The items that the run is to cover, unless it stops early.
    pub planned: u32,
    /// The items that are finished.
    pub finished: u32,
    /// The items that hold an attempt slot.
    pub running: u32,
    /// The items that wait for another attempt.
    pub parked: u32,
    /// The items that are being evaluated, or wait to be.
    pub evaluating: u32,
}

pub(crate) type Observer<'a, C, O> = Box<dyn FnMut(Event<'_, C, O>, Progress) + Send + 'a>;

impl<C, O> Clone for Event<'_, C, O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C, O> Copy for Event<'_, C, O> {}
