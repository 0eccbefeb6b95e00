//! The gates.

use trialrun::{
    Json, Mean, Policy, SuccessRate,
    policy::{Gate, Method, Over},
};
use trialrun_providers::check::PASSED;

use crate::{
    Error, Result, Settings,
    config::{Config, ConfigKey, GateConfig},
    text::suggestion,
};

/// The config's gates, as the overrides change them. With none and no comparison, every trial must
/// pass.
pub(crate) fn build(settings: &Settings) -> Result<Vec<Gate>> {
    let configured = settings.config.gate.iter().map(|(name, config)| gate(name, config, settings));
    let configured = configured.collect::<Result<Vec<_>>>()?;
    let (overrides, passed) = (&settings.project.overrides.gates, SuccessRate::of(PASSED));
    let has_comparison = settings.config.compare.is_some() || settings.compares();
    let mut gates = match overrides.at_least {
        _ if overrides.no_gate => Vec::new(),
        Some(rate) => vec![passed.at_least(rate).method(default_method(settings))],
        None if configured.is_empty() && !has_comparison => vec![passed.every_trial()],
        None => configured,
    };
    gates.iter().try_for_each(Gate::validate).map_err(Error::invalid)?;
    if overrides.stop_early {
        // A gate on each case leaves out trials that anything else would need.
        let is_alone = gates.len() == 1 && settings.variants.is_empty() && !settings.compares();
        let is_on_each_case = |gate: &Gate| {
            let name = Policy::<Json, Json>::name(gate);
            settings.config.gate.get(name).is_some_and(|it| it.over == Some(Over::EachCase))
        };
        let can_stop = |gate: &Gate| {
            gate.clone().stop_early().validate().is_ok() && (is_alone || !is_on_each_case(gate))
        };
        if !gates.iter().any(can_stop) && !settings.compares() {
            return Err(Error::invalid(
                "--stop-early needs a comparison, or a gate over trials whose bound is not an end of \
                 its range, such as --at-least 0.9",
            ));
        }
        for gate in gates.iter_mut().filter(|gate| can_stop(gate)) {
            *gate = gate.clone().stop_early();
        }
    }
    Ok(gates)
}

/// A run of release 0.1 is finished by the method that it began with, so that its verdict stands.
fn default_method(settings: &Settings) -> Method {
    let is_scored_afresh = settings.project.original.is_some();
    if settings.project.is_from_0_1() && !is_scored_afresh {
        Method::Wilson
    } else {
        Method::default()
    }
}

fn gate(name: &str, config: &GateConfig, settings: &Settings) -> Result<Gate> {
    let key = settings.key("gate").child(name);
    let mut gate = bound(config, &key, &settings.config)?.named(name);
    if let Some(confidence) = config.confidence {
        gate = gate.confidence(confidence);
    }
    if let Some(samples) = config.min_samples {
        gate = gate.min_samples(samples);
    }
    if let Some(unknown) = config.unknown {
        gate = gate.unknown(unknown);
    }
    if let Some(over) = config.over {
        gate = gate.over(over);
    }
    gate = gate.method(config.method.unwrap_or(default_method(settings)));
    if config.required == Some(false) {
        gate = gate.optional();
    }
    if config.stop_early == Some(true) {
        gate = gate.stop_early();
    }
    key.locate(gate.validate().map(|()| gate))
}

/// The gate with its metric and its bound, and no other setting.
fn bound(gate: &GateConfig, key: &ConfigKey, config: &Config) -> Result<Gate> {
    let metric = gate.metric.as_deref().unwrap_or(PASSED);
    let is_mean = gate.is_mean();
    find_metric(metric, is_mean, key, config)?;
    let mut mean = Mean::of(metric);
    if let Some([least, most]) = gate.range {
        mean = mean.within(least..=most);
    }
    match (gate.at_least, gate.at_most) {
        (Some(bound), None) if is_mean => Ok(mean.at_least(bound)),
        (Some(rate), None) => Ok(SuccessRate::of(metric).at_least(rate)),
        (None, Some(bound)) => Ok(mean.at_most(bound)),
        (None, None) => Err(key.error(format!("[{key}] needs a bound, as in at_least = 0.8"))),
        _ => Err(key.error("a gate takes at_least or at_most, not both")),
    }
}

/// Refuses a metric that no check gives, or that is no number though it must be one.
pub(super) fn find_metric(
    metric: &str,
    is_mean: bool,
    key: &ConfigKey,
    config: &Config,
) -> Result<()> {
    // A scorer `x` may give further scores, such as `x.style`.
    let (checks, names) =
        (&config.check, metric.match_indices('.').map(|(at, _)| &metric[..at]).chain([metric]));
    let is_scorers = names.filter_map(|name| checks.get(name)).any(|it| it.is_scorer());
    if metric != PASSED && !checks.contains_key(metric) && !is_scorers {
        let fix = suggestion(metric, checks.keys().map(String::as_str).chain([PASSED]));
        return Err(key.child("metric").error(format!("no check is named `{metric}`{fix}")));
    }
    let owner = |name: &&String| metric == *name || metric.starts_with(&format!("{name}."));
    if checks.keys().filter(owner).any(|name| checks[name].when.is_some()) {
        return Err(key.child("metric").error(format!(
            "only some cases have `{metric}`, and a verdict is about all; go by `passed`, which \
             includes it"
        )));
    }
    if is_mean && !is_scorers {
        let cause = "range and at_most are for a number from a scorer";
        return Err(key.error(format!("{cause}, and `{metric}` is true or false")));
    }
    Ok(())
}
