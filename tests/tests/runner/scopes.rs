//! What the corpus cannot show of scopes: ambient context, and that completion holds no slot.

use std::cell::Cell;

use trialrun::{Error, Features, ItemStatus, Metric, Scope, ScopeProvider, Trial, millis, seconds};

use crate::support::{
    Gauge, Log, Logged, both_ways, both_ways_on_time, numbers, options, starts, statuses,
};

thread_local!(static CURRENT: Cell<Option<u32>> = const { Cell::new(None) });

/// Like a `tracing` span: it sets a thread-local, and offers the same as a feature.
struct Span(u32);

impl ScopeProvider<u32, ()> for Span {
    type Scope = Self;

    fn name(&self) -> &str {
        "span"
    }

    async fn enter(&self, trial: Trial<u32>) -> Result<Self, Error> {
        assert_eq!(CURRENT.get(), None);
        Ok(Self(*trial.case()))
    }
}

impl Scope<u32, ()> for Span {
    fn features(&self) -> Features {
        Features::new().with(Self(self.0))
    }

    fn in_context(&mut self, poll: &mut dyn FnMut()) {
        CURRENT.set(Some(self.0));
        poll();
        CURRENT.set(None);
    }
}

async fn stays_in_its_span(trial: Trial<u32>) -> Result<(), Error> {
    for _ in 0..3 {
        assert_eq!(
            (CURRENT.get(), trial.feature::<Span>()?.0),
            (Some(*trial.case()), *trial.case())
        );
        trial.sleep(millis(1)).await;
    }
    Ok(())
}

#[test]
fn ambient_context_is_entered_on_each_poll_and_never_leaks_between_items() {
    both_ways(|way| {
        let experiment = numbers(8).scope(Span(0)).task(stays_in_its_span);
        let experiment = experiment.evaluate(async |trial, ()| {
            stays_in_its_span(trial).await.map(|()| Vec::<Metric>::new())
        });
        let outcome = way.run(experiment, options(4)).unwrap();
        assert_eq!(statuses(&outcome), [ItemStatus::Succeeded; 8]);
        assert_eq!(outcome.publication_status(), trialrun::PublicationStatus::NotRequested);
    });
}

#[test]
fn a_missing_feature_is_named() {
    both_ways(|way| {
        let outcome = way.run(numbers(1).task(stays_in_its_span), options(1)).unwrap();
        assert_eq!(
            outcome.items()[0].failure().unwrap().message(),
            "no scope offers a runner::scopes::Span"
        );
    });
}

#[test]
fn completion_holds_no_attempt_slot_until_the_live_bound() {
    for (bound, last_starts) in [(4096, 30), (2, 1020)] {
        both_ways_on_time(|way| {
            let scope = Logged { completion: seconds(1), ..Logged::to(&Log::default()) };
            let experiment = numbers(4).scope(scope).task(Gauge::default().task(millis(10)));
            let outcome = way.run(experiment, options(1).live_bound(bound)).unwrap();
            assert_eq!(starts(&outcome, 3), [last_starts]);
        });
    }
}
