//! What the page and the Markdown both say about a run as a whole.

use std::{collections::BTreeMap, slice};

use serde::Serialize;
use trialrun::{
    Decision, Delivery, Item, Publication, PublicationStatus, RunResult,
    measure::Top,
    policy::{Detail, Evidence, GateEvidence, PolicyResult},
    stats::Bound,
    suite::Tests,
    summary::{NumberFormat, counted, message},
    threshold::{self, Check, Status},
    view::{ErrorGroup, View},
};

use super::{
    changes,
    facts::{Fact, facts},
    numbers::{Axis, Bar, count, duration},
    suite::{self, TestRow},
    text::{MESSAGE, NAME, clipped},
    verdict::Verdict,
};

/// How many different errors are named.
const ERRORS: usize = 50;

#[derive(Serialize)]
pub(super) struct Overview<'a> {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The note that some outputs came from a cache.
    pub replay: Option<String>,
    pub about: About,
    pub facts: Vec<Fact>,
    pub gates: Vec<Gate<'a>>,
    pub tests: Top<TestRow>,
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
        let (run, tests) = (view.run, Tests::of(&view.run.items));
        Self {
            verdict: Verdict::of(view),
            replay: run.replay_note(),
            about: About::of(view),
            facts: facts(view, tests.as_ref()),
            tests: suite::rows(tests.as_ref()),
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
        extent.extend(run.unfinished.map(|_| "unfinished".into()));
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
        let GateEvidence { rule, counts, estimate, interval, detail, .. } = evidence;
        self.method = rule.method_in_words();
        let axis = Axis { format: NumberFormat::of(&rule.scoring()), range: rule.quantity.range() };
        if let Some(Detail::EachCase { weakest, .. }) = detail {
            self.bars.extend(weakest.iter().take(5).filter_map(|case| {
                Some(axis.bar(case.decision, case.estimate?, case.interval).labelled(&case.id))
            }));
        } else {
            let bar = estimate.map(|value| axis.bar(self.decision, value, *interval));
            // A bar on one side of the bound would seem to decide, though it is not of all trials.
            let is_clear =
                interval.is_none_or(|it| rule.bound.decide(it) != Decision::Inconclusive);
            let left_out = counts.trials().saturating_sub(counts.tally.samples());
            let label = format!("Without the {} not scored", counted(count(left_out), "trial"));
            let is_partial = self.decision == Decision::Inconclusive && is_clear && left_out > 0;
            self.bars.extend(bar.map(|bar| if is_partial { bar.labelled(&label) } else { bar }));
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
