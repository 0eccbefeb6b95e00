//! The items of a run: the live ones, with the user's objects that go with them, and the finished.

use std::{collections::BTreeMap, mem, sync::Arc};

use trialrun_core::{
    internal::{BuildItem, MetricsBuilder, PublicationBuilder, StepResult},
    machine::{Action, Step, Ticket},
    time::Instant,
};

use super::spans::Span;
use crate::{Features, Invalid, Item, Plan, limiter::AnyLease, scope::BoxScope};

/// An item that has been launched and has not ended, with its latest step. A worker owns it during
/// each step. It is filled in place, and used again for a later item, because moving it takes longer
/// than the rest of a quick step.
pub(super) struct LiveItem<C, O> {
    pub action: Action,
    /// What came of that action, once it is done.
    pub result: StepResult<O>,
    /// `None` between one item and the next.
    pub item: Option<Item<C, O>>,
    /// The position of its case in the plan.
    pub case: u32,
    /// Where its record goes in [`Items::finished`].
    position: usize,
    pub lease: Option<AnyLease>,
    pub features: Option<Arc<Features>>,
    /// One for each provider, in registration order, once any scope has been entered.
    pub scopes: Vec<ScopeState<C, O>>,
    /// One for each of `scopes`.
    pub publications: Vec<PublicationBuilder>,
    pub evaluation: EvaluationProgress,
    pub span: Span,
}

pub(super) const HAS_ITEM: &str = "a step is for an item";

impl<C, O> LiveItem<C, O> {
    pub(super) fn empty() -> Box<Self> {
        let (ticket, deadline) = (Ticket { slot: 0, serial: 0 }, Instant::NEVER);
        Box::new(Self {
            action: Action { ticket, sequence: 0, attempt: 0, step: Step::Resume, deadline },
            result: StepResult::Done,
            item: None,
            case: 0,
            position: 0,
            lease: None,
            features: None,
            scopes: Vec::new(),
            publications: Vec::new(),
            evaluation: EvaluationProgress::default(),
            span: Span::default(),
        })
    }
}

pub(super) struct ScopeState<C, O> {
    /// `None` before entry, after a failed entry and after disposal.
    pub scope: Option<BoxScope<C, O>>,
    pub is_active: bool,
}

/// What the evaluators have given so far, so that a throttled one does not repeat those before it.
#[derive(Default)]
pub(super) struct EvaluationProgress {
    pub evaluators_done: usize,
    pub builder: MetricsBuilder,
}

/// Every item that no worker has.
pub(super) struct Items<C, O> {
    /// In launch order, which is mostly sequence order. `None` is the place of a live item.
    finished: Vec<Option<Item<C, O>>>,
    /// The live items that wait for their next step, by the machine's slot.
    waiting: Vec<Option<Box<LiveItem<C, O>>>>,
    /// What workers held when they took one of those.
    empty: Vec<Box<LiveItem<C, O>>>,
    /// What an earlier run left unfinished, by sequence, until it is launched again.
    resumed: BTreeMap<u32, Item<C, O>>,
}

impl<C, O> Items<C, O> {
    /// Reserves room for `count` items. The system supplies the memory only as it is filled.
    pub(super) fn with_room_for(count: u32) -> Result<Self, Invalid> {
        let mut finished = Vec::new();
        finished.try_reserve_exact(count as usize).map_err(|_| Invalid::Number {
            what: "number of trials",
            expected: "small enough for their results to fit in memory",
            value: count.into(),
        })?;
        let (waiting, empty, resumed) = Default::default();
        Ok(Self { finished, waiting, empty, resumed })
    }

    /// Adds an item of an earlier run.
    pub(super) fn restore(&mut self, item: Item<C, O>, is_finished: bool) {
        if is_finished {
            self.finished.push(Some(item));
        } else {
            self.resumed.insert(item.sequence(), item);
        }
    }

    /// Puts the item of `action` in `live`, which is empty: the one that waits in its slot, or else a
    /// newly launched one.
    #[inline]
    pub(super) fn take(&mut self, plan: &Plan<C>, action: Action, live: &mut Box<LiveItem<C, O>>) {
        let slot = action.ticket.slot as usize;
        if let Some(waiting) = self.waiting.get_mut(slot).and_then(Option::take) {
            self.empty.push(mem::replace(live, waiting));
        } else {
            let key = plan.key(action.sequence);
            (live.case, live.position) = (key.case, self.finished.len());
            self.finished.push(None);
            if self.resumed.contains_key(&action.sequence) {
                live.item = self.resumed.remove(&action.sequence);
            } else {
                live.item.get_or_insert_with(|| Item::at(plan, action.sequence, key));
            }
        }
        live.action = action;
    }

    /// Keeps the item in `live` until the machine has another step for it.
    pub(super) fn keep_waiting(&mut self, live: &mut Box<LiveItem<C, O>>) {
        let slot = live.action.ticket.slot as usize;
        if slot >= self.waiting.len() {
            self.waiting.resize_with(slot + 1, || None);
        }
        let empty = self.empty.pop().unwrap_or_else(LiveItem::empty);
        self.waiting[slot] = Some(mem::replace(live, empty));
    }

    /// Keeps the record in `live`, and empties that. By now it has no lease and no publications.
    #[inline]
    pub(super) fn finish(&mut self, live: &mut LiveItem<C, O>) {
        self.finished[live.position] = live.item.take();
        (live.features, live.span, live.evaluation.evaluators_done) = Default::default();
        live.scopes.clear();
        live.evaluation.builder.metrics.clear();
    }

    /// The finished items, in sequence order.
    pub(super) fn take_finished(&mut self) -> Vec<Item<C, O>> {
        #[expect(clippy::filter_map_identity, reason = "unlike `flatten`, it collects in place")]
        let mut items =
            Vec::from_iter(mem::take(&mut self.finished).into_iter().filter_map(|it| it));
        items.sort_unstable_by_key(Item::sequence);
        items
    }
}
