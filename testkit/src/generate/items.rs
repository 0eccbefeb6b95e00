//! Which items an outcome must have, given those that were seen to begin and to finish.

use std::collections::BTreeMap;

use trialrun_core::seed;

use super::{Outcome, script::Script};

/// When each item began and finished, by sequence, as the number of items that had finished before.
/// A resumed run carries it on.
#[derive(Default)]
pub(super) struct ItemLog {
    began: BTreeMap<u32, usize>,
    finished: BTreeMap<u32, usize>,
}

impl ItemLog {
    pub(super) fn began(&mut self, sequence: u32) {
        self.began.entry(sequence).or_insert(self.finished.len());
    }

    pub(super) fn finished(&mut self, sequence: u32) {
        self.finished.insert(sequence, self.finished.len());
    }

    /// Panics unless `outcome` has the right items in each variant.
    pub(super) fn check(&self, script: &Script, outcome: &Outcome) {
        let (design, run_seed) = (&script.design, script.config.seed);
        let names = outcome.variants.iter().filter_map(|it| it.result.variant.as_deref());
        assert_eq!(Vec::from_iter(names), design.variants);
        assert!(design.variants.is_empty() || outcome.items().is_empty());

        let mut sequences = Vec::new();
        for part in outcome.parts() {
            let (items, stopped) = (part.items(), part.result.stopped);
            assert_eq!(items.len() as u32, stopped.map_or(design.trials(), |it| it.ran));
            assert!(stopped.is_none() || design.may_stop_early(), "items are missing");
            for item in items {
                let (case_id, trial) = (&item.case().id, item.trial());
                let variant = part.result.variant.as_deref().unwrap_or_default();
                sequences.push(design.sequence(variant, case_id, trial));
                assert_eq!(
                    item.sequence(),
                    design.sequence("", case_id, trial),
                    "each variant counts from 0"
                );
                let seed = seed::of_trial(run_seed, case_id, trial);
                assert!(
                    item.output().is_none_or(|&it| it == seed),
                    "variants share a trial's seed"
                );
            }
        }
        let finished = Vec::from_iter(self.finished.keys().copied());
        assert_eq!(sequences, finished, "each finished item is there once, in a stable order");
        self.check_early_stops(script, outcome);
    }

    /// A variant stops after some steps of the launch order. Once those have finished, for all the
    /// variants that were still running, it launches nothing new.
    fn check_early_stops(&self, script: &Script, outcome: &Outcome) {
        let (trials, order) =
            (script.design.trials(), script.design.launch_order(script.config.seed));
        let steps_of = |part: &Outcome| {
            part.result
                .stopped
                .map_or(trials, |it| it.decided_at.expect("only a decision stops a run"))
        };
        let steps = Vec::from_iter(outcome.parts().iter().map(steps_of));
        for (variant, &own_steps) in (0..).zip(&steps) {
            let needed = (0..).zip(&steps).flat_map(|(other, &steps): (u32, _)| {
                order[..steps.min(own_steps) as usize].iter().map(move |it| other * trials + it)
            });
            let finished = |it| *self.finished.get(&it).expect("a decision has all its trials");
            let decided = needed.map(finished).max().unwrap_or_default();
            for (sequence, &began) in self.began.range(variant * trials..(variant + 1) * trials) {
                assert!(began <= decided, "item {sequence} was launched after its variant stopped");
            }
        }
    }
}
