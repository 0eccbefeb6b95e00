//! The simulator's own executor or tokio's, behind one set of methods.

use std::{sync::Arc, time::Duration};

use futures::future::LocalBoxFuture;

use super::executor::{Chooser, Executor, Spins};
use crate::runtime::BoxFuture;

pub(super) enum AnyExecutor {
    Own(Arc<Executor>),
    #[cfg(feature = "tokio")]
    Tokio(super::tokio_executor::TokioExecutor),
}

/// Evaluates `$call` with whichever executor `$any` holds.
macro_rules! with_either {
    ($any:ident, $executor:ident => $call:expr) => {
        match $any {
            Self::Own($executor) => $call,
            #[cfg(feature = "tokio")]
            Self::Tokio($executor) => $call,
        }
    };
}

impl AnyExecutor {
    pub(super) fn now(&self) -> Duration {
        with_either!(self, executor => executor.now())
    }

    pub(super) fn spins(&self) -> &Spins {
        with_either!(self, executor => &executor.spins)
    }

    pub(super) fn spawn(&self, future: BoxFuture<'static, ()>) {
        with_either!(self, executor => executor.spawn(future));
    }

    pub(super) fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        with_either!(self, executor => executor.sleep_until(deadline))
    }

    pub(super) fn advance_by(&self, duration: Duration) {
        with_either!(self, executor => executor.advance_by(duration));
    }

    /// The value of `future`, or the time at which it got stuck.
    pub(super) fn block_on<T>(
        &self,
        future: LocalBoxFuture<'_, T>,
        chooser: &Arc<impl Chooser + Send + Sync + 'static>,
    ) -> Result<T, Duration> {
        match self {
            Self::Own(own) => own.block_on(future, &**chooser).ok_or_else(|| own.now()),
            #[cfg(feature = "tokio")]
            Self::Tokio(tokio) => tokio.block_on(future, chooser.clone()),
        }
    }

    /// Whether a local run may poll another worker before it gives the thread back.
    pub(super) fn may_go_on(&self) -> bool {
        match self {
            Self::Own(_) => true,
            #[cfg(feature = "tokio")]
            Self::Tokio(_) => tokio::task::coop::has_budget_remaining(),
        }
    }

    pub(super) fn has_skipped_a_spin(&self) -> bool {
        match self {
            Self::Own(own) => own.has_skipped_a_spin(),
            #[cfg(feature = "tokio")]
            Self::Tokio(_) => false,
        }
    }
}
