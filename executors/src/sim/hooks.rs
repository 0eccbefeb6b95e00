//! What a simulation answers when the driver asks about a run or a step.

use std::{
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_lite::future::yield_now;
use trialrun_core::seed;

use super::{
    Fault, Point, Stage,
    any_executor::AnyExecutor,
    choices::{Purpose, step_key},
    executor::Chooser,
    history::StepRecord,
    schedule::PRIORITIES,
    state::{Shared, State},
};
use crate::{
    Error, RunContext,
    driver::simulation::{SimulatedRun, SimulatedStep, Simulation, StepEnd},
    runtime::{BoxFuture, DriverHooks, StepInfo},
};

impl Simulation for Shared {
    fn seed_for_run(&self, usual: u64) -> u64 {
        // Seeds fit 53 bits.
        let varied = || seed::derive(usual, self.seed) >> 11;
        let is_varied = self.varies_trial_seeds && self.seed != 0;
        self.state.lock().recorded_seed.unwrap_or(if is_varied { varied() } else { usual })
    }

    fn start_run(self: Arc<Self>) -> Arc<dyn SimulatedRun> {
        let number = {
            let runs = &mut self.state.lock().runs;
            std::mem::replace(runs, *runs + 1)
        };
        Arc::new(Run { shared: self, number })
    }

    fn is_on_tokio(&self) -> bool {
        !matches!(self.executor, AnyExecutor::Own(_))
    }

    fn timer(self: Arc<Self>, run: &RunContext, limit: Duration) -> Option<BoxFuture<'static, ()>> {
        let step = self.state.lock().schedule.latest_to_run()?;
        let held_time =
            move |shared: &Self| shared.with_schedule(|it, now| it.held_time(step, now));
        let (run, held_before) = (run.clone(), held_time(&self));
        let deadline = run.runtime().now().saturating_add(limit);
        Some(Box::pin(async move {
            let extended = || deadline.saturating_add(held_time(&self) - held_before);
            while run.runtime().now() < extended() {
                run.runtime().sleep_until(extended()).await;
            }
            if extended() == deadline {
                // As outside a simulation, a future that is ready just at the deadline wins.
                yield_now().await;
            }
            self.state.lock().schedule.note_timeout(step);
        }))
    }

    fn note_panic(&self, message: &str) {
        // It is locked only if the panic is the simulator's own, which nothing catches.
        if let Some(mut state) = self.state.try_lock() {
            state.panic.get_or_insert_with(|| message.into());
        }
    }
}

struct Run {
    shared: Arc<Shared>,
    /// Its position among the runs of the simulation.
    number: u32,
}

impl DriverHooks for Run {
    fn pick_worker(&self, ready: usize) -> Option<usize> {
        self.shared.executor.may_go_on().then(|| self.shared.pick(ready).unwrap_or(0))
    }
}

impl SimulatedRun for Run {
    fn start_step(&self, info: StepInfo<'_>, run: &RunContext) -> Option<Box<dyn SimulatedStep>> {
        if !info.action.step.may_wait() {
            return None;
        }
        let shared = &self.shared;
        shared.executor.spins().reset();
        let point = Point::new(&info);
        let point_seed = point.seed(shared.seed);
        let draw = |index| shared.state.lock().source.draw_at(point_seed, index);
        let point = point.drawing_from(&draw);
        let fault = shared.injectors.lock().iter_mut().find_map(|injector| injector(&point));

        let State { schedule, source, waits, .. } = &mut *shared.state.lock();
        *waits = 0;
        let now = shared.executor.now();
        let mut record =
            StepRecord { key: step_key(point_seed, self.number), ..Default::default() };
        if matches!(shared.purpose, Purpose::Replay) {
            record.name = point.name();
            let fault = fault.as_ref().filter(|it| **it != Fault::Delay(Duration::ZERO));
            record.fault = fault.map(|fault| (now, fault.effect()));
        }
        // Outside a sweep nothing reads the history, which grows with the run.
        let is_scheduled = !matches!(shared.purpose, Purpose::Alone) || !schedule.holds.is_empty();
        let position = is_scheduled.then(|| {
            let slot = (self.number, info.action.ticket.slot);
            let position = schedule.start(record, slot, || source.below(PRIORITIES), now);
            if matches!(point.stage, Stage::Abort | Stage::Dispose) {
                schedule.wind_down(position, now);
            }
            position
        });
        let fault = fault.map(|fault| Box::pin(fault.apply(run.clone())) as _);
        (position.is_some() || fault.is_some())
            .then(|| Box::new(Step { shared: shared.clone(), position, fault }) as _)
    }

    fn take_held_time(&self, slot: u32) -> Duration {
        self.shared.with_schedule(|schedule, now| {
            let step = schedule.step_in((self.number, slot));
            step.map_or(Duration::ZERO, |step| schedule.take_held_time(step, now))
        })
    }

    fn has_skipped_a_spin(&self) -> bool {
        self.shared.executor.has_skipped_a_spin()
    }

    fn left_unfinished(&self, step: StepInfo<'_>) {
        self.shared.state.lock().left_waiting.push(Point::new(&step).to_string());
    }
}

struct Step {
    shared: Arc<Shared>,
    /// Its position in the schedule, if it is there.
    position: Option<usize>,
    fault: Option<BoxFuture<'static, Result<(), Error>>>,
}

impl SimulatedStep for Step {
    fn poll_fault(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let Some(fault) = &mut self.fault else { return Poll::Ready(Ok(())) };
        let ended = ready!(fault.as_mut().poll(cx));
        self.fault = None;
        Poll::Ready(ended)
    }

    fn poll_turn(&mut self, cx: &mut Context<'_>, is_signaled: bool) -> Poll<Duration> {
        let Some(step) = self.position else { return Poll::Ready(Duration::ZERO) };
        self.shared.with_schedule(|schedule, now| {
            if is_signaled {
                schedule.wind_down(step, now);
            }
            schedule.poll_turn(step, cx.waker(), now).map(|()| schedule.take_held_time(step, now))
        })
    }

    fn poll_end(&mut self, cx: &mut Context<'_>, end: StepEnd) -> Poll<Duration> {
        let Some(step) = self.position else { return Poll::Ready(Duration::ZERO) };
        self.shared.with_schedule(|schedule, now| {
            if end.is_late {
                schedule.wind_down(step, now);
            }
            schedule
                .poll_end(step, end, cx.waker(), now)
                .map(|()| schedule.take_held_time(step, now))
        })
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        if let Some(step) = self.position {
            self.shared.with_schedule(|schedule, now| schedule.end(step, now));
        }
    }
}
