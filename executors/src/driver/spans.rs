//! The `tracing` spans of a run, its trials, and their attempts and evaluations.

pub(super) use self::implementation::Span;

#[cfg(feature = "tracing")]
mod implementation {
    use tracing::{Instrument, dispatcher, info_span};

    use crate::runtime::StepInfo;

    /// `None` is a span that has not begun, or that no subscriber wants.
    #[derive(Clone, Default)]
    pub(crate) struct Span(Option<tracing::Span>);

    impl Span {
        pub(crate) fn of_run(experiment: &str, id: &str) -> Self {
            Self(Some(info_span!(target: "trialrun", "run", experiment, id)))
        }

        /// Begins this span as a trial of `run`, unless an earlier step has.
        pub(crate) fn begin_trial<'a>(&mut self, run: &Self, step: impl FnOnce() -> StepInfo<'a>) {
            if self.0.is_none() {
                *self = run.child(|run| {
                    let StepInfo { case_id: case, trial, variant, .. } = step();
                    let variant = Some(variant).filter(|it| !it.is_empty());
                    info_span!(target: "trialrun", parent: run, "trial", case, trial, variant)
                });
            }
        }

        pub(crate) fn attempt(&self, number: u32) -> Self {
            self.child(|trial| info_span!(target: "trialrun", parent: trial, "attempt", number))
        }

        pub(crate) fn evaluation(&self) -> Self {
            self.child(|trial| info_span!(target: "trialrun", parent: trial, "evaluation"))
        }

        pub(crate) fn around<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
            future.instrument(self.0.unwrap_or_else(tracing::Span::none))
        }

        /// A child goes to its parent's subscriber, which another thread may not have as its default.
        fn child(&self, new: impl FnOnce(&tracing::Span) -> tracing::Span) -> Self {
            Self(self.0.as_ref().and_then(|parent| {
                parent.with_subscriber(|(_, it)| dispatcher::with_default(it, || new(parent)))
            }))
        }
    }
}

#[cfg(not(feature = "tracing"))]
mod implementation {
    use crate::runtime::StepInfo;

    #[derive(Clone, Default)]
    pub(crate) struct Span(());

    impl Span {
        pub(crate) fn of_run(_experiment: &str, _id: &str) -> Self {
            Self(())
        }

        pub(crate) fn begin_trial<'a>(
            &mut self,
            _run: &Self,
            _step: impl FnOnce() -> StepInfo<'a>,
        ) {
        }

        pub(crate) fn attempt(&self, _number: u32) -> Self {
            Self(())
        }

        pub(crate) fn evaluation(&self) -> Self {
            Self(())
        }

        pub(crate) fn around<F: Future>(self, future: F) -> F {
            future
        }
    }
}
