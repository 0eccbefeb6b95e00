//! Sinks: where a finished run is sent.

use futures::FutureExt;

use crate::{Error, Published, RunContext, RunResult, runtime::BoxFuture};

/// Publishes a finished run. Sinks run one after another, whatever the verdict, and cannot change it.
pub trait Sink<C, O>: Send + Sync {
    /// Names the sink in results. Unique within an experiment.
    fn name(&self) -> &str;

    /// Whether a failure here fails the run's publication.
    fn is_required(&self) -> bool {
        false
    }

    /// Publishes `result`. An error or a panic is recorded, and later sinks still run.
    fn publish(
        &self,
        run: &RunContext,
        result: &RunResult<C, O>,
    ) -> impl Future<Output = Result<Published, Error>> + Send;
}

/// [`Sink`] as a trait object.
pub(crate) trait AnySink<C, O>: Send + Sync {
    fn start<'s>(
        &'s self,
        run: &'s RunContext,
        result: &'s RunResult<C, O>,
    ) -> BoxFuture<'s, Result<Published, Error>>;
}

impl<C, O, S: Sink<C, O>> AnySink<C, O> for S {
    fn start<'s>(
        &'s self,
        run: &'s RunContext,
        result: &'s RunResult<C, O>,
    ) -> BoxFuture<'s, Result<Published, Error>> {
        self.publish(run, result).boxed()
    }
}
