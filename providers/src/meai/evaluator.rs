//! An evaluator whose failure leaves the trial's other metrics in place.

use trialrun::{Error, ErrorKind, Evaluator, Item, Metric, MetricValue, Severity, Trial};

use super::reporting::Reporting;

/// An [`Evaluator`] whose failure is a result, as in MEAI: each metric that it declared gets no
/// value and an error diagnostic, and the trial keeps its other metrics.
///
/// Those metrics are unknown samples. A fatal or throttled error still reaches the runner.
#[derive(Clone, Debug)]
pub struct Contained<E> {
    names: Vec<String>,
    evaluator: E,
}

impl Reporting {
    /// Wraps `evaluator`, which gives the metrics called `names`, so that its failure is stored
    /// beside the trial's other metrics instead of in their place.
    pub fn evaluator<E>(names: &[&str], evaluator: E) -> Contained<E> {
        Contained { names: names.iter().map(|&name| name.into()).collect(), evaluator }
    }
}

impl<C: Send + Sync, O: Sync, E: Evaluator<C, O>> Evaluator<C, O> for Contained<E> {
    async fn evaluate(
        &self,
        trial: Trial<C>,
        output: &O,
        item: &Item<C, O>,
    ) -> Result<Vec<Metric>, Error> {
        match self.evaluator.evaluate(trial, output, item).await {
            Err(error) if matches!(error.kind(), ErrorKind::Fatal | ErrorKind::Throttled(_)) => {
                Err(error)
            }
            Err(error) if !self.names.is_empty() => {
                let unknown = |name: &String| {
                    Metric::new(name.as_str(), MetricValue::None)
                        .with_diagnostic(Severity::Error, error.message())
                };
                Ok(self.names.iter().map(unknown).collect())
            }
            result => result,
        }
    }
}
