//! Who is told about a run as it goes, and the advice that it leaves behind.

use std::time::Duration;

use trialrun_core::plan::{Place, Plan};

use super::catch::catch;
use crate::{Error, Event, Notice, Progress, observe::Observer};

pub(super) struct Audience<'a, C, O> {
    observers: Vec<Observer<'a, C, O>>,
    pub notices: Vec<Notice>,
    /// The longest stall with the sequence of its item, and all stalls together.
    stalls: (Option<(Duration, u32)>, Duration),
}

impl<'a, C, O> Audience<'a, C, O> {
    pub(super) fn new(observers: Vec<Observer<'a, C, O>>) -> Self {
        Self { observers, notices: Vec::new(), stalls: Default::default() }
    }

    #[inline]
    pub(super) fn is_listening(&self) -> bool {
        !self.observers.is_empty()
    }

    pub(super) fn tell(&mut self, event: Event<'_, C, O>, progress: Progress) {
        self.observers.retain_mut(|observer| {
            let told = catch(|| {
                observer(event, progress);
                Ok(())
            });
            let notice = |error: Error| Notice::ObserverFailed(error.message().into());
            told.map_err(|error| self.notices.push(notice(error))).is_ok()
        });
    }

    pub(super) fn advise(&mut self, notice: Notice, progress: Progress) {
        self.tell(Event::Notice(&notice), progress);
        self.notices.push(notice);
    }

    pub(super) fn note_stall(&mut self, stall: Duration, sequence: u32) {
        let (longest, total) = self.stalls;
        self.stalls = (longest.max(Some((stall, sequence))), total.saturating_add(stall));
    }

    /// Names the worst stall, if the stalls of a run that took `elapsed` were more than a busy
    /// machine does to any thread.
    pub(super) fn stall_notice(&self, plan: &Plan<C>, elapsed: Duration) -> Option<Notice> {
        let (Some((longest, sequence)), total) = self.stalls else { return None };
        let Place { case, trial, .. } = plan.locate(sequence, Place::default());
        let case_id = plan.cases()[case as usize].id.clone();
        let is_much = total >= (elapsed / 4).max(Duration::from_millis(100));
        (is_much || longest >= Duration::from_millis(500)).then_some(Notice::Stall {
            case_id,
            trial,
            longest,
            total,
        })
    }
}
