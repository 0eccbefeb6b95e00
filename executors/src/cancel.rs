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
pub struct Cancel(Arc<Signal>);

impl Cancel {
    /// A signal that has not fired.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fires the signal, from any thread.
    pub fn cancel(&self) {
        self.0.fire();
    }

    /// Whether the signal has fired.
    #[inline]
    pub fn is_canceled(&self) -> bool {
        self.0.has_fired()
    }

    /// Waits for the signal.
    pub async fn canceled(&self) {
        self.0.fired().await;
    }
}

#[derive(Debug, Default)]
pub(crate) struct Signal {
    fired: AtomicBool,
    waiters: Event,
}

impl Signal {
    pub(crate) fn fire(&self) {
        if !self.fired.swap(true, Ordering::AcqRel) {
            self.waiters.notify(usize::MAX);
        }
    }

    #[inline]
    pub(crate) fn has_fired(&self) -> bool {
        self.fired.load(Ordering::Acquire)
    }

    pub(crate) async fn fired(&self) {
        while !self.has_fired() {
            let woken = self.waiters.listen();
            if !self.has_fired() {
                woken.await;
            }
        }
    }
}
