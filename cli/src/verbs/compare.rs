//! `trialrun compare`.

mod json;

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result, bail, ensure};
use trialrun::{
    Json, Outcome,
    compare::{Compare, Comparison},
    measure::{self, PASSED, Quantity, Scoring},
    policy::{Over, Unknown},
};
use trialrun_project::{
    RunFolder,
    text::{shell_word, suggestion},
};
use trialrun_providers::report;

use crate::{
    args::{self, CompareFormat},
    exit::Exit,
    out_file,
    summary::scorings,
    terminal,
};

pub(super) fn compare(args: &args::Compare) -> Result<Exit> {
    let (base, new) = (read_single(&args.base)?, read_single(&args.new)?);
    let compare = settings(args, &base, &new)?;
    let comparison = compare.between(&base, &new)?;
    match args.format {
        CompareFormat::Text => terminal::verdict(comparison.decision, &comparison),
        CompareFormat::Markdown => {
            out_file::print(|out| report::comparison_markdown(&compare, &base, &new, out))
        }
        CompareFormat::Json => terminal::say(json::text(&comparison, [&base, &new], args)?),
    }?;
    // What a program or a pull request is given holds nothing else.
    let add_row = |label: &str, text: &str| {
        let row = format!("{label:11}{text}");
        if args.format == CompareFormat::Text {
            return terminal::say(row);
        }
        terminal::remark(row);
        Ok(())
    };
    if has_other_cases(&comparison) && args.margin.is_some() && !args.common_cases {
        add_row("Next", "to decide on the other cases, add --common-cases")?;
    }
    if let Some(metric) = gated_mean(&new).filter(|_| args.metric.is_none()) {
        add_row("Note", &format!("the run's gate is on `{metric}`, which only --metric compares"))?;
    }
    if let Some(path) = &args.html {
        let sources = [&*args.base, &*args.new];
        out_file::save(path, &sources, |file| report::comparison(&compare, &base, &new, file))?;
        add_row("Report", &path.display().to_string())?;
    }
    Ok(comparison.decision.into())
}

fn has_other_cases(comparison: &Comparison) -> bool {
    !comparison.only_in_base.is_empty() || !comparison.edited.is_empty()
}

/// Refuses a run with variants, and names their folders.
fn read_single(path: &Path) -> Result<Outcome<Json, Json>> {
    let run = RunFolder::read_with_conditions(path)?;
    if run.variants.is_empty() {
        return Ok(run);
    }
    let folder = RunFolder::new(path.parent().filter(|_| path.is_file()).unwrap_or(path));
    let names = run.variants.iter().filter_map(|variant| variant.result.variant.as_deref());
    let folders = names.map(|name| format!("\n  {}", shell_word(folder.variant(name).path())));
    bail!(
        "{} is a run with variants. Give the folder of one of them:{}",
        shell_word(path),
        String::from_iter(folders)
    )
}

/// What the flags leave open is taken from a gate of either run on the same metric.
fn settings(
    args: &args::Compare,
    base: &Outcome<Json, Json>,
    new: &Outcome<Json, Json>,
) -> Result<Compare> {
    if let Some(mean) = gated_mean(new).filter(|_| args.metric.is_none() && args.margin.is_some()) {
        bail!(
            "a gate is on the number `{mean}`, and a change in it need not show in the pass rate; say \
             which to compare, with --metric {} or --metric {PASSED}",
            shell_word(&mean)
        );
    }
    let mut quantity = quantity(args.metric.as_deref(), base, new)?;
    let gate = [new, base].into_iter().find_map(|run| gate_on(&quantity, run));
    let mut lower_is_better = args.lower_is_better;
    if let Quantity::Mean { metric, range } = &mut quantity {
        let given = args.range.as_deref().and_then(|ends| ends.try_into().ok());
        *range = given.or_else(|| gate.as_ref()?.quantity.range());
        lower_is_better |= gate.as_ref().is_some_and(|gate| gate.lower_is_better);
        ensure!(range.is_some() || args.margin.is_none(), "a margin on `{metric}` needs --range");
    }
    let unknown = args.unknown.map(Unknown::from).or(gate.map(|gate| gate.unknown));
    let mut compare = Compare::new(quantity)
        .over(args.over.into())
        .confidence(args.confidence)
        .unknown(unknown.unwrap_or_default());
    if args.common_cases {
        compare = compare.common_cases();
    }
    if let Some(margin) = args.margin {
        compare = compare.margin(margin);
    }
    Ok(if lower_is_better { compare.lower_is_better() } else { compare })
}

impl From<args::Over> for Over {
    fn from(over: args::Over) -> Self {
        match over {
            args::Over::Trials => Self::Trials,
            args::Over::Cases => Self::Cases,
        }
    }
}

impl From<args::Unknown> for Unknown {
    fn from(unknown: args::Unknown) -> Self {
        match unknown {
            args::Unknown::Inconclusive => Self::Inconclusive,
            args::Unknown::Fail => Self::CountAsFailure,
        }
    }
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

/// The scoring of the run's first gate on the metric of `quantity`.
fn gate_on(quantity: &Quantity, run: &Outcome<Json, Json>) -> Option<Scoring> {
    let wanted = (quantity.metric(), quantity.is_rate());
    scorings(run).find(|gate| (gate.quantity.metric(), gate.quantity.is_rate()) == wanted)
}

/// A number that the run is gated on. Unlike a rate, it need not show in `passed`.
fn gated_mean(run: &Outcome<Json, Json>) -> Option<String> {
    scorings(run).find(|gate| !gate.quantity.is_rate())?.quantity.metric().map(String::from)
}
