//! One run of a script. Its callbacks do what the script says, and report each step to the
//! invariants.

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
use trialrun::{Attempt, AttemptKind, Cancel, Error, Event, Runtime, Trial, millis, sim::Sim};
use trialrun_core::{
    machine::{Pending, Step},
    time::Instant,
};

use super::{
    items::ItemLog,
    script::{Behaviour, Ending, Script, Stop, Wait},
};
use crate::invariants::Invariants;

/// What the callbacks of one run share.
pub(super) struct ScriptedRun {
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
    pub items: ItemLog,
    /// By sequence, the attempts that a resume keeps.
    attempts_kept: Vec<u32>,
    /// By sequence, whether the evaluation has been throttled.
    was_evaluation_throttled: Vec<bool>,
    steps: u32,
    /// The item that the limiter is about to be asked for.
    pub leasing: u32,
    /// Whether the run was dropped. It then releases everything in any order, so checks are off.
    pub is_dropped: bool,
    /// The panic of the first failed check. The run would catch it, so it is raised afterwards.
    pub failed_check: Option<Box<dyn Any + Send>>,
}

impl Log {
    pub(super) fn new(script: &Script) -> Arc<Mutex<Self>> {
        let (items, trials) = (script.design.items(), script.design.trials());
        let mut invariants = Invariants::new(&script.config, script.most_attempts, items);
        // Every variant does a trial before any does the next.
        let order = script.design.launch_order(script.config.seed).into_iter();
        let order = order.flat_map(|trial| (trial..items).step_by(trials as usize));
        for (sequence, rank) in order.zip(0..) {
            invariants.start_from(Pending { rank, ..sequence.into() });
        }
        Arc::new(Mutex::new(Self {
            invariants,
            items: ItemLog::default(),
            attempts_kept: vec![0; items as usize],
            was_evaluation_throttled: vec![false; items as usize],
            steps: 0,
            leasing: 0,
            is_dropped: false,
            failed_check: None,
        }))
    }
}

/// A step under way. Dropping it reports its end, which covers a panic and an abandoned step too.
pub(super) struct ActiveStep<'a> {
    run: &'a ScriptedRun,
    sequence: u32,
    pub behaviour: Behaviour,
    succeeded: bool,
}

impl ScriptedRun {
    pub(super) fn check(&self, check: impl FnOnce(&mut Log, Instant)) {
        let (now, mut log) = (Instant(0) + self.sim.now(), self.log.lock());
        if log.failed_check.is_none() && !log.is_dropped {
            log.failed_check = catch_unwind(AssertUnwindSafe(|| check(&mut log, now))).err();
            // The script depends on the log, so without it the run might never end.
            if log.failed_check.is_some() {
                self.cancel.cancel();
            }
        }
    }

    pub(super) fn cancel_now(&self) {
        self.check(|log, _| log.invariants.stop());
        self.cancel.cancel();
    }

    pub(super) fn begin(&self, sequence: u32, step: Step) -> ActiveStep<'_> {
        self.check(|log, now| log.invariants.began(now, sequence, step));
        let (steps, attempts_kept) = {
            let mut log = self.log.lock();
            log.steps += 1;
            log.items.began(sequence);
            (log.steps, log.attempts_kept[sequence as usize])
        };
        let mut behaviour = self.script.behaviour(sequence, step, attempts_kept);
        match (self.stop, step) {
            (Stop::CancelInStep(after), _) if steps > after => self.cancel_now(),
            (Stop::Fatal(after), Step::Lease | Step::Attempt | Step::Evaluate) if steps > after => {
                behaviour.ending = Ending::Fatal;
            }
            (Stop::EndlessThrottle(after), Step::Attempt) if steps > after => {
                behaviour =
                    Behaviour { wait: Wait::None, ending: Ending::Throttled(Duration::MAX) };
            }
            _ => {}
        }
        ActiveStep { run: self, sequence, behaviour, succeeded: false }
    }

    /// Does a step that may wait.
    pub(super) async fn do_step(
        &self,
        sequence: u32,
        step: Step,
        trial: Option<&Trial<u32>>,
    ) -> Result<(), Error> {
        let active = self.begin(sequence, step);
        active.wait(trial).await?;
        active.end()
    }

    /// Throttles the first evaluation of every third item that would have gone well.
    pub(super) fn throttle_evaluation(&self, sequence: u32) -> Result<(), Error> {
        let behaviour = self.script.behaviour(sequence, Step::Evaluate, 0);
        if sequence % 3 != 1
            || behaviour.is_late(self.script.config.evaluation_timeout)
            || mem::replace(&mut self.log.lock().was_evaluation_throttled[sequence as usize], true)
        {
            return Ok(());
        }
        // No pause is expected: a stall may turn this into a timeout, which pauses nothing, and
        // only the machine knows if it did.
        self.check(|log, now| log.invariants.evaluation_throttled(sequence, now));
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
            Event::Finished(item) => {
                log.invariants.finished(item.sequence());
                log.items.finished(item.sequence());
            }
            _ => {}
        });
        if let (Stop::CancelInObserver(after), Event::Finished(_)) = (self.stop, event)
            && self.log.lock().steps > after
        {
            self.cancel_now();
        }
    }

    fn check_attempt(&self, log: &mut Log, sequence: u32, attempt: &Attempt) {
        if attempt.kind == AttemptKind::Fatal {
            log.invariants.stop();
        }
        if !is_kept(attempt) {
            return;
        }
        if attempt.counts() {
            log.invariants.counted(sequence, attempt.failure.is_none());
        }
        let (attempts_kept, timeout) =
            (&mut log.attempts_kept[sequence as usize], self.script.config.timeout);
        let behaviour = self.script.behaviour(sequence, Step::Attempt, *attempts_kept);
        *attempts_kept += 1;
        // When another task blocks the thread, a late attempt may get enough extra time to succeed.
        // In a parallel run, which the simulator puts on one thread, a quick one may time out.
        if !self.script.blocks || !(self.is_parallel || behaviour.is_late(timeout)) {
            assert_eq!(
                attempt.status(),
                behaviour.status(timeout),
                "item {sequence} did {behaviour:?}"
            );
            let was_throttled =
                matches!(behaviour.ending, Ending::Throttled(_)) && !behaviour.is_late(timeout);
            assert_eq!(attempt.is_throttled(), was_throttled, "item {sequence} did {behaviour:?}");
        }
    }
}

/// Whether an uninterrupted run would have made this attempt too.
pub(super) fn is_kept(attempt: &Attempt) -> bool {
    attempt.counts() || attempt.is_throttled()
}

impl ActiveStep<'_> {
    pub(super) async fn wait(&self, trial: Option<&Trial<u32>>) -> Result<(), Error> {
        let (run, trial) =
            (self.run, || trial.expect("only tasks and evaluators have this kind of wait"));
        match self.behaviour.wait {
            Wait::None => {}
            Wait::Sleep(length) => run.sleep(length).await,
            Wait::Block(length) => run.sim.block_for(length),
            Wait::Cancelable(length) => {
                let (work, signal) = (pin!(run.sleep(length)), pin!(trial().canceled()));
                if let Either::Right(_) = select(work, signal).await {
                    return Err(Error::canceled());
                }
            }
            Wait::Untimed(length) => {
                trial().untimed(run.sleep(millis(20))).await;
                run.sleep(length).await;
            }
        }
        Ok(())
    }

    pub(super) fn end(mut self) -> Result<(), Error> {
        self.succeeded = self.behaviour.ending == Ending::Success;
        match self.behaviour.ending {
            Ending::Success => Ok(()),
            Ending::Error => Err("scripted".into()),
            // Unlike `panic!`, this neither prints nor looks like a finding to a fuzzer.
            Ending::Panic => resume_unwind(Box::new("scripted")),
            Ending::Permanent => Err(Error::permanent("scripted")),
            Ending::Canceled => Err(Error::canceled()),
            Ending::Throttled(wait) => Err(Error::throttled(wait, "scripted")),
            Ending::Fatal => {
                self.run.check(|log, _| log.invariants.stop());
                Err(Error::fatal("scripted"))
            }
        }
    }
}

impl Drop for ActiveStep<'_> {
    fn drop(&mut self) {
        self.run.check(|log, _| log.invariants.ended(self.sequence, self.succeeded));
    }
}
