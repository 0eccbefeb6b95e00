//! What follows the items: run evaluators, then policies, then sinks, one at a time.

use std::time::Duration;

use trialrun_core::{
    plan::Plan,
    policy::{Measured, PolicyResult, Stopped},
    publish::Publishing,
    time::Instant,
};

use super::{
    Publisher,
    catch::{catch, unless_canceled},
    link::RunInfo,
};
use crate::{
    Error, FailureCode, Invalid, Metrics, Notice, Outcome, Policy, RunError, RunEvaluation,
    RunResult, evaluate::RunMeasure, sink::AnySink,
};

pub(crate) struct Conclusion<'a, C, O> {
    pub measures: Vec<(String, RunMeasure<'a, C, O>)>,
    pub policies: Vec<Box<dyn Policy<C, O> + 'a>>,
    pub sinks: Vec<Publisher<Box<dyn AnySink<C, O> + 'a>>>,
}

impl<C, O> Default for Conclusion<'_, C, O> {
    fn default() -> Self {
        Self { measures: Vec::new(), policies: Vec::new(), sinks: Vec::new() }
    }
}

impl<C, O> Conclusion<'_, C, O> {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        Invalid::check_names("run evaluator name", self.measures.iter().map(|(name, _)| &**name))?;
        self.policies.iter().try_for_each(|policy| policy.validate())?;
        Invalid::check_names("policy name", self.policies.iter().map(|policy| policy.name()))?;
        Invalid::check_names("sink name", self.sinks.iter().map(|sink| &*sink.name))
    }

    /// A notice for each policy that cannot pass `plan`.
    pub(super) fn warnings(&self, plan: &Plan<C>) -> Vec<Notice> {
        let warnings = self.policies.iter().filter_map(|policy| {
            let reason = catch(|| Ok(policy.cannot_pass(plan))).ok()??;
            Some(Notice::CannotPass { policy: policy.name().into(), reason })
        });
        warnings.collect()
    }

    /// Completes `result`, which has only its items so far, and publishes it.
    pub(super) async fn reach(
        &self,
        info: &RunInfo<C>,
        grace: Option<Duration>,
        mut result: RunResult<C, O>,
    ) -> Result<Outcome<C, O>, RunError> {
        let run = &info.context;
        for (name, measure) in &self.measures {
            let items = &result.items;
            let measuring = unless_canceled(run, grace, || async move {
                let metrics = match measure {
                    RunMeasure::Direct(measure) => measure(items),
                    RunMeasure::Async(evaluator) => evaluator.start(run, items).await?,
                };
                Ok(Metrics::try_from(metrics)?)
            });
            let failed = |error: Error| error.into_failure(FailureCode::RunEvaluationFailed);
            let metrics = measuring.await?.map_err(failed);
            result.evaluations.push(RunEvaluation { name: name.clone(), metrics });
        }

        if result.shard.is_none() {
            result.stopped = Stopped::find(&self.policies, &info.plan, run.seed(), &result.items);
        }
        let (items, evaluations) = (&result.items, &result.evaluations);
        let measured = Measured {
            plan: &info.plan,
            seed: run.seed(),
            items,
            evaluations,
            stopped: result.stopped,
        };
        for policy in &self.policies {
            let answer = unless_canceled(run, grace, || async { policy.decide(&measured) }).await?;
            result.policies.push(PolicyResult::new(&**policy, answer));
        }
        result.duration = result.duration.saturating_add(info.clock.now().since(Instant(0)));

        let mut sinks = Vec::new();
        for sink in &self.sinks {
            let answer = unless_canceled(run, grace, || sink.inner.start(run, &result)).await?;
            let mut publishing = Publishing::of_sink(sink.name.clone(), sink.required);
            if let Err(error) = answer.and_then(|said| Ok(publishing.reported(said, Vec::new())?)) {
                publishing.erred("publish", &error);
            }
            sinks.push(publishing.finish());
        }
        Ok(Outcome { result, sinks })
    }
}
