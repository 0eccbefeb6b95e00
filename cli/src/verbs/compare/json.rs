//! A comparison as JSON for programs. Its keys are listed in docs/reports.md, and stay as they are.

use serde_json::{Value, json};
use trialrun::{
    Json, Outcome,
    compare::{Change, Comparison},
    stats::Interval,
};
use trialrun_providers::report::json_line;

use crate::args;

pub(super) fn text(
    found: &Comparison,
    [base, new]: [&Outcome<Json, Json>; 2],
    args: &args::Compare,
) -> serde_json::Result<String> {
    let side = |run: &Outcome<Json, Json>, score: Option<f64>| json!({"runId": run.result.run_id, "variant": run.result.variant, "score": score});
    let interval =
        |it: Option<Interval>| it.map(|it| json!({"lower": it.lower, "upper": it.upper}));
    let case = |it: &Change| json!({"id": it.id, "base": it.base, "new": it.new});
    let (worse, better) = found.worse_and_better();
    let object = json!({
        "decision": found.decision,
        "reason": found.reason(),
        "metric": found.scoring().quantity.metric(),
        "lowerIsBetter": found.scoring().lower_is_better,
        "margin": args.margin,
        "over": trialrun::policy::Over::from(args.over),
        "confidence": args.confidence,
        "base": side(base, found.means.map(|(base, _)| base)),
        "new": side(new, found.means.map(|(_, new)| new)),
        "change": found.difference(),
        "intervals": {
            "theseCases": interval(found.these_cases),
            "otherCases": interval(found.other_cases),
        },
        "counts": {
            "cases": found.cases,
            "worse": worse.len(),
            "better": better.len(),
            "removed": found.only_in_base.len(),
            "added": found.only_in_new.len(),
            "edited": found.edited.len(),
            "unscoredTrials": found.unscored,
        },
        "worse": Value::from_iter(worse.iter().map(case)),
        "better": Value::from_iter(better.iter().rev().map(case)),
        "notes": found.notes,
    });
    json_line(&object)
}
