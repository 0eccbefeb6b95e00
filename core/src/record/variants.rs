//! A run with variants, as one run for each of them.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use core::mem;

use super::{Conditions, Item, Outcome, RunResult};
use crate::{
    compare::{Comparison, Ranking},
    plan::Plan,
    policy::Evidence,
    text::{file_name, id},
};

/// The ID of the run that one variant is: `nightly-terse`.
pub fn variant_run_id(run_id: &str, variant: &str) -> String {
    format!("{run_id}-{}", file_name(variant))
}

/// Moves the items of `whole` into one run for each variant of `plan`, with the sequences that they
/// would have alone.
pub fn split_by_variant<C, O>(whole: &mut RunResult<C, O>, plan: &Plan<C>) -> Vec<RunResult<C, O>> {
    let part = |name: &String| RunResult {
        run_id: variant_run_id(&whole.run_id, name),
        variant: Some(name.clone()),
        conditions: whole.conditions.of_variant(name, plan.variants()),
        notices: Vec::new(),
        unfinished: whole.unfinished.map(|planned| planned / plan.tasks()),
        ..whole.with_items(Vec::new())
    };
    let mut runs = Vec::from_iter(plan.variants().iter().map(part));
    if !runs.is_empty() {
        for item in mem::take(&mut whole.items) {
            let (variant, sequence) = (item.variant(), item.sequence() % plan.len());
            runs[variant as usize].items.push(item.moved_to(plan, sequence));
        }
    }
    runs
}

impl Conditions {
    /// The name under which to record a setting or a file of one variant alone. That variant's own
    /// run then has it as `name`.
    pub fn name_in_variant(variant: &str, name: &str) -> String {
        format!("variant {variant:?}: {name}")
    }

    fn of_variant(&self, variant: &str, all: &[String]) -> Self {
        fn select<T: Clone>(
            named: &BTreeMap<String, T>,
            own: &str,
            all: &[String],
        ) -> BTreeMap<String, T> {
            let is_shared = |name: &str| !all.iter().any(|prefix| name.starts_with(prefix));
            let kept = named.iter().filter_map(|(name, value)| {
                let name = name.strip_prefix(own).or(is_shared(name).then_some(name))?;
                Some((name.into(), value.clone()))
            });
            kept.collect()
        }
        let own = Self::name_in_variant(variant, "");
        let all = Vec::from_iter(all.iter().map(|variant| Self::name_in_variant(variant, "")));
        let (settings, files) =
            (select(&self.settings, &own, &all), select(&self.files, &own, &all));
        Self { settings, files, notes: self.notes.clone() }
    }
}

impl<C, O> RunResult<C, O> {
    /// How the variants stand, if the run has variants and is not a shard.
    pub fn ranking(&self) -> Option<&Ranking> {
        self.policies.iter().find_map(|policy| match &policy.evidence {
            Some(Evidence::Ranking(ranking)) => Some(&**ranking),
            _ => None,
        })
    }

    /// How it differs from the baseline or the recorded run that it was gated against, if any.
    pub fn comparison(&self) -> Option<&Comparison> {
        self.policies.iter().find_map(|policy| match &policy.evidence {
            Some(Evidence::Comparison(comparison)) => Some(&**comparison),
            _ => None,
        })
    }

    fn with_items<P>(&self, items: Vec<Item<C, P>>) -> RunResult<C, P> {
        RunResult {
            run_id: self.run_id.clone(),
            experiment: self.experiment.clone(),
            source: self.source.clone(),
            items,
            evaluations: Vec::new(),
            policies: Vec::new(),
            resumed_at: self.resumed_at.clone(),
            conditions: self.conditions.clone(),
            notices: Vec::new(),
            variant: self.variant.clone(),
            started_at: self.started_at,
            duration: self.duration,
            concurrency: self.concurrency,
            shard: self.shard,
            stopped: self.stopped,
            unfinished: self.unfinished,
            seed: self.seed,
        }
    }
}

impl<C, O> Outcome<C, O> {
    /// The outcome of the variant with this name.
    pub fn variant(&self, name: &str) -> Option<&Self> {
        self.variants.iter().find(|it| it.result.variant.as_deref() == Some(name))
    }

    /// The outcomes that hold its items: those of its variants, or else itself.
    pub fn parts(&self) -> &[Self] {
        if self.variants.is_empty() { core::slice::from_ref(self) } else { &self.variants }
    }

    /// `"main", "terse"`.
    pub(crate) fn variant_names(&self) -> String {
        let names = self.variants.iter().filter_map(|it| it.result.variant.as_deref());
        Vec::from_iter(names.map(|name| format!("\"{}\"", id(name)))).join(", ")
    }

    /// What it measured, without the values of its outputs and without its decisions.
    pub(crate) fn without_outputs(&self) -> Outcome<C, ()> {
        let result =
            self.result.with_items(self.items().iter().map(Item::without_output).collect());
        let variants = self.variants.iter().map(Self::without_outputs).collect();
        Outcome { result, sinks: Vec::new(), variants }
    }
}
