//! What follows the items: run evaluators, then policies, then sinks, one at a time.

use std::{mem, slice};

use trialrun_core::{
    internal::{Criteria, Review, split_by_variant},
    time::Instant,
};

use super::{
    panics::catch, run_callbacks::RunCallbacks, scheduler::EndOfItems, trial_state::SharedRunState,
};
use crate::{Notice, Outcome, Plan, RunError, RunResult, context::StopOnDrop};

/// What is left to do after the last item.
pub(super) struct FinalSteps<'a, C, O> {
    pub callbacks: RunCallbacks<'a, C, O>,
    pub criteria: Criteria<C>,
    /// As much of it as is known at the start.
    pub result: RunResult<C, O>,
    /// False for a shard, and for one trial that is run again.
    pub gives_verdict: bool,
    pub stop_on_drop: StopOnDrop,
}

impl<C, O> FinalSteps<'_, C, O> {
    /// A notice for each policy that cannot pass `plan`.
    pub(super) fn warnings(&self, plan: &Plan<C>) -> Vec<Notice> {
        let warnings = self.callbacks.policies.iter().filter_map(|policy| {
            let reason = catch(|| Ok(policy.cannot_pass(plan))).ok()??;
            Some(Notice::CannotPass { policy: policy.name().into(), reason })
        });
        warnings.chain(self.criteria.warning(plan)).collect()
    }

    /// Decides and publishes, unless the run was stopped, and closes the journal.
    pub(super) async fn conclude(
        mut self,
        run: &SharedRunState<C>,
        EndOfItems { items, notices, mut writer }: EndOfItems<C, O>,
    ) -> Result<Outcome<C, O>, RunError> {
        if let Some(writer) = &mut writer {
            let own = mem::replace(&mut self.result.conditions, writer.conditions());
            self.result.conditions.notes.extend(own.notes);
        }
        let outcome = async {
            (self.result.items, self.result.notices) = (items?, notices);
            self.decide_and_publish(run).await
        };
        let outcome = outcome.await;
        // If the journal failed, that is why the run stopped, so its error comes first.
        if let Some(writer) = writer {
            writer.close(outcome.as_ref().ok())?;
        }
        outcome
    }

    async fn decide_and_publish(self, run: &SharedRunState<C>) -> Result<Outcome<C, O>, RunError> {
        let Self { callbacks, criteria, result: mut whole, gives_verdict, stop_on_drop } = self;
        let mut variants = split_by_variant(&mut whole, &run.plan);
        let (contexts, runs) = match variants.is_empty() {
            true => (slice::from_ref(&run.context), slice::from_mut(&mut whole)),
            false => (&run.variants[..], &mut variants[..]),
        };
        for (context, result) in contexts.iter().zip(&mut *runs) {
            callbacks.evaluate(context, result).await?;
        }
        if gives_verdict {
            let review = Review::new(&criteria, &run.plan, run.context.seed(), runs);
            for (variant, result) in (0..).zip(&mut *runs) {
                callbacks.decide(&run.context, &review, variant, result).await?;
            }
            let (note, ranking) = (review.note(runs), review.conclude(runs));
            whole.notices.extend(note);
            whole.policies.extend(ranking);
        }
        whole.duration = whole.duration.saturating_add(run.clock.now().since(Instant(0)));

        let mut outcomes = Vec::new();
        for (context, mut result) in run.variants.iter().zip(variants) {
            result.duration = whole.duration;
            outcomes.push(callbacks.publish(context, result).await?);
        }
        let mut outcome = match outcomes.is_empty() {
            true => callbacks.publish(&run.context, whole).await?,
            false => Outcome::new(whole, Vec::new()),
        };
        outcome.variants = outcomes;
        drop(stop_on_drop);
        Ok(outcome)
    }
}
