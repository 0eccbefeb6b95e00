//! Simulated systems, whose cases have true rates, run through the real policies.
//!
//! `SIMULATED_RUNS` sets the runs of each design. Tolerances are 3.5 standard errors, so they narrow
//! as it grows.

use std::fmt;

use trialrun_core::{
    Decision,
    compare::Compare,
    internal::{Comparing, Criteria},
    plan::Plan,
    policy::Gate,
    record::Outcome,
    seed,
    stats::Moments,
};

use crate::{
    driver::{Schedule, conclude, launch},
    runs::{gates, letters, plan, scored},
};

/// A system: for each case, its number of trials and its true rate.
pub(crate) type System = Vec<(u32, f64)>;

/// So many cases of each kind, in this order.
pub(crate) fn system(kinds: &[(usize, u32, f64)]) -> System {
    kinds.iter().flat_map(|&(cases, trials, rate)| vec![(trials, rate); cases]).collect()
}

/// Real systems on the first cases of CRUXEval's output prediction (MIT licence): how many cases
/// passed 10 of 10 samples, 9 of 10, and so on. The last is `gpt-4-0613+cot` on 50 cases, then 100.
pub(crate) const GPT_4: [usize; 11] = [66, 3, 2, 1, 1, 0, 0, 0, 1, 3, 23];
pub(crate) const CODE_LLAMA: [usize; 11] = [24, 7, 1, 5, 5, 2, 4, 4, 3, 12, 33];
pub(crate) const COT_50: [usize; 11] = [33, 5, 2, 0, 1, 0, 1, 1, 1, 2, 4];
pub(crate) const COT: [usize; 11] = [66, 9, 8, 1, 1, 1, 2, 3, 2, 2, 5];

/// The cases of a real system, in a fixed shuffled order, with so many `trials` each.
pub(crate) fn real(passes: [usize; 11], trials: u32) -> System {
    let kinds =
        passes.iter().zip(0..).map(|(&cases, lost)| (cases, trials, f64::from(10 - lost) / 10.0));
    let mut cases = Vec::from_iter(system(&Vec::from_iter(kinds)).into_iter().zip(0..));
    cases.sort_by_key(|&(_, position)| seed::derive(0, position));
    cases.into_iter().map(|(case, _)| case).collect()
}

/// `system` with its first cases never passing, the last in part, until its rate is `drop` lower.
pub(crate) fn lowered(system: &System, drop: f64) -> System {
    let mut left = drop * system.len() as f64;
    let lower = |&(trials, rate): &(u32, f64)| {
        let taken = rate.min(left);
        left -= taken;
        (trials, rate - taken)
    };
    system.iter().map(lower).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum History {
    #[default]
    None,
    /// An earlier run of five trials of each case.
    True,
    /// The same, in which every trial went the other way.
    Reversed,
    /// An earlier run with this run's seed, and so its luck.
    SameSeed,
}

pub(crate) const HISTORIES: [History; 3] = [History::None, History::True, History::Reversed];

/// How the luck of one variant's trial goes with that of another's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Luck {
    #[default]
    Independent,
    Shared,
    /// A seed that is good for one variant is bad for the next.
    Opposite,
}

#[derive(Clone, Default)]
pub(crate) struct Design {
    /// The one system, or the variants `v0`, `v1` and so on.
    pub systems: Vec<System>,
    pub gates: Vec<Gate>,
    pub compare: Option<Compare>,
    /// What the recorded base is a run of.
    pub base: Option<System>,
    pub history: History,
    pub luck: Luck,
    /// The share of trials that cannot be scored.
    pub unknown: f64,
}

impl Design {
    pub(crate) fn gated(system: System, gate: Gate) -> Self {
        Self { systems: vec![system], gates: vec![gate], ..Self::default() }
    }

    pub(crate) fn compared(systems: impl Into<Vec<System>>, compare: Compare) -> Self {
        Self { systems: systems.into(), compare: Some(compare), ..Self::default() }
    }

    pub(crate) fn with(&self, history: History) -> Self {
        Self { history, ..self.clone() }
    }

    pub(crate) fn plan(&self) -> Plan<u32> {
        let names = (0..self.systems.len()).map(|variant| format!("v{variant}"));
        let names = names.filter(|_| self.systems.len() > 1).collect();
        plan(self.systems[0].iter().map(|case| case.0)).with_variants(names).unwrap()
    }

    pub(crate) fn criteria(&self, seed: u64) -> Criteria<u32> {
        let mut comparing = Comparing::default();
        comparing.compare.clone_from(&self.compare);
        let measure = |systems, name| {
            let seed = if name == "same" { seed } else { seed::named(seed, name) };
            Self { systems, luck: self.luck, ..Self::default() }.run(seed, 1)
        };
        if let Some(base) = &self.base {
            comparing.set_base(&measure(vec![base.clone()], "base"));
        }
        let earlier = |rate: fn(f64) -> f64| {
            Vec::from_iter(
                self.systems.iter().map(|it| it.iter().map(|it| (5, rate(it.1))).collect()),
            )
        };
        match self.history {
            History::None => {}
            History::True => comparing.set_history(&measure(earlier(|rate| rate), "earlier")),
            History::Reversed => {
                comparing.set_history(&measure(earlier(|rate| 1.0 - rate), "earlier"))
            }
            History::SameSeed => comparing.set_history(&measure(earlier(|rate| rate), "same")),
        }
        Criteria::new(&gates(self.gates.clone()), comparing, self.plan().variants()).unwrap()
    }

    /// One run, in which failures finish ten times sooner than successes.
    pub(crate) fn run(&self, seed: u64, concurrency: u32) -> Outcome<u32, String> {
        let (plan, mut criteria) = (self.plan(), self.criteria(seed));
        criteria.learn_history(&plan, seed);
        let wins = |sequence| {
            let key = plan.key(sequence);
            let own = if self.luck == Luck::Independent { key.variant } else { 0 };
            let stream = seed::derive(seed::derive(seed, key.case.into()), own.into());
            let luck = seed::uniform(stream, key.trial.into());
            let luck =
                if self.luck == Luck::Opposite && key.variant % 2 == 1 { 1.0 - luck } else { luck };
            luck < self.systems[key.variant as usize][key.case as usize].1
        };
        let script = |sequence: u32| match seed::uniform(!seed, sequence.into()) < self.unknown {
            true => letters("?").remove(0),
            false => scored(wins(sequence)),
        };
        let schedule =
            Schedule { concurrency, time: &|sequence| if wins(sequence) { 10 } else { 1 } };
        let (items, _) = launch(&plan, seed, &criteria, schedule, script);
        conclude(&plan, seed, &criteria, &gates(self.gates.clone()), items, Vec::new())
    }

    /// Many runs: `runs` of them, unless the environment says otherwise.
    pub(crate) fn simulate(&self, runs: u64) -> Results {
        let mut results = Results::default();
        for seed in 0..count(runs) {
            let outcome = self.run(seed::derive(1, seed), 8);
            let needed = outcome.parts().iter().map(|it| {
                it.result.stopped.and_then(|it| it.decided_at).unwrap_or(it.items().len() as u32)
            });
            results.trials.add(needed.sum::<u32>().into());
            results.decisions.push(outcome.decision());
            results
                .winners
                .extend(outcome.result.ranking().and_then(|it| it.winner()).map(String::from));
        }
        results
    }
}

pub(crate) fn count(runs: u64) -> u64 {
    std::env::var("SIMULATED_RUNS").map_or(runs, |runs| runs.parse().unwrap())
}

pub(crate) fn slack(share: f64, runs: u64) -> f64 {
    let share = share.clamp(0.002, 0.998);
    3.5 * (share * (1.0 - share) / runs as f64).sqrt()
}

#[derive(Default)]
pub(crate) struct Results {
    pub decisions: Vec<Decision>,
    /// The trials that each run needed, of all variants together.
    pub trials: Moments,
    pub winners: Vec<String>,
}

impl Results {
    pub(crate) fn share(&self, of: Decision) -> f64 {
        self.decisions.iter().filter(|&&it| it == of).count() as f64 / self.decisions.len() as f64
    }

    #[track_caller]
    pub(crate) fn assert_at_most(&self, decision: Decision, share: f64) {
        let limit = share + slack(share, self.decisions.len() as u64);
        assert!(self.share(decision) <= limit, "{self}: too often {decision}");
    }

    #[track_caller]
    pub(crate) fn assert_at_least(&self, decision: Decision, share: f64) {
        let limit = share - slack(share, self.decisions.len() as u64);
        assert!(self.share(decision) >= limit, "{self}: too seldom {decision}");
    }

    /// The mean may be a tenth above `trials`.
    #[track_caller]
    pub(crate) fn assert_takes(&self, trials: f64) {
        let error = (self.trials.variance().unwrap() / f64::from(self.trials.count())).sqrt();
        assert!(
            self.trials.mean().unwrap() <= 1.1 * trials + 3.5 * error,
            "{self}: more than {trials}"
        );
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [passed, failed] =
            [Decision::Passed, Decision::Failed].map(|it| 100.0 * self.share(it));
        write!(
            f,
            "{:.0} trials, {passed:.1}% passed, {failed:.1}% failed",
            self.trials.mean().unwrap()
        )
    }
}
