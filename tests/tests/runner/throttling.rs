//! Rate limits that a task or an evaluator reports.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use trialrun::{
    Error, FairLimiter, ItemStatus, Metric, Retry, SuccessRate, Trial, millis, minutes, seconds,
    sim::Sim,
};

use crate::support::{both_ways, both_ways_on_time, numbers, options, starts, statuses};

/// Takes 10 ms. The first attempt of case 0 is told to wait two seconds.
async fn first_is_throttled(trial: Trial<u32>) -> Result<(), Error> {
    trial.sleep(millis(10)).await;
    match (trial.case(), trial.attempt()) {
        (0, 1) => Err(Error::throttled(seconds(2), "429")),
        _ => Ok(()),
    }
}

#[test]
fn the_whole_run_pauses_and_the_attempt_is_no_failed_sample() {
    both_ways_on_time(|way| {
        let experiment = numbers(3).task(first_is_throttled).check("ok", |_, ()| true);
        let experiment = experiment.policy(SuccessRate::of("ok").at_least(0.35));
        let outcome = way.run(experiment, options(1)).unwrap();
        outcome.assert_passed();
        assert_eq!([0, 1, 2].map(|n| starts(&outcome, n)), [vec![0, 2030], vec![2010], vec![2020]]);
        let first = outcome.items()[0].attempts().next().unwrap();
        assert_eq!((first.is_throttled(), first.retry_after), (true, Some(seconds(2))));
    });
}

#[test]
fn an_item_that_gets_its_lease_during_the_pause_waits_too() {
    let limiter = FairLimiter::new(1).unwrap();
    let options = options(2).limiter(limiter.clone());
    let outcome = Sim::new(0).run(numbers(2).task(first_is_throttled), options).unwrap();
    assert!(starts(&outcome, 1)[0] >= 2010);
    assert_eq!(limiter.available(), 1);
}

#[test]
fn a_throttled_attempt_uses_no_retry() {
    let experiment = numbers::<()>(1).task(async |trial| match trial.attempt() {
        1 | 3 => Err(Error::throttled(seconds(1), "429")),
        _ => Err("500".into()),
    });
    let outcome = Sim::new(0).run(experiment, options(1).retry(Retry::attempts(2))).unwrap();
    assert_eq!(
        (statuses(&outcome), outcome.items()[0].attempt_count()),
        (vec![ItemStatus::ExecutionFailed], 4)
    );
}

#[test]
fn throttling_past_the_budget_is_fatal() {
    for (wait, stops_at) in [(minutes(4), minutes(8)), (seconds(86_400), seconds(0))] {
        both_ways_on_time(|way| {
            let experiment =
                numbers::<()>(5).task(move |_| async move { Err(Error::throttled(wait, "quota")) });
            let error = way.run(experiment, options(2)).unwrap_err().to_string();
            assert_eq!(
                error,
                "the run was stopped: throttling would last beyond its budget of 600s: quota"
            );
            assert_eq!(way.now(), stops_at);
        });
    }
}

#[test]
fn a_success_renews_the_budget() {
    let experiment = numbers(5).task(async |trial| match trial.attempt() {
        1 => Err(Error::throttled(minutes(9), "429")),
        _ => Ok(()),
    });
    let outcome = Sim::new(0).run(experiment, options(1).live_bound(1)).unwrap();
    assert_eq!(statuses(&outcome), [ItemStatus::Succeeded; 5]);
}

#[test]
fn concurrency_backs_off_and_recovers() {
    let outcome = Sim::new(0).run(numbers(200).task(first_is_throttled), options(8)).unwrap();
    let all: Vec<_> = (0..200).flat_map(|n| starts(&outcome, n)).collect();
    let started_at = |time| all.iter().filter(|&&start| start == time).count();
    assert!((4..=5).contains(&started_at(2010)), "{}", started_at(2010));
    assert_eq!(started_at(2110), 8);
}

#[test]
fn only_the_pauses_use_the_budget_and_brief_ones_cannot_go_on_forever() {
    let slow = numbers(2).task(async |trial| {
        trial.sleep(minutes(u64::from(*trial.case()) * 11)).await;
        if trial.attempt() == 1 {
            return Err(Error::throttled(seconds(1), "429"));
        }
        trial.sleep(minutes(15)).await;
        Ok(())
    });
    assert_eq!(statuses(&Sim::new(0).run(slow, options(2)).unwrap()), [ItemStatus::Succeeded; 2]);

    let sim = Sim::new(0);
    let refused = numbers::<()>(1).task(async |_| Err(Error::throttled(seconds(0), "429")));
    assert!(sim.run(refused, options(1)).is_err());
    assert_eq!(trialrun::Runtime::now(&sim), seconds(1));
}

#[test]
fn a_throttled_evaluator_is_asked_again_and_nothing_before_it_is_repeated() {
    let (checks, sim) = (AtomicU32::new(0), Sim::new(0));
    let experiment = numbers(3)
        .task(async |_| Ok(()))
        .check("first", |_, ()| checks.fetch_add(1, Relaxed) < 3)
        .evaluate(async |trial, ()| match trial.run().runtime().now() {
            now if now < seconds(4) => Err(Error::throttled(seconds(2), "429")),
            now => Ok(vec![Metric::new("judged at", now.as_secs_f64())]),
        });
    let outcome = sim.run(experiment, options(4)).unwrap();
    assert_eq!(checks.load(Relaxed), 3);
    for item in outcome.items() {
        assert_eq!((item.status(), item.attempt_count()), (ItemStatus::Succeeded, 1));
        assert_eq!(item.metrics(), [Metric::new("first", true), Metric::new("judged at", 4.0)]);
    }
}

#[test]
fn an_evaluator_throttled_past_the_budget_is_fatal_though_tasks_succeed() {
    both_ways(|way| {
        let experiment = numbers(1000)
            .task(async |_| Ok(()))
            .evaluate(async |_, ()| Err(Error::throttled(minutes(4), "quota")));
        let error = way.run(experiment, options(2)).unwrap_err().to_string();
        assert!(error.ends_with("beyond its budget of 600s: quota"), "{error}");
        assert_eq!(way.now(), minutes(8));
    });
}
