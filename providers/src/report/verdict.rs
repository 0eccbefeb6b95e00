//! The top of every report: the decision, its reason, and what a reader must know beside them.

use std::slice;

use serde::Serialize;
use trialrun::{
    Decision, RunResult,
    compare::Comparison,
    summary::{counted, headline},
    view::{Trend, View},
};

use super::{
    numbers::count,
    text::{MESSAGE, NAME, clipped},
};

#[derive(Serialize)]
pub(super) struct Verdict {
    pub decision: Decision,
    pub reason: String,
    /// The decision in a word, or what stands in its place.
    pub title: &'static str,
    /// The decision whose colour suits the title.
    tone: Decision,
    /// The trials that have finished and those that are planned, if the run has not ended.
    progress: Option<[usize; 2]>,
    pub remarks: Vec<Remark>,
}

/// A sentence, and what it introduces. Only `quote` holds a user's text.
#[derive(Default, Serialize)]
pub(super) struct Remark {
    pub text: String,
    pub quote: Option<String>,
    pub command: Option<&'static str>,
}

impl Remark {
    fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn to_run(text: &str, command: &'static str) -> Self {
        Self { command: Some(command), ..Self::new(text) }
    }
}

impl Verdict {
    pub(super) fn of<C, O>(view: &View<'_, C, O>) -> Self {
        Self::of_parts(view.run, slice::from_ref(view))
    }

    /// For a run whose trials are in `parts`: its variants, or else itself.
    pub(super) fn of_parts<C, O>(run: &RunResult<C, O>, parts: &[View<'_, C, O>]) -> Self {
        let ran = parts.iter().map(|part| part.run.items.len()).sum();
        let mut verdict = Self::plain(run.decision(), run.reason());
        if let Some(planned) = run.unfinished {
            (verdict.title, verdict.reason) = ("Unfinished", how_far(ran, planned));
            verdict.progress = Some([ran, planned as usize]);
            verdict.remarks = vec![
                Remark::new("The trials that finish first may not be typical of the run."),
                Remark::to_run("Unless it is still running, finish it with", "trialrun resume RUN"),
            ];
            return verdict;
        }
        verdict.remarks.extend(early_decision(parts, ran));
        if verdict.decision == Decision::Inconclusive {
            verdict.remarks.extend(parts.iter().find_map(unscored).into_iter().flatten());
        }
        verdict
    }

    /// With no margin there is no decision, so the title says which run did better.
    pub(super) fn of_comparison(found: &Comparison) -> Self {
        let mut verdict = Self::plain(found.decision, found.reason());
        let Some(trend) = found.trend().filter(|_| found.bound().is_none()) else { return verdict };
        (verdict.title, verdict.tone) = match trend {
            Trend::Worse => ("Worse", Decision::Failed),
            Trend::MaybeWorse => ("Worse, perhaps by chance", Decision::Inconclusive),
            Trend::Same => ("No change", Decision::NotEvaluated),
            Trend::MaybeBetter => ("Better, perhaps by chance", Decision::NotEvaluated),
            Trend::Better => ("Better", Decision::Passed),
        };
        verdict.remarks.push(Remark::to_run(
            "This is no verdict. To make it a gate, say how much worse the new run may be:",
            match found.scoring().quantity.is_rate() {
                true => "trialrun compare BASE NEW --margin 0.05",
                false => "trialrun compare BASE NEW --metric NAME --margin AMOUNT",
            },
        ));
        verdict
    }

    fn plain(decision: Decision, reason: String) -> Self {
        let title = title(decision);
        Self { decision, reason, title, tone: decision, progress: None, remarks: Vec::new() }
    }
}

pub(super) fn title(decision: Decision) -> &'static str {
    match decision {
        Decision::Passed => "Passed",
        Decision::Failed => "Failed",
        Decision::Inconclusive => "Inconclusive",
        Decision::NotEvaluated => "No verdict",
    }
}

/// What stands for the reason of a run that has not ended.
pub(super) fn how_far(finished: usize, planned: u32) -> String {
    let planned = counted(count(planned), "trial");
    format!("{} of {planned} finished so far, so there is no verdict", count(finished))
}

/// That the run stopped early or its gate decided early, and which trials counted.
fn early_decision<C, O>(parts: &[View<'_, C, O>], ran: usize) -> Option<Remark> {
    let stopped = parts.iter().find_map(|part| part.run.stopped);
    let planned = stopped.map(|stopped| stopped.planned as usize * parts.len());
    let stop = planned.filter(|&planned| ran < planned).map(count).map(|planned| {
        format!("The run stopped early, after {} of {planned} planned trials.", count(ran))
    });
    let first = if let [view] = parts { view.counted() } else { None };
    let first = first.map(|first| {
        let rest = counted(count(ran - first.trials as usize), "later trial");
        let first = count(first.trials);
        format!("The verdict counts the first {first} trials to start, and not the {rest}.")
    });
    stop.into_iter().chain(first).reduce(|stop, first| format!("{stop} {first}")).map(Remark::new)
}

/// The trials that could not be scored, the cause, and what to run.
fn unscored<C, O>(view: &View<'_, C, O>) -> Option<Vec<Remark>> {
    let found = view.unscored()?;
    let variant = view.run.variant.as_deref().map(|name| format!("{}, ", clipped(name, NAME)));
    let (variant, item) = (variant.unwrap_or_default(), found.example);
    let (case, why) = (clipped(&item.case().id, NAME), clipped(headline(found.why), MESSAGE));
    let trials = counted(count(found.trials), "trial");
    let cause = Remark {
        quote: Some(format!("{variant}case {case}, trial {}: {why}", item.trial())),
        ..Remark::new(format!(
            "{trials} could not be scored, which may be what leaves the verdict open:"
        ))
    };
    let retry =
        Remark::to_run("If the error is temporary, run", "trialrun resume RUN --retry-errors");
    let score = "After fixing the check, score the same outputs again with";
    let score = Remark::to_run(score, "trialrun score RUN --out NEW");
    Some(
        [Some(cause), found.is_error.then_some(retry), Some(score)].into_iter().flatten().collect(),
    )
}
