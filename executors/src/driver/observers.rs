//! The observers of a run, and the notices that it gives.

use super::panics::catch;
use crate::{Event, Notice, Progress, observe::Observer};

pub(super) struct Observers<'a, C, O> {
    observers: Vec<Observer<'a, C, O>>,
    pub notices: Vec<Notice>,
}

impl<'a, C, O> Observers<'a, C, O> {
    pub(super) fn new(observers: Vec<Observer<'a, C, O>>) -> Self {
        Self { observers, notices: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.observers.is_empty()
    }

    /// Calls each observer. One that panics is dropped, with a notice.
    pub(super) fn emit(&mut self, event: Event<'_, C, O>, progress: Progress) {
        self.observers.retain_mut(|observer| {
            let called = catch(|| {
                observer(event, progress);
                Ok(())
            });
            if let Err(error) = &called {
                self.notices.push(Notice::ObserverFailed(error.message().into()));
            }
            called.is_ok()
        });
    }

    pub(super) fn add_notice(&mut self, notice: Notice, progress: Progress) {
        self.emit(Event::Notice(&notice), progress);
        self.notices.push(notice);
    }
}
