//! The interpreter of the conformance corpus: it plays a script through the public API.

mod actors;
mod script;

use std::{sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::Value;
use trialrun::{
    AttemptStatus, Cancel, Experiment, FairLimiter, Invalid, Options, Outcome, Policy, Retry,
    RunError, SuccessRate, millis,
    policy::Thresholds,
    threshold::{Expect, QualityGate},
};

pub use self::script::Scenario;
use self::{
    actors::{Actor, PolicyActor, Stage, nth},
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
    let stage = Arc::new(Stage { script, cancel: Cancel::new(), events: Default::default() });
    if stage.script.cancel_at.as_deref() == Some("start") {
        stage.cancel.cancel();
    }
    let performer = stage.clone();
    let experiment = cast(&stage).task(move |trial| performer.clone().attempt(trial));
    let ran = options(&stage).map_err(RunError::from);
    let (result, artifact) = match ran.and_then(|options| host.run(parallel, experiment, options)) {
        Ok(outcome) => ("completed", Some(outcome)),
        Err(RunError::Invalid(_) | RunError::Source(_)) => ("invalid", None),
        Err(RunError::Canceled { .. }) => ("canceled", None),
        Err(error) => panic!("no script can cause this: {error}"),
    };
    let mut events = std::mem::take(&mut *stage.events.lock());
    let run_events = events.remove(&None).unwrap_or_default();
    Observation { result, artifact, item_events: events.into_values().collect(), run_events }
}

fn cast(stage: &Arc<Stage>) -> Experiment<'static, Value, Value> {
    let script = &stage.script;
    let actor = |index| Actor(stage.clone(), index);
    let mut experiment = Experiment::new(&script.name, actor(0));
    if script.item_evaluator {
        experiment = experiment.evaluator(actor(0));
    }
    for (index, evaluator) in script.run_evaluators.iter().enumerate() {
        experiment = experiment.run_evaluator(&evaluator.name, actor(index));
    }
    for (index, policy) in script.policies.iter().enumerate() {
        experiment = experiment.policy(PolicyActor(actor(index), built_in(&policy.rule)));
    }
    let experiment = (0..script.scopes.len()).map(actor).fold(experiment, Experiment::scope);
    (0..script.sinks.len()).map(actor).fold(experiment, Experiment::sink)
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
            Some(Box::new(gate.min_samples(*min_samples).unknown(*unknown)))
        }
        Rule::Scripted { .. } => None,
    }
}

fn options(stage: &Arc<Stage>) -> Result<Options, Invalid> {
    let script = &stage.script;
    let options = Options::new(&script.run_id, script.max_concurrency).cancel_on(&stage.cancel);
    let options = script.attempt_timeout_ms.map(millis).into_iter().fold(options, Options::timeout);
    let cleanup_timeout = script.cleanup_timeout_ms.map(millis);
    let options = cleanup_timeout.into_iter().fold(options, Options::cleanup_timeout);
    let limiter = script.limiter.map(FairLimiter::new).transpose()?;
    let options = limiter.into_iter().fold(options, Options::limiter);

    let Some(retry) = &script.retry else { return Ok(options) };
    let bounds = Retry::attempts(retry.max_attempts).on(&retry.on);
    if let Some(delay) = retry.delay_ms {
        return Ok(options.retry(bounds.after(millis(delay))));
    }
    if let Some(delays) = retry.delays_ms.clone() {
        return Ok(options
            .retry_with(bounds, move |failed| Ok(Some(millis(*nth(&delays, failed.number))))));
    }
    let stage = stage.clone();
    Ok(options.retry_with(bounds.on(AttemptStatus::ALL), move |failed| {
        let event = format!("retry {} {}", failed.number, failed.attempt.status());
        stage.log(Some(failed.sequence), event);
        let decisions = stage.script.retry.as_ref().and_then(|retry| retry.decisions.as_ref());
        match nth(decisions.expect("a custom policy has decisions"), failed.number) {
            RetryDecision::Retry { delay_ms } => Ok(Some(millis(*delay_ms))),
            RetryDecision::Stop => Ok(None),
            RetryDecision::Fail { message } => Err(message.into()),
            RetryDecision::Invalid => Ok(Some(Duration::MAX)),
        }
    }))
}
