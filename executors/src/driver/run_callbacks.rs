//! The user code that follows the items of a run, or of each variant: run evaluators, policies and sinks.

use std::time::Duration;

use trialrun_core::{
    internal::{PublicationBuilder, Review},
    policy::PolicyResult,
};

use super::{experiment_parts::Publisher, panics::unless_canceled};
use crate::{
    Error, FailureCode, Metrics, Outcome, Policy, RunContext, RunError, RunEvaluation, RunResult,
    evaluate::AnyRunEvaluator, sink::AnySink,
};

pub(super) struct RunCallbacks<'a, C, O> {
    pub run_evaluators: Vec<(String, Box<dyn AnyRunEvaluator<C, O> + 'a>)>,
    pub policies: Vec<Box<dyn Policy<C, O> + 'a>>,
    pub sinks: Vec<Publisher<Box<dyn AnySink<C, O> + 'a>>>,
    pub grace: Option<Duration>,
}

impl<C, O> RunCallbacks<'_, C, O> {
    pub(super) async fn evaluate(
        &self,
        context: &RunContext,
        result: &mut RunResult<C, O>,
    ) -> Result<(), RunError> {
        for (name, evaluator) in &self.run_evaluators {
            let items = &result.items;
            let measuring = unless_canceled(context, self.grace, || async move {
                Ok(Metrics::try_from(evaluator.start(context, items).await?)?)
            });
            let failed = |error: Error| error.into_failure(FailureCode::RunEvaluationFailed);
            let metrics = measuring.await?.map_err(failed);
            result.evaluations.push(RunEvaluation { name: name.clone(), metrics });
        }
        Ok(())
    }

    pub(super) async fn decide(
        &self,
        context: &RunContext,
        review: &Review<'_, C>,
        variant: u32,
        result: &mut RunResult<C, O>,
    ) -> Result<(), RunError> {
        for policy in &self.policies {
            let measured = review.measured(variant, result);
            let deciding =
                unless_canceled(context, self.grace, || async { policy.decide(&measured) });
            let decided = PolicyResult::new(&**policy, deciding.await?);
            result.policies.push(decided);
        }
        Ok(())
    }

    pub(super) async fn publish(
        &self,
        context: &RunContext,
        result: RunResult<C, O>,
    ) -> Result<Outcome<C, O>, RunError> {
        let mut sinks = Vec::new();
        for sink in &self.sinks {
            let publishing = || sink.inner.start(context, &result);
            let answer = unless_canceled(context, self.grace, publishing).await?;
            let mut builder = PublicationBuilder::of_sink(sink.name.clone(), sink.required);
            if let Err(error) = answer.and_then(|said| Ok(builder.add_report(said, Vec::new())?)) {
                builder.add_error("publish", &error);
            }
            sinks.push(builder.finish());
        }
        Ok(Outcome::new(result, sinks))
    }
}
