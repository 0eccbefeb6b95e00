//! A bound on attempts that several runs can share.

use std::{collections::VecDeque, sync::Arc};

use futures::{FutureExt, channel::oneshot};
use parking_lot::Mutex;

use crate::{Error, Invalid, RunContext, runtime::BoxFuture};

/// A second bound on attempts, which runs can share: see [`Options::limiter`](crate::Options::limiter).
///
/// A lease covers one attempt, and for the first also the entry of its scopes. None is held during
/// a retry delay, an evaluation or a completion, and the wait for one is outside the timeout.
pub trait Limiter: Send + Sync + 'static {
    /// The right to make one attempt. Dropping it gives that back.
    type Lease: Send + 'static;

    /// Waits for a lease. The future is dropped if the run is stopped. An error stops the run.
    fn acquire(&self, run: &RunContext) -> impl Future<Output = Result<Self::Lease, Error>> + Send;
}

/// A fixed number of leases, handed out in the order asked for. Clones share them.
#[derive(Clone, Debug)]
pub struct FairLimiter(Arc<Mutex<LimiterState>>);

#[derive(Debug)]
struct LimiterState {
    free: u32,
    waiting: VecDeque<oneshot::Sender<Lease>>,
}

/// One of the leases of a [`FairLimiter`].
#[derive(Debug)]
pub struct Lease(Option<FairLimiter>);

impl FairLimiter {
    /// A limiter with `size` leases. Zero is refused.
    pub fn new(size: u32) -> Result<Self, Invalid> {
        Invalid::check_count("size of a limiter", size)?;
        Ok(Self(Arc::new(Mutex::new(LimiterState { free: size, waiting: VecDeque::new() }))))
    }

    /// How many leases nobody holds.
    pub fn available(&self) -> u32 {
        self.0.lock().free
    }

    /// Who has waited longest for a returned lease. With nobody waiting, the lease becomes free.
    fn next_waiter(&self) -> Option<oneshot::Sender<Lease>> {
        let mut leases = self.0.lock();
        let next = leases.waiting.pop_front();
        leases.free += u32::from(next.is_none());
        next
    }
}

impl Limiter for FairLimiter {
    type Lease = Lease;

    async fn acquire(&self, _: &RunContext) -> Result<Lease, Error> {
        let turn = {
            let mut leases = self.0.lock();
            if leases.free > 0 {
                leases.free -= 1;
                return Ok(Lease(Some(self.clone())));
            }
            let (sender, turn) = oneshot::channel();
            leases.waiting.push_back(sender);
            turn
        };
        Ok(turn.await?)
    }
}

/// The lease goes straight to whoever has waited longest, so that no newcomer can take it first.
impl Drop for Lease {
    fn drop(&mut self) {
        let Some(limiter) = self.0.take() else { return };
        while let Some(waiter) = limiter.next_waiter() {
            match waiter.send(Self(Some(limiter.clone()))) {
                Ok(()) => return,
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
    }
}

pub(crate) type AnyLease = Box<dyn Send>;

/// [`Limiter`] as a trait object.
pub(crate) trait AnyLimiter: Send + Sync {
    fn start<'s>(&'s self, run: &'s RunContext) -> BoxFuture<'s, Result<AnyLease, Error>>;
}

impl<L: Limiter> AnyLimiter for L {
    fn start<'s>(&'s self, run: &'s RunContext) -> BoxFuture<'s, Result<AnyLease, Error>> {
        self.acquire(run).map(|lease| Ok(Box::new(lease?) as AnyLease)).boxed()
    }
}
