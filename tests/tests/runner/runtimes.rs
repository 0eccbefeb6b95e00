//! Real runtimes, and one that has no adapter.

use std::{
    cell::Cell,
    future::pending,
    num::NonZero,
    rc::Rc,
    sync::{Arc, Barrier},
    thread,
    time::{Duration, Instant},
};

use futures::{FutureExt, channel::oneshot, executor::block_on};
use trialrun::{
    Error, ItemStatus, Retry, RunError, Runtime, Trial,
    journal::Journal,
    millis, minutes,
    runtime::{BoxFuture, Smol, Tokio},
};

use crate::support::{numbers, options, starts, statuses};

/// A thread for each timer and each task, under the `futures` crate's executor.
struct Threads(Instant);

impl Runtime for Threads {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        let (wait, (ring, rung)) = (deadline.saturating_sub(self.now()), oneshot::channel());
        thread::spawn(move || {
            thread::sleep(wait);
            ring.send(())
        });
        rung.map(drop).boxed()
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        thread::spawn(|| block_on(future));
    }
}

async fn flakes_once(trial: Trial<u32>) -> Result<u32, Error> {
    trial.sleep(millis(1)).await;
    if trial.attempt() == 1 { Err("flake".into()) } else { Ok(*trial.case()) }
}

#[test]
fn any_executor_serves_through_the_runtime_trait_alone() {
    let options = || options(3).runtime(Threads(Instant::now()));
    let retrying = || options().retry(Retry::attempts(2).after(millis(5)));
    let local = block_on(numbers(9).task(flakes_once).run(retrying()));
    let parallel = block_on(numbers(9).task(flakes_once).run_parallel(retrying()));
    for outcome in [local.unwrap(), parallel.unwrap()] {
        assert!(outcome.items().iter().map(|item| *item.output().unwrap()).eq(0..9));
        assert!((0..9).map(|n| starts(&outcome, n)).all(|starts| starts[1] >= starts[0] + 5));
    }
    let deaf =
        numbers::<()>(2).task(|_| pending()).run(options().timeout(millis(5)).grace(millis(5)));
    assert_eq!(statuses(&block_on(deaf).unwrap()), [ItemStatus::TimedOut; 2]);
}

#[test]
fn a_local_task_may_borrow_and_need_not_be_send() {
    let calls = Rc::new(Cell::new(0));
    let experiment = numbers(5).task(async |trial| {
        let calls = Rc::clone(&calls);
        trial.sleep(Duration::ZERO).await;
        Ok(calls.replace(calls.get() + 1))
    });
    experiment.run_blocking(options(2)).unwrap();
    assert_eq!(calls.get(), 5);
}

fn tokio(threads: usize) -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_time()
        .build()
        .unwrap()
}

#[test]
fn inside_tokio_a_run_can_be_spawned_and_follows_the_paused_clock() {
    let tokio = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let run = numbers(1000)
        .task(flakes_once)
        .run(options(500).retry(Retry::attempts(2).after(minutes(60))));
    let outcome = tokio.block_on(tokio.spawn(run)).unwrap().unwrap();
    assert_eq!(statuses(&outcome), [ItemStatus::Succeeded; 1000]);
    assert!(outcome.result.duration >= minutes(60));
}

#[test]
fn tasks_that_block_really_run_side_by_side_in_a_parallel_run() {
    // No attempt can end until four are under way on four threads.
    let experiment = || {
        let barrier = Arc::new(Barrier::new(4));
        numbers(40).task(move |_| {
            let barrier = barrier.clone();
            async move { Ok(barrier.wait().is_leader()) }
        })
    };
    let on_smol = block_on(
        experiment().run_parallel(options(4).runtime(Smol::with_threads(NonZero::new(4).unwrap()))),
    );
    let tokio = tokio(4);
    let on_tokio = tokio.block_on(experiment().run_parallel(options(4)));
    let in_tokio = tokio.block_on(tokio.spawn(experiment().run_parallel(options(4)))).unwrap();
    for outcome in [on_smol, on_tokio, in_tokio] {
        assert_eq!(
            outcome.unwrap().items().iter().filter(|it| it.output() == Some(&true)).count(),
            10
        );
    }
}

#[test]
fn tasks_that_are_always_ready_leave_room_for_the_host() {
    let (stop, ticks) = (trialrun::Cancel::new(), Cell::new(0));
    let run = numbers(1).trials(50_000_000).task(async |_| Ok(())).run(options(8).cancel_on(&stop));
    let neighbour = std::future::poll_fn(|_| {
        ticks.set(ticks.get() + 1);
        if ticks.get() < 3 {
            std::task::Poll::Pending
        } else {
            stop.cancel();
            std::task::Poll::Ready(())
        }
    });
    assert!(matches!(
        block_on(futures::future::join(run, neighbour)).0,
        Err(RunError::Canceled { .. })
    ));
}

#[test]
fn a_runtime_that_has_shut_down_ends_the_run_with_an_error() {
    let gone = Tokio::new(tokio(1).handle().clone());
    let error = block_on(numbers(1).task(async |_| Ok(())).run_parallel(options(1).runtime(gone)))
        .unwrap_err();
    assert_eq!(error.to_string(), "the run was stopped: the runtime dropped a worker");
}

#[test]
fn a_dropped_parallel_run_starts_nothing_more_and_frees_its_journal_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.jsonl");
    let (started, starts) = std::sync::mpsc::channel();
    let gate = Arc::new(Barrier::new(2));
    let held = gate.clone();
    let experiment = numbers(9).task(move |trial| {
        started.send(*trial.case()).unwrap();
        held.wait();
        async { Ok(()) }
    });
    let mut run = Box::pin(experiment.journal(Journal::create(&path)).run_parallel(options(1)));
    assert!((&mut run).now_or_never().is_none());
    assert_eq!(starts.recv(), Ok(0));
    drop(run);
    let resumed = numbers(9).task(async |_| Ok(())).journal(Journal::resume(&path));
    assert_eq!(resumed.run_blocking(options(1)).unwrap().items().len(), 9);
    gate.wait();
    assert!(starts.recv().is_err());
}
