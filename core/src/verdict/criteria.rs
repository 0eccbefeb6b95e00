//! What a run is judged by, apart from the policies that only their authors understand.

use alloc::{boxed::Box, format, string::String, vec::Vec};

use crate::{
    Invalid,
    compare::{Compare, Pairing, check_rules, is_same_run},
    plan::{LaunchOrder, Plan},
    policy::{Gate, GateSetting, History, Kind, Policy},
    record::{Case, Conditions, Notice, Outcome, RunResult},
    text::{counted, id},
};

/// The name of the policy result that a comparison gives.
pub(super) const COMPARISON: &str = "compare";

/// What an experiment compares, and the other runs that it has been given.
#[derive(Debug)]
pub struct Comparing<C> {
    /// How its variants, or the run and its base, are compared.
    pub compare: Option<Compare>,
    pub(super) base: Option<Outcome<C, ()>>,
    pub(super) is_same: fn(&C, &C) -> bool,
    pub(super) earlier: Option<Outcome<C, ()>>,
}

impl<C> Default for Comparing<C> {
    fn default() -> Self {
        Self { compare: None, base: None, is_same: |_, _| true, earlier: None }
    }
}

impl<C> Comparing<C> {
    /// Gates the run against `base`.
    pub fn set_base<O>(&mut self, base: &Outcome<C, O>)
    where
        C: PartialEq,
    {
        (self.base, self.is_same) = (Some(base.without_outputs()), C::eq);
    }

    /// Starts the guesses of an early stop from `earlier`.
    pub fn set_history<O>(&mut self, earlier: &Outcome<C, O>) {
        self.earlier = Some(earlier.without_outputs());
    }
}

/// The gates and the comparison of a run.
#[derive(Debug)]
pub struct Criteria<C> {
    pub(super) gates: Vec<Gate>,
    /// Whether a required policy that is no gate needs every trial.
    pub(super) has_other_required: bool,
    /// How many required decisions, of all variants, share the allowed chance of a wrong fail.
    pub(super) decisions: u32,
    pub(super) comparing: Comparing<C>,
    /// The position of the baseline among the variants.
    pub(super) baseline: Option<u32>,
    /// What the guesses start from. A journal keeps it.
    pub history: History,
}

impl<C> Criteria<C> {
    /// Refuses a comparison that does not fit the `variants`.
    pub fn new<O>(
        policies: &[Box<dyn Policy<C, O> + '_>],
        mut comparing: Comparing<C>,
        variants: &[String],
    ) -> Result<Self, Invalid> {
        Plan::<C>::check_variants(variants)?;
        let mut baseline = None;
        if let Some(compare) = &mut comparing.compare {
            compare.margin.get_or_insert(0.0);
            compare.validate()?;
            let names = policies.iter().map(|policy| policy.name()).chain([COMPARISON]);
            Invalid::check_names("policy name", names)?;
            baseline = compare.baseline.as_ref().map(|it| position(variants, it)).transpose()?;
        }
        match (&comparing.compare, &comparing.base) {
            (None, Some(_)) => {
                Err("a recorded base needs a comparison, which says what to compare")
            }
            (Some(_), Some(_)) if baseline.is_some() => {
                Err("a comparison has either a baseline variant or a recorded base, not both")
            }
            (Some(_), None) if variants.len() < 2 => {
                Err("a comparison needs at least two variants, or a recorded base")
            }
            _ => Ok(()),
        }
        .map_err(Invalid::Conflict)?;

        let (required, tasks) =
            (policies.iter().filter(|it| it.is_required()), variants.len().max(1));
        let statistical = required.clone().filter(|it| it.kind() == Kind::Statistical).count();
        let regressions =
            if comparing.base.is_some() { tasks } else { baseline.map_or(0, |_| tasks - 1) };
        let gate = |policy: &dyn Policy<C, O>| {
            let mut gate = policy.gate()?.clone();
            gate.required = policy.is_required();
            Some(gate)
        };
        let stops_cases =
            required.clone().filter_map(|it| it.gate()).any(|it| it.rule.stops_each_case());
        if stops_cases && (required.clone().count() > 1 || tasks > 1 || regressions > 0) {
            return Err(Invalid::Conflict(
                "a gate on each case can stop early only if nothing else decides: another gate, a \
                 comparison or a variant would need the trials that it leaves out",
            ));
        }
        Ok(Self {
            gates: policies.iter().filter_map(|policy| gate(&**policy)).collect(),
            has_other_required: required.clone().any(|policy| policy.gate().is_none()),
            decisions: (statistical * tasks + regressions) as u32,
            comparing,
            baseline,
            history: History::default(),
        })
    }

    /// Whether the run may end before its last trial.
    pub fn may_stop_early(&self) -> bool {
        self.early_comparison().is_some()
            || self.gates.iter().any(|gate| gate.required && gate.rule.stop_early)
    }

    /// Whether anything reads the trials in launch order, even if it cannot stop the run.
    pub fn needs_order(&self) -> bool {
        self.early_comparison().is_some() || self.gates.iter().any(|gate| gate.rule.stop_early)
    }

    /// Whether its launch order is [in turns](LaunchOrder::in_turns).
    pub fn takes_turns(&self) -> bool {
        self.early_comparison().is_some()
    }

    /// Refuses cases, or a recorded base, that the run could not be judged on. `conditions` are the
    /// run's own, as far as they are known.
    pub fn check(
        &self,
        cases: &[Case<C>],
        default_trials: u32,
        variants: &[String],
        conditions: &Conditions,
    ) -> Result<(), Invalid> {
        let trials = |case: &Case<C>| case.trials.unwrap_or(default_trials);
        let is_uneven = || cases.windows(2).any(|pair| trials(&pair[0]) != trials(&pair[1]));
        if self.takes_turns() && self.early_gates().next().is_some() && is_uneven() {
            return Err(Invalid::Conflict(
                "a gate and a comparison cannot both stop early when cases have unequal trial counts",
            ));
        }
        let Some((compare, whole)) =
            self.comparing.compare.as_ref().zip(self.comparing.base.as_ref())
        else {
            return Ok(());
        };
        for variant in 0..variants.len().max(1) as u32 {
            let problem = match matching(whole, variants, variant) {
                None => format!(
                    "the base run has variants; give one of them: {}",
                    whole.variant_names()
                ),
                Some(RunResult { shard: Some(shard), .. }) => {
                    format!("the base run is only shard {shard}; merge the shards first")
                }
                Some(base) => {
                    check_rules(&compare.scoring.quantity, &base.conditions, conditions)?;
                    continue;
                }
            };
            return Err(Invalid::NotComparable(problem));
        }
        Ok(())
    }

    /// Why the comparison with a recorded base cannot pass `plan`, if that is so.
    pub fn warning(&self, plan: &Plan<C>) -> Option<Notice> {
        let compare = self.comparing.compare.as_ref()?;
        let reason = (0..plan.tasks()).find_map(|variant| {
            if self.recorded(plan, variant)?.stopped.is_some() {
                return Some("the base run stopped early, so it is not a fair sample".into());
            }
            let other = self.pairing(plan, variant)?.other_cases();
            let cases = counted(other, "case");
            (other > 0 && !compare.common_cases)
                .then(|| format!("this run lacks or has edited {cases} of the base run"))
        });
        Some(Notice::CannotPass { policy: COMPARISON.into(), reason: reason? })
    }

    /// Sets the history from the earlier run, if one was given. Gives a note if it cannot be used.
    pub fn learn_history(&mut self, plan: &Plan<C>, seed: u64) -> Option<Notice> {
        let (earlier, mut history) = (self.comparing.earlier.as_ref()?, History::default());
        let is_base = |variant| {
            let runs =
                matching(earlier, plan.variants(), variant).zip(self.recorded(plan, variant));
            runs.is_some_and(|(earlier, base)| is_same_run(earlier, base))
        };
        for variant in 0..plan.tasks() {
            let Some(run) = matching(earlier, plan.variants(), variant) else { continue };
            for gate in self.early_gates() {
                history.add(variant, &gate.scoring(), &run.items);
            }
            let has_pairs = run.variant.is_some() && self.comparing.base.is_none();
            if let Some(compare) = self.early_comparison().filter(|_| has_pairs) {
                history.add(variant, &compare.scoring, &run.items);
            }
        }
        let problem = if earlier.result.seed == seed {
            "it has this run's seed, so its trials would come again"
        } else if (0..plan.tasks()).any(is_base) {
            "it is also the recorded base"
        } else if !self.needs_order() {
            "nothing in this run stops early"
        } else if self.gate_that_stops_cases().is_some() {
            "a gate on each case does not use one"
        } else if history.is_empty() {
            "it lacks this run's variants, or the pairs that a comparison needs"
        } else {
            self.history = history;
            return None;
        };
        Some(Notice::Other(format!("the history was ignored, since {problem}")))
    }

    /// The order of the trials in a run that may stop early.
    pub fn launch_order(&self, plan: &Plan<C>, seed: u64) -> LaunchOrder {
        if self.takes_turns() {
            LaunchOrder::in_turns(plan, seed)
        } else {
            LaunchOrder::new(plan, seed)
        }
    }

    /// The gates that stop early on all cases together.
    pub(super) fn early_gates(&self) -> impl Iterator<Item = &Gate> {
        self.gates.iter().filter(|gate| gate.rule.stop_early && !gate.rule.stops_each_case())
    }

    pub(super) fn gate_that_stops_cases(&self) -> Option<&Gate> {
        self.gates.iter().find(|gate| gate.required && gate.rule.stops_each_case())
    }

    pub(super) fn early_comparison(&self) -> Option<&Compare> {
        self.comparing.compare.as_ref().filter(|compare| compare.stop_early)
    }

    /// The comparison, if it is to find the best variant.
    pub(super) fn contest(&self) -> Option<&Compare> {
        let has_no_base = self.baseline.is_none() && self.comparing.base.is_none();
        self.comparing.compare.as_ref().filter(|_| has_no_base)
    }

    pub(super) fn setting(&self, variant: u32) -> GateSetting<'_> {
        GateSetting { variant, decisions: self.decisions, history: &self.history }
    }

    /// The recorded run that `variant` is gated against.
    pub(super) fn recorded(&self, plan: &Plan<C>, variant: u32) -> Option<&RunResult<C, ()>> {
        matching(self.comparing.base.as_ref()?, plan.variants(), variant)
    }

    pub(super) fn pairing(&self, plan: &Plan<C>, variant: u32) -> Option<Pairing> {
        let (compare, base) = (self.comparing.compare.as_ref()?, self.recorded(plan, variant)?);
        let cases = plan.cases().iter().map(|case| &**case);
        Some(Pairing::new(compare, &base.items, cases, self.comparing.is_same))
    }
}

/// The part of another `run` that stands for `variant`: all of it, or its variant of the same name.
pub(super) fn matching<'a, C>(
    run: &'a Outcome<C, ()>,
    variants: &[String],
    variant: u32,
) -> Option<&'a RunResult<C, ()>> {
    if run.variants.is_empty() {
        return Some(&run.result);
    }
    Some(&run.variant(variants.get(variant as usize)?)?.result)
}

fn position(variants: &[String], baseline: &str) -> Result<u32, Invalid> {
    let found = variants.iter().position(|name| name == baseline).map(|at| at as u32);
    found.ok_or_else(|| {
        let known = Vec::from_iter(variants.iter().map(|name| format!("\"{}\"", id(name))));
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        Invalid::NotComparable(format!(
            "no variant is named \"{}\"; there are {known}",
            id(baseline)
        ))
    })
}
