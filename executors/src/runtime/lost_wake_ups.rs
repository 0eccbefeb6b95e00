//! Keeps a run from hanging on an executor that cannot be woken from another thread.
//!
//! smol's timers fire on a thread of their own, which Rust's `Waker` allows. monoio, without its
//! `sync` feature, does not: the waker of its `block_on` sets a flag of whichever thread calls it,
//! and the waker of a spawned task panics.

use std::{
    future::poll_fn,
    io::{self, Write},
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    process,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
};

use crate::{Invalid, RunError};

const ADVICE: &str = "this executor cannot be woken from another thread, as smol's timers need: \
                      pass its own timer to `Experiment::run_with_timer`, or call `run_blocking`";

/// Awaits `run`, whose timers fire on another thread.
pub(crate) async fn fail_on_lost_wake_ups<T>(
    mut run: impl Future<Output = Result<T, RunError>> + Unpin,
) -> Result<T, RunError> {
    let (mut checked, mut was_polled) = (None::<Arc<AbortOnPanic>>, false);
    poll_fn(|cx| {
        // A waker with no data cannot say which thread to wake. It gets one poll, so that a caller
        // can still start a run by hand, with a waker that does nothing.
        if cx.waker().data().is_null() {
            if mem::replace(&mut was_polled, true) {
                return Poll::Ready(Err(Invalid::Conflict(ADVICE).into()));
            }
            cx.waker().wake_by_ref();
        }
        checked.take_if(|it| !it.0.will_wake(cx.waker()));
        let checked = checked.get_or_insert_with(|| Arc::new(AbortOnPanic(cx.waker().clone())));
        Pin::new(&mut run).poll(&mut Context::from_waker(&checked.clone().into()))
    })
    .await
}

/// If waking the run panics, nothing will poll it again, so it cannot return an error. The panic
/// would also end the thread that serves every smol timer of the process.
struct AbortOnPanic(Waker);

impl Wake for AbortOnPanic {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if catch_unwind(AssertUnwindSafe(|| self.0.wake_by_ref())).is_err() {
            // A test harness would capture `eprintln!`, and then lose it.
            let _ = writeln!(io::stderr(), "trialrun: {ADVICE}");
            process::abort();
        }
    }
}
