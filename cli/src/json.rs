//! How a run ended, as JSON for programs. Its keys are listed in docs/reports.md, and stay as they are.

use std::{fmt::Display, path, time::Duration};

use anyhow::Result;
use serde_json::{Map, Value, json};
use trialrun::{
    Json, Outcome, Usage,
    compare::Standing,
    measure::{self, Latency},
    policy::PolicyResult,
    suite::Tests,
    summary::counted,
    view::{TrialResult, View},
};
use trialrun_project::{Error, RunFolder};
use trialrun_providers::report::json_line;

use crate::{summary, terminal::say};

/// Prints the verdict and the figures of a run, or the figures so far of an unfinished one.
pub(crate) fn print_outcome(outcome: &Outcome<Json, Json>, folder: &RunFolder) -> Result<()> {
    let (run, scoring) = (&outcome.result, outcome.scoring());
    let view = |run| {
        let mut view = View::of(run);
        view.scoring = scoring.clone();
        view
    };
    let views = Vec::from_iter(outcome.parts().iter().map(|part| view(&part.result)));
    let [of_target, of_judges] = outcome.usage_of_target_and_judges();
    let mut object = merged([
        json!({
            "name": run.experiment,
            "runId": run.run_id,
            "folder": absolute(folder.path()),
            "report": Some(folder.report()).filter(|it| it.is_file()).map(|it| absolute(&it)),
            "summary": summary::text(outcome, folder),
            "publication": outcome.publication_status(),
            "metric": scoring.quantity.metric(),
            "winner": run.ranking().and_then(|ranking| ranking.winner()),
            "variants": [],
            "targetUsage": of_target,
            "judgeUsage": of_judges,
        }),
        figures(&view(run)),
        totals(&views),
    ]);
    if !outcome.variants.is_empty() {
        object["variants"] = views.iter().map(|view| variant(view, outcome)).collect();
    }
    if let Some(planned) = run.unfinished {
        let finished = views.iter().map(|view| view.run.items.len()).sum::<usize>();
        let message = format!("{} finished so far, of {planned}", counted(finished, "trial"));
        object["error"] = json!({"kind": "unfinished", "message": message});
    }
    say(json_line(&object)?)
}

/// Prints why there is no verdict, and the folder of the run if that can be resumed.
pub(crate) fn print_no_verdict(
    kind: &str,
    message: impl Display,
    resumable: Option<&RunFolder>,
) -> Result<()> {
    say(json_line(&json!({
        "decision": null,
        "error": {"kind": kind, "message": message.to_string()},
        "folder": resumable.map(|folder| absolute(folder.path())),
    }))?)
}

/// Prints an error that kept a run from starting. The advice on what to type next is left out.
pub(crate) fn print_error(error: &anyhow::Error) -> Result<()> {
    match error.downcast_ref() {
        Some(Error::FolderTaken(path)) => {
            print_no_verdict("folderTaken", format!("{} already holds a run", path.display()), None)
        }
        Some(Error::NeedsRecheck(cause, _)) => print_no_verdict("changedChecks", cause, None),
        Some(Error::ChangedFiles(cause)) => print_no_verdict("changedFiles", cause, None),
        Some(Error::Journal(cause @ trialrun::journal::JournalError::Changed { .. })) => {
            print_no_verdict("changed", cause, None)
        }
        _ => print_no_verdict("invalid", format!("{error:#}"), None),
    }
}

fn variant(view: &View<'_, Json, Json>, whole: &Outcome<Json, Json>) -> Value {
    let rows = whole.result.ranking().into_iter().flat_map(|ranking| &ranking.variants);
    let ranked = rows.zip(1..).find(|(row, _)| Some(&row.name) == view.run.variant.as_ref());
    let standing = ranked.map_or(Standing::Gated, |(row, _)| row.standing);
    let mut object = merged([figures(view), totals(std::slice::from_ref(view))]);
    (object["name"], object["standing"]) = (json!(view.run.variant), json!(standing));
    object["rank"] = json!(ranked.map(|(_, rank)| rank));
    if let Some((row, _)) = ranked {
        (object["change"], object["changeInterval"]) = (json!(row.change), json!(row.interval));
    }
    object
}

/// What describes one task. Variants are never pooled, so a run that has them has no score.
fn figures(view: &View<'_, Json, Json>) -> Value {
    let (run, figures) = (view.run, view.figures());
    let has_trials = !run.items.is_empty();
    let gate = |it: &PolicyResult| {
        json!({
            "name": it.name,
            "required": it.required,
            "decision": it.decision,
            "reason": it.reason(),
        })
    };
    let metrics = measure::by_metric(&run.items).into_iter();
    let millis = |time: Duration| time.as_micros() as f64 / 1e3;
    json!({
        "decision": run.unfinished.is_none().then(|| run.decision()),
        "reason": run.reason(),
        "gates": Value::from_iter(run.policies.iter().map(gate)),
        "score": figures.total.value(),
        "confidence": figures.confidence,
        "intervals": {
            "theseCases": figures.these_cases.filter(|_| has_trials),
            "otherCases": figures.other_cases.filter(|_| has_trials),
        },
        "change": run.comparison().and_then(|it| it.difference()),
        "changeInterval": run.comparison().and_then(|it| it.interval),
        "metrics": Map::from_iter(metrics.map(|(name, score)| (name.into(), score.value().into()))),
        "latencyMs": Latency::of(&run.items).map(|it| json!({
            "p50": millis(it.p50),
            "p90": millis(it.p90),
            "p99": millis(it.p99),
            "max": millis(it.max),
        })),
        "errors": view.errors(),
        "tests": Tests::of(&run.items),
    })
}

/// What adds up over variants.
fn totals(views: &[View<'_, Json, Json>]) -> Value {
    use TrialResult::{Error, Failed, Passed, TimedOut, Unknown};

    let results =
        views.iter().flat_map(|view| view.run.items.iter().map(|item| view.scoring.result(item)));
    let results = Vec::from_iter(results);
    let cases = views.iter().map(|view| view.cases().count()).max();
    let mut counts = json!({"cases": cases, "trials": results.len()});
    for result in [Passed, Failed, Error, TimedOut, Unknown] {
        counts[result.name()] = results.iter().filter(|&&it| it == result).count().into();
    }
    json!({
        "counts": counts,
        "usage": views.iter().map(|view| view.run.usage()).sum::<Usage>(),
        "stoppedEarly": views.iter().any(|view| view.run.stopped.is_some()),
    })
}

fn merged(objects: impl IntoIterator<Item = Value>) -> Value {
    let entries = objects.into_iter().flat_map(|object| match object {
        Value::Object(entries) => entries,
        _ => Map::new(),
    });
    Value::Object(entries.collect())
}

fn absolute(path: &path::Path) -> String {
    path::absolute(path).as_deref().unwrap_or(path).display().to_string()
}
