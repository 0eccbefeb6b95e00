//! A panic in any callback is that step's failure, and takes nothing else down.

use std::future::pending;

use trialrun::{
    Decision, Delivery, Error, Experiment, FailureCode, Invalid,
    ItemStatus::{EvaluationFailed, ExecutionFailed, Succeeded, TimedOut},
    Limiter, Notice, Policy, PublicationStatus, Published, Retry, RunContext, RunError, RunResult,
    Sink, Source, Trial,
    policy::{Measured, Verdict},
    seconds,
};

use crate::support::{Log, Logged, both_ways, numbers, options, sim_with_panics, statuses};

/// Panics without printing.
fn boom() -> ! {
    std::panic::resume_unwind(Box::new("boom"))
}

async fn fine(_: Trial<u32>) -> Result<(), Error> {
    Ok(())
}

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        boom();
    }
}

#[test]
fn in_a_task_whether_it_is_called_polled_or_dropped() {
    both_ways(|way| {
        way.sim.allow_panics();
        let experiment = numbers(4).task(|trial| {
            if *trial.case() == 0 {
                boom();
            }
            async move {
                trial.sleep(seconds(1)).await;
                match trial.case() {
                    1 => boom(),
                    2 => (Bomb, pending().await).1,
                    _ => Ok(()),
                }
            }
        });
        let outcome = way.run(experiment, options(4).timeout(seconds(2))).unwrap();
        assert_eq!(statuses(&outcome), [ExecutionFailed, ExecutionFailed, TimedOut, Succeeded]);
        let failure = outcome.items()[1].failure().unwrap();
        assert_eq!((failure.type_name(), failure.message()), ("panic", "panicked: boom"));
    });
}

#[test]
fn in_a_check_or_an_evaluator() {
    both_ways(|way| {
        way.sim.allow_panics();
        let experiment = numbers(3)
            .task(fine)
            .check("check", |case, ()| *case != 0 || boom())
            .evaluate(async |trial, ()| if *trial.case() == 1 { boom() } else { Ok(Vec::new()) });
        let outcome = way.run(experiment, options(2)).unwrap();
        assert_eq!(statuses(&outcome), [EvaluationFailed, EvaluationFailed, Succeeded]);
    });
}

#[test]
fn in_a_retry_policy_whatever_the_attempt_ended_in() {
    both_ways(|way| {
        way.sim.allow_panics();
        let experiment = numbers::<()>(2).task(async |trial| match trial.case() {
            0 => Err("down".into()),
            _ => pending().await,
        });
        let options = options(2).timeout(seconds(1)).retry_with(Retry::attempts(2), |_| boom());
        let outcome = way.run(experiment, options).unwrap();
        assert_eq!(statuses(&outcome), [ExecutionFailed; 2]);
        assert!(
            outcome
                .items()
                .iter()
                .all(|it| it.failure().unwrap().code() == FailureCode::RetryPolicyFailed)
        );
    });
}

#[test]
fn in_each_step_of_a_scope() {
    const STEPS: [&str; 5] = ["enter", "activate", "deactivate", "complete", "dispose"];
    both_ways(|way| {
        way.sim.allow_panics();
        let hook = |trial: &Trial<u32>, step: &str| {
            if STEPS[*trial.case() as usize] == step { boom() } else { Ok(()) }
        };
        let experiment =
            numbers(5).task(fine).scope(Logged { hook, ..Logged::to(&Log::default()) });
        let outcome = way.run(experiment, options(2)).unwrap();
        assert_eq!(statuses(&outcome), [Succeeded; 5]);
        for (item, step) in outcome.items().iter().zip(STEPS) {
            let Delivery::Failed(failure) = &item.publications()[0].delivery else {
                panic!("{item:?}")
            };
            assert_eq!(
                failure.message(),
                format!("scope \"logged\" failed to {step}: panicked: boom")
            );
        }
    });
}

#[test]
fn in_an_abort() {
    let hook = |_: &Trial<u32>, step: &str| if step == "abort" { boom() } else { Ok(()) };
    let log = Log::default();
    let experiment = numbers::<()>(1).scope(Logged { hook, ..Logged::to(&log) });
    let error =
        sim_with_panics().run(experiment.task(async |_| Err(Error::fatal("stop"))), options(1));
    assert!(matches!(error, Err(RunError::Fatal { cleanup, .. }) if cleanup.len() == 1));
    assert!(log.all().ends_with("0 abort 0, 0 dispose 0"));
}

struct Panics;

impl Policy<u32, ()> for Panics {
    fn name(&self) -> &str {
        "panics"
    }

    fn decide(&self, _: &Measured<'_, u32, ()>) -> Result<Verdict, Error> {
        boom()
    }
}

impl Sink<u32, ()> for Panics {
    fn name(&self) -> &str {
        "panics"
    }

    async fn publish(&self, _: &RunContext, _: &RunResult<u32, ()>) -> Result<Published, Error> {
        boom()
    }
}

impl Source<u32> for Panics {
    async fn load(self, _: &RunContext) -> Result<trialrun::Cases<u32>, Error> {
        boom()
    }
}

impl Limiter for Panics {
    type Lease = ();

    async fn acquire(&self, _: &RunContext) -> Result<(), Error> {
        boom()
    }
}

#[test]
fn in_a_run_evaluator_a_policy_a_sink_or_an_observer() {
    both_ways(|way| {
        way.sim.allow_panics();
        let experiment = numbers(2)
            .task(fine)
            .measure("panics", |_| boom())
            .policy(Panics)
            .sink(Panics)
            .observe(|_, _| boom());
        let outcome = way.run(experiment, options(1)).unwrap();
        assert_eq!(statuses(&outcome), [Succeeded; 2]);
        assert_eq!(
            outcome.result.evaluations[0].metrics.as_ref().unwrap_err().message(),
            "panicked: boom"
        );
        assert_eq!(outcome.decision(), Decision::Inconclusive);
        assert_eq!(outcome.publication_status(), PublicationStatus::PartiallyFailed);
        assert_eq!(outcome.result.notices, [Notice::ObserverFailed("panicked: boom".into())]);
    });
}

#[test]
fn in_a_source_or_a_limiter_it_is_a_broken_set_up() {
    let loading = sim_with_panics().run(Experiment::new("test", Panics).task(fine), options(1));
    assert_eq!(loading.unwrap_err().to_string(), "cannot load the cases: panicked: boom");
    let leasing = sim_with_panics().run(numbers(1).task(fine), options(1).limiter(Panics));
    assert_eq!(leasing.unwrap_err().to_string(), "the run was stopped: panicked: boom");
}

#[test]
fn question_mark_takes_any_error_and_keeps_its_text() {
    use anyhow::Context;
    let experiment = numbers(4).task(async |trial| match trial.case() {
        0 => Ok("x".parse::<u8>()?),
        1 => Ok("x".parse::<u8>().context("reading the reply")?),
        2 => Err(Box::<dyn std::error::Error>::from("boxed"))?,
        _ => Err(Box::<dyn std::error::Error + Send + Sync>::from(Invalid::Conflict("shared")))?,
    });
    let outcome = sim_with_panics().run(experiment, options(1)).unwrap();
    let messages: Vec<_> =
        outcome.items().iter().map(|it| it.failure().unwrap().message()).collect();
    let invalid = "invalid digit found in string";
    assert_eq!(messages, [invalid, &format!("reading the reply: {invalid}"), "boxed", "shared"]);
}

#[test]
fn in_dropping_an_output_that_came_too_late() {
    let experiment = numbers(1).task(async |trial| {
        trial.canceled().await;
        Ok(Bomb)
    });
    let outcome = sim_with_panics().run(experiment, options(1).timeout(seconds(1)));
    assert_eq!(statuses(&outcome.ok().unwrap()), [TimedOut]);
}
