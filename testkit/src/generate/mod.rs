//! Generated experiments with faults, run through the public API in virtual time.
//!
//! Each is run twice: plainly, and then with a journal under another schedule, perhaps to be stopped
//! and resumed. Every run must keep the invariants, the two must agree, and the journal must replay.

mod design;
mod experiment;
mod items;
pub mod readers;
mod run;
mod script;

use std::{panic::resume_unwind, sync::Arc};

use parking_lot::Mutex;
use serde::Serialize;
use trialrun::{
    Cancel, Decision, Item, PublicationStatus, RunError, artifact,
    journal::{Buffer, Recording},
    sim::Sim,
};

use self::{
    run::{Log, ScriptedRun, is_kept},
    script::{Script, Stop},
};
use crate::{
    choices::{Choices, bytes_of},
    machine,
};

type Outcome = trialrun::Outcome<u32, u64>;

/// What the second run of a generated experiment left behind.
#[derive(Debug)]
pub struct Checked {
    /// Its outcome, after a resume if it was stopped.
    pub outcome: Outcome,
    /// Its journal.
    pub journal: Vec<u8>,
    /// Its artifact.
    pub artifact: String,
}

/// Checks the experiment that `seed` stands for, and a run of the bare machine against its model.
///
/// # Panics
///
/// If a check fails.
pub fn check_seed(seed: u64) -> Checked {
    let bytes = bytes_of(seed, 400);
    machine::check(&bytes);
    check(&bytes)
}

/// Checks the experiment whose settings, faults and schedules `bytes` choose.
///
/// # Panics
///
/// If a check fails.
pub fn check(bytes: &[u8]) -> Checked {
    let mut choices = Choices(bytes);
    let modes = [(); 3].map(|()| choices.one_in(2));
    let script = Script::new(&mut choices);
    let stop = Stop::new(&mut choices, script.design.items());
    let schedules = choices.0.chunks(64).chain([&[][..]; 3]);
    let mut setups = schedules.zip(modes);
    let mut run_once = |stop, log: &Arc<Mutex<Log>>, journal| {
        let ((schedule, is_parallel), sim) = (setups.next().expect("three runs"), Sim::new(0));
        sim.steer(schedule);
        sim.allow_panics();
        let (script, cancel, log) = (script.clone(), Cancel::new(), log.clone());
        run_and_check(
            &Arc::new(ScriptedRun { script, sim, is_parallel, stop, cancel, log }),
            journal,
        )
    };

    let plain = run_once(Stop::Never, &Log::new(&script), None).expect("nothing stops it");
    let (buffer, log) = (Buffer::new(), Log::new(&script));
    let outcome = run_once(stop, &log, Some(&buffer)).unwrap_or_else(|| {
        log.lock().invariants.resume();
        run_once(Stop::Never, &log, Some(&buffer)).expect("nothing stops it")
    });
    if !script.blocks {
        assert_eq!(verdict(&plain), verdict(&outcome));
        plain.parts().iter().zip(outcome.parts()).for_each(|(a, b)| assert_agree(a, b));
    }

    let (journal, artifact) = (buffer.to_vec(), artifact_of(&outcome));
    let replayed = Recording::from_bytes(&journal).and_then(Recording::replay);
    let replayed = replayed.unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(artifact_of(&replayed), artifact, "a replay gives the same bytes");
    assert_reads_back(&outcome);
    outcome.variants.iter().for_each(assert_reads_back);
    Checked { outcome, journal, artifact }
}

/// Runs the experiment, checks the invariants, and gives its outcome unless it was stopped.
fn run_and_check(run: &Arc<ScriptedRun>, journal: Option<&Buffer>) -> Option<Outcome> {
    let ended = experiment::execute(run, journal);
    run.check(|log, _| log.invariants.over(matches!(ended, Some(Ok(_)))));
    let mut log = run.log.lock();
    log.is_dropped = false;
    if let Some(failed_check) = log.failed_check.take() {
        resume_unwind(failed_check);
    }
    let is_fatal = matches!(run.stop, Stop::Fatal(_) | Stop::EndlessThrottle(_));
    match ended? {
        Ok(outcome) => {
            log.items.check(&run.script, &outcome);
            let mut sinks = outcome.parts().iter().map(|part| part.sinks[0].status());
            assert!(
                sinks.all(|it| it == PublicationStatus::Succeeded),
                "each is published as itself"
            );
            Some(outcome)
        }
        Err(RunError::Fatal { .. }) if is_fatal => None,
        Err(RunError::Canceled { .. }) if run.cancel.is_canceled() => None,
        Err(error) => panic!("{error}, with the stop {:?}", run.stop),
    }
}

/// The decision, its reason, and the best variant.
fn verdict(outcome: &Outcome) -> (Decision, String, Option<&str>) {
    let result = &outcome.result;
    (result.decision(), result.reason(), result.ranking().and_then(|it| it.winner()))
}

/// Times aside, a result depends neither on the schedule nor on a stop and a resume.
fn assert_agree(plain: &Outcome, other: &Outcome) {
    let history = |item: &Item<u32, u64>| {
        let kept = item.attempts().filter(is_kept);
        kept.map(|attempt| (attempt.failure, attempt.retry_after, attempt.usage))
            .collect::<Vec<_>>()
    };
    let is_resumed = !other.result.resumed_at.is_empty();
    for a in plain.items() {
        // How many items run past an early stop does depend on the schedule.
        let Some(b) = other.items().iter().find(|b| b.sequence() == a.sequence()) else { continue };
        assert_eq!(history(a), history(b), "the attempts of item {}", a.sequence());
        assert_eq!((a.output(), a.failure(), a.metrics()), (b.output(), b.failure(), b.metrics()));
        // A resumed item has new scopes, which know nothing of what went wrong in the old ones.
        if !is_resumed {
            assert_eq!(a.publications(), b.publications());
        }
    }
    assert_eq!((plain.decision(), &plain.sinks), (other.decision(), &other.sinks));
    let decided_at = |outcome: &Outcome| outcome.result.stopped.map(|it| it.decided_at);
    assert_eq!(decided_at(plain), decided_at(other));
    // The evidence of a gate counts interrupted attempts, so a stop changes it.
    if !is_resumed && plain.result.stopped.is_none() {
        assert_eq!(plain.result.evaluations, other.result.evaluations);
        assert_eq!(plain.result.policies, other.result.policies);
    }
}

fn assert_reads_back(outcome: &Outcome) {
    let written = artifact_of(outcome);
    let read: Outcome = artifact::read(written.as_bytes()).unwrap_or_else(|it| panic!("{it}"));
    assert_eq!(artifact_of(&read), written, "an artifact is written again to the same bytes");
    let [read, own] = [&read, outcome].map(|Outcome { result, .. }| {
        (&result.variant, result.seed, result.stopped, &result.policies, result.reason())
    });
    assert_eq!(read, own, "an artifact keeps the verdict and its evidence");
}

fn artifact_of<C: Serialize, O: Serialize>(outcome: &trialrun::Outcome<C, O>) -> String {
    let mut bytes = Vec::new();
    artifact::write(outcome, &mut bytes).expect("memory has room");
    String::from_utf8(bytes).expect("JSON is text")
}
