//! What follows the items: run evaluators, then policies, then sinks, one at a time.

use std::time::Duration;

use trialrun_core::{
    internal::PublicationBuilder,
    policy::{Measured, PolicyResult, Stopped},
    time::Instant,
};

use super::{
    experiment_parts::Publisher,
    panics::{catch, unless_canceled},
    scheduler::EndOfItems,
    trial_state::SharedRunState,
};
use crate::{
    Error, FailureCode, Metrics, Notice, Outcome, Plan, Policy, RunError, RunEvaluation, RunResult,
    context::StopOnDrop, evaluate::AnyRunEvaluator, sink::AnySink,
};

/// What is left to do after the last item.
pub(super) struct FinalSteps<'a, C, O> {
    pub run_evaluators: Vec<(String, Box<dyn AnyRunEvaluator<C, O> + 'a>)>,
    pub policies: Vec<Box<dyn Policy<C, O> + 'a>>,
    pub sinks: Vec<Publisher<Box<dyn AnySink<C, O> + 'a>>>,
    /// As much of it as is known at the start.
    pub result: RunResult<C, O>,
    pub grace: Option<Duration>,
    pub stop_on_drop: StopOnDrop,
}

impl<C, O> FinalSteps<'_, C, O> {
    /// A notice for each policy that cannot pass `plan`.
    pub(super) fn warnings(&self, plan: &Plan<C>) -> Vec<Notice> {
        let warnings = self.policies.iter().filter_map(|policy| {
            let reason = catch(|| Ok(policy.cannot_pass(plan))).ok()??;
            Some(Notice::CannotPass { policy: policy.name().into(), reason })
        });
        warnings.collect()
    }

    /// Decides and publishes, unless the run was stopped, and closes the journal.
    pub(super) async fn conclude(
        mut self,
        run: &SharedRunState<C>,
        EndOfItems { items, notices, writer }: EndOfItems<C, O>,
    ) -> Result<Outcome<C, O>, RunError> {
        let outcome = async {
            (self.result.items, self.result.notices) = (items?, notices);
            self.decide(run).await?;
            self.publish(run).await
        };
        let outcome = outcome.await;
        // If the journal failed, that is why the run stopped, so its error comes first.
        if let Some(writer) = writer {
            writer.close(outcome.as_ref().ok())?;
        }
        outcome
    }

    async fn decide(&mut self, run: &SharedRunState<C>) -> Result<(), RunError> {
        let (SharedRunState { context, plan, clock, .. }, result) = (run, &mut self.result);
        for (name, evaluator) in &self.run_evaluators {
            let items = &result.items;
            let measuring = unless_canceled(context, self.grace, || async move {
                Ok(Metrics::try_from(evaluator.start(context, items).await?)?)
            });
            let failed = |error: Error| error.into_failure(FailureCode::RunEvaluationFailed);
            let metrics = measuring.await?.map_err(failed);
            result.evaluations.push(RunEvaluation { name: name.clone(), metrics });
        }

        let (seed, items, evaluations) = (context.seed(), &result.items, &result.evaluations);
        if result.shard.is_none() {
            result.stopped = Stopped::find(&self.policies, plan, seed, items);
        }
        let measured = Measured { plan, seed, items, evaluations, stopped: result.stopped };
        for policy in &self.policies {
            let deciding =
                unless_canceled(context, self.grace, || async { policy.decide(&measured) });
            result.policies.push(PolicyResult::new(&**policy, deciding.await?));
        }
        result.duration = result.duration.saturating_add(clock.now().since(Instant(0)));
        Ok(())
    }

    async fn publish(self, run: &SharedRunState<C>) -> Result<Outcome<C, O>, RunError> {
        let (context, mut sinks) = (&run.context, Vec::new());
        for sink in &self.sinks {
            let publishing = || sink.inner.start(context, &self.result);
            let answer = unless_canceled(context, self.grace, publishing).await?;
            let mut builder = PublicationBuilder::of_sink(sink.name.clone(), sink.required);
            if let Err(error) = answer.and_then(|said| Ok(builder.add_report(said, Vec::new())?)) {
                builder.add_error("publish", &error);
            }
            sinks.push(builder.finish());
        }
        drop(self.stop_on_drop);
        Ok(Outcome::new(self.result, sinks))
    }
}
