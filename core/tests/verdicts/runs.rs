//! Runs built from scripts, as a driver would build them.

use std::time::Duration;

use trialrun_core::{
    internal::{BuildItem, Fact},
    plan::Plan,
    policy::{Evidence, Gate, GateEvidence, Policy, PolicyResult, Stopped},
    record::{
        Attempt, Case, Failure, FailureCode, Item, Metric, MetricValue, Outcome, RunEvaluation,
        RunResult, SourceInfo, Timestamp,
    },
};

use crate::driver::{conclude, criteria};

pub(crate) type Trial = Item<u32, String>;
pub(crate) type Policies = Vec<Box<dyn Policy<u32, String>>>;

/// What happens to one trial.
pub(crate) type Script = Vec<Fact<String>>;

#[track_caller]
pub(crate) fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected} ± {tolerance}");
}

pub(crate) fn answered(output: &str, millis: u64) -> Fact<String> {
    let attempt = Attempt::succeeded(Timestamp(0), Duration::from_millis(millis));
    Fact::Attempted(attempt, Some(output.into()))
}

pub(crate) fn erred(code: FailureCode, type_name: &'static str, message: &str) -> Fact<String> {
    let failure = Some(Failure::new(code, type_name, message));
    Fact::Attempted(Attempt::stored(Timestamp(0), Duration::from_millis(900), failure), None)
}

pub(crate) fn measured(metrics: impl IntoIterator<Item = Metric>) -> Script {
    vec![answered("42", 100), Fact::Evaluated(Vec::from_iter(metrics).try_into().unwrap())]
}

pub(crate) fn scored(value: impl Into<MetricValue>) -> Script {
    measured([Metric::new("m", value)])
}

/// One trial a character. The metric is `m`.
pub(crate) fn letters(trials: &str) -> Vec<Script> {
    let failed = |code| Fact::Failed(Failure::new(code, "Error", "no judge"));
    let crash = || erred(FailureCode::ExecutionFailed, "Error", "boom");
    let after = |first| [vec![first], scored(true)].concat();
    let script = |letter| match letter {
        '+' => scored(true),
        '-' => scored(false),
        '0'..='9' => scored(f64::from(letter as u8 - b'0')),
        'x' => vec![crash()],
        't' => vec![erred(FailureCode::AttemptTimedOut, "Timeout", "timed out")],
        'c' => vec![erred(FailureCode::TaskCanceled, "Canceled", "")],
        '?' => vec![answered("42", 100), failed(FailureCode::EvaluationFailed)],
        'p' => vec![failed(FailureCode::ItemScopePrerequisiteFailed)],
        'n' => measured([]),
        'r' => after(crash()),
        'w' => after(erred(FailureCode::ExecutionFailed, "trialrun::Throttled", "429")),
        'i' => after(erred(FailureCode::TaskCanceled, "trialrun::Interrupted", "stopped")),
        other => panic!("{other} is no trial"),
    };
    trials.chars().map(script).collect()
}

/// A case with so many successes and then so many failures.
pub(crate) fn tally(successes: usize, failures: usize) -> String {
    "+".repeat(successes) + &"-".repeat(failures)
}

/// Cases `c0`, `c1` and so on, with these trial counts.
pub(crate) fn plan(trials: impl IntoIterator<Item = u32>) -> Plan<u32> {
    let cases = trials.into_iter().zip(0..).map(|(n, i)| Case::new(format!("c{i}"), i).trials(n));
    Plan::new(cases.collect(), 1).unwrap()
}

pub(crate) fn play(plan: &Plan<u32>, sequence: u32, script: Script) -> Trial {
    let mut item = Item::planned(plan, sequence);
    script.into_iter().for_each(|fact| item.record(fact));
    item
}

pub(crate) struct Run {
    pub plan: Plan<u32>,
    pub seed: u64,
    pub items: Vec<Trial>,
    pub evaluations: Vec<RunEvaluation>,
}

impl Run {
    /// One case a word of [`letters`].
    pub(crate) fn of(cases: &str) -> Self {
        Self::scripted(cases.split_whitespace().map(letters).collect())
    }

    pub(crate) fn scripted(cases: Vec<Vec<Script>>) -> Self {
        Self::planned(plan(cases.iter().map(|trials| trials.len() as u32)), cases.concat())
    }

    pub(crate) fn planned(plan: Plan<u32>, scripts: Vec<Script>) -> Self {
        let items = scripts.into_iter().zip(0..).map(|(it, at)| play(&plan, at, it)).collect();
        Self { plan, seed: 7, items, evaluations: Vec::new() }
    }

    pub(crate) fn decide(&self, policies: &Policies) -> (Option<Stopped>, Vec<PolicyResult>) {
        let Self { plan, seed, items, evaluations } = self;
        let copy = |item: &Trial| play(plan, item.sequence(), item.facts());
        let items = items.iter().map(copy).collect();
        let run =
            conclude(plan, *seed, &criteria(policies), policies, items, evaluations.clone()).result;
        (run.stopped, run.policies)
    }

    pub(crate) fn judge(&self, policy: impl Policy<u32, String> + 'static) -> PolicyResult {
        self.decide(&vec![Box::new(policy)]).1.remove(0)
    }

    pub(crate) fn outcome(self, policies: &Policies) -> Outcome<u32, String> {
        let (stopped, policies) = self.decide(policies);
        let source = SourceInfo::named("cases");
        let mut result = RunResult::new("abc123", "support", source, Timestamp(0));
        (result.duration, result.concurrency) = (Duration::from_millis(12_300), 4);
        (result.items, result.evaluations) = (self.items, self.evaluations);
        (result.policies, result.stopped) = (policies, stopped);
        Outcome::new(result, Vec::new())
    }
}

pub(crate) fn gates(gates: impl IntoIterator<Item = Gate>) -> Policies {
    gates.into_iter().map(|gate| Box::new(gate) as _).collect()
}

#[track_caller]
pub(crate) fn evidence(result: &PolicyResult) -> &GateEvidence {
    let Some(Evidence::Gate(gate)) = &result.evidence else { panic!("no evidence in {result:?}") };
    gate
}

/// The 50 tasks of tau-bench's airline set, as GPT-4o did in four trials each.
pub(crate) fn tau_bench() -> Run {
    let cases = [14, 12, 10, 4, 10].into_iter().enumerate();
    Run::of(&String::from_iter(cases.map(|(won, n)| (tally(won, 4 - won) + " ").repeat(n))))
}
