//! The `tracing` spans of a run, its trials, and their attempts and evaluations.

pub(super) use self::implementation::Span;

#[cfg(feature = "tracing")]
mod implementation {
    use tracing::{Instrument, dispatcher, info_span};

    /// `None` is a span that has not begun, or that no subscriber wants.
    #[derive(Clone, Default)]
    pub(crate) struct Span(Option<tracing::Span>);

    impl Span {
        pub(crate) fn of_run(experiment: &str, id: &str) -> Self {
            Self(Some(info_span!(target: "trialrun", "run", experiment, id)))
        }

        /// Begins this span as a trial of `run`, unless an earlier step has.
        pub(crate) fn begin_trial(&mut self, run: &Self, case: &str, trial: u32, variant: &str) {
            if self.0.is_none() {
                let variant = Some(variant).filter(|it| !it.is_empty());
                *self = run.child(|run| {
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
    #[derive(Clone, Default)]
    pub(crate) struct Span(());

    impl Span {
        pub(crate) fn of_run(_experiment: &str, _id: &str) -> Self {
            Self(())
        }

        pub(crate) fn begin_trial(
            &mut self,
            _run: &Self,
            _case: &str,
            _trial: u32,
            _variant: &str,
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
