//! The interpreter of the conformance corpus: it plays a script through the public API.

mod callbacks;
mod script;

use std::{sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::Value;
use trialrun::{
    AttemptStatus, Cancel, Experiment, FairLimiter, Invalid, Options, Outcome, Policy, Retry,
    RunError, SuccessRate, millis,
    policy::{Method, Thresholds},
    threshold::{Expect, QualityGate},
};

pub use self::script::Scenario;
use self::{
    callbacks::{Callback, LoggedPolicy, ScenarioRun, nth},
    script::{RetryDecision, Rule},
};
use crate::host::Host;

/// What a scenario did.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Observation {
    result: &'static str,
    artifact: Option<Outcome<Value, Value>>,
    item_events: Vec<Vec<String>>,
    run_events: Vec<String>,
}

/// Plays `script` on `host`.
pub fn play(script: Scenario, host: Host, parallel: bool) -> Observation {
    let run = Arc::new(ScenarioRun { script, cancel: Cancel::new(), events: Default::default() });
    if run.script.cancel_at.as_deref() == Some("start") {
        run.cancel.cancel();
    }
    let for_task = run.clone();
    let experiment = experiment(&run).task(move |trial| for_task.clone().attempt(trial));
    let ran = options(&run).map_err(RunError::from);
    let (result, artifact) = match ran.and_then(|options| host.run(parallel, experiment, options)) {
        Ok(outcome) => ("completed", Some(outcome)),
        Err(RunError::Invalid(_) | RunError::Source(_)) => ("invalid", None),
        Err(RunError::Canceled { .. }) => ("canceled", None),
        Err(error) => panic!("no script can cause this: {error}"),
    };
    let mut events = std::mem::take(&mut *run.events.lock());
    let run_events = events.remove(&None).unwrap_or_default();
    Observation { result, artifact, item_events: events.into_values().collect(), run_events }
}

fn experiment(run: &Arc<ScenarioRun>) -> Experiment<'static, Value, Value> {
    let script = &run.script;
    let callback = |index| Callback { run: run.clone(), index };
    let mut experiment = Experiment::new(&script.name, callback(0));
    if script.item_evaluator {
        experiment = experiment.evaluator(callback(0));
    }
    for (index, evaluator) in script.run_evaluators.iter().enumerate() {
        experiment = experiment.run_evaluator(&evaluator.name, callback(index));
    }
    for (index, policy) in script.policies.iter().enumerate() {
        experiment = experiment
            .policy(LoggedPolicy { callback: callback(index), built_in: built_in(&policy.rule) });
    }
    let experiment = (0..script.scopes.len()).map(callback).fold(experiment, Experiment::scope);
    (0..script.sinks.len()).map(callback).fold(experiment, Experiment::sink)
}

fn built_in(rule: &Rule) -> Option<Box<dyn Policy<Value, Value>>> {
    match rule {
        Rule::Threshold { run_evaluator, missing, thresholds } => {
            let gate = thresholds.iter().fold(QualityGate::new(), |gate, threshold| {
                let bound =
                    threshold.min.map(Expect::AtLeast).or(threshold.max.map(Expect::AtMost));
                let expect = bound.unwrap_or(Expect::Is(threshold.equals));
                match threshold.required {
                    true => gate.require(&threshold.metric, expect),
                    false => gate.if_present(&threshold.metric, expect),
                }
            });
            Some(Box::new(Thresholds::on(run_evaluator, gate.unknown(*missing))))
        }
        Rule::Binary { metric, rate, min_samples, confidence, unknown } => {
            let gate = SuccessRate::of(metric).at_least(*rate).confidence(*confidence);
            Some(Box::new(gate.method(Method::Wilson).min_samples(*min_samples).unknown(*unknown)))
        }
        Rule::Scripted { .. } => None,
    }
}

fn options(run: &Arc<ScenarioRun>) -> Result<Options, Invalid> {
    let script = &run.script;
    let mut options = Options::new(&script.run_id, script.max_concurrency).cancel_on(&run.cancel);
    if let Some(timeout) = script.attempt_timeout_ms {
        options = options.timeout(millis(timeout));
    }
    if let Some(timeout) = script.cleanup_timeout_ms {
        options = options.cleanup_timeout(millis(timeout));
    }
    if let Some(leases) = script.limiter {
        options = options.limiter(FairLimiter::new(leases)?);
    }

    let Some(retry) = &script.retry else { return Ok(options) };
    let bounds = Retry::attempts(retry.max_attempts).on(&retry.on);
    if let Some(delay) = retry.delay_ms {
        return Ok(options.retry(bounds.after(millis(delay))));
    }
    if let Some(delays) = retry.delays_ms.clone() {
        return Ok(options
            .retry_with(bounds, move |failed| Ok(Some(millis(*nth(&delays, failed.number))))));
    }
    let run = run.clone();
    Ok(options.retry_with(bounds.on(AttemptStatus::ALL), move |failed| {
        let event = format!("retry {} {}", failed.number, failed.attempt.status());
        run.log(Some(failed.sequence), event);
        let decisions = run.script.retry.as_ref().and_then(|retry| retry.decisions.as_ref());
        match nth(decisions.expect("a custom policy has decisions"), failed.number) {
            RetryDecision::Retry { delay_ms } => Ok(Some(millis(*delay_ms))),
            RetryDecision::Stop => Ok(None),
            RetryDecision::Fail { message } => Err(message.into()),
            RetryDecision::Invalid => Ok(Some(Duration::MAX)),
        }
    }))
}
