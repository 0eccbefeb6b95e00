//! The cases and variants of a generated experiment, and what it is judged by.

use trialrun::{Case, Cases, Experiment, Options, Plan, SuccessRate, compare::Compare, sim::Sim};
use trialrun_core::{internal::LaunchOrder, seed};

use super::Outcome;
use crate::choices::Choices;

const NAMES: [&str; 3] = ["main", "a/b", "terse"];

#[derive(Clone, Debug)]
pub(super) struct Design {
    /// The trial count of each case.
    trials: Vec<u32>,
    pub variants: &'static [&'static str],
    /// For each variant, the share of its outputs that are good.
    rates: [f64; NAMES.len()],
    gate: Option<Timing>,
    comparison: Option<(Reference, Timing)>,
    margin: f64,
    /// A low one lets a few trials decide.
    confidence: f64,
    /// Whether what counts is that the task ends well, in place of a good output.
    is_about_task: bool,
    has_history: bool,
}

/// When a gate or a comparison decides.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Timing {
    AtEnd,
    Early,
}

/// What each variant is compared with.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Reference {
    Baseline(usize),
    EachOther,
    /// A recorded run with the same variants, or with none.
    Recorded {
        has_variants: bool,
    },
}

impl Design {
    pub(super) fn new(choices: &mut Choices<'_>) -> Self {
        let variants = &NAMES[..choices.pick(&[0, 0, 0, 1, 2, 2, 3, 3])];
        let recorded = Reference::Recorded { has_variants: choices.one_in(2) };
        let baseline = Reference::Baseline(choices.below(variants.len().max(1)));
        let reference = match variants.len() {
            0 | 1 => choices.one_in(4).then_some(recorded),
            _ => Some(choices.pick(&[baseline, Reference::EachOther, recorded]))
                .filter(|_| !choices.one_in(6)),
        };
        let timing = choices.pick(&[Timing::AtEnd, Timing::Early, Timing::Early]);
        let comparison = reference.map(|reference| (reference, timing));
        let (at_end, early) = (Some(Timing::AtEnd), Some(Timing::Early));
        let gate = match comparison {
            Some(_) => choices.pick(&[None, None, None, None, at_end, early]),
            None => choices.pick(&[at_end, at_end, early]),
        };

        let compares_early = comparison.is_some() && timing == Timing::Early;
        let most = choices.pick(if compares_early { &[2, 4, 6, 8] } else { &[1, 2, 2, 3] });
        // A gate and a comparison cannot both stop early on unequal trial counts.
        let is_uneven = choices.one_in(4) && !(compares_early && gate == early);
        // With many cases, a decision can come before each has had a trial.
        let many = if compares_early { 24 / most as usize } else { 3 };
        let cases = 0..choices.pick(&[1, 1, 2, 2, 2, 3, many, 0]);
        Self {
            trials: cases
                .map(|case| most + if is_uneven { [1, 0, 3][case % 3] } else { 0 })
                .collect(),
            variants,
            rates: [(); NAMES.len()].map(|()| choices.pick(&[0.8, 1.0, 0.0])),
            gate,
            comparison,
            margin: choices.pick(&[0.5, 0.0, 0.2, 0.9]),
            confidence: choices.pick(&[0.95, 0.6, 0.6]),
            is_about_task: choices.one_in(4),
            has_history: choices.one_in(3),
        }
    }

    pub(super) fn cases(&self) -> Cases<u32> {
        let case = |(case, &trials): (u32, _)| Case::new(case.to_string(), case).trials(trials);
        Cases::new("script", (0..).zip(&self.trials).map(case))
    }

    /// The number of items of each variant.
    pub(super) fn trials(&self) -> u32 {
        self.trials.iter().sum()
    }

    /// The number of items of all variants.
    pub(super) fn items(&self) -> u32 {
        self.trials() * self.variants.len().max(1) as u32
    }

    /// The sequence that an item has while the run is under way.
    pub(super) fn sequence(&self, variant: &str, case_id: &str, trial: u32) -> u32 {
        let before: u32 = self.trials[..case_id.parse().expect("IDs are numbers")].iter().sum();
        self.position(variant) as u32 * self.trials() + before + trial - 1
    }

    /// Whether an output of `variant` is good, in the trial with this seed.
    pub(super) fn is_good(&self, variant: &str, trial_seed: u64) -> bool {
        let position = self.position(variant);
        seed::uniform(trial_seed, position as u64) < self.rates[position]
    }

    pub(super) fn may_stop_early(&self) -> bool {
        self.compares_early() || self.gate == Some(Timing::Early)
    }

    /// The sequences of one variant, in the order in which a run with this seed launches them.
    pub(super) fn launch_order(&self, seed: u64) -> Vec<u32> {
        let plan = Plan::new(self.cases().cases, 1).expect("the cases are valid");
        match self.may_stop_early() {
            true if self.compares_early() => LaunchOrder::in_turns(&plan, seed).collect(),
            true => LaunchOrder::new(&plan, seed).collect(),
            false => (0..plan.len()).collect(),
        }
    }

    /// Adds the variants and what decides. A resume gets no history, since the journal has it.
    pub(super) fn apply<T>(
        &self,
        experiment: Experiment<'static, u32, u64, T>,
        is_resume: bool,
    ) -> Experiment<'static, u32, u64, T> {
        let mut experiment = experiment.variants(self.variants.iter().copied());
        let rate =
            || if self.is_about_task { SuccessRate::of_task() } else { SuccessRate::of("good") };
        if let Some(timing) = self.gate {
            let gate = if timing == Timing::Early {
                rate().at_least(0.9).stop_early()
            } else {
                rate().at_least(0.3)
            };
            experiment = experiment.policy(gate.confidence(self.confidence));
        }
        if let Some((reference, timing)) = self.comparison {
            let mut compare = Compare::new(rate()).margin(self.margin).confidence(self.confidence);
            match reference {
                Reference::Baseline(position) => compare = compare.baseline(NAMES[position]),
                Reference::EachOther => {}
                Reference::Recorded { has_variants } => {
                    experiment = experiment.against(&self.earlier_run("base", has_variants));
                }
            }
            experiment = experiment.compare(if timing == Timing::Early {
                compare.stop_early()
            } else {
                compare
            });
        }
        if self.has_history && !is_resume {
            experiment = experiment.history(&self.earlier_run("history", true));
        }
        experiment
    }

    /// A run of the same cases with another seed, and with no faults.
    fn earlier_run(&self, run_id: &str, has_variants: bool) -> Outcome {
        let experiment = Experiment::new("generated", self.cases())
            .variants(self.variants.iter().copied().filter(|_| has_variants))
            .task(async |trial| Ok(self.is_good(trial.variant(), trial.seed()).into()))
            .check("good", |_, output| *output == 1);
        Sim::new(0).run(experiment, Options::new(run_id, 1)).expect("nothing stops it")
    }

    fn compares_early(&self) -> bool {
        matches!(self.comparison, Some((_, Timing::Early)))
    }

    fn position(&self, variant: &str) -> usize {
        self.variants.iter().position(|&name| name == variant).unwrap_or_default()
    }
}
