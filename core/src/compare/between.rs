//! Judging how a new run differs from a base.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use super::{
    Change, Compare, Comparison, Differences, Pair, Pairing, Table, base_errors::Sample,
    comparison::Doubt, conditions, values_by_case,
};
use crate::{
    Decision, Invalid,
    plan::Plan,
    policy::Over,
    record::{Item, Outcome, RunResult},
    stats::{Interval, Moments, Risk},
    text::printable,
};

/// What a comparison needs to know about the run that it is part of.
pub(crate) struct InRun<'a, C> {
    /// The plan of the new run, which may have stopped before some of its cases.
    pub plan: Option<&'a Plan<C>>,
    /// Whether a case has the same value in both runs.
    pub is_same: fn(&C, &C) -> bool,
    /// How many required decisions share the allowed chance of a wrong fail.
    pub decisions: u32,
    /// Whether the base is a variant of the same run.
    pub is_variant: bool,
    /// Set if the rule for stopping early did not come to the end of the plan undecided.
    pub early: Option<EarlyEvidence<'a>>,
}

/// Where the rule for stopping early stood when it decided, or when the trials ran out.
pub(crate) struct EarlyEvidence<'a> {
    pub decision: Option<Decision>,
    pub interval: Interval,
    /// How many pairs of trials it had read of each case, by ID.
    pub pairs: BTreeMap<&'a str, usize>,
}

impl Compare {
    /// Compares `new` with `base`.
    ///
    /// # Errors
    ///
    /// Bad settings, a run with variants, or runs whose [checks differ](crate::record::Conditions).
    /// With a margin, also a shard, or the same run twice.
    pub fn between<C: PartialEq, A, B>(
        &self,
        base: &Outcome<C, A>,
        new: &Outcome<C, B>,
    ) -> Result<Comparison, Invalid> {
        self.validate()?;
        conditions::check_single("base", base)?;
        conditions::check_single("new", new)?;
        let (base, new) = (&base.result, &new.result);
        if self.margin.is_some() {
            conditions::check_separate(base, new)?;
        }
        conditions::check_rules(&self.scoring.quantity, &base.conditions, &new.conditions)?;
        let alone =
            InRun { plan: None, is_same: C::eq, decisions: 1, is_variant: false, early: None };
        Ok(Self { stop_early: false, ..self.clone() }.judge(base, new, alone))
    }

    pub(crate) fn judge<C, A, B>(
        &self,
        base: &RunResult<C, A>,
        new: &RunResult<C, B>,
        InRun { plan, is_same, decisions, is_variant, early }: InRun<'_, C>,
    ) -> Comparison {
        let mut ran = values_by_case(&self.scoring, &new.items).peekable();
        let cases =
            match plan {
                None => Vec::from_iter(ran),
                Some(plan) => Vec::from_iter(plan.cases().iter().map(|case| {
                    ran.next_if(|it| it.0.id == case.id).unwrap_or((case, Vec::new()))
                })),
            };
        let mut pairing = Pairing::new(self, &base.items, cases.iter().map(|it| it.0), is_same);
        pairing.only_in_new.retain(|_| !is_variant);
        let read = |id: &str| early.as_ref().map(|early| early.pairs.get(id).map_or(0, |&it| it));
        let pairs = cases.iter().zip(&pairing.base).filter_map(|((case, new), base)| {
            let [base, new] = [base, new].map(|side| &side[..read(&case.id).unwrap_or(side.len())]);
            (!base.is_empty() && !new.is_empty()).then_some(Pair { id: &case.id, base, new })
        });
        let pairs = Vec::from_iter(pairs);
        let mut found = self.describe(&pairs);
        let is_replayed = self.scoring.by_case(&new.items).any(|case| {
            case.items.iter().take(read(case.id).unwrap_or(usize::MAX)).any(Item::is_replayed)
        });

        // The comparison's own rule allows for stopping its variants, but no other stop.
        let is_cut_short = match &early {
            Some(early) => early.decision.is_none() || !is_variant && base.stopped.is_some(),
            None => base.stopped.or(new.stopped).is_some(),
        };
        let mut rests_on_errors = false;
        if let Some(EarlyEvidence { decision, interval, .. }) = early {
            found.these_cases = Some(interval).filter(|_| is_variant || base.stopped.is_none());
            found.decided_after =
                decision.map(|_| pairs.iter().map(|it| it.new.len() as u32).sum());
            (found.interval, found.decision) =
                (found.these_cases, decision.unwrap_or(found.decision));
        } else if let Some(width) = self.width().filter(|_| !is_cut_short) {
            let sample = Sample { pairs: &pairs, width, share_seed: base.seed == new.seed };
            let risk = self.risk(decisions);
            let risk = if self.stop_early { risk.halved() } else { risk };
            self.decide(&mut found, sample, risk);
            rests_on_errors = found.decision == Decision::Passed
                && self.rests_on_errors(sample, risk, is_variant);
        }

        let is_gate = self.margin.is_some();
        let never_passed =
            self.scoring.quantity.is_rate() && found.means.is_some_and(|(_, new)| new == 0.0);
        let doubts = [
            (is_gate && conditions::is_same_run(base, new), Doubt::SameRun),
            (is_cut_short, Doubt::StoppedEarly),
            (is_gate && !self.common_cases && pairing.other_cases() > 0, Doubt::OtherCases),
            (is_gate && is_replayed, Doubt::Replayed),
            (rests_on_errors, Doubt::Errors),
            (found.decision == Decision::Passed && never_passed, Doubt::NothingPassed),
        ];
        let doubt = doubts.into_iter().find_map(|(applies, doubt)| applies.then_some(doubt));
        let is_target = |name: &str| name.starts_with("target");
        Comparison {
            decision: match (is_gate, doubt) {
                (false, _) => Decision::NotEvaluated,
                (true, Some(_)) => Decision::Inconclusive,
                (true, None) => found.decision,
            },
            table: found.table.filter(|_| found.other_cases.is_some()),
            only_in_base: pairing.only_in_base,
            only_in_new: pairing.only_in_new,
            edited: pairing.edited,
            notes: [notes("base", base), notes("new", new)].concat(),
            target_changes: conditions::differences(&base.conditions, &new.conditions, is_target),
            variants: [
                base.variant.clone().filter(|_| is_variant || base.variant != new.variant),
                new.variant.clone(),
            ],
            doubt,
            ..found
        }
    }

    /// What was seen of `pairs`, with no interval and no decision.
    fn describe(&self, pairs: &[Pair<'_>]) -> Comparison {
        let ([mut base_means, mut new_means], mut table) =
            ([Moments::default(); 2], Table::default());
        let mut changes = Vec::new();
        for pair in pairs {
            let Some((base, new)) = pair.means() else { continue };
            base_means.add(base);
            new_means.add(new);
            table.add(base == 1.0, new == 1.0);
            changes.extend((base != new).then(|| Change { id: pair.id.into(), base, new }));
        }
        let gain = |change: &Change| self.scoring.sort_key(Some(change.new - change.base));
        changes.sort_by(|a, b| gain(a).total_cmp(&gain(b)));
        let values = || pairs.iter().flat_map(|pair| pair.base.iter().chain(pair.new));
        let has_table = self.scoring.quantity.is_rate() && values().count() == 2 * pairs.len();
        Comparison {
            decision: Decision::Inconclusive,
            cases: base_means.count(),
            means: base_means.mean().zip(new_means.mean()),
            interval: None,
            these_cases: None,
            other_cases: None,
            decided_after: None,
            table: has_table.then_some(table),
            changes,
            only_in_base: Vec::new(),
            only_in_new: Vec::new(),
            edited: Vec::new(),
            unscored: values().filter(|value| value.known().is_none()).count() as u32,
            notes: Vec::new(),
            target_changes: Vec::new(),
            variants: [None, None],
            doubt: None,
            sample: None,
            settings: self.clone(),
        }
    }

    /// Adds the intervals of a fixed size and their decision.
    fn decide(&self, found: &mut Comparison, sample: Sample<'_>, risk: Risk) {
        let differences = Differences::of(sample.pairs, sample.width, sample.share_seed);
        found.these_cases = differences.interval(Over::Trials, risk);
        found.other_cases = differences.interval(Over::Cases, risk);
        found.interval =
            if self.over == Over::Cases { found.other_cases } else { found.these_cases };
        found.sample = Some((differences, risk));
        let decision = self.bound().zip(found.interval).map(|(bound, it)| bound.decide(it));
        found.decision = decision.unwrap_or(Decision::Inconclusive);
    }
}

fn notes<C, O>(side: &str, run: &RunResult<C, O>) -> Vec<String> {
    let notes = run.replay_note().into_iter().chain(run.conditions.notes.iter().cloned());
    notes.map(|note| format!("in the {side} run, {}", printable(&note, 200))).collect()
}
