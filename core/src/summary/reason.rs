//! A policy's decision in one sentence.

use alloc::{
    format,
    string::{String, ToString},
};

use super::{Figures, counted, id, percent, printable};
use crate::{
    Decision,
    measure::{PASSED, Quantity},
    policy::{
        CaseEvidence, Detail, Evidence, GateEvidence, Method, Obstacle, Over, PolicyResult, Rule,
    },
    stats::{Bound, Interval, Tally},
};

impl PolicyResult {
    /// Why it decided as it did: one sentence without its full stop, safe to print to a terminal.
    pub fn reason(&self) -> String {
        let name = id(&self.name);
        match (&self.failure, &self.evidence) {
            (Some(failure), _) => {
                format!("policy \"{name}\" could not decide: {}", printable(failure.message(), 200))
            }
            (None, None) => format!("policy \"{name}\" decided so, and gave no evidence"),
            (None, Some(Evidence::Thresholds { report: Ok(report), .. })) => report.to_string(),
            (None, Some(Evidence::Thresholds { report: Err(why), .. })) => {
                printable(why.trim_end_matches('.'), 200).to_string()
            }
            (None, Some(Evidence::Gate(gate))) => seen(gate) + &conclusion(gate, self.decision),
        }
    }
}

/// `the rate of "correct"`.
pub(crate) fn subject(quantity: &Quantity) -> String {
    match quantity {
        Quantity::Task => "the success rate".into(),
        Quantity::Rate { metric } => format!("the rate of \"{}\"", id(metric)),
        Quantity::Mean { metric, .. } => format!("the mean of \"{}\"", id(metric)),
    }
}

/// `268 trials`, in the unit of a gate.
pub(crate) fn sample_size(over: Over, size: u32) -> String {
    match over {
        Over::Trials => counted(size, "trial"),
        Over::Cases => counted(size, "case"),
        Over::EachCase => counted(size, "trial") + " of each case",
    }
}

/// `97 of 100 trials (97%) passed "correct"`.
pub(super) fn tallied(quantity: &Quantity, figures: Figures, tally: Tally, value: f64) -> String {
    let (trials, value) = (counted(tally.samples(), "trial"), figures.show(value));
    let verb = match quantity {
        Quantity::Mean { .. } => return format!("{} was {value} in {trials}", subject(quantity)),
        Quantity::Task => "succeeded".into(),
        Quantity::Rate { metric } if metric == PASSED => "passed".into(),
        Quantity::Rate { metric } => format!("passed \"{}\"", id(metric)),
    };
    format!("{} of {trials} ({value}) {verb}", tally.successes)
}

fn figures(rule: &Rule) -> Figures {
    Figures::of(&rule.quantity, Some(rule.bound))
}

fn seen(gate: &GateEvidence) -> String {
    let GateEvidence { rule: rule @ Rule { quantity, .. }, counts, samples, .. } = gate;
    match (gate.estimate, &gate.detail) {
        (Some(value), Some(Detail::EachCase { cases, passed, weakest, .. }))
            if let [CaseEvidence { id: name, tally, .. }, ..] = &weakest[..] =>
        {
            let (cases, there) =
                (counted(cases, "case"), tallied(quantity, figures(rule), *tally, value));
            format!(
                "{passed} of {cases} cleared the gate; in the weakest, \"{}\", {there}",
                id(name)
            )
        }
        (Some(value), _) if rule.over == Over::Cases => {
            let (value, cases) = (figures(rule).show(value), counted(samples, "case"));
            format!("{} was {value} across {cases}", subject(quantity))
        }
        (Some(value), _) => tallied(quantity, figures(rule), counts.tally, value),
        (None, _) if rule.over == Over::EachCase => {
            format!("{} is unknown for a case", subject(quantity))
        }
        (None, _) => format!("{} is unknown", subject(quantity)),
    }
}

fn conclusion(gate: &GateEvidence, decision: Decision) -> String {
    let rule = &gate.rule;
    let required = match (rule.bound, figures(rule).show(rule.bound.value())) {
        (Bound::AtLeast(_), least) => format!("{least} is required"),
        (Bound::AtMost(_), most) => format!("{most} is the limit"),
    };
    match (gate.obstacle(), gate.interval) {
        (Some(Obstacle::Partial), _) => ", but the run stopped before this gate could tell".into(),
        (Some(Obstacle::Unscored(trials)), _) => {
            format!(", and {} could not be scored", counted(trials, "trial"))
        }
        (Some(Obstacle::TooFewSamples), _) => {
            format!(", and the gate needs {}", sample_size(rule.over, rule.min_samples))
        }
        (None, _) if rule.method == Method::Observed => format!("; {required}"),
        (None, None) => format!(", and an interval needs {}", sample_size(rule.over, 2)),
        (None, Some(interval)) => {
            format!(
                ", so {}; {required}{}",
                claim(rule, interval, decision),
                advice(gate, decision)
            )
        }
    }
}

fn claim(rule: &Rule, interval: Interval, decision: Decision) -> String {
    let noun = if rule.quantity.is_rate() { "rate" } else { "mean" };
    let what = match rule.over {
        Over::Trials => format!("the true {noun} on these cases"),
        Over::Cases => format!("the {noun} on other cases like these"),
        Over::EachCase => format!("its true {noun}"),
    };
    let (side, value) = match (decision, rule.bound) {
        (Decision::Passed, Bound::AtLeast(_)) | (Decision::Failed, Bound::AtMost(_)) => {
            ("least", interval.lower)
        }
        (Decision::Passed | Decision::Failed, _) => ("most", interval.upper),
        _ => return format!("{what} may be anywhere from {}", figures(rule).span(interval)),
    };
    let (value, sure) = (figures(rule).show(value), percent(rule.confidence));
    format!("{what} is at {side} {value} with {sure} confidence")
}

fn advice(gate: &GateEvidence, decision: Decision) -> String {
    if decision != Decision::Inconclusive {
        return String::new();
    }
    let rule = &gate.rule;
    let is_perfect = rule.quantity.range().is_some_and(|ends| ends.contains(&rule.bound.value()));
    match gate.samples_to_settle() {
        Some(size) => format!(", and about {} would settle it", sample_size(rule.over, size)),
        None if is_perfect => ", which only an observed gate can pass".into(),
        None => ", which is too close to what was seen for any sample to settle".into(),
    }
}
