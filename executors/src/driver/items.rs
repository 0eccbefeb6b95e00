//! The items of a run: the live ones, with the user's objects that go with them, and the finished.

use std::{collections::BTreeMap, mem, sync::Arc};

use trialrun_core::{
    internal::{BuildItem, PublicationBuilder},
    machine::Action,
};

use super::spans::Span;
use crate::{Features, Invalid, Item, Metric, Plan, limiter::AnyLease, scope::BoxScope};

/// An item that has been launched and has not ended. A worker owns it during each of its steps.
pub(super) struct LiveItem<C, O> {
    pub item: Item<C, O>,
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

pub(super) struct ScopeState<C, O> {
    /// `None` before entry, after a failed entry and after disposal.
    pub scope: Option<BoxScope<C, O>>,
    pub is_active: bool,
}

/// What the evaluators have given so far, so that a throttled one does not repeat those before it.
#[derive(Default)]
pub(super) struct EvaluationProgress {
    pub evaluators_done: usize,
    pub metrics: Vec<Metric>,
}

/// Every item that no worker has.
pub(super) struct Items<C, O> {
    /// In launch order, which is mostly sequence order. `None` is the place of a live item.
    finished: Vec<Option<Item<C, O>>>,
    /// The live items that wait for their next step, by the machine's slot.
    waiting: Vec<Option<Box<LiveItem<C, O>>>>,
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
        Ok(Self { finished, waiting: Vec::new(), resumed: BTreeMap::new() })
    }

    /// Adds an item of an earlier run.
    pub(super) fn restore(&mut self, item: Item<C, O>, is_finished: bool) {
        if is_finished {
            self.finished.push(Some(item));
        } else {
            self.resumed.insert(item.sequence(), item);
        }
    }

    /// The item of `action`: the one that waits in its slot, or else a newly launched one.
    pub(super) fn take(&mut self, plan: &Plan<C>, action: &Action) -> Box<LiveItem<C, O>> {
        let waiting = self.waiting.get_mut(action.ticket.slot as usize).and_then(Option::take);
        waiting.unwrap_or_else(|| {
            let resumed = self.resumed.remove(&action.sequence);
            self.finished.push(None);
            Box::new(LiveItem {
                item: resumed.unwrap_or_else(|| Item::planned(plan, action.sequence)),
                position: self.finished.len() - 1,
                lease: None,
                features: None,
                scopes: Vec::new(),
                publications: Vec::new(),
                evaluation: EvaluationProgress::default(),
                span: Span::default(),
            })
        })
    }

    /// Keeps an item until the machine has another step for it.
    pub(super) fn keep_waiting(&mut self, slot: u32, live: Box<LiveItem<C, O>>) {
        let slot = slot as usize;
        if slot >= self.waiting.len() {
            self.waiting.resize_with(slot + 1, || None);
        }
        self.waiting[slot] = Some(live);
    }

    pub(super) fn finish(&mut self, live: LiveItem<C, O>) {
        self.finished[live.position] = Some(live.item);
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
