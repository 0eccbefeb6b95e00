//! The gates.

use anyhow::{Result, ensure};
use trialrun::{Mean, SuccessRate, policy::Gate};
use trialrun_providers::check::PASSED;

use super::Setup;
use crate::{
    config::{GateConfig, Place},
    terminal::suggestion,
};

impl Setup {
    pub(crate) fn gates(&self) -> Result<Vec<Gate>> {
        let configured = self.config.gate.iter().map(|(name, config)| self.gate(name, config));
        let (configured, flags) =
            (configured.collect::<Result<Vec<_>>>()?, &self.recipe.flags.verdict);
        let passed = SuccessRate::of(PASSED);
        let mut gates = match flags.at_least {
            _ if flags.no_gate => Vec::new(),
            Some(rate) => vec![passed.at_least(rate)],
            None if configured.is_empty() => vec![passed.every_trial()],
            None => configured,
        };
        gates.iter().try_for_each(Gate::validate)?;
        if flags.stop_early {
            let can_stop = |gate: &&mut Gate| (**gate).clone().stop_early().validate().is_ok();
            let stopping: Vec<_> = gates.iter_mut().filter(can_stop).collect();
            ensure!(
                !stopping.is_empty(),
                "--stop-early needs a gate on a rate over trials, above 0 and below 1, such as \
                 --at-least 0.9"
            );
            stopping.into_iter().for_each(|gate| *gate = gate.clone().stop_early());
        }
        Ok(gates)
    }

    fn gate(&self, name: &str, config: &GateConfig) -> Result<Gate> {
        let place = self.at("gate").key(name);
        let mut gate = self.bound(config, &place)?.named(name);
        gate = config.confidence.into_iter().fold(gate, Gate::confidence);
        gate = config.min_samples.into_iter().fold(gate, Gate::min_samples);
        gate = config.unknown.into_iter().fold(gate, Gate::unknown);
        gate = config.over.into_iter().fold(gate, Gate::over);
        gate = config.method.into_iter().fold(gate, Gate::method);
        if config.required == Some(false) {
            gate = gate.optional();
        }
        if config.stop_early == Some(true) {
            gate = gate.stop_early();
        }
        place.blame(gate.validate().map(|()| gate))
    }

    /// A range or an upper bound makes it a gate on a mean.
    fn bound(&self, config: &GateConfig, place: &Place<'_>) -> Result<Gate> {
        let (metric, checks) = (config.metric.as_deref().unwrap_or(PASSED), &self.config.check);
        if metric != PASSED && !checks.contains_key(metric) {
            let fix = suggestion(metric, checks.keys().map(String::as_str).chain([PASSED]));
            return Err(place.key("metric").error(format!("no check is named `{metric}`{fix}")));
        }
        let is_mean = config.range.is_some() || config.at_most.is_some();
        if is_mean && checks.get(metric).is_none_or(|check| check.command.is_none()) {
            let cause = "range and at_most are for a number from a scorer";
            return Err(place.error(format!("{cause}, and `{metric}` is true or false")));
        }
        let mean = Mean::of(metric);
        let mean = config.range.into_iter().fold(mean, |it, [least, most]| it.within(least..=most));
        match (config.at_least, config.at_most) {
            (Some(bound), None) if is_mean => Ok(mean.at_least(bound)),
            (Some(rate), None) => Ok(SuccessRate::of(metric).at_least(rate)),
            (None, Some(bound)) => Ok(mean.at_most(bound)),
            (None, None) => {
                Err(place.error(format!("[{place}] needs a bound, as in at_least = 0.8")))
            }
            _ => Err(place.error("a gate takes at_least or at_most, not both")),
        }
    }
}
