//! What the page and the Markdown both say about a run as a whole.

use std::{collections::BTreeMap, slice};

use serde::Serialize;
use trialrun::{
    Decision, Delivery, Item, Publication, PublicationStatus, RunResult, Usage,
    measure::{Latency, Top},
    policy::{Detail, Evidence, GateEvidence, PolicyResult},
    stats::Bound,
    summary::{NumberFormat, counted, message},
    threshold::{self, Check, Status},
    view::{ErrorGroup, Figures, View},
};

use super::{
    changes,
    numbers::{Axis, Bar, count, duration},
    text::{NAME, clipped},
};

/// How many different errors are named.
const ERRORS: usize = 50;
/// How many bytes of a message are shown.
const MESSAGE: usize = 600;

#[derive(Serialize)]
pub(super) struct Overview<'a> {
    pub decision: Decision,
    pub reason: String,
    /// The note that some outputs came from a cache.
    pub replay: Option<String>,
    pub about: About,
    pub facts: Vec<Fact>,
    pub gates: Vec<Gate<'a>>,
    pub errors: Top<ErrorGroup>,
    pub publication: Publications,
    pub notices: Vec<String>,
}

/// Which run it is.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct About {
    pub experiment: String,
    /// Its name, if it is one variant of a larger run.
    pub variant: Option<String>,
    pub run_id: String,
    source: String,
    started_at: String,
    /// `400 trials of 8 cases in 2.1s`.
    pub extent: String,
}

/// A headline figure.
#[derive(Serialize)]
pub(super) struct Fact {
    pub label: String,
    pub value: String,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Gate<'a> {
    pub name: String,
    pub required: bool,
    pub decision: Decision,
    pub reason: String,
    /// How it decides, in a few words.
    method: String,
    pub bars: Vec<Bar>,
    /// The thresholds that have no number to draw.
    notes: Vec<String>,
    detail: Option<&'a Detail>,
}

/// Whether results reached the places that scopes and sinks send them to.
#[derive(Serialize)]
pub(super) struct Publications {
    pub status: PublicationStatus,
    pub targets: Vec<Target>,
}

#[derive(Default, Serialize)]
pub(super) struct Target {
    pub name: String,
    pub required: bool,
    pub arrived: u32,
    pub failed: u32,
    /// The first failure.
    pub error: Option<String>,
}

impl<'a> Overview<'a> {
    pub(super) fn of<C, O>(view: &View<'a, C, O>, sinks: &'a [Publication]) -> Self {
        let run = view.run;
        Self {
            decision: run.decision(),
            reason: run.reason(),
            replay: run.replay_note(),
            about: About::of(view),
            facts: facts(view),
            gates: run.policies.iter().map(Gate::of).collect(),
            errors: errors(view, ERRORS),
            publication: Publications::of(
                run.items.iter().flat_map(Item::publications).chain(sinks),
            ),
            notices: notices(run),
        }
    }
}

/// The first `limit` errors.
pub(super) fn errors<C, O>(view: &View<'_, C, O>, limit: usize) -> Top<ErrorGroup> {
    let mut errors = Top::of(view.errors().into_iter(), limit);
    for group in &mut errors.first {
        group.message = clipped(&group.message, MESSAGE);
    }
    errors
}

pub(super) fn notices<C, O>(run: &RunResult<C, O>) -> Vec<String> {
    run.notices.iter().map(|it| clipped(&it.to_string(), MESSAGE)).collect()
}

impl About {
    pub(super) fn of<C, O>(view: &View<'_, C, O>) -> Self {
        Self::of_parts(view.run, slice::from_ref(view))
    }

    /// For a run whose trials are in `parts`: its variants, or else itself.
    pub(super) fn of_parts<C, O>(run: &RunResult<C, O>, parts: &[View<'_, C, O>]) -> Self {
        let cases = parts.iter().map(|part| part.cases().count()).max().unwrap_or_default();
        let trials: usize = parts.iter().map(|part| part.run.items.len()).sum();
        let (trials, cases) = (counted(count(trials), "trial"), counted(count(cases), "case"));
        let mut extent = vec![format!("{trials} of {cases} in {}", duration(run.duration))];
        if let Some(stopped) = parts.iter().find_map(|part| part.run.stopped) {
            let planned = count(stopped.planned as usize * parts.len());
            extent.push(format!("stopped early ({planned} planned)"));
        }
        extent.extend(run.shard.map(|shard| format!("shard {shard}")));
        if !run.resumed_at.is_empty() {
            extent.push(format!("resumed {}", counted(run.resumed_at.len(), "time")));
        }
        Self {
            experiment: clipped(&run.experiment, NAME),
            variant: run.variant.as_deref().map(|name| clipped(name, NAME)),
            run_id: clipped(&run.run_id, NAME),
            source: clipped(&run.source.name, NAME),
            started_at: run.started_at.to_string(),
            extent: extent.join(", "),
        }
    }
}

impl<'a> Gate<'a> {
    pub(super) fn of(policy: &'a PolicyResult) -> Self {
        let mut gate = Self {
            name: clipped(&policy.name, NAME),
            required: policy.required,
            decision: policy.decision,
            reason: policy.reason(),
            method: String::new(),
            bars: Vec::new(),
            notes: Vec::new(),
            detail: None,
        };
        match &policy.evidence {
            Some(Evidence::Gate(evidence)) => gate.add_evidence(evidence),
            Some(Evidence::Thresholds { report: Ok(report), .. }) => {
                gate.method = "fixed thresholds".into();
                report.checks.iter().for_each(|check| gate.add_threshold(check));
            }
            Some(Evidence::Comparison(found)) => {
                (gate.method, gate.bars) = (changes::title(found), changes::bars(found));
            }
            _ => {}
        }
        gate
    }

    fn add_evidence(&mut self, evidence: &'a GateEvidence) {
        let GateEvidence { rule, estimate, interval, detail, .. } = evidence;
        self.method = rule.method_in_words();
        let axis = Axis { format: NumberFormat::of(&rule.scoring()), range: rule.quantity.range() };
        if let Some(Detail::EachCase { weakest, .. }) = detail {
            self.bars.extend(weakest.iter().take(5).filter_map(|case| {
                Some(axis.bar(case.decision, case.estimate?, case.interval).labelled(&case.id))
            }));
        } else {
            self.bars.extend(estimate.map(|value| axis.bar(self.decision, value, *interval)));
            self.detail = detail.as_ref();
        }
    }

    fn add_threshold(&mut self, check: &'a Check) {
        let Some((value, bound)) = check.numeric_value.zip(check.numeric_threshold) else {
            return self.notes.push(clipped(&check.message, MESSAGE));
        };
        let bound = match check.kind {
            threshold::Kind::NumericMaximum => Bound::AtMost(bound),
            _ => Bound::AtLeast(bound),
        };
        let decision =
            if check.status == Status::Passed { Decision::Passed } else { Decision::Failed };
        let axis = Axis { format: NumberFormat::new(false, Some(bound)), range: None };
        self.bars.push(axis.bar(decision, value, None).labelled(&check.metric_name));
    }
}

impl Publications {
    pub(super) fn of<'a>(publications: impl Iterator<Item = &'a Publication>) -> Self {
        let (mut status, mut targets) = (PublicationStatus::NotRequested, BTreeMap::new());
        for publication @ Publication { name, required, delivery, .. } in publications {
            status = PublicationStatus::reduce([status, publication.status()]);
            let new =
                || Target { name: clipped(name, NAME), required: *required, ..Target::default() };
            let target = targets.entry((name, required)).or_insert_with(new);
            match delivery {
                Delivery::Succeeded => target.arrived += 1,
                Delivery::NotAttempted => {}
                Delivery::Failed(failure) => {
                    target.failed += 1;
                    target.error.get_or_insert_with(|| clipped(message(failure), MESSAGE));
                }
            }
        }
        Self { status, targets: targets.into_values().collect() }
    }
}

/// The rate or mean, flaky cases, retries, latency and usage, as far as the run has them.
fn facts<C, O>(view: &View<'_, C, O>) -> Vec<Fact> {
    let (run, figures, format) = (view.run, view.figures(), NumberFormat::of(&view.scoring));
    let Figures { total, these_cases, other_cases, repeats, retried, .. } = figures;
    // A gate that may stop early has an interval of its own, which is drawn with it.
    let these_cases = these_cases.filter(|_| view.gate.is_none_or(|gate| !gate.rule.stop_early));
    let result = fact(
        if total.is_mean { "Mean" } else { "Pass rate" },
        total.value().map_or("unknown".into(), |value| format.show(value)),
        [
            these_cases.map(|it| format!("{} on these cases", format.span(it))),
            other_cases.map(|it| format!("{} on others like them", format.span(it))),
            run.stopped.map(|_| "biased, since the run stopped early".into()),
            (total.unknown > 0).then(|| counted(count(total.unknown), "trial") + " not scored"),
        ],
    );
    let flaky = figures.reliability.map(|cases| {
        let (always, never) = (count(cases.always_pass), count(cases.always_fail));
        let repeats = repeats.map(|(k, all, any)| {
            format!("pass^{k} {}, pass@{k} {}", format.show(all), format.show(any))
        });
        let steady = format!("{always} always pass, {never} always fail");
        fact("Flaky cases", count(cases.flaky), [Some(steady), repeats])
    });
    let first = figures.first_attempt.and_then(|score| score.value());
    let first = first.map(|rate| format.show(rate) + " pass at the first attempt");
    let retries = (retried > 0).then(|| fact("Trials retried", count(retried), [first]));
    let latency = Latency::of(&run.items).map(|Latency { p50, p90, p99, max, .. }| {
        let [p50, p90, p99, max] = [p50, p90, p99, max].map(duration);
        let notes = [format!("p90 {p90}, p99 {p99}"), format!("longest {max}")];
        fact("Median latency", p50, notes.map(Some))
    });
    [Some(result), flaky, retries, latency, usage(run.usage())].into_iter().flatten().collect()
}

pub(super) fn usage(usage: Usage) -> Option<Fact> {
    let Usage { input_tokens: sent, output_tokens: received, cost, replayed, .. } = usage;
    let notes = [
        (sent.max(received) > 0)
            .then(|| format!("{} tokens in, {} out", count(sent), count(received))),
        (replayed > 0).then(|| counted(count(replayed), "response") + " from the cache"),
    ];
    (!usage.is_empty()).then(|| match cost {
        0.0 => fact("Tokens", count(sent.saturating_add(received)), notes),
        _ => fact("Cost", NumberFormat::PLAIN.show(cost), notes),
    })
}

pub(super) fn fact(
    label: &str,
    value: String,
    notes: impl IntoIterator<Item = Option<String>>,
) -> Fact {
    Fact { label: label.into(), value, notes: notes.into_iter().flatten().collect() }
}
