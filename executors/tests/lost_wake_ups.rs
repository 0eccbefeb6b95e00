//! A run on smol's timers, under an executor that cannot be woken from another thread.
//! `scripts/runtimes` does the same under monoio itself.
#![cfg(feature = "smol")]

use std::{
    env,
    pin::pin,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
    thread::{self, ThreadId},
    time::Duration,
};

use futures::FutureExt;
use trialrun::{Cases, Experiment, Options, Outcome, RunError, millis, minutes};

async fn run(wait: Duration) -> Result<Outcome<(), ()>, RunError> {
    let experiment = Experiment::new("waiting", Cases::numbered("one", [()])).trials(1000);
    experiment.task(|trial| trial.sleep(wait).map(Ok)).run(Options::new("a", 1)).await
}

#[test]
fn a_waker_that_names_no_thread_ends_the_run_with_advice() {
    let (mut run, mut cx) = (pin!(run(minutes(60))), Context::from_waker(Waker::noop()));
    assert!(run.as_mut().poll(&mut cx).is_pending());
    let Poll::Ready(Err(error)) = run.poll(&mut cx) else { panic!("the run goes on") };
    assert!(error.to_string().contains("run_with_timer"), "{error}");
}

/// It may be woken only on the thread that made it.
struct OnlyOn {
    thread: ThreadId,
    is_woken: AtomicBool,
}

impl Wake for OnlyOn {
    fn wake(self: Arc<Self>) {
        assert_eq!(thread::current().id(), self.thread);
        self.is_woken.store(true, Relaxed);
    }
}

#[test]
fn a_waker_that_panics_ends_the_process_with_advice() {
    const NAME: &str = "a_waker_that_panics_ends_the_process_with_advice";
    if env::var_os(NAME).is_none() {
        let mut test = Command::new(env::current_exe().unwrap());
        let output = test.arg(NAME).env(NAME, "child").output().unwrap();
        let printed = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && printed.contains("run_with_timer"), "{printed}");
        return;
    }
    let executor = Arc::new(OnlyOn { thread: thread::current().id(), is_woken: true.into() });
    let (waker, mut run) = (Waker::from(executor.clone()), pin!(run(millis(5))));
    while executor.is_woken.swap(false, Relaxed) {
        assert!(run.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    }
    // The timer ends the process long before this is over.
    thread::sleep(minutes(1));
}
