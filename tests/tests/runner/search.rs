//! The orders that a sweep finds, and what holding back must leave alone.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    future::pending,
    sync::Arc,
    time::Duration,
};

use futures::lock::Mutex;
use trialrun::{
    ItemStatus::{Succeeded, TimedOut},
    Options, Runtime, millis, minutes, seconds,
    sim::{self, Fault, Sim},
};

use crate::support::{HOSTS, SetUp, Way, numbers, options, statuses};

/// Each trial sleeps this many times for this many milliseconds, where zero only yields.
type Tasks = &'static [(usize, u64)];

/// The trials in the order of their wake-ups, as in `aabba`.
fn wake_ups(sim: &Sim, tasks: Tasks) -> String {
    let log = RefCell::new(String::new());
    let experiment = numbers(tasks.len() as u32).task(async |trial| {
        let (count, length) = tasks[*trial.case() as usize];
        for _ in 0..count {
            trial.sleep(millis(length)).await;
            log.borrow_mut().push(char::from(b'a' + *trial.case() as u8));
        }
        Ok(())
    });
    sim.run(experiment, options(tasks.len() as u32)).unwrap();
    log.into_inner()
}

#[test]
fn any_order_with_two_preemptions_is_found_whatever_the_lengths() {
    let table: [(Tasks, &str); 6] = [
        (&[(10, 1), (10, 1)], "bbbbbbbbbbaaaaaaaaaa"),
        (&[(10, 1), (10, 1)], "aaabbbbbbaaaaaaabbbb"),
        (&[(10, 0), (10, 0)], "bbbbbbbaabbbaaaaaaaa"),
        (&[(3, 60_000), (14, 1)], "abbbbbaabbbbbbbbb"),
        (&[(4, 0), (3, 7)], "abbaaab"),
        (&[(2, 900), (2, 30), (2, 1)], "abccab"),
    ];
    for find in HOSTS {
        for (tasks, bug) in table {
            let failure = find(1000, &mut |sim| assert_ne!(wake_ups(sim, tasks), bug));
            let failure = failure.unwrap_or_else(|| panic!("{bug} was not found"));
            assert!((1..=5).contains(&failure.trace.len()), "{failure}");
        }
    }
}

#[test]
fn a_seed_finds_the_same_orders_alone_as_after_other_seeds() {
    let orders_of_seed_7 = |seeds| {
        let mut orders = BTreeSet::new();
        sim::find_failure(seeds, |sim| {
            let order =
                wake_ups(sim, if sim.seed() == 7 { &[(5, 1), (5, 2)] } else { &[(30, 9); 3] });
            orders.extend((sim.seed() == 7).then_some(order));
        });
        orders
    };
    assert!(orders_of_seed_7(7..8).len() > 2);
    assert_eq!(orders_of_seed_7(7..8), orders_of_seed_7(0..20));
}

#[test]
fn trials_start_in_every_order_in_local_and_parallel_runs() {
    for (find, parallel) in HOSTS.into_iter().flat_map(|find| [(find, false), (find, true)]) {
        let mut orders = BTreeSet::new();
        let failure = find(20, &mut |sim| {
            let started = Arc::new(parking_lot::Mutex::new(Vec::new()));
            let log = started.clone();
            let experiment = numbers(3).task(move |trial| {
                log.lock().push(*trial.case());
                async { Ok(()) }
            });
            Way { sim, parallel }.run(experiment, options(3)).unwrap();
            orders.insert(started.lock().clone());
        });
        assert_eq!((failure, orders.len()), (None, 6));
    }
}

#[test]
fn holding_back_times_nobody_out_and_saves_nobody() {
    // Trials take a lock in turn, poll for another's flag, are slightly too slow, or hang.
    for (find, parallel) in HOSTS.into_iter().flat_map(|find| [(find, false), (find, true)]) {
        let failure = find(60, &mut |sim| {
            let shared = Arc::new((Mutex::new(()), parking_lot::Mutex::new(false)));
            let experiment = numbers(6).task(move |trial| {
                let shared = shared.clone();
                async move {
                    let (lock, flag) = &*shared;
                    match trial.case() {
                        0..=2 => {
                            let _turn = lock.lock().await;
                            for _ in 0..3 {
                                trial.sleep(millis(10)).await;
                            }
                            *flag.lock() = true;
                        }
                        3 => {
                            while !*flag.lock() {
                                trial.sleep(millis(5)).await;
                            }
                        }
                        4 => trial.sleep(millis(101)).await,
                        _ => pending().await,
                    }
                    assert_eq!(trial.is_canceled(), *trial.case() == 4);
                    Ok(())
                }
            });
            let outcome = Way { sim, parallel }.run(experiment, options(6).timeout(millis(100)));
            let expected = [Succeeded, Succeeded, Succeeded, Succeeded, TimedOut, TimedOut];
            assert_eq!(statuses(&outcome.unwrap()), expected);
        });
        assert_eq!(failure, None);
    }
}

#[test]
fn holding_back_changes_no_timeout_of_the_run_context() {
    for find in HOSTS {
        let failure = find(60, &mut |sim| {
            let experiment = numbers(4).task(async |trial| {
                let work = async {
                    trial.sleep(millis(10)).await;
                    trial.sleep(millis([10, 39, 41, 900][*trial.case() as usize])).await;
                };
                Ok(trial.run().timeout(millis(50), work).await.is_some())
            });
            let outcome = sim.run(experiment, options(4)).unwrap();
            let in_time = outcome.items().iter().map(|item| *item.output().unwrap());
            assert_eq!(Vec::from_iter(in_time), [true, true, false, false]);
        });
        assert_eq!(failure, None);
    }
}

#[test]
fn a_trial_that_yields_until_another_is_done_is_no_deadlock() {
    for find in HOSTS {
        let failure = find(20, &mut |sim| {
            let done = Cell::new(0);
            let experiment = numbers(3).task(async |trial| {
                while done.get() < *trial.case() {
                    trial.sleep(Duration::ZERO).await;
                }
                done.set(done.get() + 1);
                Ok(())
            });
            sim.run(experiment, options(3)).unwrap();
        });
        assert_eq!(failure, None);
    }
}

#[test]
fn a_test_with_a_timeout_of_its_own_can_bound_the_search_or_turn_it_off() {
    let table: [(SetUp, bool); 4] = [
        (|_| {}, true),
        (|sim| sim.hold_back_at_most(millis(300)), false),
        (|sim| sim.hold_back_at_most(Duration::ZERO), false),
        (Sim::turn_off_search, false),
    ];
    for find in HOSTS {
        for (set_up, is_late) in table {
            let failure = find(30, &mut |sim| {
                set_up(sim);
                let experiment = numbers(2).task(async |trial| {
                    trial.sleep(seconds(1)).await;
                    assert!(sim.now() <= millis(1600));
                    Ok(())
                });
                sim.run(experiment, options(2)).unwrap();
            });
            assert_eq!(failure.is_some(), is_late, "{failure:?}");
        }
    }
}

#[test]
fn trial_seeds_vary_unless_they_are_fixed_or_results_are_compared() {
    let trial_seed = |sim: &Sim, options| {
        let outcome = sim.run(numbers(1).task(async |trial| Ok(trial.seed())), options).unwrap();
        *outcome.items()[0].output().unwrap()
    };
    let count = |options: Options| {
        BTreeSet::from_iter((0..10).map(|seed| trial_seed(&Sim::new(seed), options.clone()))).len()
    };
    assert_eq!((count(Options::new("run", 1)), count(Options::new("run", 1).seed(5))), (10, 1));
    let usual = sim::same_for_all(1..10, |sim| trial_seed(sim, Options::new("run", 1)));
    assert_eq!(usual, trial_seed(&Sim::new(3), options(1)));
}

#[test]
fn unchanged_tokio_code_runs_in_virtual_time_with_faults() {
    let answers = sim::tokio::same_for_all(0..10, |sim| {
        sim.inject(|point| (point.case_id == "2").then_some(Fault::Panic));
        let (requests, mut inbox) =
            tokio::sync::mpsc::channel::<(u32, tokio::sync::oneshot::Sender<u32>)>(1);
        tokio::spawn(async move {
            while let Some((number, reply)) = inbox.recv().await {
                tokio::time::sleep(minutes(60)).await;
                reply.send(number * 2).unwrap();
            }
        });
        let experiment = numbers(3).task(async |trial| {
            let (reply, answer) = tokio::sync::oneshot::channel();
            requests.send((*trial.case(), reply)).await?;
            Ok(answer.await?)
        });
        let outcome = sim.run(experiment, options(3).timeout(minutes(121))).unwrap();
        assert!(sim.now() >= minutes(120));
        Vec::from_iter(outcome.items().iter().map(|item| item.output().copied()))
    });
    assert_eq!(answers, [Some(0), None, Some(4)]);
}
