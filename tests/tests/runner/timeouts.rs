//! Deadlines, the grace period, and neighbours that block.

use std::{future::pending, time::Duration};

use trialrun::{
    Error, FairLimiter,
    ItemStatus::{EvaluationFailed, Succeeded, TimedOut},
    Notice, Runtime, Trial, millis, minutes, seconds,
    sim::Sim,
};

use crate::support::{Way, both_ways, both_ways_on_time, numbers, options, starts, statuses};

/// Case 0 ignores its signal, and takes an hour. The others return at once.
async fn first_is_deaf(trial: Trial<u32>) -> Result<(), Error> {
    if *trial.case() == 0 {
        trial.sleep(minutes(60)).await;
    }
    Ok(())
}

#[test]
fn the_signal_fires_at_the_deadline() {
    both_ways_on_time(|way| {
        let experiment = numbers::<()>(1).task(async |trial| {
            assert!(!trial.is_canceled());
            trial.canceled().await;
            assert!(trial.is_canceled());
            Err(Error::canceled())
        });
        let outcome = way.run(experiment, options(1).timeout(seconds(5))).unwrap();
        assert_eq!((statuses(&outcome), way.now()), (vec![TimedOut], seconds(5)));
        assert_eq!(outcome.items()[0].failure().unwrap().message(), "timed out after 5s");
    });
}

#[test]
fn a_task_that_ignores_the_signal_keeps_its_slot_and_lease_for_the_grace_period() {
    let graces = [
        (options(1), 3000),
        (options(1).grace(Duration::ZERO), 1000),
        (options(1).grace(None), 3_600_000),
    ];
    let leased = || options(2).limiter(FairLimiter::new(1).unwrap());
    for (options, next_starts) in graces.into_iter().chain([(leased(), 3000)]) {
        let outcome =
            Sim::new(0).run(numbers(2).task(first_is_deaf), options.timeout(seconds(1))).unwrap();
        assert_eq!(statuses(&outcome), [TimedOut, Succeeded]);
        assert_eq!((outcome.items()[0].output(), starts(&outcome, 1)), (None, vec![next_starts]));
    }
}

#[test]
fn a_task_that_only_ever_yields_cannot_hang_the_run() {
    let experiment = numbers::<()>(1).task(async |trial| {
        loop {
            trial.sleep(Duration::ZERO).await;
        }
    });
    let outcome = Sim::new(0).run(experiment, options(1).timeout(seconds(1)).grace(Duration::ZERO));
    assert_eq!(statuses(&outcome.unwrap()), [TimedOut]);
}

#[test]
fn an_evaluation_that_times_out_keeps_the_output() {
    both_ways_on_time(|way| {
        let experiment = numbers(1).task(async |_| Ok(7)).evaluate(|_, _| pending());
        let outcome = way.run(experiment, options(1).evaluation_timeout(seconds(10))).unwrap();
        let item = &outcome.items()[0];
        assert_eq!(
            (item.status(), item.output(), way.now()),
            (EvaluationFailed, Some(&7), seconds(12))
        );
        assert_eq!(item.failure().unwrap().message(), "timed out after 10s");
    });
}

#[test]
fn a_blocking_neighbour_times_out_alone_and_is_named() {
    // It blocks before a wait, after one, or between two.
    for (before, after) in [(false, true), (true, false), (true, true)] {
        trialrun::sim::sweep(0..20, |sim| {
            // A stall is named only if other trials are under way.
            sim.turn_off_search();
            let experiment = numbers(4).task(async |trial| {
                let is_blocker = *trial.case() == 2;
                if before || !is_blocker {
                    trial.sleep(millis(if is_blocker { 5 } else { 10 })).await;
                }
                if is_blocker {
                    sim.block_for(seconds(3));
                }
                assert_eq!(trial.is_canceled(), is_blocker);
                if after {
                    trial.sleep(millis(10)).await;
                }
                Ok(())
            });
            let outcome = sim.run(experiment, options(4).timeout(millis(100))).unwrap();
            assert_eq!(statuses(&outcome), [Succeeded, Succeeded, TimedOut, Succeeded]);
            let stall = Notice::Stall {
                case_id: "3".into(),
                trial: 1,
                longest: seconds(3),
                total: seconds(3),
            };
            assert_eq!(outcome.result.notices, [stall]);
            assert!(outcome.to_string().contains("parallel run"), "{outcome}");
        });
    }
}

#[test]
fn a_slow_observer_times_nobody_out() {
    both_ways(|way| {
        let sim = way.sim.clone();
        let experiment = numbers(6)
            .task(async |trial| {
                trial.sleep(millis(u64::from(*trial.case()))).await;
                if trial.is_canceled() { Err(Error::canceled()) } else { Ok(()) }
            })
            .observe(move |_, _| sim.block_for(seconds(1)));
        let outcome = way.run(experiment, options(3).timeout(millis(100))).unwrap();
        assert_eq!(statuses(&outcome), [Succeeded; 6]);
    });
}

#[test]
fn a_loop_that_never_yields_still_sees_its_deadline() {
    let sim = Sim::new(0);
    let experiment = numbers(1).task(async |trial| {
        while !trial.is_canceled() {
            sim.block_for(millis(1));
        }
        Ok(())
    });
    let outcome = sim.run(experiment, options(1).timeout(millis(50))).unwrap();
    assert_eq!(statuses(&outcome), [TimedOut]);
    assert_eq!(outcome.items()[0].attempts().next().unwrap().duration, millis(50));
}

#[test]
fn an_untimed_wait_is_outside_the_timeout_and_the_recorded_duration() {
    both_ways_on_time(|way| {
        let experiment = numbers(2).task(async |trial| {
            trial.untimed(trial.sleep(minutes(1))).await;
            trial.sleep(millis(if *trial.case() == 0 { 900 } else { 1100 })).await;
            Ok(())
        });
        let outcome = way.run(experiment, options(2).timeout(seconds(1))).unwrap();
        assert_eq!(statuses(&outcome), [Succeeded, TimedOut]);
        let took = outcome.items()[0].attempts().next().unwrap().duration;
        assert_eq!((starts(&outcome, 0), took), (vec![60_000], millis(900)));
    });
}

#[test]
fn an_untimed_wait_moves_the_deadline_of_a_task_that_blocks() {
    let sim = Sim::new(0);
    let experiment = numbers(3).task(async |trial| {
        trial.untimed(async { sim.block_for(minutes(1)) }).await;
        let patience = [9, 11, 1000][*trial.case() as usize];
        for _ in (0..patience).take_while(|_| *trial.case() < 2 || !trial.is_canceled()) {
            sim.block_for(millis(100));
        }
        Ok(())
    });
    let outcome = sim.run(experiment, options(1).timeout(seconds(1))).unwrap();
    assert_eq!(statuses(&outcome), [Succeeded, TimedOut, TimedOut]);
    let took = outcome.items().iter().map(|item| item.attempts().next().unwrap().duration);
    assert_eq!(took.collect::<Vec<_>>(), [900, 1100, 1000].map(millis));
}

#[test]
fn a_trial_that_outlives_its_attempt_cannot_touch_the_next() {
    let kept = parking_lot::Mutex::new(None::<Trial<u32>>);
    let experiment = numbers(2).task(async |trial| {
        let earlier = kept.lock().replace(trial.clone());
        if let Some(earlier) = earlier {
            earlier.report(trialrun::Usage::tokens(1, 1));
        }
        Ok(())
    });
    assert!(Sim::new(0).run(experiment, options(1)).unwrap().result.usage().is_empty());
}

#[test]
fn a_suspension_of_the_process_times_nobody_out_but_a_hung_task_still_does() {
    let sim = Sim::new(0);
    let experiment = numbers(2).task(async |trial| {
        trial.sleep(if *trial.case() == 0 { seconds(1) } else { minutes(600) }).await;
        Ok(())
    });
    let run = experiment.run(options(2).timeout(seconds(2)).runtime(sim.clone()));
    let suspend = async {
        sim.sleep_until(millis(500)).await;
        sim.block_for(minutes(1));
    };
    let outcome = sim.block_on(futures::future::join(suspend, run)).unwrap().1.unwrap();
    assert_eq!(statuses(&outcome), [Succeeded, TimedOut]);
}

#[test]
fn moving_a_paused_clock_past_a_deadline_is_no_suspension() {
    let mut tokio = tokio::runtime::Builder::new_current_thread();
    let tokio = tokio.enable_time().start_paused(true).build().unwrap();
    let run = numbers(1).task(first_is_deaf).run(options(1).timeout(seconds(2)));
    let (outcome, ()) =
        tokio.block_on(futures::future::join(run, tokio::time::advance(minutes(90))));
    assert_eq!(statuses(&outcome.unwrap()), [TimedOut]);
}

#[test]
fn many_brief_stalls_time_nobody_out_but_a_slow_task_is_still_late() {
    trialrun::sim::sweep(0..3, |sim| {
        let experiment = numbers(600).task(async |trial| {
            trial.sleep(if *trial.case() == 0 { seconds(5) } else { millis(5) }).await;
            sim.block_for(Duration::from_micros(900));
            if trial.is_canceled() { Err(Error::canceled()) } else { Ok(()) }
        });
        let outcome = sim.run(experiment, options(300).timeout(millis(100))).unwrap();
        assert_eq!(statuses(&outcome), [&[TimedOut][..], &[Succeeded; 599]].concat());
    });
}

#[test]
fn waiting_for_a_thread_in_a_parallel_run_times_nobody_out() {
    trialrun::sim::sweep(0..20, |sim| {
        let thread = sim.clone();
        let experiment = numbers(16).task(move |trial| {
            let thread = thread.clone();
            async move {
                trial.sleep(millis(5)).await;
                thread.block_for(millis(if *trial.case() == 0 { 400 } else { 100 }));
                Ok(())
            }
        });
        let way = Way { sim, parallel: true };
        let outcome = way.run(experiment, options(16).timeout(millis(300))).unwrap();
        assert_eq!(statuses(&outcome), [&[TimedOut][..], &[Succeeded; 15]].concat());
    });
}
