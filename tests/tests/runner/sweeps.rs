//! What a sweep says: of panics, of seeds that do not repeat, and of what a failure needs.

use std::{
    cell::Cell,
    env,
    future::pending,
    panic::{AssertUnwindSafe, catch_unwind},
    process::Command,
    thread,
    time::Duration,
};

use trialrun::{
    ItemStatus, Retry, Runtime, millis,
    runtime::BoxFuture,
    seconds,
    sim::{self, Fault, SEED_VARIABLE, Sim},
};
use trialrun_core::seed::derive;

use crate::support::{HOSTS, SetUp, numbers, options, statuses};

fn panic_of(call: impl FnOnce()) -> Option<String> {
    catch_unwind(AssertUnwindSafe(call)).err().map(|panic| *panic.downcast().unwrap())
}

#[test]
fn a_panic_fails_the_simulation_unless_it_was_injected_or_is_allowed() {
    let table: [(SetUp, bool); 3] = [
        (|_| {}, true),
        (Sim::allow_panics, false),
        (|sim| sim.inject(|_| Some(Fault::Panic)), false),
    ];
    for find in HOSTS {
        for (set_up, fails) in table {
            let failure = find(3, &mut |sim| {
                set_up(sim);
                sim.run(numbers::<()>(2).task(async |_| panic!("boom")), options(2)).unwrap();
            });
            assert_eq!(
                failure.map(|it| it.message.contains("panicked: boom")),
                fails.then_some(true)
            );
        }
    }
}

#[test]
fn a_panic_that_a_task_catches_itself_fails_a_sweep() {
    let failure = sim::find_failure(0..1, |sim| {
        let experiment = numbers(1).task(async |_| Ok(catch_unwind(|| panic!("boom")).is_ok()));
        sim.run(experiment, options(1)).unwrap();
    });
    assert!(failure.unwrap().message.contains("panicked: boom"));
}

#[test]
fn a_panic_in_a_task_that_was_spawned_on_tokio_fails_it_too() {
    let failure = sim::tokio::find_failure(0..1, |sim| {
        let experiment =
            numbers(1).task(async |_| Ok(tokio::spawn(async { panic!("boom") }).await.is_ok()));
        sim.run(experiment, options(1)).unwrap();
    });
    assert!(failure.unwrap().message.contains("panicked: boom"));
}

#[test]
fn a_seed_that_does_not_repeat_is_reported_whether_it_passes_or_fails() {
    for find in HOSTS {
        for fails_at in [0, 1] {
            let mut calls = 0;
            let failure = find(1, &mut |sim| {
                calls += 1;
                let experiment = numbers(1).task(async |trial| {
                    trial.sleep(millis(calls)).await;
                    Ok(())
                });
                sim.run(experiment, options(1)).unwrap();
                assert_ne!(calls, fails_at);
            });
            let failure = failure.unwrap();
            assert!(failure.message.contains("does not give the same run twice"), "{failure}");
            assert_eq!(
                (failure.message.contains("assertion"), failure.token),
                (fails_at > 0, None)
            );
        }
    }
}

#[test]
fn a_runtime_that_wraps_the_simulation_keeps_its_faults() {
    struct Wrapper(Sim);

    impl Runtime for Wrapper {
        fn now(&self) -> Duration {
            self.0.now()
        }

        fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
            self.0.sleep_until(deadline)
        }

        fn spawn(&self, future: BoxFuture<'static, ()>) {
            self.0.spawn(future);
        }
    }

    let sim = Sim::new(0);
    sim.inject(|_| Some(Fault::Error("injected".into())));
    let run = numbers(1).task(async |_| Ok(())).run(options(1).runtime(Wrapper(sim.clone())));
    assert_eq!(statuses(&sim.block_on(run).unwrap().unwrap()), [ItemStatus::ExecutionFailed]);
}

#[test]
fn a_run_on_real_time_inside_a_task_is_not_simulated() {
    sim::sweep(0..2, |sim| {
        let experiment = numbers(2).task(async |_| {
            let inner = numbers(2).task(async |_| Ok(())).run(options(2));
            Ok(trialrun::runtime::block_on(inner)?.items().len())
        });
        assert_eq!(sim.run(experiment, options(2)).unwrap().items()[1].output(), Some(&2));
    });
}

#[test]
fn a_deadlock_is_reported_on_either_executor() {
    for find in HOSTS {
        let failure = find(1, &mut |sim| {
            let experiment = numbers::<()>(1).task(async |trial| {
                trial.sleep(seconds(4)).await;
                pending().await
            });
            sim.run(experiment, options(1)).unwrap();
        });
        let start = "deadlock at 4s with seed 0; waiting:\n  case \"1\" trial 1: attempt 1";
        assert!(failure.as_ref().unwrap().message.starts_with(start), "{failure:?}");
    }
}

/// A retry adds to a count without a lock. That loses an update only if another trial adds during
/// its sleep, which their times keep apart.
fn count_with_retries(sim: &Sim) {
    sim.inject(|point| match point.attempt == 1 && point.chance(0.3) {
        true => Some(Fault::Error("reset".into())),
        false => Some(Fault::Delay(point.duration_below(millis(3)))),
    });
    let count = Cell::new(0);
    let experiment = numbers(6).task(async |trial| {
        trial.sleep(millis(100) * *trial.case()).await;
        let before = count.get();
        if trial.attempt() > 1 {
            trial.sleep(millis(1)).await;
        }
        count.set(before + 1);
        Ok(())
    });
    sim.run(experiment, options(6).retry(Retry::attempts(2))).unwrap();
    assert_eq!(count.get(), 6, "an update was lost");
}

#[test]
fn a_failure_shrinks_to_its_fault_and_its_order_and_replays_from_its_token() {
    for find in HOSTS {
        let failure = find(100, &mut count_with_retries).unwrap();
        let lines_with = |text| failure.trace.iter().filter(|line| line.contains(text)).count();
        assert_eq!(lines_with("injected"), 1, "{failure}");
        assert!((1..=2).contains(&lines_with("held back")), "{failure}");

        let token = failure.token.as_deref().unwrap();
        assert_eq!(panic_of(|| sim::replay(token, count_with_retries)), Some(failure.to_string()));
        for (end, _) in token.match_indices('.') {
            let refusal = panic_of(|| sim::replay(&token[..end], |_| {}));
            assert!(refusal.unwrap().ends_with("is not a token"));
        }
    }
}

#[test]
fn another_process_repeats_a_failure_from_its_seed_or_its_token() {
    if env::var_os(SEED_VARIABLE).is_some() {
        return sim::sweep(0..0, count_with_retries);
    }
    let failure = sim::find_failure(5..100, count_with_retries).unwrap();
    for chosen in [failure.seed.to_string(), failure.token.clone().unwrap()] {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args([thread::current().name().unwrap(), "--nocapture"]).env(SEED_VARIABLE, chosen);
        let output = again.output().unwrap();
        let printed = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && printed.contains(&failure.to_string()), "{printed}");
        assert_eq!(printed.matches("panicked at").count(), 1, "shrinking is quiet: {printed}");
    }
}

#[test]
fn bytes_choose_the_faults_and_the_orders_whatever_the_seed() {
    for fuzz in [sim::fuzz as fn(&[u8], fn(&Sim)), sim::tokio::fuzz] {
        assert_eq!(panic_of(|| fuzz(&[0; 500], count_with_retries)), None);
        // The first four bytes are the seed.
        let input =
            |n| Vec::from_iter((0..500).map(|at| if at < 4 { 0 } else { derive(n, at) as u8 }));
        let report =
            (0..100).find_map(|n| panic_of(|| fuzz(&input(n), count_with_retries))).unwrap();
        assert!(report.contains("injected") && report.contains("held back"), "{report}");
        let token = report.rsplit(' ').next().unwrap();
        assert_eq!(panic_of(|| sim::replay(token, count_with_retries)).as_ref(), Some(&report));
    }
}

#[test]
fn a_token_for_steps_that_a_test_does_not_have_is_refused() {
    let token = sim::find_failure(0..200, count_with_retries).unwrap().token.unwrap();
    let other_test = |sim: &Sim| drop(sim.run(numbers(0).task(async |_| Ok(())), options(1)));
    let refusal = panic_of(|| sim::replay(&token, other_test)).unwrap();
    assert!(refusal.contains("so it tests nothing"), "{refusal}");
}

#[test]
fn a_timer_that_repeats_hides_no_deadlock() {
    for find in HOSTS {
        let mut stuck_at = None;
        find(1, &mut |sim| {
            let heartbeat = async {
                loop {
                    sim.sleep_until(sim.now() + seconds(1)).await;
                }
            };
            // It takes a while, so it is left out when the seed is repeated.
            stuck_at.get_or_insert_with(|| sim.block_on::<()>(heartbeat).unwrap_err().at);
        });
        // tokio moves its clock in several steps to one timer.
        assert!((seconds(100_000)..=seconds(1_000_000)).contains(&stuck_at.unwrap()));
    }
}
