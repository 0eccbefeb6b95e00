//! Where the callbacks of one run act out the script, watched by the invariants.

use std::{
    any::Any,
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::future::{Either, select};
use parking_lot::Mutex;
use trialrun::{Attempt, Cancel, Error, Event, Failure, Runtime, Trial, millis, sim::Sim};
use trialrun_core::{
    machine::{Pending, Step},
    plan::Plan,
    policy::launch_order,
    time::Instant,
};

use super::script::{Act, Ending, Script, Stop, Wait};
use crate::invariants::Invariants;

pub(super) struct Stage {
    pub script: Script,
    pub sim: Sim,
    pub is_parallel: bool,
    pub stop: Stop,
    pub cancel: Cancel,
    pub log: Arc<Mutex<Log>>,
}

/// What has happened so far. A resumed run carries it on.
pub(super) struct Log {
    pub invariants: Invariants,
    /// By sequence, the attempts that a resume keeps.
    made: Vec<u32>,
    /// By sequence, whether the evaluation has been throttled.
    was_put_off: Vec<bool>,
    steps: u32,
    /// The item that the limiter is about to be asked for.
    pub leasing: u32,
    /// A dropped run gives everything up at once, and in any order.
    pub is_dropped: bool,
    /// The run would catch the panic of a failed check, so it is kept until the run is over.
    pub broken: Option<Box<dyn Any + Send>>,
}

impl Log {
    pub(super) fn new(script: &Script) -> Arc<Mutex<Self>> {
        let mut invariants = Invariants::new(&script.config, script.most_attempts, script.items());
        if script.may_stop_early {
            let plan = Plan::new(script.cases(), script.trials).expect("the cases are valid");
            for (sequence, rank) in launch_order(&plan, script.config.seed).into_iter().zip(0..) {
                invariants.inherit(Pending { rank, ..sequence.into() });
            }
        }
        Arc::new(Mutex::new(Self {
            invariants,
            made: vec![0; script.items() as usize],
            was_put_off: vec![false; script.items() as usize],
            steps: 0,
            leasing: 0,
            is_dropped: false,
            broken: None,
        }))
    }
}

/// A step under way. It ends when this is dropped, so also by a panic or by being abandoned.
pub(super) struct Performance<'a> {
    stage: &'a Stage,
    sequence: u32,
    pub act: Act,
    took: bool,
}

impl Stage {
    pub(super) fn check(&self, check: impl FnOnce(&mut Log, Instant)) {
        let (now, mut log) = (Instant(0) + self.sim.now(), self.log.lock());
        if log.broken.is_none() && !log.is_dropped {
            log.broken = catch_unwind(AssertUnwindSafe(|| check(&mut log, now))).err();
            // The script depends on the log, so without it the run might never end.
            if log.broken.is_some() {
                self.cancel.cancel();
            }
        }
    }

    pub(super) fn fire_cancel(&self) {
        self.check(|log, _| log.invariants.stop());
        self.cancel.cancel();
    }

    pub(super) fn begin(&self, sequence: u32, step: Step) -> Performance<'_> {
        self.check(|log, now| log.invariants.began(now, sequence, step));
        let (steps, made) = {
            let mut log = self.log.lock();
            log.steps += 1;
            (log.steps, log.made[sequence as usize])
        };
        let mut act = self.script.act(sequence, step, made);
        match (self.stop, step) {
            (Stop::CancelInStep(after), _) if steps > after => self.fire_cancel(),
            (Stop::Fatal(after), Step::Lease | Step::Attempt | Step::Evaluate) if steps > after => {
                act.ending = Ending::Fatal;
            }
            (Stop::EndlessThrottle(after), Step::Attempt) if steps > after => {
                act = Act { wait: Wait::None, ending: Ending::Throttled(Duration::MAX) };
            }
            _ => {}
        }
        Performance { stage: self, sequence, act, took: false }
    }

    /// Does a step that may wait.
    pub(super) async fn perform(
        &self,
        sequence: u32,
        step: Step,
        trial: Option<&Trial<u32>>,
    ) -> Result<(), Error> {
        let performance = self.begin(sequence, step);
        performance.wait(trial).await?;
        performance.end()
    }

    /// Throttles the first evaluation of every third item that would have gone well.
    pub(super) fn ration(&self, sequence: u32) -> Result<(), Error> {
        let act = self.script.act(sequence, Step::Evaluate, 0);
        if sequence % 3 != 1
            || act.is_late(self.script.config.evaluation_timeout)
            || mem::replace(&mut self.log.lock().was_put_off[sequence as usize], true)
        {
            return Ok(());
        }
        // One that a stall makes late pauses nothing, and only the machine knows which those are.
        self.check(|log, now| log.invariants.put_off(sequence, now));
        Err(Error::throttled(millis(2), "scripted"))
    }

    pub(super) fn sleep(&self, length: Duration) -> impl Future<Output = ()> + use<> {
        self.sim.sleep_until(self.sim.now() + length)
    }

    pub(super) fn observe(&self, event: Event<'_, u32, u64>) {
        self.check(|log, now| match event {
            Event::AttemptEnded(item) => {
                let attempt = item.attempts().next_back().expect("one has just ended");
                self.check_attempt(log, item.sequence(), &attempt);
                if let Some(wait) = attempt.retry_after.filter(|_| attempt.is_throttled()) {
                    log.invariants.throttled(now, wait);
                }
            }
            Event::Parked(item, delay) => log.invariants.parked(now, item.sequence(), delay),
            Event::Finished(item) => log.invariants.finished(item.sequence()),
            _ => {}
        });
        if let (Stop::CancelInObserver(after), Event::Finished(_)) = (self.stop, event)
            && self.log.lock().steps > after
        {
            self.fire_cancel();
        }
    }

    fn check_attempt(&self, log: &mut Log, sequence: u32, attempt: &Attempt) {
        if attempt.failure.as_ref().is_some_and(|failure| failure.type_name() == Failure::FATAL) {
            log.invariants.stop();
        }
        if !is_kept(attempt) {
            return;
        }
        if attempt.counts() {
            log.invariants.counted(sequence, attempt.failure.is_none());
        }
        let (made, timeout) = (&mut log.made[sequence as usize], self.script.config.timeout);
        let act = self.script.act(sequence, Step::Attempt, *made);
        *made += 1;
        // A neighbour's stall can give an attempt more time. Only on one simulated thread of a
        // parallel run can it take any away.
        if !self.script.blocks || !(self.is_parallel || act.is_late(timeout)) {
            assert_eq!(attempt.status(), act.status(timeout), "item {sequence} did {act:?}");
            let was_throttled = matches!(act.ending, Ending::Throttled(_)) && !act.is_late(timeout);
            assert_eq!(attempt.is_throttled(), was_throttled, "item {sequence} did {act:?}");
        }
    }
}

/// Whether an uninterrupted run would have made this attempt too.
pub(super) fn is_kept(attempt: &Attempt) -> bool {
    attempt.counts() || attempt.is_throttled()
}

impl Performance<'_> {
    pub(super) async fn wait(&self, trial: Option<&Trial<u32>>) -> Result<(), Error> {
        let (stage, trial) = (self.stage, || trial.expect("only tasks and evaluators wait so"));
        match self.act.wait {
            Wait::None => {}
            Wait::Sleep(length) => stage.sleep(length).await,
            Wait::Block(length) => stage.sim.block_for(length),
            Wait::Heedful(length) => {
                let (work, signal) = (pin!(stage.sleep(length)), pin!(trial().canceled()));
                if let Either::Right(_) = select(work, signal).await {
                    return Err(Error::canceled());
                }
            }
            Wait::Untimed(length) => {
                trial().untimed(stage.sleep(millis(20))).await;
                stage.sleep(length).await;
            }
        }
        Ok(())
    }

    pub(super) fn end(mut self) -> Result<(), Error> {
        self.took = self.act.ending == Ending::Fine;
        match self.act.ending {
            Ending::Fine => Ok(()),
            Ending::Error => Err("scripted".into()),
            // Unlike `panic!`, this neither prints nor looks like a finding to a fuzzer.
            Ending::Panic => resume_unwind(Box::new("scripted")),
            Ending::Permanent => Err(Error::permanent("scripted")),
            Ending::GiveUp => Err(Error::canceled()),
            Ending::Throttled(wait) => Err(Error::throttled(wait, "scripted")),
            Ending::Fatal => {
                self.stage.check(|log, _| log.invariants.stop());
                Err(Error::fatal("scripted"))
            }
        }
    }
}

impl Drop for Performance<'_> {
    fn drop(&mut self) {
        self.stage.check(|log, _| log.invariants.ended(self.sequence, self.took));
    }
}
