//! `trialrun compare`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use trialrun::{
    Json, Outcome,
    compare::Compare,
    measure::{self, PASSED, Quantity},
    policy::{Evidence, Rule},
    stats::Bound,
};
use trialrun_project::{RunFolder, text::suggestion};
use trialrun_providers::report;

use crate::{args, exit::Exit, out_file, terminal};

pub(super) fn compare(args: &args::Compare) -> Result<Exit> {
    let (base, new) =
        (RunFolder::read_with_conditions(&args.base)?, RunFolder::read_with_conditions(&args.new)?);
    let mut quantity = quantity(args.metric.as_deref(), &base, &new)?;
    let mut lower_is_better = args.lower_is_better;
    let rule = [&new, &base].into_iter().find_map(|run| rule_on(&quantity, run));
    if let Quantity::Mean { metric, range } = &mut quantity {
        let given = args.range.as_deref().and_then(|ends| ends.try_into().ok());
        *range = given.or_else(|| rule?.quantity.range());
        lower_is_better |= rule.is_some_and(|rule| matches!(rule.bound, Bound::AtMost(_)));
        ensure!(range.is_some() || args.margin.is_none(), "a margin on `{metric}` needs --range");
    }
    let mut compare = Compare::new(quantity);
    if let Some(rule) = rule {
        compare = compare.unknown(rule.unknown);
    }
    if args.common_cases {
        compare = compare.common_cases();
    }
    if let Some(margin) = args.margin {
        compare = compare.margin(margin);
    }
    let compare = if lower_is_better { compare.lower_is_better() } else { compare };
    let comparison = compare.between(&base, &new)?;
    terminal::verdict(comparison.decision, &comparison)?;
    let has_other_cases = !comparison.only_in_base.is_empty() || !comparison.edited.is_empty();
    if has_other_cases && args.margin.is_some() && !args.common_cases {
        terminal::say(format!("{:11}to decide on the other cases, add --common-cases", "Next"))?;
    }
    if let Some(metric) = gated_mean(&new).filter(|_| args.metric.is_none()) {
        terminal::say(format!(
            "{:11}the run's gate is on `{metric}`, which only --metric compares",
            "Note"
        ))?;
    }
    if let Some(path) = &args.html {
        let sources = [&*args.base, &*args.new];
        out_file::save(path, &sources, |file| report::comparison(&compare, &base, &new, file))?;
        terminal::say(format!("{:11}{}", "Report", path.display()))?;
    }
    Ok(comparison.decision.into())
}

/// What to compare. Both runs are searched, since one in which every trial crashed has no metrics.
fn quantity(
    metric: Option<&str>,
    base: &Outcome<Json, Json>,
    new: &Outcome<Json, Json>,
) -> Result<Quantity> {
    let runs = [new.items(), base.items()];
    let found = runs.iter().find_map(|items| Quantity::named(items, metric.unwrap_or(PASSED)));
    let Some(metric) = metric else {
        if [base, new].into_iter().all(has_no_check) {
            return Ok(Quantity::Task);
        }
        if found.is_some() {
            refuse_other_checks(base, new)?;
        }
        let mut guesses = runs.into_iter().map(Quantity::success);
        return Ok(found.or(guesses.find(|it| *it != Quantity::Task)).unwrap_or(Quantity::Task));
    };
    found.with_context(|| {
        let known = runs.into_iter().flat_map(|items| measure::by_metric(items).into_keys());
        format!("neither run has a metric `{metric}`{}", suggestion(metric, known))
    })
}

/// Whether the run came from a config or a command line with no check, so that errors are its result.
fn has_no_check(run: &Outcome<Json, Json>) -> bool {
    let names = || run.result.conditions.settings.keys();
    names().any(|it| it.starts_with("target.")) && !names().any(|it| it.starts_with("check."))
}

/// `passed` means that all of a run's checks passed, so runs with different checks do not compare.
fn refuse_other_checks(base: &Outcome<Json, Json>, new: &Outcome<Json, Json>) -> Result<()> {
    let [base, new] =
        [base, new].map(|run| BTreeSet::from_iter(measure::by_metric(run.items()).into_keys()));
    let unmatched = base.symmetric_difference(&new).map(|name| {
        format!("only the {} run has `{name}`", if base.contains(name) { "base" } else { "new" })
    });
    ensure!(
        base == new || base.is_empty() || new.is_empty(),
        "the runs have different checks, so `{PASSED}` does not mean the same in both: {}\n\
         Compare a check that they share with --metric, or give them the same checks with \
         `trialrun score`.",
        Vec::from_iter(unmatched).join("; ")
    );
    Ok(())
}

fn rules(run: &Outcome<Json, Json>) -> impl Iterator<Item = &Rule> {
    run.result.policies.iter().filter_map(|policy| match &policy.evidence {
        Some(Evidence::Gate(gate)) => Some(&gate.rule),
        _ => None,
    })
}

/// The rule of the run's first gate on the metric of `quantity`.
fn rule_on<'a>(quantity: &Quantity, run: &'a Outcome<Json, Json>) -> Option<&'a Rule> {
    let wanted = (quantity.metric(), quantity.is_rate());
    rules(run).find(|rule| (rule.quantity.metric(), rule.quantity.is_rate()) == wanted)
}

/// A number that the run is gated on. Unlike a rate, it need not show in `passed`.
fn gated_mean(run: &Outcome<Json, Json>) -> Option<&str> {
    rules(run).find(|rule| !rule.quantity.is_rate())?.quantity.metric()
}
