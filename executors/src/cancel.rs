//! The cancellation signal.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use event_listener::Event;

/// A signal that stops a run. Clones are the same signal, and it fires once.
///
/// Give one to [`Options::cancel_on`](crate::Options::cancel_on). Unlike dropping the run's future,
/// firing it lets tasks wind down and scopes abort and dispose.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<CancelState>);

#[derive(Debug, Default)]
struct CancelState {
    fired: AtomicBool,
    waiters: Event,
}

impl Cancel {
    /// A signal that has not fired.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fires the signal, from any thread.
    pub fn cancel(&self) {
        if !self.0.fired.swap(true, Ordering::AcqRel) {
            self.0.waiters.notify(usize::MAX);
        }
    }

    /// Whether the signal has fired.
    #[inline]
    pub fn is_canceled(&self) -> bool {
        self.0.fired.load(Ordering::Acquire)
    }

    /// Waits for the signal.
    pub async fn canceled(&self) {
        while !self.is_canceled() {
            let woken = self.0.waiters.listen();
            if !self.is_canceled() {
                woken.await;
            }
        }
    }
}
