//! Giving a worker its next step, and recording one that has ended.

use std::{mem, ops::Range, time::Duration};

use trialrun_core::{
    internal::{BuildItem, EndedStep, Fact, RecordFact, StepResult},
    machine::{Action, Next, Ruling, Step},
    time::Instant,
};

use super::Scheduler;
use crate::{
    Error, Event, Item, Notice,
    driver::{
        items::{HAS_ITEM, LiveItem},
        panics::{catch, drop_with},
        trial_state::TrialState,
    },
    journal::{JournalWriter, StateMachineCall, StoredItemFact},
};

impl<C, O> Scheduler<'_, C, O> {
    /// Puts a waiting item and its first step in `live`, if the machine allows one.
    #[inline]
    pub(in crate::driver) fn next_step(
        &mut self,
        now: Instant,
        live: &mut Box<LiveItem<C, O>>,
    ) -> bool {
        let now = self.advance_to(now);
        let Some(action) = self.machine.poll(now) else { return false };
        self.items.take(&self.run.plan, action, live);
        self.write_call(Some(action.sequence), StateMachineCall::Poll(action.step));
        if action.step == Step::Attempt && !self.observers.is_empty() {
            self.emit(Event::AttemptStarted(live.item.as_ref().expect(HAS_ITEM)));
        }
        true
    }

    /// Records the step in `live`, which ran for this `time`. If the next step of its item follows at
    /// once, it puts that there and says so. Otherwise it leaves `live` empty.
    ///
    /// Observers are told only once the journal has the step.
    #[inline]
    pub(in crate::driver) fn finish_step(
        &mut self,
        live: &mut Box<LiveItem<C, O>>,
        time: Range<Instant>,
        trial: &TrialState<C>,
    ) -> bool {
        if self.run.context.has_new_notices() {
            self.take_notices();
        }
        let LiveItem { action, result, item, publications, .. } = &mut **live;
        let (step, item, reports) =
            (action.step, item.as_mut().expect(HAS_ITEM), trial.take_reports());
        self.prepare_output(result);
        let (now, input) = (self.advance_to(time.end), result.input());
        if let Some(cap) = &mut self.limits.cost_cap {
            cap.add_step(step, reports.as_ref().map(|it| it.usage).unwrap_or_default());
            self.hold_if_spent();
        }
        let reply = self.machine.handle(now, action.ticket, input).expect("a step ends once");
        let throttled =
            if reply.ruling == Ruling::Accepted { None } else { refuse(result, reply.ruling) };
        self.note_stop();

        let ended = EndedStep {
            step,
            started_at: self.run.clock.timestamp(time.start),
            duration: time.end.since(time.start),
            reports,
            result: mem::replace(result, StepResult::Done),
            reply: &reply,
            run_stopped_at: self.stopped_at,
        };
        let mut record = JournalAndItem { writer: self.writer.as_mut(), item };
        self.recorder.add(ended, publications, &mut record);
        let is_finished = matches!(reply.next, Next::Finished(_));
        let is_written = self.writer.as_mut().is_none_or(|writer| {
            let call = StateMachineCall::handle(step, input, reply);
            writer.step(time.start..now, call, item, is_finished)
                && (self.observers.is_empty() || writer.write_steps())
        });

        if is_written {
            if is_finished {
                self.count_finished(item);
            }
            if !self.observers.is_empty() {
                self.emit_end_of_step(item, step, throttled, reply.next);
            }
        } else {
            self.machine.cancel(now);
        }
        match reply.next {
            Next::Action(next) => {
                *action = next;
                return true;
            }
            Next::Parked(_) | Next::Queued => self.items.keep_waiting(live),
            Next::Finished(_) => {
                self.limits.cost_cap.iter_mut().for_each(|cap| cap.add_finished(item));
                self.items.finish(live);
                self.limit_launches();
            }
            Next::Dropped => *live = LiveItem::empty(),
        }
        self.hold_if_spent();
        false
    }

    fn take_notices(&mut self) {
        for text in self.run.context.take_notices() {
            self.observers.add_notice(Notice::Other(text), self.progress());
        }
    }

    /// Turns an output into JSON for the journal. One that the journal refuses stops the run, since
    /// that is a fault of the output's type and says nothing about quality.
    #[inline(always)]
    fn prepare_output(&mut self, result: &mut StepResult<O>) {
        if let (Some(writer), StepResult::Output(output)) = (&mut self.writer, &*result)
            && let Err(error) = catch(|| writer.prepare_output(output))
        {
            let message = format!("an output does not fit the journal: {}", error.message());
            let refused = mem::replace(result, StepResult::Failed(Error::fatal(message)));
            let _ = drop_with(|| drop(refused));
        }
    }

    fn emit_end_of_step(
        &mut self,
        item: &Item<C, O>,
        step: Step,
        throttled: Option<(Duration, Error)>,
        next: Next,
    ) {
        if step == Step::Attempt {
            self.emit(Event::AttemptEnded(item));
        }
        if let Some((wait, cause)) = throttled {
            self.emit(Event::Throttled(item, wait, &cause));
        }
        match next {
            Next::Action(Action { step: Step::Attempt, .. }) => {
                self.emit(Event::AttemptStarted(item))
            }
            Next::Parked(delay) => self.emit(Event::Parked(item, delay)),
            Next::Finished(_) => self.emit(Event::Finished(item)),
            Next::Action(_) | Next::Queued | Next::Dropped => {}
        }
    }
}

/// Adds each fact of a step to the journal, if there is one, and to its item.
struct JournalAndItem<'s, C, O> {
    writer: Option<&'s mut JournalWriter<O>>,
    item: &'s mut Item<C, O>,
}

impl<C, O> RecordFact<O> for JournalAndItem<'_, C, O> {
    #[inline(always)]
    fn add(&mut self, fact: Fact<O>) {
        if let Some(writer) = &mut self.writer {
            writer.add_fact(StoredItemFact::of(&fact));
        }
        self.item.record(fact);
    }
}

/// Drops an output that `ruling` has not accepted. If that is a pause, gives its length and cause.
fn refuse<O>(result: &mut StepResult<O>, ruling: Ruling) -> Option<(Duration, Error)> {
    match (&*result, ruling) {
        (StepResult::Failed(cause), Ruling::Throttled(wait)) => return Some((wait, cause.clone())),
        (StepResult::Output(_), _) => {
            let _ = drop_with(|| drop(mem::replace(result, StepResult::Done)));
        }
        _ => {}
    }
    None
}
