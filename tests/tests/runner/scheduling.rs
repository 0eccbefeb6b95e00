//! Bounds, order and retries.

use std::sync::Arc;

use parking_lot::Mutex;
use trialrun::{
    Error, Event, ItemStatus, Metric, Retry, RunError, Trial, Usage, millis, minutes, seconds,
    sim::Sim,
};

use crate::support::{
    Gauge, Log, Logged, both_ways, both_ways_on_time, numbers, options, starts, statuses,
};

/// Takes 10 ms. Case 0 fails on its first attempt.
async fn first_flakes(trial: Trial<u32>) -> Result<(), Error> {
    trial.sleep(millis(10)).await;
    if (*trial.case(), trial.attempt()) == (0, 1) { Err("flake".into()) } else { Ok(()) }
}

#[test]
fn attempts_reach_the_concurrency_and_never_pass_it() {
    both_ways_on_time(|way| {
        let running = Gauge::default();
        let outcome = way.run(numbers(50).task(running.task(millis(10))), options(5)).unwrap();
        assert_eq!((running.peak(), way.now()), (5, millis(100)));
        assert!(outcome.items().iter().map(|item| *item.output().unwrap()).eq(0..50));
    });
}

#[test]
fn a_retry_waits_out_its_delay_and_frees_its_slot_meanwhile() {
    both_ways_on_time(|way| {
        let retry = Retry::attempts(2).after(minutes(60));
        let outcome = way.run(numbers(3).task(first_flakes), options(1).retry(retry)).unwrap();
        assert_eq!(
            [0, 1, 2].map(|n| starts(&outcome, n)),
            [vec![0, 3_600_010], vec![10], vec![20]]
        );
    });
}

#[test]
fn fresh_items_go_before_due_retries_until_the_live_bound() {
    for (bound, retried_at) in [(4096, 40), (1, 10)] {
        both_ways_on_time(|way| {
            let options = options(1).retry(Retry::attempts(2)).live_bound(bound);
            let outcome = way.run(numbers(4).task(first_flakes), options).unwrap();
            assert_eq!(starts(&outcome, 0), [0, retried_at]);
        });
    }
}

#[test]
fn delays_back_off_up_to_their_cap() {
    let retry = Retry::attempts(5).after(seconds(1)).backoff(3.0).up_to(seconds(10));
    let experiment = numbers::<()>(1).task(async |_| Err("down".into()));
    let outcome = Sim::new(0).run(experiment, options(1).retry(retry)).unwrap();
    assert_eq!(starts(&outcome, 0), [0, 1000, 4000, 13_000, 23_000]);
}

#[test]
fn a_permanent_error_is_never_retried() {
    let experiment = numbers::<()>(1).task(async |_| Err(Error::permanent("bad request")));
    let outcome = Sim::new(0).run(experiment, options(1).retry(Retry::attempts(5))).unwrap();
    let item = &outcome.items()[0];
    assert_eq!((item.status(), item.attempt_count()), (ItemStatus::ExecutionFailed, 1));
    assert_eq!(item.failure().unwrap().message(), "bad request");
}

#[test]
fn a_fatal_error_stops_the_run_with_its_cause_and_no_verdict() {
    both_ways_on_time(|way| {
        let log = Log::default();
        let experiment = numbers(100).scope(Logged::to(&log)).task(async |trial| {
            if *trial.case() == 1 {
                trial.sleep(millis(5)).await;
                return Err(Error::fatal("the key was revoked"));
            }
            trial.canceled().await;
            Ok(())
        });
        let error = way.run(experiment, options(2)).unwrap_err();
        assert!(matches!(&error, RunError::Fatal { cause, .. } if cause == "the key was revoked"));
        assert!(
            log.all().ends_with("5 abort 0, 5 dispose 0, 5 abort 1, 5 dispose 1"),
            "{}",
            log.all()
        );
    });
}

#[test]
fn a_fatal_error_of_an_evaluator_or_a_prerequisite_stops_the_run_too() {
    let judged = numbers(3).evaluate(async |_, ()| Err(Error::fatal("no judge")));
    let hook = |_: &_, _: &_| Err(Error::fatal("no sandbox"));
    let boxed =
        numbers(3).scope(Logged { hook, prerequisite: true, ..Logged::to(&Log::default()) });
    for (experiment, cause) in
        [(judged, "no judge"), (boxed, "scope \"logged\" failed to enter: no sandbox")]
    {
        let error = Sim::new(0).run(experiment.task(async |_| Ok(())), options(1)).unwrap_err();
        assert_eq!(error.to_string(), format!("the run was stopped: {cause}"));
    }
}

#[test]
fn evaluation_holds_no_attempt_slot() {
    both_ways_on_time(|way| {
        let experiment =
            numbers(40).task(Gauge::default().task(millis(20))).evaluate(async |trial, _| {
                trial.sleep(millis(20)).await;
                Ok(Vec::new())
            });
        way.run(experiment, options(4)).unwrap();
        assert_eq!(way.now(), millis(220));
    });
}

#[test]
fn slow_evaluation_has_its_own_bound_and_pauses_admission() {
    both_ways_on_time(|way| {
        let judging = Gauge::default();
        let judge = judging.task(seconds(1));
        let experiment =
            numbers(8).task(Gauge::default().task(millis(1))).evaluate(move |trial, _| {
                let judged = judge(trial);
                async { judged.await.map(|_| Vec::new()) }
            });
        let outcome = way.run(experiment, options(1).evaluation_concurrency(2)).unwrap();
        assert_eq!(judging.peak(), 2);
        // Two are being evaluated and two wait, so the fifth starts when an evaluation ends.
        assert_eq!([3, 4].map(|n| starts(&outcome, n)[0]), [3, 1001]);
    });
}

#[test]
fn checks_and_evaluators_add_up_to_one_evaluation() {
    let experiment = numbers(1)
        .task(async |_| Ok(4))
        .score("half", |_, output| f64::from(*output) / 2.0)
        .check("even", |_, output| output % 2 == 0)
        .evaluate(async |_, output: u32| Ok(vec![Metric::new("text", output.to_string())]));
    let outcome = Sim::new(0).run(experiment, options(1)).unwrap();
    let expected = [Metric::new("even", true), Metric::new("half", 2.0), Metric::new("text", "4")];
    assert_eq!(outcome.items()[0].metrics(), expected);
}

#[test]
fn usage_is_kept_from_failed_attempts_and_evaluations_and_stays_with_its_item() {
    both_ways(|way| {
        let task = async |trial: Trial<u32>| {
            if *trial.case() == 0 {
                trial.report(Usage::tokens(10, 1).cost(0.5));
            }
            first_flakes(trial).await
        };
        let experiment = numbers(2).task(task).evaluate(async |trial, ()| {
            trial.report(Usage::tokens(100, 0));
            Err("the judge is down".into())
        });
        let outcome = way.run(experiment, options(1).retry(Retry::attempts(2))).unwrap();
        assert_eq!(statuses(&outcome), [ItemStatus::EvaluationFailed; 2]);
        let spent: Vec<_> = outcome.items().iter().map(|item| item.usage()).collect();
        assert_eq!(spent, [Usage::tokens(120, 2).cost(1.0), Usage::tokens(100, 0)]);
    });
}

#[test]
fn seeds_differ_between_trials_and_runs_and_not_between_attempts_or_plans() {
    let seeds = |cases, options: trialrun::Options| {
        let seen = Mutex::new(Vec::new());
        let experiment = numbers::<()>(cases).trials(2).task(|trial| {
            seen.lock().push((trial.sequence(), trial.seed()));
            async { Err("again".into()) }
        });
        Sim::new(0).run(experiment, options.retry(Retry::attempts(2))).unwrap();
        let mut seen = seen.into_inner();
        seen.sort_unstable();
        seen.dedup();
        seen.into_iter().map(|(_, seed)| seed).collect::<Vec<_>>()
    };
    let of_two = seeds(2, options(1));
    assert_eq!(of_two.iter().collect::<std::collections::HashSet<_>>().len(), of_two.len());
    assert_eq!((of_two.len(), &seeds(3, options(4))[..4]), (4, &*of_two));
    assert_ne!(seeds(2, trialrun::Options::new("another", 1)), of_two);
    assert_eq!(
        seeds(2, trialrun::Options::new("another", 1).seed(7)),
        seeds(2, options(1).seed(7))
    );
}

#[test]
fn an_observer_sees_each_event_with_the_progress_so_far() {
    both_ways(|way| {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let experiment = numbers(2).task(first_flakes).observe(move |event, progress| {
            let event = match event {
                Event::Started => format!("started {}", progress.planned),
                Event::AttemptStarted(item) => format!("try {}", item.sequence()),
                Event::Parked(item, delay) => format!("park {} {delay:?}", item.sequence()),
                Event::Finished(item) => format!("finish {}", item.sequence()),
                _ => return,
            };
            log.lock().push(format!(
                "{event} ({} {} {})",
                progress.running, progress.parked, progress.finished
            ));
        });
        way.run(experiment, options(1).retry(Retry::attempts(2).after(seconds(1)))).unwrap();
        assert_eq!(
            seen.lock().join(", "),
            "started 2 (0 0 0), try 0 (1 0 0), park 0 1s (0 1 0), try 1 (1 1 0), finish 1 (0 1 1), \
             try 0 (1 0 1), finish 0 (0 0 2)"
        );
    });
}
