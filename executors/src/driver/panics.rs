//! Calling user code so that a panic becomes an error.

use std::{
    any::Any,
    future::pending,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    time::Duration,
};

use futures::{
    FutureExt,
    future::{Either, select},
};

use super::simulation::{self, InjectedPanic};
use crate::{Error, ErrorKind, RunContext, RunError};

/// Unwinding is safe because no state of the driver is borrowed while a callback runs.
#[inline(always)]
pub(super) fn catch<T>(callback: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(callback)).unwrap_or_else(|payload| Err(panicked(payload)))
}

/// Calls `drop`, which drops something of the user's, whose destructor may panic.
#[inline(always)]
pub(super) fn drop_with(drop: impl FnOnce()) -> Result<(), Error> {
    catch(|| {
        drop();
        Ok(())
    })
}

#[cold]
fn panicked(payload: Box<dyn Any + Send>) -> Error {
    if payload.is::<InjectedPanic>() {
        return Error::named(ErrorKind::Ordinary, "panic", "panicked: injected by the simulator");
    }
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let message = match text.or_else(|| payload.downcast_ref::<&str>().copied()) {
        Some(text) => format!("panicked: {text}"),
        None => "panicked".into(),
    };
    if let Some(simulation) = simulation::current() {
        simulation.note_panic(&message);
    }
    // tokio panics with these words when its runtime, or a driver of it, is missing. Every trial
    // would do the same, which says nothing about the system under test.
    if message.contains("Tokio 1.x") {
        let advice = "this code needs tokio: turn on the `tokio` feature of trialrun, and call \
                      `run_blocking` or run inside a tokio runtime with `enable_all`";
        return Error::named(ErrorKind::Fatal, "panic", format!("{advice} (it {message})"));
    }
    Error::named(ErrorKind::Ordinary, "panic", message)
}

/// Runs a callback of the whole run. Cancellation keeps it from starting, gives it `grace` to end,
/// and replaces whatever it returns.
pub(super) async fn unless_canceled<T, F: Future<Output = Result<T, Error>>>(
    run: &RunContext,
    grace: Option<Duration>,
    start: impl FnOnce() -> F,
) -> Result<Result<T, Error>, RunError> {
    let canceled = || RunError::Canceled { cleanup: Vec::new() };
    if run.is_canceled() {
        return Err(canceled());
    }
    let callback = pin!(AssertUnwindSafe(async { start().await }).catch_unwind());
    let grace_is_over = pin!(async {
        run.canceled().await;
        match grace {
            Some(grace) => run.sleep(grace).await,
            None => pending().await,
        }
    });
    match select(callback, grace_is_over).await {
        Either::Left((answer, _)) if !run.is_canceled() => {
            Ok(answer.unwrap_or_else(|payload| Err(panicked(payload))))
        }
        _ => Err(canceled()),
    }
}
