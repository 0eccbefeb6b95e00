//! The decision of a run or a policy, in one sentence.

use alloc::{
    format,
    string::{String, ToString},
};

use super::numbers::{NumberFormat, percent};
use crate::{
    Decision,
    measure::{PASSED, Quantity},
    policy::{Detail, Evidence, GateEvidence, Method, Missing, Over, PolicyResult, Rule},
    record::RunResult,
    stats::{Bound, Interval, Tally},
    text::{counted, id, printable},
};

impl<C, O> RunResult<C, O> {
    /// Why the run has its decision: one sentence without its full stop, safe to print to a
    /// terminal.
    pub fn reason(&self) -> String {
        let mut reason = match (self.deciding_policy(), self.shard) {
            (Some(policy), _) => policy.reason(),
            _ if self.unfinished.is_some() => "the run has not finished".into(),
            (None, Some(shard)) => format!("this is shard {shard}; merge the shards for a verdict"),
            (None, None) if self.variant.is_some() => {
                "this variant has no gate of its own; the whole run has the verdict".into()
            }
            (None, None) => self.ranking().map_or("no policy is required".into(), |it| {
                printable(&it.reason, usize::MAX).to_string()
            }),
        };
        for note in &self.conditions.notes {
            reason += &format!("; {}", printable(note, 200));
        }
        reason
    }

    /// What to say beside the verdict if any trial's output came from a cache, whole or in part: one
    /// sentence without its full stop.
    pub fn replay_note(&self) -> Option<String> {
        let replayed = self.items.iter().filter(|item| item.is_replayed()).count();
        let trials = format!("{replayed} of {}", counted(self.items.len(), "trial"));
        (replayed > 0).then(|| {
            format!("the outputs of {trials} came from the cache, and are not new samples")
        })
    }
}

impl Rule {
    /// How the gate decides, in a few words: `over trials, at 95% confidence`.
    pub fn method_in_words(&self) -> String {
        let over = match self.over {
            Over::Trials => "over trials",
            Over::Cases => "over cases",
            Over::EachCase => "on each case",
        };
        let confidence = percent(self.confidence);
        match self.method {
            Method::Observed => format!("as observed, {over}"),
            _ if self.stop_early => format!("sequential, at {confidence} confidence"),
            _ => format!("{over}, at {confidence} confidence"),
        }
    }
}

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
            (None, Some(Evidence::Comparison(comparison))) => comparison.reason(),
            (None, Some(Evidence::Ranking(ranking))) => {
                printable(&ranking.reason, usize::MAX).to_string()
            }
            (None, Some(Evidence::Gate(gate))) => {
                observation(gate) + &conclusion(gate, self.decision)
            }
        }
    }
}

/// `the rate of "correct"`.
pub(crate) fn subject(quantity: &Quantity) -> String {
    match quantity {
        Quantity::Task => "the success rate".into(),
        Quantity::Rate { metric } if metric == PASSED => "the pass rate".into(),
        Quantity::Rate { metric } => format!("the rate of \"{}\"", id(metric)),
        Quantity::Mean { metric, .. } => format!("the mean of \"{}\"", id(metric)),
    }
}

/// `97 of 100 trials (97%) passed "correct"`. Trials that were `left_out` as unknown are in the
/// total, and there is then no percentage, which would be of the others alone.
pub(super) fn score_sentence(
    quantity: &Quantity,
    format: NumberFormat,
    tally: Tally,
    left_out: u32,
    value: f64,
) -> String {
    let (trials, value) = (counted(tally.samples() + left_out, "trial"), format.show(value));
    let verb = match quantity {
        Quantity::Mean { .. } => {
            let part =
                if left_out > 0 { format!("{} of ", tally.samples()) } else { String::new() };
            return format!("{} was {value} in {part}{trials}", subject(quantity));
        }
        Quantity::Task => "succeeded".into(),
        Quantity::Rate { metric } if metric == PASSED => "passed".into(),
        Quantity::Rate { metric } => format!("passed \"{}\"", id(metric)),
    };
    let share = if left_out > 0 { String::new() } else { format!(" ({value})") };
    format!("{} of {trials}{share} {verb}", tally.successes)
}

fn format_of(rule: &Rule) -> NumberFormat {
    NumberFormat::of(&rule.scoring())
}

/// The first half of a gate's sentence: what it saw.
fn observation(gate: &GateEvidence) -> String {
    let (quantity, over, format) = (&gate.rule.quantity, gate.rule.over, format_of(&gate.rule));
    let Some(value) = gate.estimate else {
        let which = if over == Over::EachCase { " for a case" } else { "" };
        return format!("{} is unknown{which}", subject(quantity));
    };
    if let Some(Detail::EachCase { cases, passed, weakest, .. }) = &gate.detail
        && let Some(case) = weakest.first()
    {
        let (cases, name) = (counted(cases, "case"), id(&case.id));
        let score = score_sentence(quantity, format, case.tally, case.left_out, value);
        format!("{passed} of {cases} cleared the gate; in the weakest, \"{name}\", {score}")
    } else if over == Over::Cases {
        let (value, cases) = (format.show(value), counted(gate.samples, "case"));
        format!("{} was {value} across {cases}", subject(quantity))
    } else {
        score_sentence(quantity, format, gate.counts.tally, gate.left_out(), value)
    }
}

/// The second half: what follows from that.
fn conclusion(gate: &GateEvidence, decision: Decision) -> String {
    let rule = &gate.rule;
    let required = match rule.bound {
        Bound::AtLeast(least) => format_of(rule).show(least) + " is required",
        Bound::AtMost(most) => format_of(rule).show(most) + " is the limit",
    };
    let unscored = match gate.left_out() {
        0 => String::new(),
        trials => format!(", and {} could not be scored", counted(trials, "trial")),
    };
    let is_open = decision == Decision::Inconclusive;
    match (gate.missing(), gate.interval) {
        (Some(Missing::Trials), _) => ", but the run stopped before this gate could tell".into(),
        (Some(Missing::Scores | Missing::Samples), _) | (None, None)
            if is_open && gate.left_out() > 0 =>
        {
            unscored
        }
        (Some(Missing::Scores), _) => unscored,
        (Some(Missing::Samples), _) => {
            format!(", and the gate needs {}", rule.over.counted(rule.min_samples))
        }
        (None, _) if rule.method == Method::Observed => format!("{unscored}; {required}"),
        (None, None) => format!(", and an interval needs {}", rule.over.counted(2)),
        (None, Some(interval)) => {
            let (claim, advice) = (claim(gate, interval, decision), advice(gate, decision));
            let so = if gate.left_out() > 0 { "; whatever those were," } else { ", so" };
            format!("{unscored}{so} {claim}; {required}{advice}")
        }
    }
}

fn claim(gate: &GateEvidence, interval: Interval, decision: Decision) -> String {
    let (rule, is_uneven) = (&gate.rule, gate.strata.is_some_and(|it| it.mean_of_cases.is_some()));
    let noun = if rule.quantity.is_rate() { "rate" } else { "mean" };
    let what = match rule.over {
        Over::Trials if is_uneven => {
            format!("the true {noun} over these trials, of which some cases have more than others,")
        }
        Over::Trials => format!("the true {noun} on these cases"),
        Over::Cases => format!("the {noun} on other cases like these"),
        Over::EachCase => format!("its true {noun}"),
    };
    let (side, value) = match (decision, rule.bound) {
        (Decision::Passed, Bound::AtLeast(_)) | (Decision::Failed, Bound::AtMost(_)) => {
            ("least", interval.lower)
        }
        (Decision::Passed | Decision::Failed, _) => ("most", interval.upper),
        _ => return format!("{what} may be anywhere from {}", format_of(rule).span(interval)),
    };
    let (value, sure) = (format_of(rule).show(value), percent(rule.confidence));
    format!("{what} is at {side} {value} with {sure} confidence")
}

fn advice(gate: &GateEvidence, decision: Decision) -> String {
    if decision != Decision::Inconclusive {
        return String::new();
    }
    let rule = &gate.rule;
    let is_perfect = rule.quantity.range().is_some_and(|ends| ends.contains(&rule.bound.value()));
    if let Some(mean) = gate.outweighed_mean() {
        return format!(
            ", also when every case counts alike, which gives {}",
            format_of(rule).show(mean)
        );
    }
    let cases =
        gate.strata.filter(|it| it.cases > 1 && it.mean_of_cases.is_none()).map(|it| it.cases);
    match (gate.samples_to_settle(), cases) {
        (Some(size), Some(cases)) => {
            format!(", and about {} would settle it", Over::EachCase.counted(size.div_ceil(cases)))
        }
        (Some(size), None) => format!(", and about {} would settle it", rule.over.counted(size)),
        _ if is_perfect => ", which only an observed gate can pass".into(),
        _ if gate.left_out() > 0 => ", and scoring those trials may settle it".into(),
        _ => ", which is too close to what was seen for any sample to settle".into(),
    }
}
