//! The variants of an experiment, its comparison, and the other runs that it is given.

use std::path::Path;

use trialrun::{
    Experiment, Json, Mean, Outcome, SuccessRate,
    compare::Compare,
    measure::{PASSED, Quantity},
};

use super::gates::find_metric;
use crate::{
    Error, Observer, Result, RunFolder, Settings, config::CompareConfig, text::shell_word,
};

/// The config's comparison, as the overrides change it.
pub(crate) fn build(settings: &Settings) -> Result<Option<Compare>> {
    let (flags, key) = (&settings.project.overrides.gates, settings.key("compare"));
    if !settings.compares() {
        let is_unused = flags.margin.is_some() && settings.config.compare.is_none();
        let cause = "--margin needs --against RUN, or a [compare] table in the config";
        return if is_unused { Err(Error::invalid(cause)) } else { Ok(None) };
    }
    let config = settings.config.compare.clone().unwrap_or_default();
    let (quantity, lower_is_better) = quantity(&config, settings)?;
    let mut compare = Compare::new(quantity);
    if let Some(baseline) = config.baseline.filter(|_| flags.against.is_none()) {
        compare = compare.baseline(settings.redactor.text(&baseline));
    }
    if let Some(confidence) = config.confidence {
        compare = compare.confidence(confidence);
    }
    if let Some(over) = config.over {
        compare = compare.over(over);
    }
    if let Some(unknown) = config.unknown {
        compare = compare.unknown(unknown);
    }
    if lower_is_better {
        compare = compare.lower_is_better();
    }
    if flags.common_cases {
        compare = compare.common_cases();
    }
    if stops_early(settings) {
        compare = compare.stop_early();
    }
    compare = compare.margin(config.margin.unwrap_or_default());
    if settings.config.compare.is_some() {
        key.locate(compare.validate())?;
    }
    Ok(Some(flags.margin.into_iter().fold(compare, Compare::margin)))
}

/// Whether the run has a comparison that stops early.
pub(crate) fn stops_early(settings: &Settings) -> bool {
    let in_config = settings.config.compare.as_ref().and_then(|it| it.stop_early) == Some(true);
    settings.compares() && (in_config || settings.project.overrides.gates.stop_early)
}

/// What is compared, and whether less of it is better. A gate on the same number says both.
fn quantity(config: &CompareConfig, settings: &Settings) -> Result<(Quantity, bool)> {
    let (metric, key) = (config.metric.as_deref().unwrap_or(PASSED), settings.key("compare"));
    let mut gates = settings.config.gate.values();
    let mut means = gates.clone().filter(|it| it.is_mean());
    if let Some(mean) = means.find_map(|it| it.metric.as_ref()).filter(|_| config.metric.is_none())
    {
        return Err(Error::Invalid(format!(
            "a gate is on the number `{mean}`, and a change in it need not show in the pass rate; say \
             which to compare, with --set compare.metric={mean} or compare.metric={PASSED}, or with \
             `metric` in [compare]"
        )));
    }
    let gate = gates.find(|gate| gate.metric.as_deref() == Some(metric) && gate.range.is_some());
    let lower_is_better =
        config.lower_is_better.unwrap_or(gate.is_some_and(|it| it.at_most.is_some()));
    let range = config.range.or(gate.and_then(|gate| gate.range));
    find_metric(metric, range.is_some(), &key, &settings.config)?;
    let quantity = match range {
        Some([least, most]) => Mean::of(metric).within(least..=most).into(),
        None if settings.config.check.is_empty() => SuccessRate::of_task().into(),
        None => SuccessRate::of(metric).into(),
    };
    Ok((quantity, lower_is_better))
}

/// The recorded run that this one is gated against, if any.
pub(crate) fn base(settings: &Settings) -> Result<Option<Outcome<Json, Json>>> {
    let path = settings.project.overrides.gates.against.as_deref().filter(|_| settings.compares());
    path.map(|path| read("--against", path)).transpose()
}

/// Adds the variants, the comparison with its `base`, and the history if the run `is_new`.
pub(crate) fn attach(
    mut experiment: Experiment<'static, Json, Json>,
    settings: &Settings,
    base: Option<&Outcome<Json, Json>>,
    is_new: bool,
    observer: &Observer,
) -> Result<Experiment<'static, Json, Json>> {
    experiment = experiment.variants(settings.variant_names());
    match build(settings)? {
        Some(compare) => experiment = experiment.compare(compare),
        None if settings.config.compare.is_some() && !settings.project.overrides.gates.no_gate => {
            observer.warn(
                "[compare] gives no verdict, since --variant leaves out the baseline or all others",
            );
        }
        None => {}
    }
    if let Some(base) = base {
        experiment = experiment.against(base);
    }
    if let Some(path) = settings.project.overrides.history.as_deref().filter(|_| is_new) {
        experiment = experiment.history(&read("--history", path)?);
    }
    Ok(experiment)
}

fn read(flag: &str, path: &Path) -> Result<Outcome<Json, Json>> {
    let outcome = RunFolder::read_with_conditions(path);
    outcome.map_err(|error| Error::Invalid(format!("{flag} {}: {error}", shell_word(path))))
}
