//! What the page and the Markdown both say about a run as a whole.

use std::{borrow::Cow, collections::BTreeMap};

use serde::Serialize;
use trialrun::{
    Decision, Delivery, Item, Publication, PublicationStatus,
    measure::Top,
    policy::{Detail, Evidence, GateEvidence, PolicyResult},
    stats::Bound,
    summary::{NumberFormat, counted, message},
    threshold::{self, Check, Status},
    view::{ErrorGroup, View},
};

use super::{
    facts::{Fact, facts},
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
    pub about: About<'a>,
    pub facts: Vec<Fact>,
    pub gates: Vec<Gate<'a>>,
    pub errors: Top<ErrorGroup>,
    pub publication: Publications<'a>,
    pub notices: Vec<String>,
}

/// Which run it is.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct About<'a> {
    pub experiment: Cow<'a, str>,
    pub run_id: Cow<'a, str>,
    source: Cow<'a, str>,
    started_at: String,
    /// `400 trials of 8 cases in 2.1s`.
    pub extent: String,
}

#[derive(Serialize)]
pub(super) struct Gate<'a> {
    pub name: Cow<'a, str>,
    pub required: bool,
    pub decision: Decision,
    pub reason: String,
    /// How it decides, in a few words.
    method: String,
    pub bars: Vec<Bar>,
    /// The thresholds that have no number to draw.
    notes: Vec<Cow<'a, str>>,
    detail: Option<&'a Detail>,
}

/// Whether results reached the places that scopes and sinks send them to.
#[derive(Serialize)]
pub(super) struct Publications<'a> {
    pub status: PublicationStatus,
    pub targets: Vec<Target<'a>>,
}

#[derive(Default, Serialize)]
pub(super) struct Target<'a> {
    pub name: Cow<'a, str>,
    pub required: bool,
    pub arrived: u32,
    pub failed: u32,
    /// The first failure.
    pub error: Option<Cow<'a, str>>,
}

impl<'a> Overview<'a> {
    pub(super) fn of<C, O>(view: &View<'a, C, O>, sinks: &'a [Publication]) -> Self {
        let (run, mut errors) = (view.run, Top::of(view.errors().into_iter(), ERRORS));
        for group in &mut errors.first {
            group.message = clipped(&group.message, MESSAGE).into();
        }
        let notices = run.notices.iter().map(|it| clipped(&it.to_string(), MESSAGE).into_owned());
        Self {
            decision: run.decision(),
            reason: run.reason(),
            replay: run.replay_note(),
            about: About::of(view),
            facts: facts(view),
            gates: run.policies.iter().map(Gate::of).collect(),
            errors,
            publication: Publications::of(
                run.items.iter().flat_map(Item::publications).chain(sinks),
            ),
            notices: notices.collect(),
        }
    }
}

impl<'a> About<'a> {
    pub(super) fn of<C, O>(view: &View<'a, C, O>) -> Self {
        let (run, cases) = (view.run, counted(count(view.cases().count()), "case"));
        let trials = counted(count(run.items.len()), "trial");
        let mut extent = vec![format!("{trials} of {cases} in {}", duration(run.duration))];
        extent
            .extend(run.stopped.map(|it| format!("stopped early ({} planned)", count(it.planned))));
        extent.extend(run.shard.map(|shard| format!("shard {shard}")));
        if !run.resumed_at.is_empty() {
            extent.push(format!("resumed {}", counted(run.resumed_at.len(), "time")));
        }
        Self {
            experiment: clipped(&run.experiment, NAME),
            run_id: clipped(&run.run_id, NAME),
            source: clipped(&run.source.name, NAME),
            started_at: run.started_at.to_string(),
            extent: extent.join(", "),
        }
    }
}

impl<'a> Gate<'a> {
    fn of(policy: &'a PolicyResult) -> Self {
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
                let mut bar = axis.bar(case.decision, case.estimate?, case.interval);
                bar.label = Some(clipped(&case.id, NAME).into());
                Some(bar)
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
        let mut bar = axis.bar(decision, value, None);
        bar.label = Some(clipped(&check.metric_name, NAME).into());
        self.bars.push(bar);
    }
}

impl<'a> Publications<'a> {
    fn of(publications: impl Iterator<Item = &'a Publication>) -> Self {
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
